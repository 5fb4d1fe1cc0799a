"""Batches as a function of the seed and the step, in few shapes, because XLA compiles the step once per shape."""

import itertools
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from latent_chat.embeddings.corpus_views import TokenRows
from latent_chat.text.packing import pack
from latent_chat.text.tokens import PAD

WIDTH_COUNTS = (2, 3), (3, 2)  # alternatives for the numbers of context widths and of reply widths
MIN_BATCHES_FOR_BUCKETS = 200  # With fewer batches per epoch, compiling more shapes costs more than padding.


class Batch(NamedTuple):
    """The last batch of a bucket is completed with rows of padding."""

    contexts: tf.Tensor  # int32[B, S]
    replies: tf.Tensor  # int32[B, T], each ending in END unless it was truncated
    rows: np.ndarray  # the index of the example in each row that is not padding


class Widths(NamedTuple):
    """Padded lengths in ascending order. Each combination of the two is a batch shape."""

    contexts: np.ndarray
    replies: np.ndarray


def choose_padded_lengths(lengths: np.ndarray, count: int) -> np.ndarray:
    """Returns at most `count` ascending lengths to which `lengths` can be padded with the least padding."""
    values, frequencies = np.unique(lengths, return_counts=True)
    shorter_indices = itertools.combinations(range(len(values) - 1), min(count, len(values)) - 1)
    choices = np.array([[*indices, -1] for indices in shorter_indices])
    token_counts = (values[choices] * np.diff(np.cumsum(frequencies)[choices], prepend=0)).sum(axis=1)
    return values[choices[token_counts.argmin()]]


def choose_widths(context_lengths: np.ndarray, reply_lengths: np.ndarray, batch_size: int) -> Widths:
    """Returns the widths with the least padding among `WIDTH_COUNTS`, or a single shape for a small corpus."""
    sides = context_lengths, reply_lengths
    is_large = len(reply_lengths) >= MIN_BATCHES_FOR_BUCKETS * batch_size
    alternatives = [
        Widths(*map(choose_padded_lengths, sides, counts)) for counts in (WIDTH_COUNTS if is_large else [(1, 1)])
    ]

    def count_tokens(widths: Widths) -> int:
        return sum(int(side[side.searchsorted(lengths)].sum()) for side, lengths in zip(widths, sides, strict=True))

    return min(alternatives, key=count_tokens)


class Batches:
    """Groups examples into buckets by context length and reply length. A batch has the shape of its bucket.

    Args:
        contexts: The model's input, with its turn markers.
        replies: The targets, without END.
        max_reply_length: A reply of this many ids was truncated, so it gets no END.
        widths: Shapes to reuse, which must fit every example. By default they are chosen for these examples.
    """

    def __init__(
        self,
        contexts: TokenRows,
        replies: TokenRows,
        batch_size: int,
        max_reply_length: int,
        widths: Widths | None = None,
    ) -> None:
        self._contexts, self._replies, self.batch_size = contexts, replies, batch_size
        context_lengths = contexts.lengths
        self.reply_lengths = np.minimum(replies.lengths.astype(np.int32) + 1, max_reply_length)  # with END
        self.widths = widths or choose_widths(context_lengths, self.reply_lengths, batch_size)
        self._shapes = list(itertools.product(self.widths.contexts.tolist(), self.widths.replies.tolist()))
        bucket_indices = self.widths.contexts.searchsorted(context_lengths) * len(self.widths.replies)
        bucket_indices += self.widths.replies.searchsorted(self.reply_lengths)
        self._buckets = [np.flatnonzero(bucket_indices == index) for index in range(len(self._shapes))]
        self._batch_counts = [-(-len(rows) // batch_size) for rows in self._buckets]

    def __len__(self) -> int:
        """Returns the number of steps in an epoch."""
        return sum(self._batch_counts)

    @property
    def mean_token_counts(self) -> np.ndarray:
        """The mean numbers of context tokens and of reply tokens in a batch, including padding."""
        return self.batch_size * np.average(self._shapes, axis=0, weights=self._batch_counts)

    def iterate_once(self) -> Iterator[Batch]:
        """Yields every example once, in a fixed order."""
        return itertools.starmap(self._build_batch, self._plan_epoch(seed=0, epoch=0))

    def iterate_from(self, seed: int, first_step: int) -> Generator[Batch]:
        """Yields the batches of `first_step` and all later steps, building each one a step ahead in a thread.

        `tf.data` is not used for this: its prefetch thread can deadlock with a Python generator at interpreter exit.
        """
        first_epoch, skipped_count = divmod(first_step, len(self))
        plans = itertools.chain.from_iterable(self._plan_epoch(seed, epoch) for epoch in itertools.count(first_epoch))
        with ThreadPoolExecutor(max_workers=1) as executor:
            futures = (
                executor.submit(self._build_batch, *plan) for plan in itertools.islice(plans, skipped_count, None)
            )
            for future, _ in itertools.pairwise(futures):
                yield future.result()

    def _plan_epoch(self, seed: int, epoch: int) -> list[tuple[int, np.ndarray]]:
        """Returns the bucket index and the rows of each batch."""
        rng = np.random.default_rng([seed, epoch])
        plans = [
            (bucket_index, rows[start : start + self.batch_size])
            for bucket_index, rows in enumerate(map(rng.permutation, self._buckets))
            for start in range(0, len(rows), self.batch_size)
        ]
        return [plans[index] for index in rng.permutation(len(plans))]

    def _build_batch(self, bucket_index: int, rows: np.ndarray) -> Batch:
        with tf.device("CPU"):
            shape = np.array([self.batch_size, *self._shapes[bucket_index]])
            sides = self._contexts.take(rows), self._replies.take(rows)
            contexts, replies = _pad_batch(*sides, shape, int(self.widths.replies[-1]))
        return Batch(contexts, replies, rows)


@tf.function(reduce_retracing=True, autograph=False)
def _pad_batch(
    contexts: tuple[tf.Tensor, tf.Tensor], replies: tuple[tf.Tensor, tf.Tensor], shape: tf.Tensor, max_reply_width: int
) -> tuple[tf.Tensor, tf.Tensor]:
    """Converts two pairs of concatenated ids and row lengths to `[B, S]` and `[B, T]`, where `shape` is (B, S, T)."""
    context_rows, reply_rows = (tf.RaggedTensor.from_row_lengths(*side, validate=False) for side in (contexts, replies))
    packed_replies = pack(reply_rows, max_reply_width)[:, : shape[2]]
    padding = [[0, shape[0] - reply_rows.nrows(shape.dtype)], [0, 0]]
    return context_rows.to_tensor(PAD, shape=shape[:2]), tf.pad(packed_replies, padding, constant_values=PAD)
