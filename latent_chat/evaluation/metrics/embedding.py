"""Similarities of a reply to its references under word vectors (Liu et al., 2016; Tao et al., 2018)."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

METRIC_NAMES = ("embedding_average", "embedding_extrema", "embedding_greedy", "ruber_referenced")


class TextEmbedding(NamedTuple):
    """The word vectors of a text and three poolings of them, all scaled to unit length."""

    words: np.ndarray  # [T, D]
    average: np.ndarray  # [D]
    extrema: np.ndarray  # [D]
    max_min: np.ndarray  # [2 * D]


def embed_text(tokens: Iterable[str], vectors: Mapping[str, np.ndarray]) -> TextEmbedding | None:
    """Embeds the `tokens` that have a vector, or returns None if none has."""
    words = np.array([vectors[token] for token in tokens if token in vectors], float)
    if not len(words):
        return None
    maxima, minima = words.max(axis=0), words.min(axis=0)
    extrema = np.where(maxima >= -minima, maxima, minima)
    return TextEmbedding(*map(_normalize_vectors, (words, words.sum(axis=0), extrema, np.r_[maxima, minima])))


def compute_similarities(reply: TextEmbedding | None, references: Iterable[TextEmbedding | None]) -> np.ndarray:
    """Returns the maximum over `references` of each metric in `METRIC_NAMES`.

    The values are NaN if no reference has an embedding, and otherwise 0 if `reply` has none.
    """
    embedded_references = [reference for reference in references if reference is not None]
    if not embedded_references:
        return np.full(len(METRIC_NAMES), np.nan)
    if reply is None:
        return np.zeros(len(METRIC_NAMES))
    return np.max([_compute_cosines(reply, reference) for reference in embedded_references], axis=0)


def _compute_cosines(reply: TextEmbedding, reference: TextEmbedding) -> tuple[float, ...]:
    word_cosines = reply.words @ reference.words.T
    return (
        float(reply.average @ reference.average),
        float(reply.extrema @ reference.extrema),
        (word_cosines.max(axis=0).mean() + word_cosines.max(axis=1).mean()) / 2,
        float(reply.max_min @ reference.max_min),
    )


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
