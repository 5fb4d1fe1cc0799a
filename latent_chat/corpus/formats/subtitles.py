"""Reads SRT subtitles, in which a cue is a turn and a pause ends a dialogue."""

import re
from collections.abc import Iterator

from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.formats.published import convert_indexed_turns

MAX_PAUSE = 5  # seconds

_CLOCK = r"(\d{1,3}):(\d\d?):(\d\d?(?:[,.]\d{1,3})?)"
TIMING = re.compile(rf"\s*{_CLOCK}\s*-->\s*{_CLOCK}")
_STYLE_TAG = re.compile(r"</?(?:[biu]|font)\b[^<>]*>|\{\\[^{}]*\}", re.IGNORECASE)


def read_subtitles(source: CorpusFile) -> Iterator[Conversation]:
    return convert_indexed_turns(_read_turns(source), source)


def _read_turns(source: CorpusFile) -> Iterator[tuple[int, str]]:
    dialogue_index, previous_end = 0, None
    for start, end, lines in _read_cues(source):
        if previous_end is not None and start - previous_end > MAX_PAUSE:
            dialogue_index += 1
            source.report.skipped[f"subtitles more than {MAX_PAUSE} seconds apart"] += 1
        previous_end = end
        # A dash at the start of a line marks another speaker.
        for turn in re.split(r"^[-–](?!-)", _STYLE_TAG.sub("", "\n".join(lines)), flags=re.MULTILINE):
            if turn.strip():
                yield dialogue_index, turn.strip().replace("\n", " ")


def _read_cues(source: CorpusFile) -> Iterator[tuple[float, float, list[str]]]:
    """Yields each cue's start and end in seconds, and its lines of text."""
    times: tuple[float, float] | None = None
    lines: list[str] = []
    for number, line in enumerate(source.read_lines(), 1):
        if match := TIMING.match(line):
            if times:
                yield *times, lines[:-1] if lines and lines[-1].isdecimal() else lines  # without the next cue's number
            times, lines = (_parse_seconds(*match.groups()[:3]), _parse_seconds(*match.groups()[3:])), []
        elif re.match(r"\s*\d[\d:,. ]*-->", line) or (line.strip() and not times and not line.strip().isdecimal()):
            raise source.build_error(number, f"expected times such as 00:01:02,500 --> 00:01:04,000, not {line[:40]!r}")
        elif line.strip():
            lines.append(line.strip())
    if times:
        yield *times, lines


def _parse_seconds(hours: str, minutes: str, seconds: str) -> float:
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
