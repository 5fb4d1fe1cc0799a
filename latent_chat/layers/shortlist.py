"""The softmax over a subset of the vocabulary: the most frequent tokens, and each query's own."""

from typing import NamedTuple

import tensorflow as tf

from latent_chat.layers.base import MASKED_LOGIT
from latent_chat.layers.small_ops import find_unique_tokens
from latent_chat.layers.softmax import WordSoftmax
from latent_chat.text.tokens import PAD


class Shortlist(NamedTuple):
    """W columns that a batch shares. The bias masks, for each query, the columns that only other queries added."""

    words: tf.Tensor  # int32[W], the token of each column
    tables: tuple[tf.Tensor, tf.Tensor]  # float32[W, E] in two parts, so that the frequent tokens' rows are not copied
    bias: tf.Tensor  # float32[B, 1, W]

    def compute_logits(self, features: tf.Tensor) -> tf.Tensor:
        """Maps `features`, [B * R, E], to logits, [B * R, W]."""
        query_count, _, column_count = tf.unstack(tf.shape(self.bias))
        products = [tf.matmul(tf.cast(features, tf.float32), table, transpose_b=True) for table in self.tables]
        logits = tf.reshape(tf.concat(products, axis=1), [query_count, -1, column_count]) + self.bias
        return tf.reshape(logits, [-1, column_count])


def make_shortlist(softmax: WordSoftmax, size: int, query_tokens: tf.Tensor) -> tuple[Shortlist, tf.Tensor]:
    """Returns a shortlist of the first `size` tokens and all `query_tokens`, [B, M], and the columns of the latter."""
    rare_query_tokens = tf.where(query_tokens < size, PAD, query_tokens)
    rare_tokens, indices = find_unique_tokens(rare_query_tokens)
    is_in_query = tf.reduce_any(rare_query_tokens[:, None] == rare_tokens[:, None], axis=2) & (rare_tokens != PAD)
    words = tf.concat([tf.range(size), rare_tokens], axis=0)
    bias = tf.gather(softmax.bias, words) + tf.pad(tf.where(is_in_query, 0.0, MASKED_LOGIT), [[0, 0], [size, 0]])
    shortlist = Shortlist(words, (softmax.table[:size], tf.gather(softmax.table, rare_tokens)), bias[:, None])
    return shortlist, tf.where(query_tokens < size, query_tokens, size + tf.reshape(indices, tf.shape(query_tokens)))
