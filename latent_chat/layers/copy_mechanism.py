"""The copy mechanism, which raises the probability of the query's tokens however rare they are."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from latent_chat.layers.base import MASKED_LOGIT, Shape, serializable
from latent_chat.layers.linear import Linear
from latent_chat.layers.small_ops import add_to_columns, is_repeat, multiply_batches
from latent_chat.text.tokens import FIRST_WORD


class CopyMemory(NamedTuple):
    """The tokens that can be copied from each query."""

    words: tf.Tensor  # int32[B, S]
    keys: tf.Tensor  # float32[B, S, E]
    bias: tf.Tensor  # float32[B, 1, S], MASKED_LOGIT at special tokens and at repeated ones


@serializable
class Copier(keras.layers.Layer):
    """Multiplies the odds of each query token by 1 + exp(copy logit), with copy logit = (W features + b) . encoded.

    A pointer network (Gu et al., 2016) adds a probability instead. A factor leaves the grammar to the softmax.
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.width = width
        self.to_key = Linear(width + 1, kernel_initializer="zeros", name="to_key", dtype="float32")

    def build(self, features_shape: Shape, query_shape: Shape, encoded_shape: Shape) -> None:
        self.to_key.build((None, encoded_shape[-1]))

    def create_memory(self, query: tf.Tensor, encoded: tf.Tensor) -> CopyMemory:
        projected = self.to_key(encoded)
        bias = tf.where((query >= FIRST_WORD) & ~is_repeat(query), projected[..., -1], MASKED_LOGIT)
        return CopyMemory(query, projected[..., :-1] * self.width**-0.5, bias[:, None])

    def call(self, features: tf.Tensor, query: tf.Tensor, encoded: tf.Tensor) -> tf.Tensor:
        """Returns the copy logit of each query token at each step, [B, T, S]."""
        return _compute_copy_logits(features, self.create_memory(query, encoded))

    def adjust_logits(self, logits: tf.Tensor, features: tf.Tensor, memory: CopyMemory) -> tf.Tensor:
        """Adds the logarithms of the factors to the `logits` of one decoding step, [B * R, V]."""
        query_count, row_count = tf.shape(memory.words)[0], tf.shape(logits)[0]
        copy_logits = _compute_copy_logits(tf.reshape(features, [query_count, -1, self.width]), memory)  # [B, R, S]
        columns = tf.reshape(tf.broadcast_to(memory.words[:, None], tf.shape(copy_logits)), [row_count, -1])
        return add_to_columns(logits, columns, tf.reshape(tf.nn.softplus(copy_logits), [row_count, -1]))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"width": self.width}


def _compute_copy_logits(features: tf.Tensor, memory: CopyMemory) -> tf.Tensor:
    return multiply_batches(tf.cast(features, tf.float32), memory.keys, transposed=True) + memory.bias
