"""Two-stage sampling of a discrete latent (Gao et al., 2019, section 3.2)."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from latent_chat.layers.base import MASKED_LOGIT, serializable
from latent_chat.layers.noise import derive_seed, gumbel

tfd = tfp.distributions

MAX_LOGIT_RANGE = 60.0  # With this, one shift prevents underflow in the softmaxes of all clusters.


@serializable
class TwoStageSampler(keras.layers.Layer):
    """Draws a cluster, then a word inside it: p(word) = p(cluster of word) * p(word | cluster)  (Eq. 9, 10).

    `word_clusters` gives each word's cluster, or -1 for a word that is never drawn. It is kept as a weight, so it can
    be assigned later. A draw has no gradient: `log_probs` serves the KL term and the score-function estimator.
    """

    def __init__(self, word_clusters: Sequence[int] | np.ndarray, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        clusters = np.asarray(word_clusters, "int64")
        self.word_clusters = self.add_weight(
            shape=clusters.shape, initializer="zeros", dtype="int64", trainable=False, name="word_clusters"
        )
        self.word_clusters.assign(clusters)

    def get_clusters(self, words: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the cluster of each of `words`, or of the whole vocabulary."""
        clusters = tf.cast(self.word_clusters, tf.int32)
        return clusters if words is None else tf.gather(clusters, words)

    def call(
        self, cluster_logits: tf.Tensor, word_logits: tf.Tensor, seed: tf.Tensor, words: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns a cluster and a word, int32[B] each, for logits [B, C] and [B, V] and a seed, int32[2].

        Where each row can draw only a few `words`, [B, M], `word_logits` holds the logits of those alone.
        """
        cluster = self._create_cluster_distribution(cluster_logits).sample(seed=derive_seed(seed, "cluster"))
        is_member = self.get_clusters(words) == cluster[:, None]
        row_count, column_count = tf.unstack(tf.shape(word_logits))
        noise = tf.transpose(gumbel(derive_seed(seed, "word"), [column_count, row_count]))  # Padding changes no draw.
        choice = tf.math.top_k(tf.where(is_member, word_logits + noise, MASKED_LOGIT)).indices[
            :, 0
        ]  # XLA's argmax is slower.
        return cluster, choice if words is None else tf.gather(words, choice, batch_dims=1)

    def log_probs(self, cluster_logits: tf.Tensor, word_logits: tf.Tensor, words: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the float32 log-probability of drawing each word, [B, V], or each of `words`, [B, M].

        A word's logit is clipped at `MAX_LOGIT_RANGE` below the maximum of its row.
        """
        cluster_logits, logits = tf.cast(cluster_logits, tf.float32), tf.cast(word_logits, tf.float32)
        members = tf.one_hot(self.get_clusters(), cluster_logits.shape[-1])  # [V, C]
        logits = tf.maximum(logits - tf.stop_gradient(tf.reduce_max(logits, axis=1, keepdims=True)), -MAX_LOGIT_RANGE)
        totals = tf.matmul(tf.exp(logits), members) + 1e-36  # [B, C]; a cluster may have no word
        offsets = tf.nn.log_softmax(self._create_cluster_distribution(cluster_logits).logits_parameter()) - tf.math.log(
            totals
        )
        offsets = tf.pad(offsets, [[0, 0], [1, 0]], constant_values=MASKED_LOGIT)  # for cluster -1
        if words is None:
            return logits + tf.gather(offsets, self.get_clusters() + 1, axis=1)
        return tf.gather(logits, words, batch_dims=1) + tf.gather(offsets, self.get_clusters(words) + 1, batch_dims=1)

    def _create_cluster_distribution(self, logits: tf.Tensor) -> tfp.distributions.Categorical:
        sizes = tf.math.unsorted_segment_sum(tf.ones(self.word_clusters.shape), self.get_clusters(), logits.shape[-1])
        return tfd.Categorical(tf.where(sizes > 0, logits, MASKED_LOGIT))

    def compute_output_spec(self, cluster_logits: Any, *_: Any, **__: Any) -> tuple[keras.KerasTensor, ...]:
        return tuple(keras.KerasTensor(cluster_logits.shape[:1], "int32") for _ in range(2))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"word_clusters": self.word_clusters.numpy().tolist()}
