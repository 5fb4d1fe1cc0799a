"""The TF-IDF keyword of a query."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.base import serializable
from latent_chat.text.tokens import PAD


@serializable
class QueryKeyword(keras.layers.Layer):
    """Returns the token of highest TF-IDF in each query, [B, S] to [B], or PAD. Assign `idf` before use."""

    def __init__(self, vocabulary_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.vocabulary_size = vocabulary_size
        self.idf = self.add_weight(shape=(vocabulary_size,), initializer="zeros", trainable=False, name="idf")

    def call(self, query: tf.Tensor) -> tf.Tensor:
        counts = tf.reduce_sum(tf.cast(query[:, None] == query[..., None], tf.float32), axis=-1)
        scores = counts * tf.gather(self.idf, query)
        keyword = tf.gather(query, tf.argmax(scores, axis=1, output_type=tf.int32), batch_dims=1)
        return tf.where(tf.reduce_max(scores, axis=1) > 0, keyword, PAD)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"vocabulary_size": self.vocabulary_size}
