"""Graph ops on rows of strings. They skip the validation that makes the `tf.ragged` functions slow to trace and run."""

from collections.abc import Callable, Iterable

import tensorflow as tf

SEPARATOR = "\x1f"
"""Marks split positions. Normalization removes control characters, so it cannot occur in a text."""


def apply_replacements(texts: tf.Tensor, replacements: Iterable[tuple[str, str]]) -> tf.Tensor:
    """Applies each (RE2 pattern, rewrite) of `replacements` to `texts`, in order."""
    for pattern, rewrite in replacements:
        texts = tf.strings.regex_replace(texts, pattern, rewrite)
    return texts


def transform_texts(texts: tf.Tensor, mask: tf.Tensor, transform: Callable[[tf.Tensor], tf.Tensor]) -> tf.Tensor:
    """Applies `transform`, string[N] -> string[N], only to the `texts` where `mask`, of the same shape, is true."""

    def update_texts() -> tf.Tensor:
        indices = tf.where(mask)
        return tf.tensor_scatter_nd_update(texts, indices, transform(tf.gather_nd(texts, indices)))

    return tf.cond(tf.reduce_any(mask), update_texts, lambda: texts)


def split_strings(texts: tf.Tensor, separator: str = SEPARATOR) -> tf.RaggedTensor:
    """Splits `texts`, string[B], at the single byte `separator` and drops empty pieces. Returns string[B, (N)]."""
    indices, pieces, _ = tf.raw_ops.StringSplit(input=texts, delimiter=separator, skip_empty=True)
    row_indices = tf.range(tf.size(texts, tf.int64) + 1)
    row_splits = tf.searchsorted(indices[:, 0], row_indices, out_type=tf.int64)
    return tf.RaggedTensor.from_row_splits(pieces, row_splits, validate=False)


def merge_rows(outer: tf.RaggedTensor, inner: tf.RaggedTensor) -> tf.RaggedTensor:
    """Replaces the i-th value of `outer` with the values of row i of `inner`."""
    return tf.RaggedTensor.from_row_splits(inner.values, tf.gather(inner.row_splits, outer.row_splits), validate=False)


def get_value_indices(rows: tf.RaggedTensor, row_indices: tf.Tensor) -> tf.RaggedTensor:
    """Returns the indices into `rows.values` of each row in `row_indices`, int32[N] -> int64[N, (M)]."""
    return tf.ragged.range(tf.gather(rows.row_splits, row_indices), tf.gather(rows.row_splits, row_indices + 1))
