"""The view of a tokenized corpus that word statistics are computed from."""

from typing import Protocol

import numpy as np


class TokenRows(Protocol):
    """N rows of token ids of unequal length, such as `text.sequences.Sequences` or a view of `Examples`."""

    @property
    def lengths(self) -> np.ndarray:
        """The length of each row, `[N]`."""

    def take(self, rows: np.ndarray, /) -> tuple[np.ndarray, np.ndarray]:
        """Returns the concatenated ids of `rows`, and the length of each of them."""


class TokenPairs(Protocol):
    """Aligned queries and replies without START or END, such as `text.sequences.Examples`."""

    @property
    def queries(self) -> TokenRows: ...

    @property
    def replies(self) -> TokenRows: ...

    def __len__(self) -> int: ...


def sample_rows(row_count: int, max_sample_size: int) -> np.ndarray:
    """Returns evenly spaced indices of at most `max_sample_size` of `row_count` rows."""
    return np.linspace(0, row_count, min(row_count, max_sample_size), endpoint=False).astype(np.int64)
