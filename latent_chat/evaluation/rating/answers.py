"""Reads filled sheets, which may have been renamed, sorted or converted. Only a row's id and answer are used."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from latent_chat.errors import InputError
from latent_chat.evaluation.rating.study import ANSWER_HEADING, ID_HEADING, Study
from latent_chat.files.input_file import InputFile
from latent_chat.files.separators import Row, detect_separator, read_rows
from latent_chat.files.workbook import is_workbook, read_sheets

logger = logging.getLogger(__name__)

_SHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".csv", ".tsv", ".txt")


def read_answers(study: Study, paths: Iterable[Path]) -> dict[str, int]:
    """Maps each answered row id to its value. `paths` are files or directories. A duplicate sheet counts once."""
    answers: dict[str, int] = {}
    file_names: dict[str, str] = {}
    for path in _find_sheets(paths):
        file = InputFile(path, unit="row")
        for row_number, row_id, answer in _iter_answers(file):
            if row_id not in study.slots:
                raise file.build_error(row_number, f"the id {row_id!r} is not part of this study; was it edited?")
            if (value := study.form.answer_values.get(_normalize_answer(answer))) is None:
                raise file.build_error(
                    row_number, f"the answer is {answer!r}; expected {', '.join(study.form.choices)}"
                )
            if answers.setdefault(row_id, value) != value:
                cause = f"{row_id} has another answer in {file_names[row_id]}; each rater needs a separate sheet"
                raise file.build_error(row_number, cause)
            file_names.setdefault(row_id, file.name)
    if not answers:
        raise InputError("no sheet has an answer yet")
    if blank_count := len(study.slots) - len(answers):
        logger.warning(f"{blank_count:,} of {len(study.slots):,} rows have no answer, and are skipped.")
    return answers


def _find_sheets(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        if not path.is_dir():
            yield path
        for child in sorted(path.rglob("*")):
            if child.suffix.lower() in _SHEET_SUFFIXES and not child.name.startswith((".", "~$")):
                yield child


def _iter_answers(file: InputFile) -> Iterator[tuple[int, str, str]]:
    """Yields the row number, the id and the answer of each answered row below a header."""
    has_header = False
    for rows in _read_tables(file):
        columns = None
        for row_number, cells in rows:
            if header_columns := _find_header_columns(cells):
                columns, has_header = header_columns, True
            elif columns and max(columns) < len(cells):
                row_id, answer = (_normalize_cell(cells[column]) for column in columns)
                if row_id and answer:
                    yield row_number, row_id.upper(), answer
    if not has_header:
        raise InputError(f"{file.name}: not a rating sheet: no row has the headings {ID_HEADING} and {ANSWER_HEADING}")


def _read_tables(file: InputFile) -> Sequence[Iterable[Row]]:
    if is_workbook(file):
        return read_sheets(file)
    if not file.encoding.startswith("utf"):
        # Ids and answers are ASCII or Chinese, and a few full-width digits are too little text to detect a code page.
        file = replace(file, declared_encoding="gb18030")

    def reject_row(row_number: int, cause: str) -> None:
        raise file.build_error(row_number, cause)

    separator = detect_separator(file, lambda rows: any(_find_header_columns(cells) for _, cells in rows))
    return [read_rows(file, separator, on_error=reject_row)] if separator else []  # Tolerates invalid bytes.


def _find_header_columns(cells: Sequence[str]) -> tuple[int, int] | None:
    """Returns the indices of the id and the answer column, if `cells` is a header row."""
    headings = [_normalize_cell(cell).casefold() for cell in cells]
    if ID_HEADING in headings and ANSWER_HEADING in headings:
        return headings.index(ID_HEADING), headings.index(ANSWER_HEADING)
    return None


def _normalize_cell(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().removeprefix("'")


def _normalize_answer(answer: str) -> str:
    """Reduces spellings such as "Reply A", "b.", "3,0" and "2 (acceptable)" to the keys of `Form.answer_values`."""
    answer = re.sub(r"^reply\s*|[.,]0*$", "", answer.casefold())
    return re.sub(r"^([123])\W*(?:failed|acceptable|good)\W*$", r"\1", answer)
