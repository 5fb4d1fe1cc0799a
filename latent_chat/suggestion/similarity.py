"""The similarity of a conversation's R candidates to each other and to its last message."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from latent_chat.layers import MASKED_LOGIT
from latent_chat.layers.small_ops import compute_softmax, find_unique_tokens, multiply_batches
from latent_chat.suggestion.openers import Openers
from latent_chat.text.vocabulary import Vocabulary

SAME_OPENER_OVERLAP = 0.7  # the overlap of two replies that share only their first word
MEAN_VECTOR_TOKENS = 1024  # the most frequent tokens, from which the mean word vector is estimated


class Similarity(NamedTuple):
    """All values are from 0 to 1. A reply that agrees has similarity 0 to one that denies."""

    cosine: tf.Tensor  # [B, R, R], of the weighted sums of word vectors
    query_cosine: tf.Tensor  # [B, R], the same with the last message
    same_opener: tf.Tensor  # [B, R, R], 1 if the first tokens are synonyms
    containment: tf.Tensor  # [B, R, R], the weighted fraction of the smaller reply's words that the other contains
    same_stance: tf.Tensor  # [B, R, R], 1 if both agree or both deny

    @property
    def overlap(self) -> tf.Tensor:
        """The degree to which two replies are the same suggestion, [B, R, R]."""
        measures = [self.cosine, self.containment, self.same_stance, SAME_OPENER_OVERLAP * self.same_opener]
        return tf.reduce_max(measures, axis=0)


def compute_surprisals(vocabulary: Vocabulary) -> np.ndarray:
    """Returns the negative log-frequency of each word, and 0 for other tokens: float32[V]."""
    surprisals = np.log((vocabulary.counts.sum() + 2) / (vocabulary.counts + 1)) * vocabulary.is_word
    return surprisals.astype(np.float32)


def compute_similarity(
    query: tf.Tensor, replies: tf.Tensor, surprisals: tf.Tensor, embeddings: tf.Tensor, openers: Openers
) -> Similarity:
    """Compares the tokens `replies`, [B, R, T], and `query`, [B, S]. A word counts once, weighted by its surprisal."""
    first_tokens = tf.gather(openers.synonym_ids, replies[..., :1])
    replies, stances = _normalize_openers(replies, surprisals > 0, openers)
    length = tf.maximum(tf.shape(query)[1], tf.shape(replies)[2])
    padded = [tf.pad(ids, [[0, 0], [0, 0], [0, length - tf.shape(ids)[2]]]) for ids in (replies, query[:, None])]
    token_ids, bags = _compute_bags(tf.concat(padded, axis=1))
    weights, reply_bags = tf.gather(surprisals, token_ids), bags[:, :-1]

    frequent_surprisals = surprisals[:MEAN_VECTOR_TOKENS]
    frequencies = compute_softmax(tf.where(frequent_surprisals > 0, -frequent_surprisals, MASKED_LOGIT))
    mean_vector = tf.matmul(frequencies[None], embeddings[:MEAN_VECTOR_TOKENS])
    directions = tf.math.l2_normalize(tf.gather(embeddings, token_ids) - mean_vector, axis=1)
    text_vectors = tf.math.l2_normalize(tf.tensordot(bags * weights**2, directions, 1), axis=-1)
    cosines = tf.clip_by_value(multiply_batches(text_vectors[:, :-1], text_vectors, transposed=True), 0.0, 1.0)

    shared_weights = multiply_batches(reply_bags * weights, reply_bags, transposed=True)
    total_weights = tf.reduce_max(shared_weights, axis=-1)
    containment = tf.math.divide_no_nan(shared_weights, tf.minimum(total_weights[:, None], total_weights[..., None]))
    same_opener = tf.cast(first_tokens == tf.linalg.matrix_transpose(first_tokens), tf.float32)
    agreement = stances * tf.linalg.matrix_transpose(stances)
    is_compatible = tf.cast(agreement >= 0, tf.float32)
    return Similarity(
        cosine=is_compatible * cosines[..., :-1],
        query_cosine=cosines[..., -1],
        same_opener=is_compatible * same_opener,
        containment=is_compatible * containment,
        same_stance=tf.nn.relu(agreement),
    )


def _normalize_openers(replies: tf.Tensor, is_word: tf.Tensor, openers: Openers) -> tuple[tf.Tensor, tf.Tensor]:
    """Replaces each reply's stock opener with its synonym id, and also returns each reply's stance, [B, R, 1]."""
    word_mask = tf.gather(is_word, replies)
    position = tf.math.top_k(tf.cast(word_mask & ~tf.gather(openers.is_filler, replies), tf.int32)).indices
    opener = tf.gather(replies, position, batch_dims=2)
    precedes_word = tf.gather(tf.pad(word_mask, [[0, 0], [0, 0], [0, 1]]), position + 1, batch_dims=2)
    has_stock_meaning = ~(precedes_word & tf.gather(openers.must_stand_alone, opener))
    normalized = tf.where(has_stock_meaning & (replies == opener), tf.gather(openers.synonym_ids, opener), replies)
    return normalized, tf.where(has_stock_meaning, tf.gather(openers.stances, opener), 0.0)


def _compute_bags(tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the U distinct ids in `tokens`, [B, R, T], and binary bags of words over those ids, [B, R, U]."""
    batch_size, text_count, length = tf.unstack(tf.shape(tokens))
    token_ids, columns = find_unique_tokens(tokens)
    cells = tf.stack([tf.range(tf.size(tokens)) // length, columns], 1)
    counts = tf.scatter_nd(cells, tf.ones_like(columns, tf.float32), [batch_size * text_count, tf.size(token_ids)])
    return token_ids, tf.reshape(tf.sign(counts), [batch_size, text_count, -1])
