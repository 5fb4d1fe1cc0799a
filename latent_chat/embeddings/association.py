"""Pointwise mutual information (PMI) between the words of a query and the words of its reply."""

import numpy as np
from scipy import sparse

from latent_chat.embeddings.corpus_views import TokenPairs, TokenRows, sample_rows

MAX_SAMPLE_PAIRS = 300_000  # Bounds time and memory on a large corpus.
MIN_COOCCURRENCE_COUNT = 3  # A PMI estimated from fewer pairs is mostly noise.


def find_associated_words(pairs: TokenPairs, is_word: np.ndarray, top_k: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns, for each query word, the ids of the `top_k` reply words of highest positive PMI, and their PMI.

    PMI(q, r) = log p(q, r) / (p(q) p(r)), where each p is a fraction of the pairs. Both arrays are `[V, top_k]`,
    padded with zeros. Tokens for which `is_word`, `[V]`, is false are ignored.
    """
    rows = sample_rows(len(pairs), MAX_SAMPLE_PAIRS)
    queries, replies = (_build_incidence_matrix(side, rows, is_word) for side in (pairs.queries, pairs.replies))
    counts = (queries.T @ replies).tocoo()
    query_ids, reply_ids = counts.coords
    pmi = np.log(counts.data * len(rows) / queries.sum(axis=0)[query_ids] / replies.sum(axis=0)[reply_ids])

    indices = np.flatnonzero((counts.data >= MIN_COOCCURRENCE_COUNT) & (pmi > 0))
    indices = indices[np.lexsort((-pmi[indices], query_ids[indices]))]
    ranks = np.arange(len(indices)) - np.searchsorted(query_ids[indices], query_ids[indices])
    indices, ranks = indices[ranks < top_k], ranks[ranks < top_k]

    top_ids, top_pmi = np.zeros((len(is_word), top_k), np.int64), np.zeros((len(is_word), top_k), np.float32)
    top_ids[query_ids[indices], ranks] = reply_ids[indices]
    top_pmi[query_ids[indices], ranks] = pmi[indices]
    return top_ids, top_pmi


def _build_incidence_matrix(texts: TokenRows, rows: np.ndarray, is_word: np.ndarray) -> sparse.csr_array:
    """Returns a `[len(rows), V]` matrix that is 1 where a text contains a word."""
    ids, lengths = texts.take(rows)
    coordinates = np.repeat(np.arange(len(rows)), lengths), ids
    return sparse.csr_array((is_word[ids].astype(np.float64), coordinates), shape=(len(rows), len(is_word))).sign()
