"""The conversations to reply to: a caller's `messages` list, or the queries in a file or on standard input."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from latent_chat.corpus.conversation import Turn
from latent_chat.corpus.options import ReadOptions
from latent_chat.errors import InputError
from latent_chat.files.compression import decompress_stream
from latent_chat.files.encoding import BLOCK_SIZE, detect_encoding, normalize_text
from latent_chat.files.input_file import InputFile

JSON_ROW_START = re.compile(r'\s*\{\s*"[^"]*"\s*:')

_IGNORED_ROLES = ("system", "developer", "tool", "function")


def parse_messages(value: object) -> list[Turn]:
    """Validates a list of `{"role", "content"}` messages, oldest first, and returns its turns.

    System and tool messages are dropped, and so is an assistant's message without content, such as a tool call.
    Consecutive messages of one role are merged. The texts are not cleaned, and no turn is marked as a reply.
    """
    if not isinstance(value, list | tuple):
        raise InputError(f'messages must be a list of {{"role", "content"}} objects, not {type(value).__name__}')
    turns = filter(None, (_parse_message(message, f"messages[{index}]") for index, message in enumerate(value)))
    merged_turns = [
        Turn(" ".join(turn.text for turn in group if turn.text), role)
        for role, group in groupby(turns, key=attrgetter("role"))
    ]
    if not merged_turns:
        raise InputError('messages must contain a message with the role "user" or "assistant"')
    return merged_turns


def read_queries(path: str | os.PathLike[str], encoding: str | None = None) -> Iterator[str | list[dict[str, Any]]]:
    """Yields each line, blank ones too, or the `messages` or `query` of each JSON Lines row. "-" is standard input."""
    encoding = ReadOptions(encoding=encoding).encoding  # validates it
    if path == "-":
        return _parse_lines(_Pipe(Path(path), "standard input", encoding, opener=lambda: sys.stdin.buffer))
    if not Path(path).exists():
        raise InputError(f"{os.fspath(path)}: no such file")
    return _parse_lines((InputFile if Path(path).is_file() else _Pipe)(Path(path), os.fspath(path), encoding))


class _Pipe(InputFile):
    """A stream that can be read only once. Its encoding is detected from the bytes that arrive first."""

    @contextmanager
    def open(self) -> Iterator[Any]:
        with self.open_stored() as stream, decompress_stream(stream, self.name) as content:
            self.encoding = self.declared_encoding or detect_encoding(io.BytesIO(content.peek(BLOCK_SIZE)))
            yield content


def _parse_message(message: object, field: str) -> Turn | None:
    if not isinstance(message, Mapping):
        raise InputError(f'{field} must be an object with "role" and "content", not {type(message).__name__}')
    role, content = message.get("role"), message.get("content")
    if role in _IGNORED_ROLES or (role == "assistant" and content is None and "tool_calls" in message):
        return None
    if role not in ("user", "assistant"):
        raise InputError(f'{field}.role must be "user", "assistant", "system" or "tool", not {repr(role)[:60]}')
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        texts = [part["text"] for part in content if "text" in part]  # An image has no text.
    else:
        texts = [content]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{field}.content must be a string or a list of text parts, not {repr(content)[:60]}")
    return Turn(normalize_text(" ".join(texts)), role)


def _parse_lines(file: InputFile) -> Iterator[str | list[dict[str, Any]]]:
    """The first line decides between plain text and JSON Lines, in which a blank line is not a row."""
    is_json = False
    for number, line in enumerate(file.read_lines(), 1):
        is_json = is_json or (number == 1 and bool(JSON_ROW_START.match(line)))
        if not is_json:
            yield line.strip()
        elif line.strip():
            try:
                query = _parse_json_row(line)
            except InputError as error:
                raise file.build_error(number, str(error)) from None
            yield query


def _parse_json_row(line: str) -> str | list[dict[str, Any]]:
    try:
        row = json.loads(line, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"not valid JSON: {getattr(error, 'msg', 'a value is too large or too deeply nested')}"
        ) from None
    if isinstance(row, dict) and row.get("messages") is not None:
        parse_messages(row["messages"])
        return row["messages"]
    if not (isinstance(row, dict) and isinstance(row.get("query"), str)):
        raise InputError('expected an object with a string under "query" or a list under "messages"')
    return normalize_text(row["query"])
