"""Reads TSV and CSV."""

from collections.abc import Iterator

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.formats.tables import has_known_header, read_table
from latent_chat.files.separators import SEPARATOR_NAMES, detect_quoting, detect_separator, read_rows


def read_delimited(source: CorpusFile) -> Iterator[Conversation]:
    declared_format = source.options.format
    separator: str | None = "\t"
    if declared_format != "tsv":
        separator = detect_separator(source, lambda rows: has_known_header(rows, source), declared_format == "csv")
    if separator is None:
        cause = "no known format: no tab, comma or semicolon separates columns, and no file of replies is beside it"
        raise source.build_error(1, f"{cause}; see --format", UnknownFormatError)
    is_quoted = declared_format == "csv" or detect_quoting(source, separator)
    source.add_fact(f"separated by {SEPARATOR_NAMES[separator]}{'' if is_quoted else ' without quoting'}")
    return read_table(read_rows(source, separator, is_quoted, source.skip_malformed_row), source, source.split)
