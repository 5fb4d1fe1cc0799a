"""Reads workbooks."""

from collections.abc import Iterator
from itertools import islice

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.formats.tables import TOP_ROW_COUNT, has_known_header, read_table
from latent_chat.corpus.split_names import find_split
from latent_chat.files.workbook import read_sheets


def read_workbook(source: CorpusFile) -> Iterator[Conversation]:
    """Reads the sheets that have a known header or, if none has, those of two columns."""
    sheets = read_sheets(source)
    sheets_with_header = [
        sheet for sheet in sheets if len(sheets) > 1 and has_known_header(list(islice(sheet, TOP_ROW_COUNT)), source)
    ]
    errors = []
    for sheet in sheets:
        source.unit = f"sheet {sheet.title!r}, row"
        try:
            if sheets_with_header and sheet not in sheets_with_header:
                raise UnknownFormatError
            conversations = read_table(iter(sheet), source, find_split(sheet.title) or source.split)
        except UnknownFormatError as error:
            errors.append(error)
            source.add_fact(f"sheet {sheet.title!r} skipped")
        else:
            yield from conversations
    if errors and len(errors) == len(sheets):
        raise errors[0]
