"""Decompresses streams, within a limit on their expanded size."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import IO, Any

from xopen import xopen

from latent_chat.errors import InputError

# Compressed data may expand to the larger of this size and this multiple of its own size.
MAX_EXPANDED_SIZE = 1_000_000_000
MAX_EXPANSION_RATIO = 100


@contextmanager
def convert_errors(name: str, file_type: str) -> Iterator[None]:
    """Converts any exception into an InputError about the file `name`: parsers share no exception class."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name}: cannot be read as {file_type}: {error}") from error


@contextmanager
def decompress_stream(stream: IO[bytes], name: str) -> Iterator[Any]:
    """Opens the content of a plain, gzip, bzip2, xz or zstd stream."""
    with convert_errors(name, "a plain or compressed file"), xopen(stream, "rb", threads=0) as content:
        yield content


def check_expanded_size(part_sizes: Iterable[int], stored_size: int, name: str) -> None:
    """Raises InputError as soon as the sum of `part_sizes` exceeds the limit for a file of `stored_size` bytes."""
    limit = max(MAX_EXPANDED_SIZE, MAX_EXPANSION_RATIO * stored_size)
    if any(size > limit for size in accumulate(part_sizes)):
        raise InputError(
            f"{name}: expands past the limit of {limit / 1e9:.3g} GB for a compressed file of {stored_size:,} bytes; "
            "if that size is expected, decompress it first (save a workbook as CSV)"
        )
