"""Reads tables that have a whole ticket or chat in each row."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from latent_chat.corpus.column_checks import check_columns
from latent_chat.corpus.columns import find_columns, normalize_name, parse_column_request
from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.formats.table_layout import Layout
from latent_chat.corpus.formats.table_rows import select_data_rows
from latent_chat.corpus.formats.ticket_cells import (
    Entry,
    convert_ticket,
    find_flag_columns,
    parse_jira_comment,
    parse_journal,
    parse_transcript,
)
from latent_chat.files.separators import Row

_PRIVATE_COLUMN = re.compile("supervisor|whisper|internal|private|^worknotes")
_SAMPLED_CELL_COUNT = 10


class TicketColumn(NamedTuple):
    """The column that holds the messages, and the function that parses its cells. Jira repeats the column."""

    name: str
    parse_cell: Callable[[str, str], list[Entry]]


def find_ticket_column(top_rows: list[Row], source: CorpusFile) -> TicketColumn | None:
    """Returns the column in which most cells hold whole conversations, if the first row is such a table's header."""
    header = top_rows[0][1] if top_rows else []
    request = parse_column_request(source.options.columns)
    if "reply" in (find_columns(header, source.options.columns) or ()) or "speaker" in request.names:
        return None
    for index, name in enumerate(header):
        is_selected = normalize_name(request.names.get("text", name)) == normalize_name(name)
        if not is_selected or _PRIVATE_COLUMN.search(normalize_name(name)) or normalize_name(name) in request.ignored:
            continue
        texts = [cells[index] for _, cells in top_rows[1:] if index < len(cells) and cells[index]][:_SAMPLED_CELL_COUNT]
        for parse_cell in (parse_journal, parse_jira_comment, parse_transcript):
            if 2 * sum(bool(parse_cell(name, text)) for text in texts) > len(texts):
                return TicketColumn(name, parse_cell)
    return None


def read_ticket_rows(
    top_rows: list[Row], rows: Iterable[Row], column: TicketColumn, split: str | None, source: CorpusFile
) -> Iterator[Conversation]:
    """Yields the conversation of each row. `top_rows` start with the header, and `rows` follow them."""
    header = top_rows[0][1]
    source.add_fact(f"a conversation in each row's {column.name!r}")
    _check_filled_columns(top_rows, source)
    indices = [index for index, name in enumerate(header) if name == column.name]
    ignored = parse_column_request(source.options.columns).ignored
    other_indices = [i for i, name in enumerate(header) if i not in indices and normalize_name(name) not in ignored]
    layout = Layout({"last column": len(header) - 1}, header, len(header), 1)
    for line, cells in select_data_rows(chain(top_rows[1:], rows), layout, source):
        entries = [entry for index in indices for entry in column.parse_cell(column.name, cells[index])]
        other_cells = {header[index]: cells[index].strip() for index in other_indices}
        if not entries:
            source.report.removed["rows without messages"] += 1
            continue
        if column.parse_cell is parse_jira_comment:
            _check_jira_visibility(entries, other_cells, line, source)
        yield from convert_ticket(entries, other_cells, line, split, source)


def _check_filled_columns(top_rows: list[Row], source: CorpusFile) -> None:
    """Checks the columns for visibility. Such an export has hundreds, so the empty ones are exempt."""
    (line, header), *data_rows = top_rows
    filled_indices = {index for _, cells in data_rows for index, cell in enumerate(cells) if cell}
    names = [name if index in filled_indices else "" for index, name in enumerate(header)]
    names = ["" if re.search("supervisor|whisper|notes", normalize_name(name)) else name for name in names]
    flags = {flag: names.index(name) for flag, name in find_flag_columns(tuple(names), source.options.columns).items()}
    check_columns([*names, ""], flags | {"thread": len(names)}, source, line)


def _check_jira_visibility(entries: list[Entry], cells: dict[str, str], line: int, source: CorpusFile) -> None:
    """Raises InputError for a service project's issue, since the CSV export does not mark its internal comments."""
    is_service_project = any(
        cell == "service_desk" or (cell and "request type" in name.lower()) for name, cell in cells.items()
    )
    is_confirmed = "text" in parse_column_request(source.options.columns).names
    if is_service_project and not is_confirmed and not all(entry["kind"] for entry in entries):
        raise source.build_error(
            line,
            "Jira's CSV export does not mark internal comments; export the issues as JSON through the REST API, "
            "which does, or add --columns text=Comment if no comment is internal",
        )
