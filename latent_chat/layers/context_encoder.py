"""The encoder of a conversation of several turns.

A query holds the turns newest first. Each turn ends in a marker: START if the replying side wrote it, and else END.
"""

from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.encoder import Encoder
from latent_chat.layers.linear import Linear
from latent_chat.text.tokens import END, PAD, START


def is_turn_marker(query: tf.Tensor) -> tf.Tensor:
    """Returns whether each token of `query`, [B, S], is the marker that ends a turn."""
    return (query == END) | (query == START)


def get_turn_indices(query: tf.Tensor) -> tf.Tensor:
    """Returns the turn of each token, int32[B, S]. The last message is turn 0, and a marker belongs to its turn."""
    return tf.cumsum(tf.cast(is_turn_marker(query), tf.int32), axis=1, exclusive=True)


@serializable
class ContextEncoder(keras.layers.Layer):
    """Adds each token's turn and role to its embedding, and encodes the tokens in two ways.

    The first `recurrent_length` tokens, which hold the last message and as much of the earlier turns as fits, pass
    through `encoder`. Later tokens pass through a convolution of width 2, which needs no loop and so costs a fraction
    of the time. The summary is the encoder's plus a projection of every turn's mean state.

    The turn embedding and that projection start at zero, so an untrained layer encodes one message as `encoder` does.
    """

    def __init__(self, encoder: Encoder, turn_count: int, recurrent_length: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.encoder, self.turn_count, self.recurrent_length = encoder, turn_count, recurrent_length
        self.state_size = 2 * encoder.units
        policy = self.dtype_policy
        self.convolution = Linear(self.state_size, activation="tanh", name="convolution", dtype=policy)
        self.from_turns = Linear(self.state_size, kernel_initializer="zeros", name="from_turns", dtype=policy)

    def build(self, embedded_shape: Shape) -> None:
        embedding_size = embedded_shape[-1]
        shape = (2 * self.turn_count, embedding_size)
        self.turn_embeddings = self.add_weight(shape=shape, initializer="zeros", name="turn_embeddings")
        self.convolution.build((None, 2 * embedding_size))
        self.from_turns.build((None, self.turn_count * self.state_size))

    def call(self, embedded: tf.Tensor, query: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the states, [B, S, D], and the summary, [B, D], of `query`, [B, S], and its embeddings, [B, S, E]."""
        padding_mask, split = query != PAD, self.recurrent_length
        turn_indices = tf.minimum(get_turn_indices(query), self.turn_count - 1)
        membership = tf.one_hot(tf.where(padding_mask, turn_indices, -1), self.turn_count)  # [B, S, K]
        roles = tf.gather(self._get_roles(query, membership), turn_indices, batch_dims=1)
        slots = tf.one_hot(2 * turn_indices + roles, 2 * self.turn_count, dtype=embedded.dtype)
        embedded += tf.tensordot(slots, tf.cast(self.turn_embeddings, embedded.dtype), axes=1)

        recent_states, summary = self.encoder(embedded[:, :split], padding_mask[:, :split])
        bigrams = tf.concat([embedded[:, split - 1 : -1], embedded[:, split:]], axis=-1)
        states = tf.concat([recent_states, self.convolution(bigrams)], axis=1)

        weights = membership / tf.maximum(tf.reduce_sum(membership, axis=1, keepdims=True), 1.0)
        turn_means = tf.matmul(tf.cast(weights, states.dtype), states, transpose_a=True)  # [B, K, D]
        return states, summary + self.from_turns(tf.reshape(turn_means, [-1, self.turn_count * self.state_size]))

    def _get_roles(self, query: tf.Tensor, membership: tf.Tensor) -> tf.Tensor:
        """Returns 1 for each turn of the replying side, int32[B, K]. A turn cut before its marker goes by parity."""
        has_start, has_end = (
            tf.reduce_any((membership > 0) & (query == marker)[..., None], axis=1) for marker in (START, END)
        )
        return tf.where(has_start | has_end, tf.cast(has_start, tf.int32), tf.range(self.turn_count) % 2)

    def compute_output_spec(self, embedded: Any, query: Any) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        shapes = (*embedded.shape[:2], self.state_size), (embedded.shape[0], self.state_size)
        return keras.KerasTensor(shapes[0], self.compute_dtype), keras.KerasTensor(shapes[1], self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        sizes = {"turn_count": self.turn_count, "recurrent_length": self.recurrent_length}
        return super().get_config() | sizes | {"encoder": keras.layers.serialize(self.encoder)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ContextEncoder":
        return cls(**config | {"encoder": keras.layers.deserialize(config["encoder"])})
