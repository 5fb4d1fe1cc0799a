"""Reads the vectors of given tokens from GloVe and word2vec files, in text or binary format."""

import codecs
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain, takewhile
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from latent_chat.errors import InputError
from latent_chat.files.archive import is_archive, open_archive
from latent_chat.files.input_file import InputFile

MAX_DIMENSION = 10_000
MAX_RECORD_SIZE = 1 << 20  # Bytes in a word and its vector.

_HEADER_PATTERN = re.compile(rb"\s*(\d{1,12})\s+(\d{1,12})\s*")  # word2vec's vector count and dimension
_NUMBER_PATTERN = re.compile(rb"[-+]?(\d+(\.\d*)?|\.\d+|nan|inf)(e[-+]?\d+)?", re.IGNORECASE)
_BINARY_PATTERN = re.compile("[\0-\x08\x0e-\x1f\ufffd]")


class _Record(NamedTuple):
    number: int  # The line number or, in a binary file, the vector number.
    word: bytes
    values: bytes


def read_vectors(path: str | Path, tokens: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the vector of each token, `[V, D]`, and whether the file contains it, `[V]`. Missing rows are zero.

    A token gets the first record with its exact spelling, or else the first that differs only in case or Unicode form.
    """
    indices_by_key = defaultdict(list)
    for index, token in enumerate(tokens):
        indices_by_key[_normalize_word(token)].append(index)
    with _open_vector_file(Path(path)) as file, file.open() as stream:
        reader = _VectorReader(file, stream)
        vectors = np.zeros((len(tokens), reader.dimension), dtype=np.float32)
        in_file, is_exact = np.zeros((2, len(tokens)), dtype=bool)
        for record in reader.read_records():
            word = reader.decode_word(record)
            for index in indices_by_key.get(_normalize_word(word), ()):
                if not in_file[index] or (word == tokens[index] and not is_exact[index]):
                    vectors[index] = reader.parse_vector(record)
                    in_file[index], is_exact[index] = True, word == tokens[index]
    return vectors, in_file


class _VectorReader:
    """Detects the format of `stream`, the content of `file`, from its first bytes, and splits it into records."""

    def __init__(self, file: InputFile, stream: IO[bytes]) -> None:
        self._file, self._stream = file, stream
        lines = enumerate(iter(partial(stream.readline, MAX_RECORD_SIZE), b""), 1)
        line_number, first_line = next(((number, line) for number, line in lines if line.strip()), (1, b""))
        first_line = first_line.removeprefix(codecs.BOM_UTF8)
        if header := _HEADER_PATTERN.fullmatch(first_line):
            self._declared_count: int | None = int(header[1])
            self.dimension = int(header[2])
            self._prefix = stream.read(4096) + stream.readline(MAX_RECORD_SIZE)
        else:
            self._declared_count, self.dimension, self._prefix = None, _count_trailing_numbers(first_line), first_line
        if not 0 < self.dimension <= MAX_DIMENSION:
            expected = f"a word and 1 to {MAX_DIMENSION:,} numbers, or a vector count and a dimension"
            raise file.build_error(line_number, f"not GloVe or word2vec: expected {expected}")
        self._first_line_number = line_number + bool(header)
        starts_as_text = _count_trailing_numbers(self._prefix.partition(b"\n")[0]) >= self.dimension
        self._is_binary = not starts_as_text and bool(_BINARY_PATTERN.search(self._prefix.decode(errors="replace")))
        file.unit = "vector" if self._is_binary else "line"

    def read_records(self) -> Iterator[_Record]:
        """Yields every record, then checks their count against the header."""
        record_count, last_number = 0, 1
        for record in self._read_binary_records() if self._is_binary else self._read_text_records():
            record_count, last_number = record_count + 1, record.number
            yield record
        if self._declared_count not in (None, record_count):
            cause = f"the file ends after {record_count:,} vectors, but its header declares {self._declared_count:,}"
            raise self._file.build_error(last_number, cause)

    def decode_word(self, record: _Record) -> str:
        # Detection reads up to the first non-ASCII lines, so it is deferred until one occurs.
        encoding = "utf-8" if self._is_binary or record.word.isascii() else self._file.encoding
        return record.word.decode(encoding, errors="replace")  # word2vec truncates long words inside a character.

    def parse_vector(self, record: _Record) -> np.ndarray:
        try:
            with np.errstate(over="ignore"):
                values = record.values
                vector = np.frombuffer(values, "<f4") if self._is_binary else np.array(values.split(), np.float32)
            if len(vector) == self.dimension and np.isfinite(vector).all():
                return vector
        except ValueError:
            pass
        raise self._file.build_error(record.number, f"expected a word and {self.dimension} finite numbers")

    def _read_text_records(self) -> Iterator[_Record]:
        lines = chain(io.BytesIO(self._prefix), iter(partial(self._stream.readline, MAX_RECORD_SIZE), b""))
        for number, line in enumerate(map(bytes.rstrip, lines), self._first_line_number):
            if line.count(b" ") == self.dimension and b"\t" not in line:
                word, _, values = line.partition(b" ")
                yield _Record(number, word, values)
            elif line:
                yield self._split_irregular_line(number, line)

    def _split_irregular_line(self, number: int, line: bytes) -> _Record:
        """Handles tabs, repeated spaces and spaces in the word. "top 10" is a word; "top 0.5" has an extra value."""
        word, *values = line.rsplit(maxsplit=self.dimension)
        if len(values) < self.dimension or (_count_trailing_numbers(word) and not word.split()[-1].isdigit()):
            cause = f"expected a word and {self.dimension} numbers, found {_count_trailing_numbers(line)}"
            raise self._file.build_error(number, cause)
        return _Record(number, word.strip(), b" ".join(values))

    def _read_binary_records(self) -> Iterator[_Record]:
        """A record is a word, a space and float32 values. Some writers add a line feed after the values."""
        number, vector_size, remainder = 0, 4 * self.dimension, b""
        for block in chain([self._prefix], iter(partial(self._stream.read, MAX_RECORD_SIZE), b"")):
            buffer, offset = remainder + block, 0
            while 0 <= (space_index := buffer.find(b" ", offset)) < len(buffer) - vector_size:
                number += 1
                end = space_index + 1 + vector_size
                yield _Record(number, buffer[offset:space_index].lstrip(b"\n"), buffer[space_index + 1 : end])
                offset = end
            remainder = buffer[offset:]
            if len(remainder) > MAX_RECORD_SIZE:
                break
        if remainder.strip():
            raise self._file.build_error(number + 1, f"truncated: expected a word and {self.dimension} float32 values")


@contextmanager
def _open_vector_file(path: Path) -> Iterator[InputFile]:
    """Yields the file at `path` or, if it is an archive, its only member."""
    file = InputFile(path)
    if not is_archive(file):
        yield file
        return
    with open_archive(file) as members:
        member_paths = [member for member in members if member.parts[0] != "__MACOSX"]
        if len(member_paths) != 1:
            names = ", ".join(map(str, member_paths[:10]))
            raise InputError(f"{path}: contains {len(member_paths)} files; extract one of {names}")
        yield InputFile(path / member_paths[0], opener=members[member_paths[0]])


def _count_trailing_numbers(line: bytes) -> int:
    """Counts the numeric fields at the end of `line`. The first field is the word, even if it is numeric."""
    return len(list(takewhile(_NUMBER_PATTERN.fullmatch, reversed(line.split()[1:]))))


def _normalize_word(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold()
