"""Attention over the encoded query."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from latent_chat.layers.base import MASKED_LOGIT, Shape, serializable
from latent_chat.layers.copy_mechanism import CopyMemory
from latent_chat.layers.linear import Linear
from latent_chat.layers.shortlist import Shortlist
from latent_chat.layers.small_ops import compute_softmax, multiply_batches


class Memory(NamedTuple):
    """The tensors of a query that all decoding steps and all hypotheses share. An unused field is `()`."""

    values: tf.Tensor  # [B, S, D]
    keys: tf.Tensor  # [B, S, A]
    bias: tf.Tensor  # [B, 1, S], MASKED_LOGIT at padding
    copy_memory: CopyMemory | tuple[()] = ()
    shortlist: Shortlist | tuple[()] = ()
    query_vector: tf.Tensor | tuple[()] = ()  # [B, E], the query's embedding under a `Matcher`

    def gather(self, query_indices: tf.Tensor) -> "Memory":
        """Returns the memory rows at `query_indices`, int32[N]."""
        rows = tf.nest.map_structure(lambda tensor: tf.gather(tensor, query_indices), self._replace(shortlist=()))
        shortlist = self.shortlist and self.shortlist._replace(bias=tf.gather(self.shortlist.bias, query_indices))
        return rows._replace(shortlist=shortlist)


@serializable
class Attention(keras.layers.Layer):
    """Additive attention, v . tanh(W state + U value), or with `additive=False` Luong's, (W state) . (U value)."""

    def __init__(self, units: int, additive: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.units, self.additive = units, additive
        self.to_query = Linear(units, use_bias=False, name="to_query", dtype=self.dtype_policy)
        self.to_key = Linear(units, use_bias=additive, name="to_key", dtype=self.dtype_policy)

    def build(self, state_shape: Shape, memory_shape: Shape) -> None:
        self.to_query.build((None, state_shape[-1]))
        self.to_key.build((None, memory_shape[0][-1]))
        if self.additive:
            self.direction = self.add_weight(shape=(self.units,), initializer="glorot_uniform", name="direction")

    def create_memory(self, values: tf.Tensor, padding_mask: tf.Tensor) -> Memory:
        """Projects `values`, [B, S, D], to keys. `padding_mask`, [B, S], is true at tokens."""
        return Memory(values, self.to_key(values), tf.where(padding_mask[:, None], 0.0, MASKED_LOGIT))

    def compute_weights(self, state: tf.Tensor, memory: Memory) -> tf.Tensor:
        """Returns the attention weights, [B, R, S], of R states for each query: [B, R, H] or [B * R, H]."""
        queries = tf.reshape(self.to_query(state), [tf.shape(memory.keys)[0], -1, self.units])
        if self.additive:
            activations = tf.tanh(queries[:, :, None] + memory.keys[:, None])  # [B, R, S, A]
            scores = tf.reduce_sum(activations * tf.cast(self.direction, activations.dtype), axis=-1)
        else:
            scores = multiply_batches(queries, memory.keys, transposed=True) * self.units**-0.5
        return compute_softmax(tf.cast(scores, tf.float32) + memory.bias)

    def call(self, state: tf.Tensor, memory: Memory) -> tf.Tensor:
        weights = tf.cast(self.compute_weights(state, memory), memory.values.dtype)
        context = multiply_batches(weights, memory.values)  # [B, R, D]
        return context if state.shape.rank == 3 else tf.reshape(context, [-1, context.shape[-1]])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "additive": self.additive}
