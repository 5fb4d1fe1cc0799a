"""Detects the format of a file and calls its reader."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile, UnknownFormatError
from latent_chat.corpus.formats import documents, mbox, published, transcripts
from latent_chat.corpus.formats.delimited import read_delimited
from latent_chat.corpus.formats.json_records import is_json
from latent_chat.corpus.formats.subtitles import TIMING, read_subtitles
from latent_chat.corpus.formats.workbook import read_workbook
from latent_chat.corpus.options import LAYOUTS
from latent_chat.files.workbook import is_workbook

_READERS: dict[str, Callable[[CorpusFile], Iterator[Conversation]]] = {
    "table": read_delimited,
    "tsv": read_delimited,
    "csv": read_delimited,
    "xlsx": read_workbook,
    "parquet": documents.read_parquet,
    "json": documents.read_json,
    "jsonl": documents.read_json,
    "yaml": documents.read_yaml,
    "parallel": published.read_parallel,
    "dailydialog": published.read_dailydialog,
    "cornell": published.read_cornell,
    "personachat": published.read_personachat,
    "conv": published.read_conv,
    "srt": read_subtitles,
    "mbox": mbox.read_mbox,
    "transcript": transcripts.read_transcript,
}
_NON_CORPUS_NAME = re.compile(
    r"^(?:readme|licen[cs]e|copying|changelog|notice)\b"
    r"|\.(?:md|rst|pdf|docx?|pptx?|html?|py|ipynb|sh|png|jpe?g|gif|mp[34]|wav|bin|np[yz]|pkl|pb|keras|h5|db)$",
    re.IGNORECASE,
)


def read_source(source: CorpusFile) -> Iterator[Conversation]:
    """Returns the conversations of a file, in the format that the user gave or else the detected one."""
    if source.in_directory and _NON_CORPUS_NAME.search(source.path.name):
        raise UnknownFormatError(f"{source.name}: its name shows that it is not a corpus")
    name = source.options.format or _detect_format(source)
    source.facts.insert(0, name)
    return _READERS[LAYOUTS.get(name, name)](source)


def _detect_format(source: CorpusFile) -> str:
    with source.open() as stream:
        start = stream.read(1024)
    if start.startswith(b"PAR1"):
        return "parquet"
    if is_workbook(source):
        return "xlsx"
    is_binary = len(re.findall(rb"[\1-\6\x0e-\x19]", start)) > 16 and not source.encoding.lower().startswith("utf-16")
    if is_binary:
        raise UnknownFormatError(f"{source.name}: is not text, a workbook or Parquet; save it as one of these")
    if source.has_suffix(".eml", ".mbox"):
        return "mbox"
    if source.partner:
        return "cornell" if published.CORNELL_SEPARATOR in "".join(source.head[:1]) else "parallel"
    # A JSON file may be one line of any length, so it is recognized before any line is read.
    if is_json(source):
        return "json"
    if not source.head:
        raise UnknownFormatError(f"{source.name}: is empty")
    return _detect_line_format(source)


def _detect_line_format(source: CorpusFile) -> str:
    head = [line.rstrip() for line in source.head]
    if mbox.is_mbox(head):
        return "mbox"
    if transcripts.is_transcript(head):
        return "transcript"
    if published.CORNELL_SEPARATOR in head[0]:
        return "cornell"
    if head[0].endswith(published.END_OF_TURN) and "\t" not in head[0]:
        return "dailydialog"
    if any(map(TIMING.match, head[:2])):
        return "srt"
    if "E" in head and all(line == "E" or line[:2].rstrip() == "M" for line in head[:3]):
        return "conv"
    if _is_personachat(source.head):
        return "personachat"
    if source.has_suffix(".yml", ".yaml") or any(re.fullmatch("(categories|conversations):", line) for line in head):
        return "yaml"
    if source.has_suffix(".json", ".jsonl", ".ndjson") and "\t" not in head[0].strip():
        return "json"  # Its reader reports the syntax error.
    return "parallel" if source.has_suffix(".post", ".response") else "table"


def _is_personachat(head: list[str]) -> bool:
    numbers = [int(match[1]) if (match := published.PERSONA_LINE.fullmatch(line)) else 0 for line in head[:10]]
    return numbers[:2] == [1, 2] and all(number in (1, previous + 1) for previous, number in pairwise(numbers))
