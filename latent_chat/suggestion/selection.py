"""Selects a list of distinct replies from ranked candidates.

Shapes: B conversations, R candidates for each, and N selected replies.
"""

from typing import NamedTuple, Self

import tensorflow as tf

from latent_chat.suggestion.candidates import Candidates
from latent_chat.suggestion.ranking import Ranking
from latent_chat.suggestion.replier import DEFAULT_REPLIES

GROUP_BEST_FACTOR = 1e30  # puts the best candidate of every group before the second best of any
MIN_UTILITY = 2e-3  # lets a candidate that adds no utility fill a slot


class ReplyList(NamedTuple):
    """[B, N] each. A slot with the score 0 is empty."""

    texts: tf.Tensor
    keywords: tf.Tensor
    sources: tf.Tensor
    scores: tf.Tensor

    def gather_slots(self, indices: tf.Tensor) -> Self:
        return tf.nest.map_structure(lambda field: tf.gather(field, indices, batch_dims=1), self)


class _SelectionState(NamedTuple):
    indices: tf.Tensor  # int32[B, n], of the selected candidates
    scores: tf.Tensor  # [B, n]
    discounts: tf.Tensor  # [B, R], the smallest discount from any selected candidate
    marginal_utilities: tf.Tensor  # [B, R, M], what each candidate would add to the selected ones


def select_replies(candidates: Candidates, ranking: Ranking, reply_count: tf.Tensor) -> tuple[ReplyList, ReplyList]:
    """Returns the best reply, [B, 1], and at least `reply_count` replies in order of selection.

    The best reply does not depend on `reply_count`. With utilities, the first reply to be selected covers the most
    samples but need not score highest, so the best is the highest-scoring of the first `DEFAULT_REPLIES`. A shorter
    list is selected again around it.
    """
    lookahead = 1 if ranking.utilities is None else DEFAULT_REPLIES
    texts, group_ids = candidates.texts, candidates.group_ids
    indices, scores = select_indices(texts, group_ids, ranking, tf.maximum(reply_count, lookahead))
    best_scores, best_slots = tf.math.top_k(scores[:, :lookahead])
    best_indices = tf.gather(indices, best_slots, batch_dims=1)
    if lookahead > 1:
        indices, scores = tf.cond(
            reply_count < lookahead,
            lambda: select_indices(texts, group_ids, ranking, reply_count, best_indices),
            lambda: (indices, scores),
        )
    all_replies = ReplyList(texts, candidates.keywords, candidates.sources, ranking.scores)
    best = all_replies.gather_slots(best_indices)._replace(scores=best_scores)
    return best, all_replies.gather_slots(indices)._replace(scores=scores)


def select_indices(
    texts: tf.Tensor,
    group_ids: tf.Tensor,
    ranking: Ranking,
    reply_count: tf.Tensor,
    first_indices: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Greedily selects `reply_count` of `texts`, [B, R], beginning with `first_indices`, [B, 1], if given.

    A candidate's priority is the product of its score, its smallest discount from a selected candidate, and its
    marginal utility. A text that differs from a selected one only in case, spacing or punctuation is skipped.

    Returns:
        The indices and their scores, [B, N] each, in order of selection. The score is 0 where no candidate was left.
    """
    scores, hashes = ranking.scores, _hash_texts(texts)
    discounts = tf.where(hashes[..., None] == hashes[:, None], 0.0, ranking.discounts)
    group_maxima = tf.reduce_max(tf.where(group_ids[..., None] == group_ids[:, None], scores[:, None], 0.0), axis=-1)
    priorities = tf.where(scores >= group_maxima, GROUP_BEST_FACTOR * scores, scores)

    def append_indices(state: _SelectionState, indices: tf.Tensor, is_available: tf.Tensor | bool) -> _SelectionState:
        utilities = state.marginal_utilities
        return _SelectionState(
            tf.concat([state.indices, indices], axis=1),
            tf.concat([state.scores, tf.where(is_available, tf.gather(scores, indices, batch_dims=1), 0.0)], axis=1),
            tf.minimum(state.discounts, tf.gather(discounts, indices[:, 0], batch_dims=1)),
            tf.nn.relu(utilities - tf.gather(utilities, indices, batch_dims=1)),
        )

    def select_next(state: _SelectionState) -> list[_SelectionState]:
        added_utilities = tf.reduce_sum(state.marginal_utilities, axis=-1) + MIN_UTILITY
        priority, indices = tf.math.top_k(priorities * state.discounts * added_utilities)
        return [append_indices(state, indices, priority > 0)]

    utilities = tf.zeros_like(scores)[..., None] if ranking.utilities is None else ranking.utilities
    state = _SelectionState(group_ids[:, :0], scores[:, :0], tf.ones_like(scores), utilities)
    if first_indices is not None:
        state = append_indices(state, first_indices, True)
    [state] = tf.while_loop(
        lambda state: tf.shape(state.indices)[1] < reply_count,
        select_next,
        [state],
        shape_invariants=[_SelectionState._make(tf.TensorShape([None] * rank) for rank in (2, 2, 2, 3))],
    )
    return state.indices, state.scores


def order_replies(best: ReplyList, selected: ReplyList, reply_count: tf.Tensor) -> ReplyList:
    """Returns `best`, [B, 1], followed by the first `reply_count - 1` other replies of `selected`, by score.

    A longer list can hold a reply that scores above `best`. Its score is capped, so that scores never increase along
    a list. An empty slot has empty strings.
    """
    is_other = (selected.scores > 0) & (_hash_texts(selected.texts) != _hash_texts(best.texts))
    is_kept = is_other & (tf.cumsum(tf.cast(is_other, tf.int32), axis=1) < reply_count)
    other_scores, other_slots = tf.math.top_k(tf.where(is_kept, selected.scores, 0.0), reply_count - 1)
    others = selected.gather_slots(other_slots)._replace(scores=tf.minimum(other_scores, best.scores))
    *strings, scores = (tf.concat(fields, axis=1) for fields in zip(best, others, strict=True))
    return ReplyList._make([*(tf.where(scores > 0, field, "") for field in strings), scores])


def _hash_texts(texts: tf.Tensor) -> tf.Tensor:
    """An int64 for each text that ignores case, spacing and punctuation."""
    letters = tf.strings.regex_replace(tf.strings.lower(texts, encoding="utf-8"), r"[^\pL\pN]+", "")
    return tf.strings.to_hash_bucket_fast(letters, 2**62)
