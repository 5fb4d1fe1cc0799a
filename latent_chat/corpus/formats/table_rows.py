"""Separates a table's data rows from empty rows, repeated headers, footers and malformed rows."""

import re
from collections.abc import Iterable, Iterator
from itertools import batched, chain
from operator import itemgetter

from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.formats.table_layout import Layout
from latent_chat.files.encoding import INVALID_BYTE
from latent_chat.files.separators import Row

_BATCH_SIZE = 256
_TOTAL_WORD = (
    r"(?:grand |sub ?)?totals?|sum|count|summe|gesamt\w*|totale|totaal|razem|celkem|итого|всего|合计|总计|共计|合計|"
    r"end of (?:report|file|data)"
)
_UNIT = r"rows?|records?|items?|entries|messages?|tickets?|questions?|answers?|pairs?|conversations?|条|行"
_TOTAL_ROW = re.compile(rf"\W*(?:{_TOTAL_WORD})(?:(?![?？])[\W\d]|{_UNIT}|{_TOTAL_WORD})*+", re.IGNORECASE)


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row[1]))


def select_data_rows(rows: Iterable[Row], layout: Layout, source: CorpusFile) -> Iterator[Row]:
    """Yields the data rows, each with `layout.width` cells. Rows are checked in batches, for speed."""
    return chain.from_iterable(_select_batches(rows, layout, source))


def _select_batches(rows: Iterable[Row], layout: Layout, source: CorpusFile) -> Iterator[list[Row]]:
    pending: list[Row] = []  # held back, because the end of the table may be a footer
    for batch in batched(rows, _BATCH_SIZE, strict=False):
        if len(batch) == _BATCH_SIZE and any(map(is_filled, batch)):
            yield _validate_batch(pending, layout, source)
            pending = []
        pending += batch if len(pending) < _BATCH_SIZE else filter(is_filled, batch)
    pending = list(filter(is_filled, pending))
    while len(pending) > 1 and _is_footer(pending[-1][1], layout):
        source.report.removed["footer rows"] += 1
        pending.pop()
    yield _validate_batch(pending, layout, source)


def _is_footer(cells: list[str], layout: Layout) -> bool:
    """Returns whether a last row is a total, or is a single remark under a table of more than two columns."""
    filled_cells = [cell.strip() for cell in cells if cell.strip()]
    text_indices = [layout.columns.get(field) for field in ("query", "reply", "text")]
    is_remark = layout.width > 2 and filled_cells == [cells[0].strip()] and 0 not in text_indices
    return is_remark or bool(_TOTAL_ROW.fullmatch(" ".join(filled_cells)))


def _validate_batch(rows: list[Row], layout: Layout, source: CorpusFile) -> list[Row]:
    cell_lists = list(map(itemgetter(1), rows))
    is_regular = (
        set(map(len, cell_lists)) == {layout.width}
        and layout.header not in cell_lists
        and all(map(str.strip, map(itemgetter(0), cell_lists)))
    )
    if is_regular and not source.has_invalid_bytes:
        source.row_count += len(rows)
        return rows
    return [row for row in rows if is_filled(row) and _validate_row(row, layout, source)]


def _validate_row(row: Row, layout: Layout, source: CorpusFile) -> bool:
    """Returns whether the row holds data, and pads it. In one of another width, cells may be in the wrong columns."""
    line, cells = row
    if len(cells) <= max(layout.columns.values()) or any(map(str.strip, cells[layout.width :])):
        advice = (
            "a text that contains the separator needs quotes"
            if len(cells) > layout.width
            else "is a separator missing?"
        )
        source.skip_malformed_row(line, f"expected {layout.width} columns, found {len(cells)}; {advice}")
        return False
    if source.has_invalid_bytes and any(map(INVALID_BYTE.search, cells)):
        source.skip_malformed_row(line, source.describe_invalid_byte())
        return False
    cells += [""] * (layout.width - len(cells))
    if cells == layout.header:
        source.report.removed["repeated headers"] += 1
        return False
    source.row_count += 1
    return True
