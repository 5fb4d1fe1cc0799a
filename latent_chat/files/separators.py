"""Splits CSV and TSV files into rows: detects the separator, and whether quote marks are syntax or text."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import islice, repeat, takewhile

from latent_chat.files.encoding import MAX_LINE_LENGTH
from latent_chat.files.input_file import InputFile

type Row = tuple[int, list[str]]  # a row's line number and its cells

SEPARATOR_NAMES = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars"}

_QUOTED_CELL = re.compile(r'(?<![^\t\n])"((?:[^"]++|"")*+)(?:"(?![^\t\n])|\Z)')
_MIN_RECTANGULAR_FRACTION = 0.9  # Prose has commas too, but not equally many in each line.
_QUOTING_SAMPLE_SIZE = 1000  # lines


def detect_separator(file: InputFile, has_header: Callable[[list[Row]], object], is_table: bool = False) -> str | None:
    """Returns the separator that reveals a header, else the one that splits the most rows, or None if there is none.

    Args:
        file: The file.
        has_header: Whether the first rows of the file, split at one separator, contain a known header.
        is_table: Whether the user declared the file a table, so that rows of unequal width do not indicate prose.
    """
    samples = {
        separator: list(_read_quoted_rows(iter(file.head), file, separator, on_error=lambda *_: None))
        for separator in SEPARATOR_NAMES
    }
    for separator, rows in samples.items():
        if any(len(cells) > 1 for _, cells in rows) and has_header(rows):
            return separator
    tab_line_count = sum("\t" in line.rstrip() for line in file.head)
    if tab_line_count * 2 >= len(file.head):
        return "\t"
    split_fractions = {
        separator: sum(len(cells) > 1 for _, cells in rows) / max(len(rows), 1) for separator, rows in samples.items()
    }
    best = max(split_fractions, key=split_fractions.__getitem__)
    width_counts = Counter(len(cells) for _, cells in samples[best] if len(cells) > 1)
    is_rectangular = max(width_counts.values(), default=0) > _MIN_RECTANGULAR_FRACTION * len(samples[best])
    is_table = (is_table or file.has_suffix(".csv")) and not file.has_suffix(".tsv")
    if is_rectangular or (split_fractions[best] and is_table):
        return best
    return "\t" if tab_line_count else None


def detect_quoting(file: InputFile, separator: str) -> bool:
    """Returns whether quote marks are syntax.

    They always are in CSV. In TSV they are if a spreadsheet evidently wrote the file: every quote mark belongs to a
    quoted cell, and some cell needs the quoting.
    """
    if separator != "\t":
        return True
    if not any('"' in block for block in file.read_blocks(strict=False)):
        return False
    lines = file.read_lines(strict=False)
    sample = [next(line for line in lines if '"' in line), *islice(lines, _QUOTING_SAMPLE_SIZE)]
    text = "\n".join([*takewhile(lambda line: '"' not in line, file.head), *sample])
    quoted_cells, unquoted_text = _QUOTED_CELL.findall(text), _QUOTED_CELL.sub("", text)
    has_unclosed_quote = len(sample) <= _QUOTING_SAMPLE_SIZE and text.count('"') % 2
    if '"' in unquoted_text or "\t" not in unquoted_text or has_unclosed_quote:
        return False
    is_ragged = len({line.count("\t") for line in text.split("\n") if line.strip()}) > 1
    return (
        any('""' in cell or (is_ragged and ("\n" in cell or "\t" in cell)) for cell in quoted_cells)
        or not any(map(str.isalpha, unquoted_text))  # All text is quoted.
        or ("," not in unquoted_text and all("," in cell and "\n" not in cell for cell in quoted_cells))  # by Excel
    )


def read_rows(
    file: InputFile, separator: str, is_quoted: bool = True, on_error: Callable[[int, str], None] | None = None
) -> Iterator[Row]:
    """Yields the rows of `file`.

    Malformed quoting and invalid bytes raise InputError, unless `on_error` is given. It then receives the line number
    and the cause of each row with malformed quoting, and invalid bytes stay in the cells as `INVALID_BYTE`.
    """
    lines = file.read_lines(strict=on_error is None)
    if is_quoted:
        return _read_quoted_rows(lines, file, separator, on_error)
    return enumerate(map(str.split, lines, repeat(separator)), 1)


def _read_quoted_rows(
    lines: Iterator[str], file: InputFile, separator: str, on_error: Callable[[int, str], None] | None
) -> Iterator[Row]:
    """An unclosed quote mark consumes the lines below it, so parsing restarts at the second line of a malformed row."""
    csv.field_size_limit(max(MAX_LINE_LENGTH, csv.field_size_limit()))
    row_lines: list[str] = []
    pending_lines: deque[str] = deque()

    def feed_lines() -> Iterator[str]:
        while (line := pending_lines.popleft() if pending_lines else next(lines, None)) is not None:
            row_lines.append(line)
            yield line + "\n"

    line_number = 1
    while True:
        try:
            for cells in csv.reader(feed_lines(), delimiter=separator, skipinitialspace=True, strict=True):
                yield line_number, cells
                line_number += len(row_lines)
                row_lines.clear()
            return
        except csv.Error:
            cause = "a quote mark is not closed, or not doubled inside a quoted cell"
            if on_error is None:
                raise file.build_error(line_number, cause) from None
            on_error(line_number, cause)
            pending_lines.extendleft(reversed(row_lines[1:]))
            row_lines.clear()
            line_number += 1
