import numpy as np
import pytest

from latent_chat.embeddings import token_counts
from latent_chat.text.sequences import Sequences


@pytest.mark.parametrize("row_count", [0, 1, 7, 8, 100])
def test_document_frequencies_match_set_counts_across_chunks(monkeypatch, row_count):
    monkeypatch.setattr(token_counts, "CHUNK_ROWS", 7)
    rng = np.random.default_rng(row_count)
    texts = [rng.choice([0, 1, 5, 49_999], rng.integers(6)) for _ in range(row_count)]
    ids = np.array([token for text in texts for token in text], np.int32)
    sequences = Sequences(ids, np.array([len(text) for text in texts], np.int32))
    expected = np.zeros(50_000)
    for text in texts:
        expected[list(set(text))] += 1
    np.testing.assert_array_equal(token_counts.compute_document_frequencies(sequences, 50_000), expected)
