import numpy as np
import pytest
import tensorflow as tf
from scipy.spatial.distance import cosine

from latent_chat.suggestion.openers import find_openers
from latent_chat.suggestion.similarity import compute_similarity


@pytest.mark.parametrize("query_length", [3, 7])
def test_similarity_matches_pairwise_computation(query_length):
    rng = np.random.default_rng(0)
    queries, replies = rng.integers(1, 12, (3, query_length), "i"), rng.integers(0, 12, (3, 4, 5), "i")
    surprisals, embeddings = np.float32([0, *rng.uniform(1, 4, 11)]), rng.standard_normal((12, 6), "f")
    tensors = map(tf.constant, (queries, replies, surprisals, embeddings))
    similarity = compute_similarity(*tensors, find_openers(list("abcdefghijkl")))

    directions = embeddings - np.average(embeddings[1:], axis=0, weights=np.exp(-surprisals[1:]))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    def compute_cosine(*texts):
        vectors = (sum(surprisals[word] ** 2 * directions[word] for word in set(text)) for text in texts)
        return max(1 - cosine(*vectors), 0)

    def sum_weights(words):
        return surprisals[list(set(words))].sum()

    for row, first_index, second_index in np.ndindex(3, 4, 4):
        first, second = replies[row, first_index], replies[row, second_index]
        expected = {
            "cosine": compute_cosine(first, second),
            "same_opener": float(first[0] == second[0]),
            "containment": sum_weights(set(first) & set(second)) / min(sum_weights(first), sum_weights(second)),
            "same_stance": 0,
        }
        actual = {name: getattr(similarity, name).numpy()[row, first_index, second_index] for name in expected}
        assert actual == pytest.approx(expected, abs=1e-5)
        query_cosine = similarity.query_cosine.numpy()[row, first_index]
        assert query_cosine == pytest.approx(compute_cosine(first, queries[row]), abs=1e-5)


@pytest.mark.parametrize(
    ("first", "second", "expected_overlap"),
    [
        ("yes .", "yeah .", 1),
        ("oh , yes .", "sure , i do", 1),
        ("thanks .", "thank you", 1),
        ("没有 .", "不是 .", 1),
        ("yes , i do", "no , i do", 0),
        ("oh , yes .", "oh , no .", 0),
        ("of course .", "yes , please", 1),
        ("of course not .", "yes , i do", 0),
        ("当然 不 .", "哦 , 是的", 0),
        ("no problem .", "no , never", 0.7),  # only the first word is shared
    ],
)
def test_stock_openers_are_compared_by_meaning(first, second, expected_overlap):
    tokens = list(dict.fromkeys(["", ".", ",", "yes", "no", *first.split(), *second.split()]))
    surprisals = tf.constant(np.float32(np.arange(len(tokens)) > 2))
    replies = tf.constant([[[tokens.index(token) for token in text.split()] for text in (first, second)]])
    similarity = compute_similarity(replies[:, 0], replies, surprisals, tf.eye(len(tokens)), find_openers(tokens))
    assert similarity.overlap.numpy()[0, 0, 1] == pytest.approx(expected_overlap)
