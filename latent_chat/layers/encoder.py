"""The bidirectional encoder (VAD, Eq. 1)."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.gru import GRU


@serializable
class Encoder(keras.layers.Layer):
    """Returns both directions' states at each token, [B, S, 2 * units], and their final states, [B, 2 * units]."""

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.rightward = GRU(units, name="rightward", dtype=self.dtype_policy)
        self.leftward = GRU(units, reverse=True, name="leftward", dtype=self.dtype_policy)

    def build(self, inputs_shape: Shape) -> None:
        self.rightward.build(inputs_shape)
        self.leftward.build(inputs_shape)

    def call(self, inputs: tf.Tensor, padding_mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        states, final_states = zip(
            self.rightward(inputs, padding_mask), self.leftward(inputs, padding_mask), strict=True
        )
        return keras.ops.concatenate(states, axis=-1), keras.ops.concatenate(final_states, axis=-1)

    compute_output_spec = call  # It only calls layers, so it also runs on symbolic tensors.

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}
