"""Ops for the small tensors of search.

Where TensorFlow uses oneDNN, the standard ops compile a kernel for each shape and wake a thread pool, which takes
longer than their work. `docs/speed.md` has the measurement.
"""

import tensorflow as tf

from latent_chat.text.tokens import PAD

TOKEN_COUNT_MULTIPLE = 64


def multiply_matrices(left: tf.Tensor, right: tf.Tensor, transposed: bool = False) -> tf.Tensor:
    """`tf.matmul`, followed by an op that prevents fusion with a bias. The fused op repacks `right` at every call."""
    return tf.ensure_shape(tf.matmul(left, right, transpose_b=transposed), [None, None])


def multiply_batches(left: tf.Tensor, right: tf.Tensor, transposed: bool = False) -> tf.Tensor:
    """`tf.matmul` of [B, M, K] and [B, K, N], or [B, N, K] if `transposed`, as an op that oneDNN does not replace."""
    if left.dtype == tf.float16:  # That op has no float16 kernel on a CPU.
        return tf.matmul(left, right, transpose_b=transposed)
    return tf.raw_ops.BatchMatMulV3(x=left, y=right, Tout=left.dtype, adj_y=transposed)


def compute_softmax(logits: tf.Tensor) -> tf.Tensor:
    return tf.exp(tf.nn.log_softmax(logits))


def add_to_columns(values: tf.Tensor, columns: tf.Tensor, increments: tf.Tensor) -> tf.Tensor:
    """Adds `increments` to the `columns`, both [R, M], of each row of `values`, [R, V]."""
    rows = tf.broadcast_to(tf.range(tf.shape(columns)[0])[:, None], tf.shape(columns))
    return tf.tensor_scatter_nd_add(values, tf.stack([rows, columns], axis=-1), increments)


def find_unique_tokens(tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.unique` of all `tokens`, with the unique values padded to a multiple of `TOKEN_COUNT_MULTIPLE`."""
    unique_tokens, indices = tf.unique(tf.reshape(tokens, [-1]))
    padding = round_up(tf.size(unique_tokens), TOKEN_COUNT_MULTIPLE) - tf.size(unique_tokens)
    return tf.pad(unique_tokens, [[0, padding]], constant_values=PAD), indices


def round_up(size: tf.Tensor, multiple: int) -> tf.Tensor:
    """Rounds `size` up, so that oneDNN sees fewer distinct shapes."""
    return (size + multiple - 1) // multiple * multiple


def is_repeat(tokens: tf.Tensor) -> tf.Tensor:
    """Returns whether each of `tokens`, [B, T], also occurs earlier in its row."""
    positions = tf.range(tf.shape(tokens)[1])
    return tf.reduce_any((tokens[:, None] == tokens[..., None]) & (positions < positions[:, None]), axis=-1)
