"""The constraints on the next token of a reply, as logit masks.

Shapes: R hypotheses of t tokens each, and W logit columns. Without a shortlist, a column is a token id.
"""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from latent_chat.decoding.word_pairs import WordPairs
from latent_chat.layers import MASKED_LOGIT
from latent_chat.layers.small_ops import add_to_columns
from latent_chat.text.tokens import END, PAD


class Prefixes(NamedTuple):
    """What the constraints need to know about the replies decoded so far."""

    tokens: tf.Tensor  # int32[R, t]; PAD follows END
    last_words: tf.Tensor  # int32[R], the last token that is a word, or PAD
    pending_keywords: tf.Tensor  # int32[R], the required keyword until it has been generated, then PAD
    query_indices: tf.Tensor  # int32[R], the row of the batch that each hypothesis replies to


class Constraints(NamedTuple):
    """A reply has a word and its keyword, uses only allowed tokens and word pairs, repeats no n-gram, and ends."""

    logit_mask: tf.Tensor  # float32[W], 0 for an allowed token and MASKED_LOGIT for any other
    is_word: tf.Tensor  # bool[W]
    repeat_penalties: tf.Tensor  # float32[W], nats subtracted for each earlier occurrence of the token
    synonym_ids: tf.Tensor  # int32[W], equal for tokens that have the same meaning at the start of a reply
    no_repeat_ngram: int
    max_length: int  # the maximum number of tokens in a reply, including END
    word_pairs: WordPairs | None = None  # None allows every pair

    @classmethod
    def create(
        cls,
        allowed: np.ndarray,
        is_word: np.ndarray,
        max_length: int,
        no_repeat_ngram: int = 0,
        repeat_penalties: np.ndarray | None = None,
        synonym_ids: np.ndarray | None = None,
    ) -> Self:
        """Takes arrays over the vocabulary. By default there are no repeat penalties and no synonyms."""
        return cls(
            logit_mask=tf.constant(np.where(allowed, 0.0, MASKED_LOGIT), tf.float32),
            is_word=tf.constant(is_word),
            repeat_penalties=tf.constant(
                np.zeros(len(allowed)) if repeat_penalties is None else repeat_penalties, "float32"
            ),
            synonym_ids=tf.constant(np.arange(len(allowed)) if synonym_ids is None else synonym_ids, tf.int32),
            no_repeat_ngram=no_repeat_ngram,
            max_length=max_length,
        )

    def gather_columns(self, token_ids: tf.Tensor) -> Self:
        """Returns the constraints for logits whose columns are `token_ids`, int32[W]."""
        return tf.nest.map_structure(lambda field: tf.gather(field, token_ids) if tf.is_tensor(field) else field, self)

    def extend_prefixes(self, prefixes: Prefixes, next_tokens: tf.Tensor) -> Prefixes:
        """Appends `next_tokens`, int32[R]."""
        return prefixes._replace(
            tokens=tf.concat([prefixes.tokens, next_tokens[:, None]], axis=1),
            last_words=tf.where(tf.gather(self.is_word, next_tokens), next_tokens, prefixes.last_words),
            pending_keywords=tf.where(next_tokens == prefixes.pending_keywords, PAD, prefixes.pending_keywords),
        )

    def mask_log_probs(self, log_probs: tf.Tensor, prefixes: Prefixes) -> tf.Tensor:
        """Applies every mask and penalty to `log_probs`, [R, W].

        The result is not renormalized, so a reply that the model would continue with a masked token scores low.
        """
        tokens, has_word = prefixes.tokens, prefixes.last_words != PAD
        row_count, length = tf.unstack(tf.shape(tokens))
        log_probs += tf.cond(
            length < self.max_length - 2,
            lambda: self.logit_mask[None],
            lambda: self._compute_final_mask(length, has_word, prefixes.pending_keywords),
        )
        if self.word_pairs is not None:
            match_counts = self.word_pairs.count_matches(prefixes.last_words, prefixes.query_indices)
            required_counts = tf.cast(has_word, tf.float32)[:, None] * tf.cast(self.is_word, tf.float32)
            log_probs += tf.nn.relu(required_counts - match_counts) * MASKED_LOGIT
        end_mask = tf.where(has_word & (prefixes.pending_keywords == PAD), 0.0, MASKED_LOGIT)[:, None]
        penalties = -tf.gather(self.repeat_penalties, tokens)
        repeat_mask = tf.where(self._find_repeats(tokens, length), MASKED_LOGIT, penalties)
        columns = tf.concat([tf.fill([row_count, 1], END), tokens], axis=1)
        return add_to_columns(log_probs, columns, tf.concat([end_mask, repeat_mask], axis=1))

    def _compute_final_mask(self, length: tf.Tensor, has_word: tf.Tensor, pending_keywords: tf.Tensor) -> tf.Tensor:
        """The mask, [R, W], of the last two steps. They force the pending keyword or a first word, and then END."""
        forced_tokens = tf.where(length == self.max_length - 1, END, pending_keywords)[:, None]
        is_forced = forced_tokens == tf.range(tf.size(self.logit_mask))
        is_allowed = tf.where(forced_tokens == PAD, self.is_word | has_word[:, None], is_forced)
        return tf.where(is_allowed, self.logit_mask, MASKED_LOGIT)

    def _find_repeats(self, tokens: tf.Tensor, length: tf.Tensor) -> tf.Tensor | bool:
        """Whether each of `tokens`, [R, t], would complete a repeated n-gram as the next token."""
        repeats = self.no_repeat_ngram > 0
        for offset in range(1, self.no_repeat_ngram):
            shifted = tf.pad(tokens, [[0, 0], [offset, 0]], constant_values=-1)
            repeats &= shifted[:, :length] == shifted[:, length : length + 1]
        return repeats
