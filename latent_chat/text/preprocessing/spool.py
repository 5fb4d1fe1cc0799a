"""Temporary on-disk storage for unredacted data."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path


class Spool[Item]:
    """An append-only list in an unlinked file, which the operating system frees even after SIGKILL."""

    def __init__(self, directory: Path | None) -> None:
        self._file = tempfile.TemporaryFile(dir=directory)  # noqa: SIM115 - closed by `close`
        self._offsets = [0]

    def append(self, item: Item) -> None:
        self._file.seek(self._offsets[-1])
        pickle.dump(item, self._file)
        self._offsets.append(self._file.tell())

    def __iter__(self) -> Iterator[Item]:
        for offset in self._offsets[:-1]:
            self._file.seek(offset)
            yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
