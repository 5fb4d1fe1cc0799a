"""Streaming document frequencies, from which the sharing rule decides which words and word pairs may be generated."""

import numpy as np


class DocumentFrequencyCounter:
    """Counts the distinct documents that contain each integer key, saturating at `max_count`.

    Documents may arrive in any order and in parts. Memory is proportional to `max_count` times the distinct keys.

    Args:
        document_count: An exclusive upper bound of the document indices.
        max_count: The count at which further documents are ignored.
    """

    def __init__(self, document_count: int, max_count: int) -> None:
        self._document_count, self._max_count = document_count, max_count
        self._merged = np.zeros(0, np.int64)  # key * document_count + document, sorted
        self._pending: list[np.ndarray] = []

    def add(self, keys: np.ndarray, documents: np.ndarray) -> None:
        """Records that `documents[i]` contains `keys[i]`."""
        self._pending.append(self._compact(keys.astype(np.int64) * self._document_count + documents))
        if sum(map(len, self._pending)) > len(self._merged):  # Doubling keeps the total sorting cost near-linear.
            self._merge()

    def get_frequent_keys(self, min_count: int | None = None) -> np.ndarray:
        """Returns the sorted keys that occur in at least `min_count` documents, which defaults to `max_count`."""
        self._merge()
        keys, counts = np.unique(self._merged // self._document_count, return_counts=True)
        return keys[counts >= (min_count or self._max_count)]

    def _merge(self) -> None:
        self._merged, self._pending = self._compact(np.concatenate([self._merged, *self._pending])), []

    def _compact(self, occurrences: np.ndarray) -> np.ndarray:
        """Sorts `occurrences` in place, and returns at most `max_count` distinct ones per key."""
        occurrences.sort()
        occurrences = occurrences[np.diff(occurrences, prepend=-1) > 0]
        keys = occurrences // self._document_count
        is_kept = np.ones(len(keys), bool)
        is_kept[self._max_count :] = keys[self._max_count :] != keys[: -self._max_count]
        return occurrences[is_kept]
