"""A private on-disk cache of prepared corpora with least-recently-used eviction, and its keys."""

import functools
import hashlib
import logging
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

logger = logging.getLogger(__name__)

MAX_ENTRIES = 8
_ABANDONED_AFTER_S = 24 * 3600


def compute_cache_key(*inputs: object) -> str:
    """Hashes `repr(inputs)` and the package's source, so that no entry outlives the code that built it."""
    return hashlib.sha256(repr(inputs).encode() + _hash_package_source()).hexdigest()[:32]


@functools.cache
def _hash_package_source() -> bytes:
    source_files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in source_files)).digest()


def load_or_build[Entry](
    root: Path | None, key: str, build: Callable[[Path], None], load: Callable[[Path], Entry]
) -> Entry:
    """Loads the entry `key`. If it is missing or corrupt, `build` first writes it into an empty directory.

    An entry is published by one rename and is immutable. If two processes build it, the first rename wins.

    Args:
        root: The cache directory. Defaults to `$LATENT_CHAT_CACHE`, or else the user's cache directory.
        key: The result of `compute_cache_key`.
        build: Writes the entry's files into the given directory.
        load: Reads them, and raises `OSError` or `ValueError` if they are corrupt.
    """
    root = Path(root or os.environ.get("LATENT_CHAT_CACHE") or platformdirs.user_cache_dir("latent-chat")).expanduser()
    entry = root / f"corpus-{key}.ready"
    if os.path.isdir(entry):  # noqa: PTH112 - Path.is_dir raises if `root` is not searchable
        with suppress(OSError):
            os.utime(entry)
        try:
            return load(entry)
        except (OSError, ValueError):
            logger.warning("The cache entry %s is corrupt and is being rebuilt.", entry)
            shutil.rmtree(entry, ignore_errors=True)
    with _create_temporary_directory(root) as temporary_path:
        build(Path(temporary_path))
        loaded = load(Path(temporary_path))  # Memory-mapped files stay readable after a rename or deletion.
        with suppress(OSError):
            Path(temporary_path).rename(entry)
            _evict_entries(root)
    return loaded


def _create_temporary_directory(root: Path) -> tempfile.TemporaryDirectory[str]:
    """Creates a directory with mode 0700 in `root`, or in the system's temporary directory if `root` is read-only."""
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(".draft", "corpus-", root)
    except OSError as error:
        logger.warning("The corpus is not cached (%s). Set LATENT_CHAT_CACHE to a writable directory.", error)
        return tempfile.TemporaryDirectory()


def _evict_entries(root: Path) -> None:
    """Deletes all but the `MAX_ENTRIES` most recently used entries, and the incomplete entries of killed processes."""
    entries = sorted(root.glob("corpus-*.ready"), key=lambda entry: entry.stat().st_mtime, reverse=True)
    abandoned = [
        path for path in root.glob("corpus-*.draft") if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S
    ]
    for directory in entries[MAX_ENTRIES:] + abandoned:
        shutil.rmtree(directory, ignore_errors=True)
