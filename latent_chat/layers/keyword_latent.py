"""A discrete latent whose values are words (Gao et al., 2019): its prior, its sampler and its embedding."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from latent_chat.layers.base import Shape
from latent_chat.layers.linear import Linear
from latent_chat.layers.softmax import WordSoftmax
from latent_chat.layers.two_stage_sampler import TwoStageSampler
from latent_chat.layers.vocabulary_mapping import VocabularyMapping, WeightArrays
from latent_chat.text.tokens import FIRST_WORD


class KeywordNetwork(keras.layers.Layer):
    """Maps a summary h to the logits of clusters, [B, C], and of words, [B, V]: W2 tanh(W1 h + b1) + b2 (Eq. 5, 6).

    The paper scores a word by (hidden + its cluster's embedding) . its own vector. The cluster's term is a constant
    for each word, so the word's bias represents it.
    """

    def __init__(self, words: WordSoftmax, hidden_size: int, cluster_count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.words = words
        self.hidden = Linear(hidden_size, activation="tanh", name="hidden")
        self.to_clusters = Linear(cluster_count, name="to_clusters")

    def build(self, summary_shape: Shape) -> None:
        self.hidden.build(summary_shape)
        self.words.build((None, self.hidden.units))
        self.to_clusters.build((None, self.hidden.units))

    def call(self, summary: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        hidden = self.hidden(summary)
        return self.to_clusters(hidden), self.words.compute_logits(hidden)


class KeywordLatent(keras.layers.Layer):
    """The prior, the sampler and the keyword embeddings. A subclass's `call` draws from its posterior."""

    def __init__(self, prior: KeywordNetwork, embedding: keras.layers.Embedding, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.prior, self.embedding = prior, embedding
        self.cluster_count = prior.to_clusters.units
        self.cluster_embedding = keras.layers.Embedding(self.cluster_count, embedding.output_dim, name="clusters")

    def build(self, summary_shape: Shape) -> None:
        self.prior.build(summary_shape)
        self.cluster_embedding.build(None)
        if not self.embedding.built:
            self.embedding.build(None)
        ids = np.arange(self.embedding.input_dim)  # The clusters are arbitrary until `adapt`.
        self.sampler = TwoStageSampler(np.where(ids >= FIRST_WORD, ids % self.cluster_count, -1), name="sampler")
        self.log_frequency = self.add_word_statistic("log_frequency")

    def add_word_statistic(self, name: str) -> keras.Variable:
        shape = (self.embedding.input_dim,)
        return self.add_weight(shape=shape, initializer="zeros", trainable=False, autocast=False, name=name)

    def adapt(self, clusters: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> None:
        """Sets each word's cluster and frequency as a keyword from its cluster, count and weight, [V] each."""
        self.sampler.word_clusters.assign(clusters)
        mass = (counts + 0.1) * weights
        self.log_frequency.assign(np.log(mass / max(mass.sum(), 1e-12) + 1e-12))

    def remap_weights(self, base_arrays: WeightArrays, mapping: VocabularyMapping) -> WeightArrays:
        """Keyword frequencies are the mean over both corpora, since the prior still predicts the base's keywords."""
        paths = self.embedding.embeddings.path, self.sampler.word_clusters.path, self.log_frequency.path
        arrays = {path: base_arrays[path][mapping.source_ids] for path in paths}
        base_log_frequency = np.where(mapping.is_new, -np.inf, arrays[self.log_frequency.path])
        arrays[self.log_frequency.path] = np.logaddexp(base_log_frequency, self.log_frequency.numpy()) - np.log(2)
        return arrays

    def embed_keywords(self, keywords: tf.Tensor) -> tf.Tensor:
        """Returns the sum of each keyword's embedding and its cluster's (Figure 1)."""
        return self.embedding(keywords) + self.cluster_embedding(tf.maximum(self.sampler.get_clusters(keywords), 0))
