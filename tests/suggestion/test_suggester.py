"""Properties of the whole suggestion graph, on models with random weights and seeded random conversations."""

import itertools
import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from latent_chat import Replier
from latent_chat.suggestion.candidates import Candidates, Features
from latent_chat.suggestion.ranking import Ranker
from latent_chat.text.tokens import END, FIRST_WORD, START
from tests.random_models import create_suggester, create_vocabulary

pytestmark = pytest.mark.slow

WORDS = "ant bee cat dog eel fox goat hen ibis jay kiwi lark mole newt owl pig".split()  # noqa: SIM905
TOKENS = [",", ".", "[number]", *WORDS]
SHORTLIST_SIZE = FIRST_WORD + 9
CONFIGURATIONS = {
    "greedy with shortlist and context": {"model": "dcvae", "context_turns": 4, "shortlist": SHORTLIST_SIZE},
    "beam with keywords": {"model": "hgfu", "beam_size": 2},
    "beam without latent": {"model": "seq2seq", "beam_size": 4},
    "one start": {"model": "dcvae", "preset": "dcvae-paper"},
}


@cache
def get_vocabulary():
    return create_vocabulary(" ".join(TOKENS), pair_fraction=0.15)


@cache
def get_suggester(configuration):
    return create_suggester(get_vocabulary(), **CONFIGURATIONS[configuration])


def create_replier(suggester):
    return Replier(suggester.suggest, suggester.traits)


def create_conversations(count):
    """Returns lists of one or three turns, with some unknown words."""
    rng = np.random.default_rng(0)
    return [
        [" ".join(rng.choice([*TOKENS, "zebra"], rng.integers(1, 7))) for _ in range(rng.choice([1, 3]))]
        for _ in range(count)
    ]


def format_messages(turns):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)]


def split_words(text):
    return re.findall("[a-z]+", text.lower().replace("[number]", ""))


def find_word_pairs(*texts):
    return {pair for text in texts for pair in itertools.pairwise(split_words(text))}


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_replies_use_only_shared_pairs_and_those_of_their_conversation(configuration):
    suggester, tokens, conversations = get_suggester(configuration), get_vocabulary().tokens, create_conversations(24)
    pair_ids = zip(*np.divmod(get_vocabulary().shared_pairs, len(tokens)), strict=True)
    shared_pairs = {(tokens[previous_id], tokens[next_id]) for previous_id, next_id in pair_ids}
    copied_pairs = set()
    for keyword in [None, *WORDS[::3]] if suggester.traits.takes_keyword else [None]:
        lists = create_replier(suggester).reply_batch(map(format_messages, conversations), n=12, keyword=keyword)
        for turns, replies in zip(conversations, lists, strict=True):
            unshared_pairs = find_word_pairs(*(reply.text for reply in replies)) - shared_pairs
            assert replies
            assert unshared_pairs <= find_word_pairs(*turns)
            assert all(keyword in [None, *split_words(reply.text)] for reply in replies)
            copied_pairs |= unshared_pairs
    assert copied_pairs


def test_keyword_without_shared_pairs_still_gets_a_reply():
    suggester = create_suggester(create_vocabulary(" ".join(WORDS), pair_fraction=0), model="dcvae", candidates=1)
    for keyword in WORDS:
        assert [split_words(reply.text) for reply in create_replier(suggester).reply("", 1, keyword)] == [[keyword]]


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_first_reply_and_confidence_are_the_same_for_every_n(configuration):
    replier = create_replier(get_suggester(configuration))
    for messages in map(format_messages, create_conversations(8)):
        lists = [replier.reply(messages, n, temperature=1) for n in (1, 2, 3, 5, 6, 30)]
        assert len({(replies[0], replies.confidence) for replies in lists}) == 1


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
def test_each_row_is_independent_of_its_batch(configuration):
    suggester, conversations = get_suggester(configuration), create_conversations(9)
    inputs = (
        np.array([[""] * (8 - len(turns)) + turns for turns in conversations], object),
        np.array(["", "pig", "zebra"] * 3, object),
        np.arange(9, dtype=np.int32),
        np.linspace(0, 2, 9, dtype=np.float32),
    )
    batched = suggester.suggest(*inputs, 5)
    for row in range(9):
        for name, values in suggester.suggest(*(column[[row]] for column in inputs), 5).items():
            if values.dtype == tf.float32:
                np.testing.assert_allclose(values[0], batched[name][row], rtol=1e-3, err_msg=name)
            else:
                np.testing.assert_array_equal(values[0], batched[name][row], err_msg=name)


def test_shortlist_limits_replies_to_frequent_words_the_conversation_and_the_keyword():
    replier, conversations = create_replier(get_suggester("greedy with shortlist and context")), create_conversations(9)
    frequent_words = set(get_vocabulary().tokens[:SHORTLIST_SIZE])
    assert "pig" not in frequent_words
    lists = replier.reply_batch(map(format_messages, conversations), keyword="pig")
    for turns, replies in zip(conversations, lists, strict=True):
        reply_words = set(split_words(" ".join(reply.text for reply in replies)))
        assert {"pig"} <= reply_words <= {*frequent_words, *split_words(" ".join(turns)), "pig"}


def test_every_op_is_placed_on_the_cpu():
    graph = get_suggester("beam with keywords").suggest.get_concrete_function().graph
    devices = {
        op.device for op in graph.get_operations() if op.type not in ("Placeholder", "Identity", "NoOp", "Const")
    }
    assert devices == {"/device:CPU:0"}


class FixedSource:
    """A `CandidateSource` that proposes the same texts for every conversation."""

    capacity = 100

    def __init__(self, texts):
        self.texts = texts

    def find_candidates(self, request, reply_count):
        tokens = [[get_vocabulary().tokens.index(word) for word in text.split()] + [END] for text in self.texts]

        def repeat_rows(values):
            return tf.repeat([values], tf.size(request.seeds), axis=0)

        ones, texts = repeat_rows([1.0] * len(self.texts)), repeat_rows(self.texts)
        return Candidates(
            texts=texts,
            sources=tf.fill(tf.shape(texts), "retrieved"),
            keywords=tf.fill(tf.shape(texts), ""),
            tokens=repeat_rows(tokens),
            group_ids=repeat_rows(list(range(len(self.texts)))),
            features=Features(ones, 0 * ones, 0 * ones, ones, 0 * ones),
        )


def test_extra_source_is_ranked_and_blocked_with_the_generator():
    sources = [FixedSource(["owl pig", "cat dog"])]
    replies = create_replier(create_suggester(get_vocabulary(), sources, model="vad", blocked=["cat dog"])).reply("ant")
    assert replies[0].text == "owl pig"
    assert (replies[0].source, {reply.source for reply in replies[1:]}) == ("retrieved", {"generated"})


def test_echo_penalty_applies_only_to_the_last_message():
    suggester, turns = get_suggester("beam with keywords"), ["ant bee cat dog", "eel fox goat hen"]
    ranker = Ranker(get_vocabulary(), suggester.settings, np.eye(len(get_vocabulary()), dtype=np.float32))
    last_turn, previous_turn = ([get_vocabulary().tokens.index(word) for word in turn.split()] for turn in turns)
    context = tf.constant([[*last_turn, END, *previous_turn, START]])
    candidates = FixedSource(turns).find_candidates(SimpleNamespace(seeds=[0]), 1)
    ranking = ranker.rank_candidates(context, candidates, tf.constant(False), tf.constant(1))
    assert ranking.scores.numpy()[0] == pytest.approx([1 - suggester.settings.variety, 1])


def test_concurrent_first_calls_run_one_at_a_time_until_the_graph_is_traced():
    suggester = create_suggester(get_vocabulary(), model="seq2seq")
    trace_counts = []

    def suggest(*inputs):
        trace_counts.append(suggester.suggest.experimental_get_tracing_count())
        return suggester.suggest(*inputs)

    with ThreadPoolExecutor(16) as executor:
        lists = list(executor.map(Replier(suggest, suggester.traits).reply, ["ant bee"] * 16))
    assert trace_counts == [0] + [1] * 15
    assert lists == [lists[0]] * 16
