import numpy as np
import pytest
import tensorflow as tf

from latent_chat.suggestion.candidates import Candidates
from latent_chat.suggestion.ranking import Ranking
from latent_chat.suggestion.selection import MIN_UTILITY, order_replies, select_indices, select_replies


def select_texts(texts, group_ids, ranking, reply_count):
    """Returns the final list of each row, as (text, score) pairs."""
    texts, reply_count = tf.constant(texts), tf.constant(reply_count)
    candidates = Candidates(texts, texts, texts, tokens=None, group_ids=tf.constant(group_ids), features=None)
    replies = order_replies(*select_replies(candidates, ranking, reply_count), reply_count)
    assert replies.scores.shape == (len(texts), reply_count)
    rows = zip(replies.texts.numpy(), replies.scores.numpy(), strict=True)
    return [[(text.decode(), score) for text, score in zip(*row, strict=True) if text] for row in rows]


def select_from_groups(groups, reply_count):
    """Returns the texts selected from `groups`, each a dict from text to score."""
    scores = {text: score for group in groups for text, score in group.items()}
    group_ids = [index for index, group in enumerate(groups) for _ in group]
    ranking = Ranking(tf.constant([list(scores.values())]), tf.ones([1, 1, 1]), None)
    [replies] = select_texts([list(scores)], [group_ids], ranking, reply_count)
    assert dict(replies) == pytest.approx({text: scores[text] for text, _ in replies})
    return [text for text, _ in replies]


def create_random_ranking(seed, row_count, candidate_count):
    """Returns texts, group ids and a ranking, with each candidate in a group of its own."""
    rng, shape = np.random.default_rng(seed), (row_count, candidate_count)
    ranking = Ranking(rng.random(shape, "f"), rng.random((*shape, candidate_count), "f"), rng.random((*shape, 5), "f"))
    ids = np.tile(np.arange(candidate_count, dtype=np.int32), (row_count, 1))
    return ids.astype(str), ids, ranking


def test_best_of_every_group_is_selected_before_any_second_best():
    groups = [{"a": 0.9, "b": 0.8}, {"c": 0.2, "d": 0.1}]
    assert select_from_groups(groups, 2) == ["a", "c"]
    assert select_from_groups(groups, 3) == ["a", "b", "c"]


@pytest.mark.parametrize(("text", "variant"), [("Yes, I do.", "yes i do!"), ("Été", "été…"), ("好的。", "好 的！")])
def test_variant_in_case_or_punctuation_is_skipped(text, variant):
    assert select_from_groups([{text: 0.9, "no": 0.0}, {variant: 0.8, "不好": 0.1}], 2) == [text, "不好"]


def test_excluded_text_neither_fills_a_slot_nor_suppresses_its_variant():
    assert select_from_groups([{"a": 0.0, "b": 0.0}, {"A": 0.3, "c": 0.0}], 9) == ["A"]


@pytest.mark.parametrize("first_index", [None, 3])
@pytest.mark.parametrize("seed", range(3))
def test_each_selection_has_the_highest_marginal_gain(seed, first_index):
    texts, group_ids, ranking = create_random_ranking(seed, 2, 8)
    first_indices = None if first_index is None else tf.fill([2, 1], first_index)
    indices, scores = select_indices(tf.constant(texts), tf.constant(group_ids), ranking, 4, first_indices)
    for row in range(2):
        expected = [] if first_index is None else [first_index]
        while len(expected) < 4:
            covered = ranking.utilities[row, expected].max(axis=0, initial=0)
            added_utilities = np.maximum(ranking.utilities[row], covered).sum(axis=1) - covered.sum() + MIN_UTILITY
            priorities = ranking.scores[row] * ranking.discounts[row, expected].min(axis=0, initial=1) * added_utilities
            expected.append(max(set(range(8)) - set(expected), key=priorities.__getitem__))
        assert indices[row].numpy().tolist() == expected
        np.testing.assert_array_equal(scores[row], ranking.scores[row, expected])


def test_first_reply_is_the_same_for_every_reply_count():
    inputs = create_random_ranking(0, 200, 12)
    default_lists = select_texts(*inputs, 5)
    for reply_count in 1, 2, 3, 4, 6, 12:
        for replies, default_replies in zip(select_texts(*inputs, reply_count), default_lists, strict=True):
            assert replies[0] == default_replies[0]
            assert len(dict(replies)) == reply_count
            assert replies == sorted(replies, key=lambda reply: -reply[1])
