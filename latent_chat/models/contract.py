"""The records that a model exchanges with training and search.

Shapes: B is batch, S query tokens, G starts for each query, K beams for each start.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from latent_chat.embeddings.corpus_views import TokenPairs
from latent_chat.layers import MASKED_LOGIT
from latent_chat.layers.noise import gumbel
from latent_chat.text.tokens import PAD

type State = dict[str, tf.Tensor]


class WordStatistics(NamedTuple):
    """Statistics of each token in the training corpus, which initialize a model."""

    vectors: np.ndarray  # [V, E], of unit length
    counts: np.ndarray  # [V], occurrences in replies, with the EOS token
    idf: np.ndarray  # [V], the inverse document frequency among replies; 0 for a token that cannot be a keyword
    pairs: TokenPairs | None = None  # the training examples, for any other statistic


class Request(NamedTuple):
    """The inputs of search. The result of a row must depend on that row alone."""

    query: tf.Tensor  # int32[B, S]: the turns, newest first, each ending in a marker; then padding
    keyword: tf.Tensor  # int32[B], PAD where the caller gave none
    seed: tf.Tensor  # int32[B, 2]
    temperature: tf.Tensor  # float32[B]
    count: tf.Tensor  # G
    length: int  # the maximum length of a reply, with its EOS token
    allowed: tf.Tensor  # bool[V], the tokens that a reply may contain
    keyword_rarity: float = 0.0  # the weight of a keyword's surprisal beside its log prior
    shortlist_size: int = 0  # the number of frequent tokens that search scores, or 0 for all

    def choose_keywords(self, scores: tf.Tensor) -> tf.Tensor:
        """Returns the caller's keyword for all starts, or else the top G allowed words by `scores`, [B, V]: [B, G].

        Gumbel noise times the temperature is added to the scores. For log-probabilities at temperature 1, that samples
        without replacement. PAD fills the row if too few words are allowed.
        """
        size = scores.shape[-1]
        scores += self.temperature[:, None] * gumbel(self.seed, [size])
        scores = tf.where(self.allowed | (tf.range(size) == PAD), scores, MASKED_LOGIT)
        scores = tf.pad(scores, [[0, 0], [0, tf.maximum(self.count - size, 0)]], constant_values=MASKED_LOGIT)
        top_scores, words = tf.math.top_k(scores, self.count)
        keyword = self.keyword[:, None]
        return tf.where((keyword == PAD) & (top_scores > MASKED_LOGIT / 2), words, keyword)


class Starts(NamedTuple):
    """The G initial states of search for each query."""

    state: State  # [B, G, ...]; `step` receives it as [B * G * K, ...]
    keywords: tf.Tensor  # int32[B, G], the keyword of each start, or PAD
    log_prior: tf.Tensor  # float32[B, G]
    alike: tf.Tensor  # bool[B] or [B, G], true for identical starts, to which search gives different first tokens
