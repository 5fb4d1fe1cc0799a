"""Writes a rater's spreadsheet. It names no system, and stores every value as text."""

import re
from pathlib import Path

from latent_chat.errors import InputError
from latent_chat.evaluation.rating.study import ANSWER_HEADING, ID_HEADING, Study

try:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment, Font, PatternFill
    from openpyxl.worksheet.datavalidation import DataValidation
except ImportError:
    raise InputError(
        '`rate write` needs the rate extra: run pip install ".[rate]" in your clone of latent-chat'
    ) from None

MISSING_REPLY_TEXT = "(no reply)"

_INVALID_XML_CHARACTER = re.compile(f"{ILLEGAL_CHARACTERS_RE.pattern}|[\ufffe\uffff]")
_ESCAPE_SEQUENCE_START = re.compile("_(?=x[0-9A-Fa-f]{4}_)")  # A spreadsheet program reads _x0041_ as A.


def write_sheet(study: Study, rater: int, path: Path) -> None:
    workbook = Workbook()
    sheet, form = workbook.active, study.form
    sheet.title = "ratings"
    sheet.append([form.instructions])
    sheet.append([ID_HEADING, *form.headings, ANSWER_HEADING])
    for row_id, assignment in study.slots.items():
        if assignment.rater == rater:
            item = study.items[assignment.item]
            replies = [reply or MISSING_REPLY_TEXT for reply in item.replies[:: -1 if assignment.swapped else 1]]
            sheet.append([row_id, *map(_escape_cell_text, [*item.context, *replies])])

    alignment = Alignment(wrap_text=True, vertical="top")
    *text_columns, answer_cells = sheet.iter_cols(min_row=2)
    for column in text_columns:
        sheet.column_dimensions[column[0].column_letter].width = 12 if column[0].value == ID_HEADING else 40
        for cell in column:
            # `data_type` keeps "=1+1" from being a formula on load, and `quotePrefix` does so after an edit.
            cell.data_type, cell.quotePrefix, cell.alignment = "s", True, alignment
    for cell in answer_cells:
        cell.fill, cell.alignment = PatternFill("solid", fgColor="FFF6CC"), alignment
    for cell in sheet[2]:
        cell.font = Font(bold=True)
    validation = DataValidation(type="list", formula1=f'"{",".join(form.choices)}"', allow_blank=True)
    validation.add(f"{answer_cells[1].coordinate}:{answer_cells[-1].coordinate}")
    sheet.add_data_validation(validation)
    sheet.merge_cells(f"A1:{answer_cells[0].column_letter}1")
    sheet["A1"].alignment, sheet.row_dimensions[1].height, sheet.freeze_panes = alignment, 48, "A3"
    workbook.save(path)


def _escape_cell_text(text: str) -> str:
    return _ESCAPE_SEQUENCE_START.sub("_x005F_", _INVALID_XML_CHARACTER.sub(" ", text))
