import logging
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.preprocessing import normalize

from latent_chat.embeddings import word_vectors
from latent_chat.embeddings.word_vectors import (
    compute_initial_vectors,
    compute_positive_pmi,
    corpus_vectors,
    count_cooccurrences,
)
from latent_chat.errors import InputError
from latent_chat.text.tokens import END, FIRST_WORD, START
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary

VOCABULARY_SIZE = 25
TOPICS = np.arange(FIRST_WORD, VOCABULARY_SIZE).reshape(2, 10)
VOCABULARY = Vocabulary([*SPECIAL_TOKENS, *(f"w{index}" for index in TOPICS.flat)], [0] * FIRST_WORD + [31] + [1] * 19)


class Rows:
    def __init__(self, rows):
        self.rows = rows
        self.lengths = np.array([len(row) for row in rows], dtype=np.int32)

    def take(self, rows):
        return np.array([token for row in rows for token in self.rows[row]], dtype=np.int32), self.lengths[rows]


@dataclass
class Pairs:
    queries: Rows
    replies: Rows

    def __len__(self):
        return len(self.queries.rows)


def generate_pairs(pair_count=300, seed=0):
    """Returns pairs in which each text samples its words from one of two topics."""
    rng = np.random.default_rng(seed)
    texts = [list(rng.choice(rng.choice(TOPICS), rng.integers(9))) for _ in range(2 * pair_count)]
    return Pairs(Rows(texts[:pair_count]), Rows(texts[pair_count:]))


def count_with_loops(pairs):
    counts = np.zeros((VOCABULARY_SIZE, VOCABULARY_SIZE))
    for text in pairs.queries.rows + pairs.replies.rows:
        wrapped_ids = [START, *text, END]
        for position, word in enumerate(wrapped_ids):
            for context_position, context in enumerate(wrapped_ids):
                if 0 < abs(position - context_position) <= word_vectors.WINDOW_SIZE:
                    counts[word, context] += 1 / abs(position - context_position)
    return counts


def write_glove(directory, ids, rows):
    path = directory / "vectors.txt"
    lines = [" ".join([VOCABULARY.tokens[index], *map(str, row)]) for index, row in zip(ids, rows, strict=True)]
    path.write_text("\n".join(lines))
    return path


def compute_cosines(rows):
    return normalize(rows) @ normalize(rows).T


@pytest.mark.parametrize("seed", range(3))
def test_cooccurrences_and_pmi_match_reference_loops(seed):
    pairs = generate_pairs(30, seed)
    counts = count_with_loops(pairs)
    np.testing.assert_allclose(count_cooccurrences(pairs, VOCABULARY_SIZE).toarray(), counts, rtol=1e-5)
    context = counts.sum(axis=0) ** 0.75 / (counts.sum(axis=0) ** 0.75).sum()
    expected = np.zeros_like(counts)
    for word, context_id in np.argwhere(counts):
        expected[word, context_id] = max(0, np.log(counts[word, context_id] / counts[word].sum() / context[context_id]))
    np.testing.assert_allclose(
        compute_positive_pmi(count_cooccurrences(pairs, VOCABULARY_SIZE)).toarray(), expected, atol=1e-5
    )


def test_cosines_match_the_exact_svd():
    pairs = generate_pairs()
    left_vectors, singular_values, _ = np.linalg.svd(
        compute_positive_pmi(count_cooccurrences(pairs, VOCABULARY_SIZE)).toarray()
    )
    expected = compute_cosines((left_vectors * np.sqrt(singular_values))[FIRST_WORD:, :16])
    np.testing.assert_allclose(
        compute_cosines(corpus_vectors(pairs, VOCABULARY_SIZE, 16)[FIRST_WORD:]), expected, atol=1e-3
    )


def test_similarity_is_higher_within_a_topic():
    first_topic, second_topic = corpus_vectors(generate_pairs(), VOCABULARY_SIZE, 4)[TOPICS]
    assert (first_topic @ first_topic.T).min() > (first_topic @ second_topic.T).max()


@pytest.mark.parametrize("pair_count", [0, 1, 5, 300])
@pytest.mark.parametrize("width", [2, VOCABULARY_SIZE, 128])
def test_vectors_have_unit_length_and_are_deterministic(pair_count, width):
    vectors = corpus_vectors(generate_pairs(pair_count), VOCABULARY_SIZE, width)
    assert (vectors.shape, vectors.dtype) == ((VOCABULARY_SIZE, width), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(vectors, corpus_vectors(generate_pairs(pair_count), VOCABULARY_SIZE, width))


def test_large_corpus_is_sampled_evenly(monkeypatch):
    monkeypatch.setattr(word_vectors, "MAX_SAMPLE_TOKENS", 600)
    texts = Rows([[word] for word in TOPICS[0] for _ in range(100)])
    np.testing.assert_array_equal(
        count_cooccurrences(Pairs(texts, texts), VOCABULARY_SIZE).toarray()[START, TOPICS[0]], 20
    )


def test_initial_vectors_default_to_corpus_vectors():
    pairs = generate_pairs()
    np.testing.assert_array_equal(
        compute_initial_vectors(pairs, VOCABULARY, 8, None), corpus_vectors(pairs, VOCABULARY_SIZE, 8)
    )


@pytest.mark.parametrize("file_dimension", [6, 8, 40])
@pytest.mark.parametrize("covered_count", [1, 15])
def test_resizing_file_vectors_preserves_cosines(tmp_path, file_dimension, covered_count):
    rng, ids = np.random.default_rng(0), np.arange(covered_count) + FIRST_WORD
    rows = rng.normal(size=(covered_count, 6)) @ rng.normal(size=(6, file_dimension))  # of rank 6, so 8 columns hold it
    vectors = compute_initial_vectors(generate_pairs(), VOCABULARY, 8, write_glove(tmp_path, ids, rows))
    assert (vectors.shape, vectors.dtype) == ((VOCABULARY_SIZE, 8), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(compute_cosines(vectors[ids]), compute_cosines(rows), atol=1e-5)
    if file_dimension == 8:
        np.testing.assert_allclose(vectors[ids], normalize(rows), atol=1e-5)


def test_missing_words_are_aligned_with_the_file_vectors(tmp_path):
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))
    expected, ids = (
        corpus_vectors(generate_pairs(), VOCABULARY_SIZE, 4) @ rotation,
        np.arange(FIRST_WORD, VOCABULARY_SIZE, 2),
    )
    vectors = compute_initial_vectors(generate_pairs(), VOCABULARY, 4, write_glove(tmp_path, ids, expected[ids]))
    np.testing.assert_allclose(vectors, expected, atol=1e-3)


def test_coverage_is_logged(tmp_path, caplog):
    with caplog.at_level(logging.INFO, logger=word_vectors.__name__):
        compute_initial_vectors(generate_pairs(), VOCABULARY, 2, write_glove(tmp_path, [END, 5, 6], [[1, 2]] * 3))
    assert "2 of 20 words (10.0%)" in caplog.text
    assert "64.0% of word occurrences" in caplog.text


def test_file_without_any_vocabulary_word_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r"vectors\.txt: has a vector for none"):
        compute_initial_vectors(generate_pairs(), VOCABULARY, 2, write_glove(tmp_path, [END, 5], [[1, 2], [0, 0]]))
