"""Reads rows of cells, from a delimited file or a sheet, as pairs or as a chat log."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice

from latent_chat.corpus.chat_log import convert_log
from latent_chat.corpus.column_checks import check_columns, check_comment_type, check_unused_cells, find_unused_columns
from latent_chat.corpus.columns import describe_columns, find_name_columns, is_agent_column, normalize_name
from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.fields import build_message, check_visible
from latent_chat.corpus.formats.table_layout import Layout, find_header, find_layout
from latent_chat.corpus.formats.table_products import find_product
from latent_chat.corpus.formats.table_rows import is_filled, select_data_rows
from latent_chat.corpus.formats.ticket_rows import find_ticket_column, read_ticket_rows
from latent_chat.corpus.speakers import Message
from latent_chat.corpus.split_names import find_split
from latent_chat.corpus.turns import Pair, convert_pair_group, convert_pairs
from latent_chat.corpus.visibility import VISIBILITY_FIELDS
from latent_chat.files.separators import Row

TOP_ROW_COUNT = 100  # the rows from which the layout is determined

_MAX_NAME_WORD_COUNT = 4


def has_known_header(top_rows: list[Row], source: CorpusFile) -> bool:
    return find_header(top_rows, source) is not None or find_ticket_column(top_rows, source) is not None


def read_table(rows: Iterator[Row], source: CorpusFile, split: str | None) -> Iterator[Conversation]:
    """Returns the conversations of a table. It raises UnknownFormatError before it returns, if at all."""
    top_rows = list(islice(filter(is_filled, rows), TOP_ROW_COUNT))
    if not top_rows:
        source.check_malformed_rows()
        raise UnknownFormatError(f"{source.name}: is empty")
    if ticket_column := find_ticket_column(top_rows, source):
        return read_ticket_rows(top_rows, rows, ticket_column, split, source)
    layout = find_layout(top_rows, source)
    source.add_fact(describe_columns(layout.header, layout.columns))
    data_rows = select_data_rows(chain(top_rows[layout.start :], rows), layout, source)
    if layout.header:
        header_line, is_known_product = top_rows[layout.start - 1][0], find_product(layout.header) is not None
        check_columns(layout.header, layout.columns, source, header_line, is_known_product)
        if (index := layout.columns.get("message_type", layout.columns.get("kind"))) is not None:
            types = ((line, cells[index]) for line, cells in top_rows[layout.start :] if index < len(cells))
            check_comment_type(types, layout.header[index], layout.columns, source)
    data_rows = _remove_excluded_rows(data_rows, layout, source)
    if "reply" in layout.columns:
        return _convert_pair_rows(data_rows, layout, split, source)
    data_rows = _fill_conversations(data_rows, top_rows[layout.start :], layout, source)
    return convert_log(_build_messages(data_rows, layout, split, source), source)


def _remove_excluded_rows(rows: Iterator[Row], layout: Layout, source: CorpusFile) -> Iterator[Row]:
    """Removes the rows that the product's exclusions match, or that any unused column marks as a private note."""
    exclusions = []
    if product := find_product(layout.header):
        source.add_fact(product.name)
        exclusions = product.compile_exclusions(layout.header)
    unused_indices = find_unused_columns(layout.header, layout.columns, source)

    def is_included(row: Row) -> bool:
        line, cells = row
        for index, pattern, reason in exclusions:
            if pattern.fullmatch(cells[index].strip()):
                source.report.removed[reason] += 1
                return False
        unused_cells = {layout.header[index]: cells[index] for index in unused_indices if cells[index]}
        return check_unused_cells(unused_cells, layout.columns, source, line)

    return filter(is_included, rows) if exclusions or unused_indices else rows


def _convert_pair_rows(
    rows: Iterator[Row], layout: Layout, split: str | None, source: CorpusFile
) -> Iterator[Conversation]:
    columns = layout.columns
    if visibility_columns := {field: columns[field] for field in VISIBILITY_FIELDS if field in columns}:
        rows = (row for row in rows if _check_pair_visible(row, visibility_columns, source))
    has_roles = bool(layout.header) and is_agent_column(layout.header[columns["reply"]])
    name_indices = find_name_columns(layout.header, columns)
    key_columns: dict[str, int] = {field: columns[field] for field in ("conversation", "customer") if field in columns}
    if not name_indices and not key_columns:
        return convert_pairs(_get_pairs(rows, layout, split), source, has_roles)

    groups = groupby(rows, key=lambda row: (_get_fields(row[1], key_columns), _get_names(row[1], name_indices)))
    return chain.from_iterable(
        convert_pair_group(_get_pairs(group, layout, split), source, has_roles, names, **keys)
        for (keys, names), group in groups
    )


def _check_pair_visible(row: Row, visibility_columns: dict[str, int], source: CorpusFile) -> bool:
    """A pair cannot be kept as context only, so an empty `public` cell counts as false."""
    fields = _get_fields(row[1], visibility_columns)
    return check_visible((fields | {"public": "false"}) if fields.get("public") == "" else fields, row[0], source)


def _get_pairs(rows: Iterable[Row], layout: Layout, split: str | None) -> Iterator[Pair]:
    query, reply, label = layout.columns["query"], layout.columns["reply"], layout.columns.get("split")
    if label is None:
        return ((cells[query].strip(), cells[reply].strip(), split) for _, cells in rows)
    return ((cells[query].strip(), cells[reply].strip(), find_split(cells[label]) or split) for _, cells in rows)


def _fill_conversations(rows: Iterator[Row], top_rows: list[Row], layout: Layout, source: CorpusFile) -> Iterator[Row]:
    """Copies the conversation id down where only a conversation's first row has it, as under a merged cell.

    In any other table, a row without a conversation id is malformed.
    """
    index = layout.columns.get("conversation", layout.columns.get("thread"))
    if index is None:
        yield from rows
        return
    top_ids = [cells[index].strip() for _, cells in top_rows if index < len(cells) and cells[index].strip()]
    is_merged = (
        len(set(top_ids)) == len(top_ids) and normalize_name(source.column_names.get("thread", "")) != "threadts"
    )
    is_required = bool(top_ids) and "conversation" in layout.columns and "parent" not in layout.columns
    previous_id = ""
    for line, cells in rows:
        if cells[index].strip():
            previous_id = cells[index]
        elif is_merged and previous_id:
            source.notes["messages that take the conversation of the row above"] += 1
            cells[index] = previous_id
        elif is_required:
            source.skip_malformed_row(line, "this message has no conversation, while others have one", is_counted=True)
            continue
        yield line, cells


def _build_messages(rows: Iterable[Row], layout: Layout, split: str | None, source: CorpusFile) -> Iterator[Message]:
    name_indices = find_name_columns(layout.header, layout.columns)
    if product := find_product(layout.header):
        name_indices += [i for i, name in enumerate(layout.header) if normalize_name(name) in product.name_columns]
    for line, cells in rows:
        fields, names = _get_fields(cells, layout.columns), _get_names(cells, name_indices)
        if product and (message_type := product.message_types.get(fields.get("message_type", ""))):
            fields["message_type"] = message_type
        if product and (role := product.roles.get(fields.get("role", "").lower())):
            fields["role"] = role
        if message := build_message(fields, line, split, source, names):
            yield message


def _get_fields(cells: list[str], columns: dict[str, int]) -> dict[str, str]:
    return {field: cells[index].strip() for field, index in columns.items()}


def _get_names(cells: list[str], indices: list[int]) -> list[str]:
    return [cells[index].strip() for index in indices if 0 < len(cells[index].split()) <= _MAX_NAME_WORD_COUNT]
