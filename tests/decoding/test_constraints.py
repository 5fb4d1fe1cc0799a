import numpy as np
import pytest
import tensorflow as tf

from latent_chat.decoding.constraints import Constraints, Prefixes
from latent_chat.decoding.word_pairs import SuccessorTable, WordPairs, find_previous_words
from latent_chat.text.tokens import END, FIRST_WORD, PAD, START, UNKNOWN

COMMA, RED, GREEN, BLUE = range(FIRST_WORD, FIRST_WORD + 4)
IS_WORD = np.arange(BLUE + 1) >= RED


def test_repeat_penalty_applies_once_per_occurrence():
    penalties = np.array([0] * RED + [0.5, 3, 1])
    constraints = Constraints.create(np.ones_like(IS_WORD), IS_WORD, max_length=9, repeat_penalties=penalties)
    tokens = tf.constant([[GREEN, RED, GREEN], [RED] * 3])
    prefixes = Prefixes(tokens, tokens[:, -1], tf.constant([PAD] * 2), tf.range(2))
    log_probs = constraints.mask_log_probs(tf.zeros([2, len(IS_WORD)]), prefixes)
    assert log_probs[:, RED:].numpy().tolist() == [[-0.5, -6, 0], [-1.5, 0, 0]]


@pytest.mark.parametrize(("vocabulary_size", "density"), [(31, 0.5), (64, 1.0), (200, 0.02), (200, 0.0)])
def test_successor_table_matches_the_dense_matrix(vocabulary_size, density):
    rng = np.random.default_rng(0)
    is_shared = rng.random((vocabulary_size, vocabulary_size)) < density
    token_ids, last_words = rng.permutation(vocabulary_size).astype(np.int32), rng.integers(0, 20, 30)
    table = SuccessorTable.from_pairs(np.flatnonzero(is_shared), vocabulary_size)
    word_pairs = WordPairs(table, tf.constant(token_ids), tf.constant([[-1]]), tf.constant([[0]]))
    actual = word_pairs.count_matches(last_words, tf.zeros(30, tf.int32))
    np.testing.assert_array_equal(actual, is_shared[token_ids[last_words]][:, token_ids])


@pytest.mark.parametrize(
    ("context", "expected_pairs"),
    [
        pytest.param([RED, COMMA, GREEN, END], {(RED, GREEN)}, id="punctuation is skipped"),
        pytest.param([RED, UNKNOWN, GREEN, END], set(), id="an unknown word separates"),
        pytest.param([RED, END, GREEN, BLUE, START, RED, END], {(GREEN, BLUE)}, id="a marker separates"),
        pytest.param([RED, GREEN, BLUE, END], {(RED, GREEN), (GREEN, BLUE)}, id="a short turn is whole"),
        pytest.param([RED, GREEN, BLUE, RED, END], {(RED, GREEN), (BLUE, RED)}, id="a truncation separates"),
        pytest.param([BLUE, END, RED, COMMA, GREEN, BLUE, START], {(GREEN, BLUE)}, id="also in an earlier turn"),
        pytest.param([BLUE, END, RED, GREEN, BLUE], {(RED, GREEN)}, id="and in a turn without its marker"),
    ],
)
def test_adjacent_words_of_a_conversation(context, expected_pairs):
    [previous_ids] = find_previous_words(tf.constant([context]), tf.constant(IS_WORD), max_turn_length=4).numpy()
    pairs = zip(previous_ids, context, strict=True)
    assert {(previous, token) for previous, token in pairs if previous != PAD and IS_WORD[token]} == expected_pairs
