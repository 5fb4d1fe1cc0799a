"""Decodes bytes into lines of text."""

import codecs
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, filterfalse, islice
from typing import IO

import chardet

MAX_LINE_LENGTH = 16_000_000  # characters in a line, a cell or a JSON record
BLOCK_SIZE = 1 << 16
INVALID_BYTE = re.compile("[\udc80-\udcff]")  # what `decode_blocks` yields for a byte that is invalid in the encoding

_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5", "cp932", "cp949", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
)
_SAMPLE_LINE_COUNT = 200
_REPLACEMENTS = {"\0": "", "\ufeff": "", "\u2028": " ", "\u2029": " "}
_REPLACED_OR_SURROGATE = re.compile(f"[{''.join(_REPLACEMENTS)}\ud800-\udfff]")


def detect_encoding(stream: IO[bytes]) -> str:
    """Returns chardet's choice for a sample of `stream`."""
    sample = _read_sample(stream)
    detected = chardet.detect(sample, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False)
    return detected["encoding"] or "utf-8"


def decode_blocks(stream: io.BufferedIOBase, encoding: str) -> Iterator[str]:
    """Yields the text of `stream` in blocks, with line feeds as line ends and without NULs or byte-order marks.

    A lone carriage return ends a line only if most lines of the first block end in one. Otherwise it becomes a space.
    """
    carriage_return, ends_in_carriage_return = None, False
    for decoded in codecs.iterdecode(iter(partial(stream.read1, BLOCK_SIZE), b""), encoding, "surrogateescape"):
        block = "\r" * ends_in_carriage_return + decoded
        ends_in_carriage_return = block.endswith("\r")  # Its line feed may start the next block.
        block = block.replace("\r\n", "\n")
        if carriage_return is None and ("\n" in block or "\r" in block[:-1]):
            carriage_return = "\n" if block.count("\r") > block.count("\n") else " "
        block = block.removesuffix("\r")
        for character, replacement in {**_REPLACEMENTS, "\r": carriage_return or " "}.items():
            block = block.replace(character, replacement)
        yield block


def find_invalid_byte(text: str) -> int | None:
    """Returns the index of the first `INVALID_BYTE` in decoded text. Encoding it is faster than a search."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return error.start
    return None


def normalize_text(text: str) -> str:
    """Strips a text that `decode_blocks` did not produce, makes the same replacements and replaces lone surrogates."""
    if "\0" in text or not text.isascii():
        text = _REPLACED_OR_SURROGATE.sub(lambda match: _REPLACEMENTS.get(match[0], "\ufffd"), text)
    return text.strip()


def _read_sample(stream: IO[bytes]) -> bytes:
    """Returns the first lines that can tell encodings apart, however late they come in `stream`."""
    blocks = iter(lambda: stream.read(BLOCK_SIZE) + stream.readline(BLOCK_SIZE), b"")
    if b"\0" in (first_block := next(blocks, b"")):  # UTF-16 and UTF-32 cannot be split into lines as bytes.
        return first_block
    non_ascii_blocks = filterfalse(bytes.isascii, chain([first_block], blocks))
    lines = filterfalse(bytes.isascii, chain.from_iterable(block.splitlines(True) for block in non_ascii_blocks))
    sample = list(islice(lines, _SAMPLE_LINE_COUNT))
    # One corrupt line among UTF-8 would make chardet choose a code page that garbles all the others.
    utf8_lines = [line for line in sample if line.decode(errors="ignore").encode() == line]
    return b"".join(utf8_lines if 2 * len(utf8_lines) > len(sample) else sample)
