"""A dual encoder that scores how well a reply matches its query."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.base import MASKED_LOGIT, Shape, serializable
from latent_chat.layers.linear import Linear

LOGIT_SCALE = 12.0  # converts a cosine to nats


def compute_in_batch_loss(logits: tf.Tensor, is_valid: tf.Tensor | None = None) -> tf.Tensor:
    """Returns the cross-entropy, [B], of column i in row i of `logits`, [B, B], among the columns that `is_valid`."""
    if is_valid is not None:
        logits = tf.where(is_valid, logits, MASKED_LOGIT)
    return tf.reduce_logsumexp(logits, axis=1) - tf.linalg.diag_part(logits)


@serializable
class Matcher(keras.layers.Layer):
    """Embeds queries and replies in one space, and trains on in-batch negatives.

    Their cosine times `LOGIT_SCALE` then estimates log p(y | x) / p(y) up to a constant (van den Oord et al., 2018).
    A reply is a bag of words here: this layer scores its topic, and the decoder its grammar.
    """

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.width = width
        self.from_words = Linear(2 * width, activation="relu", name="from_words", dtype="float32")
        self.from_bag = Linear(width, name="from_bag", dtype="float32")
        self.from_encoded = Linear(width, kernel_initializer="zeros", name="from_encoded", dtype="float32")

    def build(self, query_shape: Shape, encoded_shape: Shape) -> None:
        self.from_words.build((None, query_shape[-1]))
        self.from_bag.build((None, self.from_words.units))
        self.from_encoded.build((None, encoded_shape[-1]))

    def embed_text(self, embedded: tf.Tensor, padding_mask: tf.Tensor, encoded: tf.Tensor | None = None) -> tf.Tensor:
        """Maps token embeddings, [..., T, E], to a unit vector, [..., width].

        A query also passes `encoded`: the encoder's summary, [B, D], or its states, [B, S, D], which are averaged.
        """
        vector = self.from_bag(_compute_masked_mean(self.from_words(embedded), padding_mask))
        if encoded is not None:
            vector += self.from_encoded(
                encoded if len(encoded.shape) == 2 else _compute_masked_mean(encoded, padding_mask)
            )
        return tf.math.l2_normalize(vector, axis=-1)

    def call(
        self, query: tf.Tensor, encoded: tf.Tensor, query_mask: tf.Tensor, reply: tf.Tensor, reply_mask: tf.Tensor
    ) -> tf.Tensor:
        """Returns the in-batch loss of each query, [B]. A row that is all padding is not used as a negative."""
        query_vectors, reply_vectors = self.embed_text(query, query_mask, encoded), self.embed_text(reply, reply_mask)
        logits = LOGIT_SCALE * tf.matmul(query_vectors, reply_vectors, transpose_b=True)
        return compute_in_batch_loss(logits, tf.reduce_any(reply_mask, axis=1))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"width": self.width}


def _compute_masked_mean(vectors: tf.Tensor, padding_mask: tf.Tensor) -> tf.Tensor:
    weights = tf.cast(padding_mask, tf.float32)[..., None]
    total = tf.reduce_sum(tf.cast(vectors, tf.float32) * weights, axis=-2)
    return total / tf.maximum(tf.reduce_sum(weights, axis=-2), 1.0)
