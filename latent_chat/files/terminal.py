"""Escapes the characters that would let text from a file, or a file's name, control the terminal."""

import json
import re
from typing import Any, TextIO

# C0 except tab and line feed, DEL and C1, line and paragraph separators, bidirectional controls, lone surrogates.
_CONTROL_RANGES = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069\ud800-\udfff"
_CONTROL_PATTERN = re.compile(rf"[\t\n{_CONTROL_RANGES}]")
_MULTILINE_CONTROL_PATTERN = re.compile(f"[{_CONTROL_RANGES}]")


def escape_controls(text: str, *, multiline: bool = False) -> str:
    """Replaces each control character with its JSON escape. With `multiline`, line feeds and tabs are kept."""
    pattern = _MULTILINE_CONTROL_PATTERN if multiline else _CONTROL_PATTERN
    return pattern.sub(lambda match: json.dumps(match[0])[1:-1], text)


def format_json_row(value: Any) -> str:
    """Serializes `value` as one line of JSON, with control characters escaped and other non-ASCII text unescaped."""
    return escape_controls(json.dumps(value, ensure_ascii=False))


class EscapingStream:
    """A proxy for a text stream that escapes all control characters written to it, except line feeds and tabs."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(escape_controls(text, multiline=True))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
