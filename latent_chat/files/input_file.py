"""A file that the user supplies, as decompressed bytes or as lines of text."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from latent_chat.errors import InputError
from latent_chat.files.compression import check_expanded_size, decompress_stream
from latent_chat.files.encoding import MAX_LINE_LENGTH, decode_blocks, detect_encoding, find_invalid_byte

_HEAD_LINE_COUNT = 100


@dataclass
class InputFile:
    """A file that can be read any number of times. Its compression and encoding are detected from its content.

    Attributes:
        path: Its path or, for a member of an archive, the archive's path joined to the member's.
        name: Its name in messages. The default is `path`.
        declared_encoding: Overrides the detected encoding.
        opener: Opens the stored bytes of a file that is not at `path`, such as a member of an archive.
        unit: What the numbers in error messages count.
        has_invalid_bytes: Whether decoding has met a byte that is invalid in the encoding.
    """

    path: Path
    name: str = ""
    declared_encoding: str | None = None
    opener: Callable[[], IO[bytes]] | None = None
    unit: str = "line"
    has_invalid_bytes: bool = field(default=False, init=False)
    _is_size_checked: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.name = self.name or str(self.path)

    def open_stored(self) -> IO[bytes]:
        """Opens the bytes as they are stored, as a seekable stream."""
        try:
            return self.opener() if self.opener else self.path.open("rb")
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror or error}") from None

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Opens the decompressed bytes."""
        if not self._is_size_checked:
            self._check_expanded_size()
        with self.open_stored() as stream, decompress_stream(stream, self.name) as content:
            yield content

    @cached_property
    def encoding(self) -> str:
        with self.open() as stream:
            return self.declared_encoding or detect_encoding(stream)

    @cached_property
    def head(self) -> list[str]:
        """The first lines that are not blank, for format detection."""
        return list(islice(filter(str.strip, self.read_lines(strict=False)), _HEAD_LINE_COUNT))

    def read_blocks(self, strict: bool = True) -> Iterator[str]:
        """Yields the text in blocks of any length.

        A byte that is invalid in the encoding raises InputError if `strict`, and otherwise matches `INVALID_BYTE`.
        """
        line_number = 1
        with self.open() as stream:
            for block in decode_blocks(stream, self.encoding):
                if (index := find_invalid_byte(block)) is not None:
                    self.has_invalid_bytes = True
                    if strict:
                        line_number += block.count("\n", 0, index)
                        raise self.build_error(line_number, self.describe_invalid_byte())
                line_number += block.count("\n")
                yield block

    def read_lines(self, strict: bool = True) -> Iterator[str]:
        """Yields the lines without their line ends. `strict` is as for `read_blocks`."""
        return chain.from_iterable(self._read_line_batches(strict))

    def has_suffix(self, *suffixes: str) -> bool:
        return any(suffix.lower() in suffixes for suffix in self.path.suffixes)

    def describe_invalid_byte(self) -> str:
        return f"not valid {self.encoding}; correct the line, or give another --encoding"

    def build_error(self, number: int, cause: str, error_type: type[InputError] = InputError) -> InputError:
        """Returns an error that names the file and line `number`, or the current `unit` with that number."""
        return error_type(f"{self.name}, {self.unit} {number}: {cause}")

    def _read_line_batches(self, strict: bool) -> Iterator[list[str]]:
        line_count, remainder = 0, ""
        for block in self.read_blocks(strict):
            lines = block.split("\n")
            lines[0] = remainder + lines[0]
            if len(lines[0]) > MAX_LINE_LENGTH:
                raise self.build_error(line_count + 1, f"longer than the limit of {MAX_LINE_LENGTH:,} characters")
            remainder = lines.pop()
            line_count += len(lines)
            yield lines
        if remainder:
            yield [remainder]

    def _check_expanded_size(self) -> None:
        """Decompresses the file once without parsing it, so that an oversized one is refused within seconds."""
        with self.open_stored() as stream:
            stored_size = stream.seek(0, io.SEEK_END)
            stream.seek(0)
            with decompress_stream(stream, self.name) as content:
                if content is not stream:
                    blocks = iter(partial(content.read, 1 << 20), b"")
                    check_expanded_size(map(len, blocks), stored_size, self.name)
        self._is_size_checked = True
