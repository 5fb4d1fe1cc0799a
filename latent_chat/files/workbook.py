"""Reads the sheets of a workbook: xlsx, xls or ods."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from latent_chat.files.compression import check_expanded_size, convert_errors
from latent_chat.files.encoding import normalize_text
from latent_chat.files.input_file import InputFile
from latent_chat.files.separators import Row

_ZIP_SIGNATURE, _XLS_SIGNATURE = b"PK\3\4", b"\xd0\xcf\x11\xe0"


class Sheet:
    """One sheet. Each iteration yields its non-empty rows, with every cell as text."""

    def __init__(self, workbook: Any, title: str, file_name: str) -> None:
        self.title, self._workbook, self._file_name = title, workbook, file_name

    def __iter__(self) -> Iterator[Row]:
        with convert_errors(self._file_name, "a workbook"):
            sheet = self._workbook.get_sheet_by_name(self.title, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False)
        for number, cells in enumerate(rows, 1):
            if any(cell != "" for cell in cells):
                yield number, list(map(_format_cell, cells))


def is_workbook(file: InputFile) -> bool:
    with file.open() as stream:
        return stream.read(4) in (_ZIP_SIGNATURE, _XLS_SIGNATURE)


def read_sheets(file: InputFile) -> list[Sheet]:
    from python_calamine import CalamineWorkbook

    with file.open() as stream, convert_errors(file.name, "a workbook"):
        content = stream.read()
        if content.startswith(_ZIP_SIGNATURE):
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_expanded_size((member.file_size for member in members), len(content), file.name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return [Sheet(workbook, title, file.name) for title in workbook.sheet_names]


def _format_cell(value: object) -> str:
    """A workbook stores every number as a float, so 3.0 is written "3"."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return normalize_text(str(value)).replace("\r\n", "\n")
