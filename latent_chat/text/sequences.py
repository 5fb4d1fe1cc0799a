"""Ragged arrays of token ids, and training examples as views of turns that are each stored once."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from latent_chat.text.tokens import END, START


@dataclass(frozen=True, eq=False)
class Sequences:
    """N rows with M ids in total, concatenated. `ids` may be memory-mapped: `take` reads only the requested rows."""

    ids: np.ndarray  # [M]
    lengths: np.ndarray  # [N]

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        """The offset of each row in `ids`, `[N]`."""
        return np.cumsum(self.lengths, dtype=np.int64) - self.lengths

    @cached_property
    def positions(self) -> np.ndarray:
        """The position of each id in its row, `[M]`."""
        return np.arange(len(self.ids)) - self.spread(self.starts)

    def take(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the concatenated int32 ids of `rows`, and the length of each row."""
        lengths = self.lengths[rows].astype(np.int32)
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return self.ids[np.repeat(shifts, lengths) + np.arange(lengths.sum())].astype(np.int32), lengths

    def select(self, rows: np.ndarray) -> "Sequences":
        """Returns the rows given by an array of indices or by a boolean mask."""
        return Sequences(*self.take(rows))

    def get_row(self, row: int) -> np.ndarray:
        return self.ids[self.starts[row] : self.starts[row] + self.lengths[row]]

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Broadcasts one value per row to the row's ids, `[N] -> [M]`."""
        return np.repeat(values, self.lengths)

    def reduce(self, values: np.ndarray, operation: np.ufunc = np.add) -> np.ndarray:
        """Reduces `values` within each row, `[M] -> [N]`. An empty row gives 0."""
        is_nonempty = self.lengths > 0
        reduced = operation.reduceat(values, self.starts[is_nonempty])
        result = np.zeros(len(self), reduced.dtype)
        result[is_nonempty] = reduced
        return result

    def shift(self, values: np.ndarray, offset: int) -> np.ndarray:
        """Returns `values[i - offset]` at each index `i`, or zero if that index is in another row, `[M]`."""
        if offset > 0:
            return np.roll(values, offset) * (self.positions >= offset)
        return np.roll(values * (self.positions >= -offset), offset)

    def keep(self, mask: np.ndarray) -> "Sequences":
        """Returns the same rows with only the ids at which `mask`, `[M]`, is true."""
        return Sequences(self.ids[mask], self.reduce(mask).astype(np.int32))

    def truncate(self, head_length: int, tail_length: int = 0) -> "Sequences":
        """Keeps the first `head_length` and the last `tail_length` ids of each row."""
        return self.keep((self.positions < head_length) | (self.positions >= self.spread(self.lengths) - tail_length))

    def append(self, ids: np.ndarray) -> "Sequences":
        """Appends one of `ids`, `[N]`, to each row."""
        return Sequences(np.insert(self.ids, self.starts + self.lengths, ids), self.lengths + 1)

    def translate(self, table: np.ndarray) -> "Sequences":
        """Replaces each id with its entry in `table`."""
        return Sequences(table[self.ids], self.lengths)

    def expand(self, table: "Sequences") -> "Sequences":
        """Replaces each id with its row in `table`."""
        ids, sizes = table.take(self.ids)
        return Sequences(ids, self.reduce(sizes).astype(np.int32))


@dataclass(frozen=True, eq=False)
class Pairs:
    """Aligned queries and replies."""

    queries: Sequences
    replies: Sequences

    def __len__(self) -> int:
        return len(self.queries)

    def select(self, rows: np.ndarray) -> "Pairs":
        return Pairs(self.queries.select(rows), self.replies.select(rows))


@dataclass(frozen=True, eq=False)
class SequenceView:
    """N rows that are assembled on demand. It has the read interface of `Sequences`."""

    lengths: np.ndarray  # [N]
    select: Callable[[np.ndarray], Sequences]

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        selected = self.select(rows)
        return selected.ids, selected.lengths


@dataclass(frozen=True, eq=False)
class TextView:
    """N strings that are decoded on demand from `rows` of the UTF-8 bytes in `encoded`."""

    encoded: Sequences
    rows: np.ndarray  # [N]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> str:
        return self.encoded.get_row(self.rows[index]).tobytes().decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


@dataclass(frozen=True)
class LengthLimits:
    """How turns are truncated. A query keeps its first `query_head` and last `query_tail` ids."""

    query_head: int
    query_tail: int
    reply: int
    context: int
    context_turns: int

    @property
    def query(self) -> int:
        return self.query_head + self.query_tail


@dataclass(frozen=True, eq=False)
class Turns:
    """The T non-empty turns of a corpus, in order."""

    tokens: Sequences
    texts: Sequences
    """The UTF-8 bytes of each reply as written, after redaction. Other turns have empty rows."""
    sides: np.ndarray
    """Equal for the turns of one side of a conversation, `[T]`."""
    history_lengths: np.ndarray
    """The number of earlier turns in the same conversation, capped at `MAX_TURNS`, `[T]`."""


@dataclass(frozen=True, eq=False)
class Examples:
    """N examples, each a reply and the turns before it."""

    turns: Turns
    reply_indices: np.ndarray
    """The index of each reply in `turns`, `[N]`."""
    limits: LengthLimits

    def __len__(self) -> int:
        return len(self.reply_indices)

    @property
    def has_earlier_turns(self) -> bool:
        """Whether any example has a turn before its last message."""
        return bool(self.turns.history_lengths[self.reply_indices].max() > 1)

    def select(self, rows: np.ndarray) -> "Examples":
        """Returns the examples given by an array of indices or by a boolean mask. No turn is copied."""
        return copy.replace(self, reply_indices=self.reply_indices[rows])

    @cached_property
    def contexts(self) -> SequenceView:
        """The model's input: the turns, newest first, each followed by END, or by START if the replier wrote it."""
        lengths = np.zeros(len(self), np.int32)
        turn_counts = self.turns.history_lengths[self.reply_indices]
        for distance in range(1, self.limits.context_turns + 1):
            lengths += (self._get_query_lengths(distance) + 1) * (distance <= turn_counts)
        return SequenceView(np.minimum(lengths, self.limits.context), self._select_contexts)

    @cached_property
    def queries(self) -> SequenceView:
        """The last turn before each reply, without a marker."""
        return SequenceView(self._get_query_lengths(1), lambda rows: self._select_queries(self.reply_indices[rows] - 1))

    @cached_property
    def replies(self) -> SequenceView:
        """The replies, without END."""
        tokens, max_length = self.turns.tokens, self.limits.reply
        lengths = np.minimum(tokens.lengths[self.reply_indices], max_length)
        return SequenceView(lengths, lambda rows: tokens.select(self.reply_indices[rows]).truncate(max_length))

    @property
    def reply_texts(self) -> TextView:
        """Each reply as written, after redaction. It is not truncated, and rare words are intact."""
        return TextView(self.turns.texts, self.reply_indices)

    def _get_query_lengths(self, distance: int) -> np.ndarray:
        return np.minimum(self.turns.tokens.lengths.take(self.reply_indices - distance, mode="clip"), self.limits.query)

    def _select_queries(self, turn_indices: np.ndarray) -> Sequences:
        return self.turns.tokens.select(turn_indices).truncate(self.limits.query_head, self.limits.query_tail)

    def _select_contexts(self, rows: np.ndarray) -> Sequences:
        reply_indices = self.reply_indices[rows]
        turn_counts = np.minimum(self.turns.history_lengths[reply_indices], self.limits.context_turns)
        repeated = Sequences(np.repeat(reply_indices, turn_counts), turn_counts)
        turn_indices = repeated.ids - 1 - repeated.positions
        is_own = (self.turns.sides[turn_indices] == self.turns.sides[repeated.ids]) & (self.limits.context_turns > 1)
        marked = self._select_queries(turn_indices).append(np.where(is_own, START, END))
        return Sequences(marked.ids, repeated.reduce(marked.lengths)).truncate(self.limits.context)
