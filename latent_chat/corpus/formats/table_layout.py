"""Finds where a table's data starts and which field each column holds."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from latent_chat.corpus.columns import (
    COLUMNS_ADVICE,
    Columns,
    find_columns,
    parse_column_request,
    recognize_columns,
)
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.formats.table_products import find_product
from latent_chat.corpus.speakers import is_role
from latent_chat.files.separators import Row

MAX_HEADER_INDEX = 30  # among the rows that are not empty

_COLUMN_REMARK = re.compile(
    r"\(.*\)|\[.*]|:?-+:?|str(?:ing)?|(?:free ?)?text|varchar.*|int(?:eger)?|number|utc|文本|字符串|"
)
_LABEL = re.compile(
    r"(?:[^\W\d]|[\u0900-\u0e7f]){2,20}|[^\Wa-z\d][^\W\d]+[ -][^\W\d]{2,20}"
)  # one word, or two in title case
_SENTENCE = re.compile(r"[.!?,。！？，؟।]|(?:\S+\s+){3}|[\u3040-\u9fff]{5}")
_GREETING = re.compile(
    r"(?i)hi|hello|hey|hallo|hola|bonjour|good \w+|thanks?(?: you)?|bye|yes|no|ok(?:ay)?|你好|您好|在吗|谢谢"
)


class Layout(NamedTuple):
    """The structure of a table.

    Attributes:
        columns: The column index of each field.
        header: The header's cells, or an empty list if there is none.
        width: The number of columns. Cells further right must be empty.
        start: The index of the first data row among the rows that are not empty.
    """

    columns: Columns
    header: list[str]
    width: int
    start: int


def find_header(top_rows: Sequence[Row], source: CorpusFile) -> tuple[int, Columns] | None:
    """Returns the index of the header among a table's first rows, and the columns that it names."""
    requested = source.options.columns
    request = parse_column_request(requested)
    is_by_number = request.is_complete and all(name.isdecimal() for name in request.names.values() if name)
    for index, (_, cells) in enumerate(top_rows[:MAX_HEADER_INDEX]):
        defaults = product.get_columns(cells) if (product := find_product(cells)) else None
        columns = find_columns(cells, requested, defaults)
        if columns and (not is_by_number or find_columns(cells, None, defaults)):
            return index, columns
    return None


def find_layout(top_rows: list[Row], source: CorpusFile) -> Layout:
    """Returns the layout of a table from its first rows that are not empty."""
    if header_match := find_header(top_rows, source):
        index, columns = header_match
        header = top_rows[index][1]
        has_subheader = len(top_rows) > index + 2 and _is_subheader(top_rows[index + 1][1], columns)
        if has_subheader:
            source.report.removed["second header rows"] += 1
        layout = Layout(columns, header, len(header), index + 1 + has_subheader)
    else:
        index = _count_title_rows(top_rows)
        layout = _infer_layout(top_rows[index:] or top_rows, index, source)
    if index:
        source.report.removed["rows above the table"] += index
    return layout


def _is_subheader(cells: Sequence[str], columns: Columns) -> bool:
    """Returns whether a row under the header only gives the columns' units, types or other names."""
    labels = [cells[index].strip().casefold() for index in columns.values() if index < len(cells)]
    return any(labels) and all(
        _COLUMN_REMARK.fullmatch(label) or (len(label) > 1 and recognize_columns([label])) for label in labels
    )


def _count_title_rows(top_rows: list[Row]) -> int:
    """Without a header, a title is one cell above an empty row, or Excel's `sep=` line."""
    (line, cells), *other_rows = top_rows
    has_title = bool(other_rows) and len(_get_filled_indices(cells)) == 1 and other_rows[0][0] > line + 1
    return int(has_title or cells[0].lower().startswith("sep="))


def _infer_layout(rows: list[Row], start: int, source: CorpusFile) -> Layout:
    """Returns the layout of a table that has no known header. Most rows decide it, so the first may be malformed."""
    line, first_cells = max(rows, key=lambda row: len(row[1]) > 1)
    shown_cells = ", ".join(repr(cell[:30]) for cell in first_cells[:12])
    request = parse_column_request(source.options.columns)
    if request.names:
        width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
        if not (columns := find_columns([""] * width, source.options.columns)):
            requested_names = ", ".join(filter(None, request.names.values()))
            cause = f"--columns asks for {requested_names}, but the columns are {shown_cells}; {COLUMNS_ADVICE}"
            raise source.build_error(line, cause, UnknownFormatError)
    else:
        filled_indices = Counter(_get_filled_indices(cells) for _, cells in rows)
        indices = next((indices for indices, _ in filled_indices.most_common() if len(indices) > 1), (0, 1))
        has_others = any(index < indices[1] and index != indices[0] for each in filled_indices for index in each)
        if len(indices) != 2 or len(first_cells) < 2 or has_others:
            cause = f"cannot tell which of {shown_cells} hold the conversation; {COLUMNS_ADVICE}"
            raise source.build_error(line, cause, UnknownFormatError)
        columns, width = {"query": indices[0], "reply": indices[1]}, indices[1] + 1
        _check_text_columns(rows, indices, source)
    if len(rows[0][1]) != width or not _is_unknown_header(rows, columns):
        source.add_fact("no header")
        return Layout(columns, [], width, start)
    source.report.removed["first rows that look like an unknown header"] += 1
    if not request.names:
        _check_column_order(rows, columns, source)
    return Layout(columns, rows[0][1], width, start + 1)


def _check_text_columns(rows: list[Row], indices: Sequence[int], source: CorpusFile) -> None:
    for index in indices:
        cells = _get_column(rows[1:], index)
        if len(set(cells)) > 1 and len(cells) > 3 and all(cell.isdecimal() or is_role(cell) for cell in cells):
            (other_index,) = set(indices) - {index}
            cause = (
                f"column {index + 1} holds numbers or roles, not messages; give --columns "
                f"{indices[0] + 1},{indices[1] + 1} for pairs, or speaker={index + 1},text={other_index + 1}"
            )
            raise source.build_error(rows[0][0], cause, UnknownFormatError)


def _is_unknown_header(rows: list[Row], columns: Columns) -> bool:
    """Returns whether the first row is a header in any language: short labels above sentences or above numbers."""
    first_cells = [cell.strip() for cell in rows[0][1]]
    labels = [first_cells[index] for index in columns.values()]
    if not all(_LABEL.fullmatch(label) and not _GREETING.fullmatch(label) for label in labels):
        return False

    def is_mostly(pattern: re.Pattern[str], index: int) -> bool:
        cells = _get_column(rows[1:], index)
        return bool(cells) and sum(bool(pattern.search(cell)) for cell in cells) >= 0.75 * len(cells)

    text_indices = [index for field, index in columns.items() if field in ("query", "reply", "text")]
    return all(is_mostly(_SENTENCE, index) for index in text_indices) or any(
        _LABEL.fullmatch(cell) and is_mostly(re.compile(r"^\d"), index)
        for index, cell in enumerate(first_cells)
        if index not in text_indices
    )


def _check_column_order(rows: list[Row], columns: Columns, source: CorpusFile) -> None:
    """A header that is not understood may name the replies first. The question marks then show it."""
    query_index, reply_index = columns["query"], columns["reply"]
    query_count, reply_count = (
        sum(cell.endswith(("?", "？", "؟")) for cell in _get_column(rows[1:], index))
        for index in (query_index, reply_index)
    )
    if reply_count > 2 * query_count and 2 * reply_count >= len(rows) - 1:
        query_name, reply_name = rows[0][1][query_index], rows[0][1][reply_index]
        cause = f"cannot tell whether {query_name!r} or {reply_name!r} holds the queries; give --columns QUERY,REPLY"
        raise source.build_error(rows[0][0], cause)


def _get_filled_indices(cells: Sequence[str]) -> tuple[int, ...]:
    return tuple(index for index, cell in enumerate(cells) if cell.strip())


def _get_column(rows: Sequence[Row], index: int) -> list[str]:
    return [cells[index].strip() for _, cells in rows if index < len(cells)]
