"""Word vectors that initialize the embeddings and the clusters, computed from the corpus or read from a file."""

import logging
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.linalg import orthogonal_procrustes
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from latent_chat.embeddings.corpus_views import TokenPairs, sample_rows
from latent_chat.embeddings.vector_files import read_vectors
from latent_chat.errors import InputError
from latent_chat.text.tokens import END, FIRST_WORD, START
from latent_chat.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

WINDOW_SIZE = 3  # Context tokens on each side of a token.
CONTEXT_SMOOTHING_EXPONENT = 0.75
MAX_SAMPLE_TOKENS = 8_000_000  # Bounds time and memory on a large corpus.


def compute_initial_vectors(
    pairs: TokenPairs, vocabulary: Vocabulary, embedding_size: int, path: Path | None
) -> np.ndarray:
    """Returns unit vectors, `[V, E]`, from the GloVe or word2vec file at `path`, or from `pairs` if `path` is None.

    A token that is not in the file gets its corpus vector, rotated by the orthogonal Procrustes alignment of the
    tokens that have both vectors.
    """
    if path is None:
        return corpus_vectors(pairs, len(vocabulary), embedding_size)
    file_vectors, in_file = read_vectors(path, vocabulary.tokens)
    in_file &= file_vectors.any(axis=1)
    in_file[:FIRST_WORD] = False  # A file's "</s>" and "<unk>" are unrelated to the vocabulary's special tokens.
    _check_coverage(path, vocabulary, in_file)

    pretrained = _normalize_rows(_resize_vectors(normalize(file_vectors[in_file].astype(np.float64)), embedding_size))
    vectors = corpus_vectors(pairs, len(vocabulary), embedding_size)
    rotation, _ = orthogonal_procrustes(vectors[in_file], pretrained)  # [E, E]
    vectors = vectors @ rotation
    vectors[in_file] = pretrained
    return vectors


def corpus_vectors(pairs: TokenPairs, vocabulary_size: int, width: int) -> np.ndarray:
    """Returns unit vectors, `[V, width]`: U sqrt(S) from the SVD of the positive PMI matrix of `pairs`.

    A token with no co-occurrences gets a random direction. All seeds are fixed, so the result is deterministic.
    """
    pmi = compute_positive_pmi(count_cooccurrences(pairs, vocabulary_size))  # [V, V]
    left_vectors, singular_values, _ = randomized_svd(pmi, min(width, vocabulary_size), n_iter=3, random_state=0)
    return _normalize_rows(_resize_vectors(left_vectors * np.sqrt(singular_values), width))


def count_cooccurrences(pairs: TokenPairs, vocabulary_size: int) -> sparse.csr_array:
    """Returns the co-occurrence counts, `[V, V]`, within each query and each reply, weighted by 1 / distance.

    Each text is wrapped in START and END, so that those tokens get vectors too. A corpus of more than
    `MAX_SAMPLE_TOKENS` tokens is sampled at even intervals.
    """
    token_count = sum(int(side.lengths.sum()) + 2 * len(pairs) for side in (pairs.queries, pairs.replies))
    rows = sample_rows(len(pairs), max(1, len(pairs) * MAX_SAMPLE_TOKENS // max(1, token_count)))
    counts = sparse.csr_array((vocabulary_size, vocabulary_size), dtype=np.float32)
    for side in (pairs.queries, pairs.replies):
        ids, lengths = side.take(rows)
        row_ids = np.repeat(np.arange(len(rows), dtype=np.int32), lengths + 2)
        wrapped_ids = np.full(len(row_ids), END, dtype=np.int64)
        wrapped_ids[np.cumsum(lengths + 2) - (lengths + 2)] = START
        wrapped_ids[np.arange(len(ids)) + 2 * np.repeat(np.arange(len(rows)), lengths) + 1] = ids
        for distance in range(1, WINDOW_SIZE + 1):
            keys = wrapped_ids[:-distance] * vocabulary_size + wrapped_ids[distance:]
            keys, key_counts = np.unique(keys[row_ids[:-distance] == row_ids[distance:]], return_counts=True)
            weights = (key_counts / distance).astype(np.float32)
            counts += sparse.csr_array((weights, np.divmod(keys, vocabulary_size)), shape=counts.shape)
    return counts + counts.T


def compute_positive_pmi(counts: sparse.csr_array) -> sparse.csr_array:
    """Returns max(0, log p(context | word) / p(context)), `[V, V]`, with p(context) smoothed towards uniform."""
    entries = counts.tocoo()
    context_weights = counts.sum(axis=0) ** CONTEXT_SMOOTHING_EXPONENT
    context_probabilities = context_weights[entries.col] / context_weights.sum()
    pmi = np.log(entries.data / counts.sum(axis=1)[entries.row] / context_probabilities)
    is_positive = pmi > 0
    coordinates = entries.row[is_positive], entries.col[is_positive]
    return sparse.csr_array((pmi[is_positive], coordinates), shape=counts.shape)


def _check_coverage(path: Path, vocabulary: Vocabulary, in_file: np.ndarray) -> None:
    """Logs the fraction of words that have a vector in the file, and raises `InputError` if none has."""
    is_word, counts = vocabulary.is_word, vocabulary.counts
    is_covered = in_file & is_word
    if not is_covered.any():
        raise InputError(f"{path}: has a vector for none of the corpus's words; use a file in the corpus's language")
    logger.info(
        f"{path}: vectors for {is_covered.sum():,} of {is_word.sum():,} words "
        f"({is_covered.sum() / is_word.sum():.1%}), "
        f"which cover {counts[is_covered].sum() / counts[is_word].sum():.1%} of word occurrences"
    )


def _resize_vectors(vectors: np.ndarray, size: int) -> np.ndarray:
    """Maps `[V, D]` to `[V, size]`: a projection on the principal directions if D > `size`, else an isometry."""
    if vectors.shape[1] == size:
        return vectors
    if vectors.shape[1] > size:
        _, eigenvectors = np.linalg.eigh(vectors.T @ vectors)  # [D, D], by ascending eigenvalue
        return vectors @ eigenvectors[:, -size:]
    basis, _ = np.linalg.qr(np.random.default_rng(0).standard_normal((size, vectors.shape[1])))  # [size, D]
    return vectors @ basis.T


def _normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scales each row to unit length. A row that is zero up to rounding error gets a random direction."""
    vectors = vectors.astype(np.float32)
    is_zero = np.linalg.norm(vectors, axis=1) < 1e-4
    vectors[is_zero] = np.random.default_rng(0).standard_normal((is_zero.sum(), vectors.shape[1]))
    return normalize(vectors)
