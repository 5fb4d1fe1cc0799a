"""The softmax over the vocabulary, and its losses."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.noise import derive_seed, uniform
from latent_chat.layers.small_ops import multiply_matrices
from latent_chat.layers.vocabulary_mapping import VocabularyMapping, WeightArrays
from latent_chat.text.tokens import PAD


@serializable
class WordSoftmax(keras.layers.Layer):
    """Scores tokens from features, with its own table or that of the embedding it is `tied_to`.

    With `samples`, training estimates the normalizer from that many tokens; evaluation always sums over all. Under
    mixed precision the product with the table is in half precision, and the logits and losses are float32.
    """

    def __init__(
        self, vocabulary_size: int, tied_to: keras.layers.Embedding | None = None, samples: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.vocabulary_size, self.tied_to, self.samples = vocabulary_size, tied_to, samples

    def build(self, features_shape: Shape) -> None:
        if self.tied_to is None:
            shape = (self.vocabulary_size, features_shape[-1])
            self.kernel = self.add_weight(shape=shape, initializer="glorot_uniform", autocast=False, name="kernel")
        self.bias = self.add_weight(shape=(self.vocabulary_size,), initializer="zeros", autocast=False, name="bias")

    def initialize_bias(self, counts: np.ndarray) -> None:
        """Sets the bias to the log-frequencies of token `counts`, [V]."""
        self.bias.assign(np.log((counts + 0.1) / counts.sum()))

    def remap_weights(self, base_arrays: WeightArrays, mapping: VocabularyMapping) -> WeightArrays:
        """A new token keeps its present bias, and the bias of any other follows the change in its frequency."""
        shifted_bias = base_arrays[self.bias.path][mapping.source_ids] + mapping.bias_shift
        arrays = {self.bias.path: np.where(mapping.is_new, self.bias.numpy(), shifted_bias)}
        if self.tied_to is None:
            arrays[self.kernel.path] = base_arrays[self.kernel.path][mapping.source_ids]
        return arrays

    @property
    def table(self) -> tf.Tensor:
        """One row for each token, float32[V, E]."""
        return tf.cast(self.kernel if self.tied_to is None else self.tied_to.embeddings, tf.float32)

    def compute_logits(self, features: tf.Tensor, token_ids: tf.Tensor | None = None) -> tf.Tensor:
        """Returns float32 logits for `features`, [R, E]: those of all tokens, [R, V], or of `token_ids`, [M]."""
        table, bias = self.table, tf.convert_to_tensor(self.bias)
        if token_ids is not None:
            table, bias = tf.gather(table, token_ids), tf.gather(bias, token_ids)
        dtype = self.compute_dtype
        products = multiply_matrices(tf.cast(features, dtype), tf.cast(table, dtype), transposed=True)
        return tf.nn.bias_add(tf.cast(products, tf.float32), bias)

    def call(
        self,
        features: tf.Tensor,
        reply: tf.Tensor,
        bags: tf.Tensor | None = None,
        seed: tf.Tensor | None = None,
        copies: tuple[tf.Tensor, tf.Tensor] | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        """Returns the negative log-likelihood of each reply, float32[B], without its padding.

        Row t of `features`, [B, T, E], predicts token t of `reply`, [B, T]. With `bags`, [B, R, T], row r of
        `features`, [B, R, E], predicts every token t, with the weight `bags[:, r, t]`. `copies` are the query,
        [B, S], and a `Copier`'s copy logits, [B, T, S].
        """
        features = tf.cast(features, tf.float32)
        flat_features = tf.reshape(features, [-1, features.shape[-1]])
        if training and 0 < self.samples < self.vocabulary_size:
            token_ids, log_weights = self._sample_tokens(reply, seed)
            logits = self.compute_logits(flat_features, token_ids) + log_weights
        else:
            token_ids, logits = tf.range(self.vocabulary_size), self.compute_logits(flat_features)

        def compute_normalizers(logits: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.reduce_logsumexp(logits, axis=-1), tf.shape(features)[:2])

        target_vectors, target_biases = tf.gather(self.table, reply), tf.gather(self.bias, reply)
        token_weights = tf.cast(reply != PAD, tf.float32)
        if bags is not None:
            target_logits = tf.matmul(features, target_vectors, transpose_b=True) + target_biases[:, None]
            nll = compute_normalizers(logits)[..., None] - target_logits  # [B, R, T]
            return tf.reduce_sum(tf.cast(bags, tf.float32) * token_weights[:, None] * nll, axis=[1, 2])

        target_logits = tf.reduce_sum(features * target_vectors, axis=-1) + target_biases
        if self.compute_dtype != "float32":  # A rounded target logit in the normalizer could make the loss negative.
            logits = tf.where(token_ids == tf.reshape(reply, [-1, 1]), tf.reshape(target_logits, [-1, 1]), logits)
        normalizers = compute_normalizers(logits)
        if copies is not None:
            normalizers = self._apply_copy_factors(normalizers, features, reply, *copies)
        return tf.reduce_sum(token_weights * (normalizers - target_logits), axis=1)

    def _apply_copy_factors(
        self, normalizers: tf.Tensor, features: tf.Tensor, reply: tf.Tensor, query: tf.Tensor, copy_logits: tf.Tensor
    ) -> tf.Tensor:
        """Returns the log-normalizers, [B, T], under the copy factors, minus the log-factor of each target token."""
        query_logits = tf.matmul(features, tf.gather(self.table, query), transpose_b=True)
        log_increments = query_logits + tf.gather(self.bias, query)[:, None] + copy_logits
        is_target = reply[..., None] == query[:, None]
        target_log_factors = tf.reduce_sum(tf.where(is_target, tf.nn.softplus(copy_logits), 0.0), axis=-1)
        return tf.reduce_logsumexp(tf.concat([normalizers[..., None], log_increments], -1), -1) - target_log_factors

    def _sample_tokens(self, reply: tf.Tensor, seed: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns token ids and log-weights whose weighted sum is an unbiased estimate of the normalizer.

        This is priority sampling (Duffield et al., 2007). Ids are sorted by frequency, so a token's sampling weight
        follows Zipf's law, except that the tokens of `reply` are almost certain to be drawn.
        """
        size = self.vocabulary_size
        is_in_batch = tf.math.unsorted_segment_sum(tf.ones_like(reply, tf.float32), reply, size) > 0
        weights = tf.where(is_in_batch, 1e6, 1 / tf.range(1.0, size + 1.0))
        priorities, token_ids = tf.math.top_k(weights / uniform(derive_seed(seed, self.name), [size]), self.samples + 1)
        return token_ids[:-1], tf.nn.relu(tf.math.log(priorities[-1] / tf.gather(weights, token_ids[:-1])))

    def compute_output_spec(self, features: Any, *_: Any, **__: Any) -> keras.KerasTensor:
        return keras.KerasTensor(features.shape[:1], "float32")

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "vocabulary_size": self.vocabulary_size,
            "tied_to": keras.saving.serialize_keras_object(self.tied_to),
            "samples": self.samples,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "WordSoftmax":
        return cls(**config | {"tied_to": keras.saving.deserialize_keras_object(config["tied_to"])})
