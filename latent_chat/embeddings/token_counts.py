"""Document frequencies, from which keyword selection computes IDF."""

import numpy as np

from latent_chat.embeddings.corpus_views import TokenRows

CHUNK_ROWS = 16_384


def compute_document_frequencies(texts: TokenRows, vocabulary_size: int) -> np.ndarray:
    """Returns the number of rows of `texts` that contain each token, `[V]`."""
    frequencies = np.zeros(vocabulary_size, dtype=np.int64)
    row_count = len(texts.lengths)
    for start in range(0, row_count, CHUNK_ROWS):
        ids, lengths = texts.take(np.arange(start, min(start + CHUNK_ROWS, row_count)))
        keys = np.sort(np.repeat(np.arange(len(lengths)), lengths) * vocabulary_size + ids)
        distinct_keys = keys[np.diff(keys, prepend=-1) > 0]  # np.unique hashes, which is several times slower.
        frequencies += np.bincount(distinct_keys % vocabulary_size, minlength=vocabulary_size)
    return frequencies
