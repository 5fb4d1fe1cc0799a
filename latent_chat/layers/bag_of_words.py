"""The bag-of-words loss (Zhao et al., 2017; DCVAE, Eq. 8)."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.base import Shape
from latent_chat.layers.linear import Linear
from latent_chat.layers.softmax import WordSoftmax


class BagOfWords(keras.layers.Layer):
    """Returns -sum over t of log softmax(MLP(conditions))[token t], [B], which makes a latent predict the reply."""

    def __init__(self, softmax: WordSoftmax, hidden_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.softmax = softmax
        self.hidden = Linear(hidden_size, activation="tanh", name="hidden", dtype=self.dtype_policy)

    def build(self, conditions_shape: Shape) -> None:
        self.hidden.build((None, sum(shape[-1] for shape in conditions_shape)))
        self.softmax.build((None, self.hidden.units))

    def call(
        self, conditions: list[tf.Tensor], reply: tf.Tensor, seed: tf.Tensor | None = None, training: bool = False
    ) -> tf.Tensor:
        features = self.hidden(tf.concat(conditions, axis=-1))[:, None]
        return self.softmax(features, reply, tf.ones_like(reply)[:, None], seed, training=training)
