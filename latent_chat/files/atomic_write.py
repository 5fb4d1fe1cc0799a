"""Atomic file replacement, and an early check that a directory is writable."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from latent_chat.errors import InputError


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[IO[bytes]]:
    """Yields a stream whose content replaces `path` on success. A crash or a full disk leaves `path` unchanged."""
    # Named by the suffix alone, so that the next write reuses the file that a killed process left.
    temporary_path = path.with_name(f"{path.suffix}-temporary")
    try:
        with temporary_path.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            temporary_path.unlink()


def require_writable(directory: Path, option: str | None = None) -> None:
    """Raises `InputError` unless files can be created in `directory`, which does not have to exist yet.

    Args:
        option: The command-line option that selects another directory, for the error message.
    """
    existing = next(path for path in (directory, *directory.absolute().parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        alternative = f", or give another {option}" if option else ""
        raise InputError(
            f"cannot write to {directory} ({error.strerror}); make {existing} a writable directory{alternative}"
        ) from None
