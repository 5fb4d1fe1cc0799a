"""The records of a JSON or JSON Lines file, in bounded memory."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import ijson

from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.errors import InputError
from latent_chat.files.encoding import INVALID_BYTE, MAX_LINE_LENGTH

type Record = tuple[int, Any]  # the line or record number, and the value

_MAX_NESTING_DEPTH = 1000
_SAMPLE_LINE_COUNT = 100
# Numbers stay strings, because here they are texts, ids or times. Python's json module writes NaN for a missing value.
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False)
_JSON_START = re.compile(r'\s*(?:\[\s*)*(?:\{\s*(?:"[^"\n]*"\s*:|\})|\[\s*(?:"[^"\n]*"\s*[,\]]|\]|\[\s*\[\s*\[))')
_NON_SPACE = re.compile(r"\S")


def is_json(source: CorpusFile) -> bool:
    """Returns whether the file is JSON or JSON Lines. It reads no whole line, since one may have any length."""
    start = _read_start(source, 1 << 16)
    return bool(_JSON_START.match(start[:4096])) or _is_json_lines(start)


def read_json_records(source: CorpusFile) -> Iterator[Record]:
    """Yields each row of JSON Lines, or each item of a top-level array, or each other top-level value."""
    start = _read_start(source, MAX_LINE_LENGTH)
    if _is_json_lines(start):
        return _read_rows(source)
    if len(start) > MAX_LINE_LENGTH:
        return _number_items(_parse_pages(source.read_blocks(), source), source)
    return _number_items(_parse_values(source), source)


def _read_start(source: CorpusFile, min_length: int) -> str:
    blocks, length = [], 0
    for block in source.read_blocks(strict=False):
        blocks.append(block)
        if (length := length + len(block)) > min_length:
            break
    return "".join(blocks)


def _is_json_lines(start: str) -> bool:
    """Returns whether at least half of the first lines, which must be several, are whole objects or arrays."""
    lines = list(filter(str.strip, start.split("\n", _SAMPLE_LINE_COUNT)[:_SAMPLE_LINE_COUNT]))
    if len(lines) < 2 or lines[0].strip() in ("[", "{"):
        return False
    return 2 * sum(isinstance(_parse_row(line), dict | list) for line in lines) >= len(lines)


def _parse_row(line: str) -> Any:
    """Returns the value of `line`, or the exception if it is not valid JSON."""
    try:
        return DECODER.decode(line)
    except (json.JSONDecodeError, RecursionError) as error:
        return error


def _describe_error(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        location = "the end of the text" if error.pos == len(error.doc) else f"column {error.colno}"
        return f"not valid JSON: {error.msg.removesuffix(' at')} at {location}"
    return "JSON is nested deeper than the recursion limit"


def _read_rows(source: CorpusFile) -> Iterator[Record]:
    blocks = source.read_blocks(strict=False)
    line_number, remainder = 0, ""
    for block in chain(blocks, "\n"):
        lines = block.split("\n")
        lines[0] = remainder + lines[0]
        remainder = lines.pop()
        for line in lines:
            line_number += 1
            if source.has_invalid_bytes and INVALID_BYTE.search(line):
                source.skip_malformed_row(line_number, source.describe_invalid_byte())
            elif not isinstance(value := _parse_row(line), Exception):
                yield line_number, value
            elif line.strip():
                source.skip_malformed_row(line_number, _describe_error(value))
        if len(remainder) > MAX_LINE_LENGTH:  # The rest of the file is streamed.
            for page in _parse_pages(chain([remainder], blocks), source, line_number + 1):
                yield line_number + 1, page
            return


def _number_items(values: Iterable[Any], source: CorpusFile) -> Iterator[Record]:
    record_number = 0
    for value in values:
        source.unit = "record"
        is_record_list = isinstance(value, list) and value and isinstance(value[0], dict | list)
        for item in value if is_record_list else [value]:
            record_number += 1
            yield record_number, item


def _parse_values(source: CorpusFile) -> list[Any]:
    """Parses a file that is no longer than one record may be. Several values may follow each other, as API pages do."""
    text, values, position = "".join(source.read_blocks()), [], 0
    while match := _NON_SPACE.search(text, position):
        try:
            value, position = DECODER.raw_decode(text, match.start())
        except (json.JSONDecodeError, RecursionError) as error:
            line_number = text.count("\n", 0, getattr(error, "pos", match.start())) + 1
            raise source.build_error(line_number, _describe_error(error)) from None
        values.append(value)
    return values


def _parse_pages(blocks: Iterable[str], source: CorpusFile, line_number: int = 1) -> Iterator[Any]:
    """Parses a text of any length, which starts at `line_number`, into pages.

    A page covers about `MAX_LINE_LENGTH` characters. It has the structure of the whole document, but only some of the
    items of its longest array or object.
    """
    stack: list[Any] = [[]]  # the open containers, below a list that holds the top-level value
    start_offsets = [0]  # where each container, or its current page, starts
    key = None
    for offset, events in _parse_events(blocks, source, line_number):
        for event, value in events:
            if event == "map_key":
                key = value
            elif event in ("end_map", "end_array"):
                del stack[-1], start_offsets[-1]
                if len(stack) == 1:
                    yield stack[0].pop()
                elif offset - start_offsets[-1] > MAX_LINE_LENGTH:
                    yield stack[0][0]
                    stack, start_offsets = _start_page(stack), [offset] * len(stack)
            else:
                if event in ("start_map", "start_array"):
                    value = {} if event == "start_map" else []
                elif event == "number":
                    value = str(value)
                if isinstance(stack[-1], list):
                    stack[-1].append(value)
                else:
                    stack[-1][key] = value
                if isinstance(value, dict | list):
                    stack.append(value)
                    start_offsets.append(offset)
        if len(stack) > _MAX_NESTING_DEPTH:
            raise InputError(f"{source.name}: JSON is nested deeper than the limit of {_MAX_NESTING_DEPTH:,} levels")


def _start_page(stack: list[Any]) -> list[Any]:
    """Returns copies of the open containers, nested as before, that keep only the scalar members of objects."""
    copies: list[Any] = []
    for container in reversed(stack):
        if isinstance(container, list):
            copy: Any = copies[-1:]
        else:
            copy = {key: value for key, value in container.items() if not isinstance(value, dict | list)}
            if copies:
                copy[next(reversed(container))] = copies[-1]
        copies.append(copy)
    return copies[::-1]


def _parse_events(blocks: Iterable[str], source: CorpusFile, line_number: int) -> Iterator[tuple[int, list[Any]]]:
    """Yields, for each block, the offset of its end and the ijson events in it."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    offset = last_event_offset = 0
    try:
        for block in filter(None, blocks):
            parser.send(block.encode())
            offset += len(block)
            if events:
                last_event_offset = offset
            elif offset - last_event_offset > MAX_LINE_LENGTH:
                cause = f"a string is longer than the limit of {MAX_LINE_LENGTH:,} characters"
                raise InputError(f"{source.name}, line {line_number}: {cause}")
            yield offset, events
            events.clear()
            line_number += block.count("\n")
        parser.close()
    except (ijson.JSONError, UnicodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{source.name}, line {line_number} or later: not valid JSON: {cause}") from None
