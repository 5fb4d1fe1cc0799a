"""The interface between the sources of candidate replies and the code that ranks and selects them.

Shapes: B conversations of S tokens, and R candidates of T tokens for each conversation.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import tensorflow as tf


class SuggestionRequest(NamedTuple):
    """A batch of conversations, with the caller's options for each."""

    turns: tf.Tensor  # string[B, K], oldest first
    context: tf.Tensor  # int32[B, S], the model input: turns newest first, each followed by a marker
    keywords: tf.Tensor  # int32[B], a word that every candidate must contain, or PAD
    seeds: tf.Tensor  # int32[B]
    temperatures: tf.Tensor  # float32[B], from 0 to MAX_TEMPERATURE


class Features(NamedTuple):
    """The inputs of ranking, float32[B, R] each."""

    mean_token_prob: tf.Tensor  # the geometric mean of the token probabilities; 0 marks an empty slot
    log_likelihood: tf.Tensor  # of the whole reply
    log_prior: tf.Tensor  # of the candidate's group
    relevance: tf.Tensor  # to the conversation, from -1 to 1
    first_token_prob: tf.Tensor  # that a reply begins with the candidate's first token or a synonym of it


class Candidates(NamedTuple):
    texts: tf.Tensor  # string[B, R]
    sources: tf.Tensor  # string[B, R], the name of each candidate's source
    keywords: tf.Tensor  # string[B, R], empty where there is none
    tokens: tf.Tensor  # int32[B, R, T], padded with PAD
    group_ids: tf.Tensor  # int32[B, R], from 0 to R - 1; equal for variants of one reply, such as those of one beam
    features: Features


class CandidateSource(Protocol):
    """Proposes replies with TensorFlow ops. The candidates of a row must depend on that row alone."""

    @property
    def capacity(self) -> int:
        """The largest `reply_count` that gives the same candidates as a `reply_count` of 1."""

    def find_candidates(self, request: SuggestionRequest, reply_count: tf.Tensor) -> Candidates:
        """Returns enough candidates to select `reply_count` distinct replies from."""


def merge_candidates(candidate_sets: Sequence[Candidates]) -> Candidates:
    """Concatenates the candidates of several sources for the same conversations. Their groups stay distinct."""
    max_length = tf.reduce_max([tf.shape(candidates.tokens)[2] for candidates in candidate_sets])
    aligned, group_offset = [], 0
    for candidates in candidate_sets:
        _, candidate_count, length = tf.unstack(tf.shape(candidates.tokens))
        tokens = tf.pad(candidates.tokens, [[0, 0], [0, 0], [0, max_length - length]])
        aligned.append(candidates._replace(tokens=tokens, group_ids=candidates.group_ids + group_offset))
        group_offset += candidate_count
    return tf.nest.map_structure(lambda *fields: tf.concat(fields, axis=1), *aligned)
