"""Scores the candidates of every source, and measures how they overlap.

With `consensus`, the candidates also serve as samples of what a person would send. The list with the highest expected
similarity to them is the likeliest to hold a suitable reply: minimum Bayes risk (MBR; Kumar and Byrne, 2004), applied
to a list instead of one reply.

Shapes: B conversations of S tokens, and R candidates of T tokens for each.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from latent_chat.config import SearchSettings
from latent_chat.layers.context_encoder import is_turn_marker
from latent_chat.suggestion.candidates import Candidates, Features
from latent_chat.suggestion.openers import find_openers
from latent_chat.suggestion.similarity import Similarity, compute_similarity, compute_surprisals
from latent_chat.text.tokens import PAD, UNKNOWN
from latent_chat.text.vocabulary import Vocabulary

QUERY_COSINE_WEIGHT = 1 / 3  # of the cosine with the last message in relevance; the rest is the source's relevance
MIN_RELEVANCE = 0.05
MIN_ECHO_WORDS = 4  # A shorter message, such as "Good night", may be repeated as a reply.
FRAGMENT_FACTOR = 0.4  # scales the relevance of a reply that has only words of the last message
UNKNOWN_INPUT_FACTOR = 0.1  # scales the scores when no word of the conversation is in the vocabulary
LIKELIHOOD_EXPONENT = 0.07  # of the whole reply's likelihood, since a mean over tokens hides one improbable word
RELEVANCE_LOGIT_SCALE = 9.0  # nats of a sample's MBR weight over the range of relevance
FIRST_TOKEN_UTILITY = 0.5  # the total utility of matching first tokens; that of matching meanings is 1


class Ranking(NamedTuple):
    """The inputs of selection."""

    scores: tf.Tensor  # [B, R], from 0 to 1; 0 excludes a candidate
    discounts: tf.Tensor  # broadcasts to [B, R, R]; [:, i, j] scales j's priority once i is selected
    utilities: tf.Tensor | None  # [B, R, M], each candidate's weighted similarity to each of M samples


class Ranker:
    """Ranks candidates by their features and tokens, whatever their source. `embeddings` is float32[V, E]."""

    def __init__(self, vocabulary: Vocabulary, settings: SearchSettings, embeddings: keras.Variable) -> None:
        self._settings, self._embeddings = settings, embeddings
        self._is_word = tf.constant(vocabulary.is_word)
        self._surprisals = tf.constant(compute_surprisals(vocabulary))
        self._openers = tf.nest.map_structure(tf.constant, find_openers(vocabulary.tokens))

    def rank_candidates(
        self, context: tf.Tensor, candidates: Candidates, is_blocked: tf.Tensor, reply_count: tf.Tensor
    ) -> Ranking:
        """Ranks `candidates` for a list of `reply_count`. Those that are `is_blocked`, bool[B, R], score 0."""
        settings, features = self._settings, candidates.features
        last_message = _extract_last_message(context)
        is_fragment, is_echo = self._find_echoes(last_message, candidates.tokens)
        scores = tf.where(is_blocked, 0.0, features.mean_token_prob) * tf.where(is_echo, 1 - settings.variety, 1.0)

        def compare_candidates() -> Similarity:
            embeddings = tf.convert_to_tensor(self._embeddings)
            return compute_similarity(last_message, candidates.tokens, self._surprisals, embeddings, self._openers)

        if settings.consensus:
            similarity = compare_candidates()
            relevance = _compute_relevance(features, similarity, is_fragment)
            overlap, utilities = similarity.overlap, _compute_utilities(scores, relevance, features, similarity)
            scores *= relevance * tf.exp(tf.clip_by_value(LIKELIHOOD_EXPONENT * features.log_likelihood, -10.0, 0.0))
        else:
            needs_overlap = (reply_count > 1) & (settings.variety > 0)
            overlap = tf.cond(needs_overlap, lambda: compare_candidates().overlap, lambda: tf.zeros([1, 1, 1]))
            utilities = None
        scores *= UNKNOWN_INPUT_FACTOR + (1 - UNKNOWN_INPUT_FACTOR) * self.compute_known_fraction(context)[:, None]
        return Ranking(scores, (1 - settings.variety * overlap**2) ** 2, utilities)

    def compute_known_fraction(self, context: tf.Tensor) -> tf.Tensor:
        """The fraction of the words in all turns of `context` that are in the vocabulary, [B]."""
        known_counts = self._count_words(context)
        unknown_counts = tf.math.count_nonzero(context == UNKNOWN, axis=1, dtype=tf.float32)
        return tf.math.divide_no_nan(known_counts, known_counts + unknown_counts)

    def _find_echoes(self, message: tf.Tensor, replies: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Which `replies` have only words of `message`, and which of those have as many words as it: [B, R] each."""
        word_counts = self._count_words(message)[:, None]
        is_absent = tf.reduce_all(replies[..., None] != message[:, None, None], axis=-1)
        has_new_word = tf.reduce_any(tf.gather(self._is_word, replies) & is_absent, axis=-1)
        is_fragment = (word_counts >= MIN_ECHO_WORDS) & ~has_new_word
        return is_fragment, is_fragment & (self._count_words(replies) >= word_counts)

    def _count_words(self, tokens: tf.Tensor) -> tf.Tensor:
        return tf.math.count_nonzero(tf.gather(self._is_word, tokens), axis=-1, dtype=tf.float32)


def _extract_last_message(context: tf.Tensor) -> tf.Tensor:
    """Returns the tokens before the first turn marker, padded to the longest such message in the batch."""
    in_last_message = tf.cumsum(tf.cast(is_turn_marker(context), tf.int32), axis=1) == 0
    length = tf.reduce_max(tf.math.count_nonzero(in_last_message, axis=1, dtype=tf.int32))
    return tf.where(in_last_message, context, PAD)[:, : length + 1]


def _compute_relevance(features: Features, similarity: Similarity, is_fragment: tf.Tensor) -> tf.Tensor:
    """How specific each candidate is to its conversation, up to 1: [B, R]."""
    relevance = (1 - QUERY_COSINE_WEIGHT) * features.relevance + QUERY_COSINE_WEIGHT * similarity.query_cosine
    return tf.clip_by_value(relevance, MIN_RELEVANCE, 1.0) * tf.where(is_fragment, FRAGMENT_FACTOR, 1.0)


def _compute_utilities(
    scores: tf.Tensor, relevance: tf.Tensor, features: Features, similarity: Similarity
) -> tf.Tensor:
    """Each candidate's utility for each sample's meaning, and then for each sample's first token: [B, R, 2 R].

    Greedy search begins nearly every reply with "Yes" when that is slightly likelier than "No". The first tokens are
    therefore weighted by their own probabilities, not by how many candidates begin with them.
    """
    weights = scores * tf.exp(features.log_prior / 2 + RELEVANCE_LOGIT_SCALE * relevance)
    weights = tf.math.divide_no_nan(weights, tf.reduce_sum(weights, axis=1, keepdims=True))
    first_token_weights = (
        FIRST_TOKEN_UTILITY * features.first_token_prob / tf.reduce_sum(similarity.same_opener, axis=1)
    )
    return tf.concat(
        [similarity.cosine * weights[:, None], similarity.same_opener * first_token_weights[:, None]], axis=-1
    )
