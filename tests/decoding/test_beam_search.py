"""Beam search over a synthetic language of five tokens, which is small enough to enumerate every reply."""

import itertools
from functools import cache

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from latent_chat.decoding.beam_search import beam_search
from latent_chat.decoding.constraints import Constraints
from latent_chat.decoding.word_pairs import SuccessorTable, WordPairs, find_previous_words
from latent_chat.models.contract import Starts
from latent_chat.text.tokens import END, FIRST_WORD, PAD, START

RED, GREEN, BLUE, COMMA, BLOCKED = range(FIRST_WORD, FIRST_WORD + 5)
VOCABULARY_SIZE, STATE_COUNT, MAX_LENGTH = BLOCKED + 1, 997, 5
WORDS = [RED, GREEN, BLUE]
ALLOWED_TOKENS = [*WORDS, COMMA]
ALL_PAIRS = list(itertools.product(WORDS, repeat=2))


def create_language(seed):
    """Returns the next-token logits of each state, where a state is a hash of the prefix."""
    return np.random.default_rng(seed).normal(0, 2, (STATE_COUNT, VOCABULARY_SIZE)).astype(np.float32)


def compute_log_likelihood(language, state, reply):
    total = 0.0
    for previous, token in itertools.pairwise([START, *reply]):
        state = (state * 31 + previous) % STATE_COUNT
        total += log_softmax(language[state])[token]
    return total


def find_word_pairs(tokens):
    return set(itertools.pairwise(token for token in tokens if token in WORDS))


def enumerate_replies(ngram, keyword=PAD, word_pairs=ALL_PAIRS):
    for length in range(1, MAX_LENGTH):
        for reply in itertools.product(ALLOWED_TOKENS, repeat=length):
            ngrams = [reply[start : start + ngram] for start in range(length - ngram + 1)] if ngram else []
            has_required_words = set(reply) != {COMMA} and keyword in (PAD, *reply)
            if has_required_words and len(set(ngrams)) == len(ngrams) and find_word_pairs(reply) <= set(word_pairs):
                yield (*reply, END)


def rank_first_tokens(language, state):
    return sorted(ALLOWED_TOKENS, key=lambda token: -compute_log_likelihood(language, state, [token]))


@cache
def trace_search(ngram, is_greedy):
    """All other options are tensors, so that few graphs are traced."""
    token_ids = np.arange(VOCABULARY_SIZE, dtype=np.int32)
    is_word = (token_ids >= FIRST_WORD) & (token_ids != COMMA)
    base_constraints = Constraints.create(np.isin(token_ids, [*ALLOWED_TOKENS, END]), is_word, MAX_LENGTH, ngram)

    def run_search(
        language, states, keywords, alike, first_tokens, context, table, synonyms, beam_size, max_length, bonus
    ):
        def make_step(query_indices):
            def step(previous, state):
                hashes = (state["hash"] * 31 + previous[:, None]) % STATE_COUNT
                # Wrong query indices select the wrong logits.
                is_own = tf.repeat(query_indices, tf.size(previous) // tf.size(query_indices)) == state["query"][:, 0]
                return tf.gather(language, tf.where(is_own, hashes[:, 0], 0)), state | {"hash": hashes}

            return step

        queries = tf.zeros_like(states) + tf.range(tf.shape(states)[0])[:, None]
        state = {"hash": states[..., None], "query": queries[..., None]}
        starts = Starts(state, keywords, tf.zeros_like(states, tf.float32), alike)
        previous_ids = find_previous_words(context, base_constraints.is_word, 99)
        word_pairs = WordPairs(table, tf.constant(token_ids), previous_ids, context)
        constraints = base_constraints._replace(synonym_ids=synonyms, max_length=max_length, word_pairs=word_pairs)
        return beam_search(make_step, starts, constraints, 1 if is_greedy else beam_size, bonus, first_tokens)

    matrix, vector, scalar = (tf.TensorSpec([None] * rank, tf.int32) for rank in (2, 1, 0))
    signature = [
        tf.TensorSpec([STATE_COUNT, VOCABULARY_SIZE]),
        *(matrix, matrix, tf.TensorSpec([None, None], tf.bool), matrix, matrix),
        SuccessorTable(tf.TensorSpec([None], tf.int64), matrix),
        *(vector, scalar, scalar, tf.TensorSpec([])),
    ]
    return tf.function(run_search, input_signature=signature, autograph=False)


def run_search(
    language,
    states,
    beam_size,
    keywords=PAD,
    *,
    alike=False,
    first_tokens=PAD,
    ngram=2,
    max_length=MAX_LENGTH,
    word_bonus=0.0,
    synonym_of_red=RED,
    shared_pairs=ALL_PAIRS,
    context=None,
):
    """Returns, for each query and start, a dict from each valid reply to its log-likelihood, best first."""
    shape = np.shape(states)
    pair_ids = np.array(sorted(previous * VOCABULARY_SIZE + word for previous, word in shared_pairs), np.int64)
    result = trace_search(ngram, beam_size == 1)(
        language,
        np.int32(states),
        np.full(shape, keywords, np.int32),
        np.full(shape, alike),
        np.full(shape, first_tokens, np.int32),
        np.int32([[END]] * len(states) if context is None else context),
        SuccessorTable.from_pairs(pair_ids, VOCABULARY_SIZE),
        [RED if token == synonym_of_red else token for token in range(VOCABULARY_SIZE)],
        beam_size,
        max_length,
        word_bonus,
    )

    def parse_beam(tokens, scores):
        hypotheses = zip(tokens, scores, strict=True)
        return {tuple(np.trim_zeros(reply, "b")): score for reply, score in hypotheses if score > -1e6}

    rows = zip(result.tokens.numpy(), result.log_likelihoods.numpy(), strict=True)
    return [list(map(parse_beam, *row)) for row in rows]


@pytest.mark.parametrize("keyword", [PAD, BLUE])
@pytest.mark.parametrize(("ngram", "word_bonus"), [(0, 0.0), (1, 0.0), (2, 0.0), (3, 1.5)])
def test_wide_beam_matches_brute_force(keyword, ngram, word_bonus):
    language = create_language(ngram)
    expected = {reply: compute_log_likelihood(language, 5, reply) for reply in enumerate_replies(ngram, keyword)}
    [[actual]] = run_search(language, [[5]], 400, keyword, ngram=ngram, word_bonus=word_bonus)
    assert actual == pytest.approx(expected, abs=1e-4)
    assert (np.diff([expected[reply] + word_bonus * len(reply) for reply in actual]) < 1e-4).all()


@pytest.mark.parametrize("seed", range(12))
def test_word_pair_constraint_matches_brute_force_for_each_conversation(seed):
    rng, language, keyword = np.random.default_rng(seed), create_language(seed), [PAD, BLUE][seed % 2]
    shared_pairs = [pair for pair in ALL_PAIRS if rng.random() < seed / 20]
    turns = rng.choice(ALLOWED_TOKENS, (3, 2, 3)).tolist()
    context = [[*last_turn, END, *previous_turn, START] for last_turn, previous_turn in turns]
    results = run_search(language, [[5]] * 3, 400, keyword, shared_pairs=shared_pairs, context=context)
    for [actual], conversation in zip(results, turns, strict=True):
        word_pairs = set(shared_pairs).union(*map(find_word_pairs, conversation))
        replies = enumerate_replies(2, keyword, word_pairs)
        assert actual == pytest.approx({r: compute_log_likelihood(language, 5, r) for r in replies}, abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("beam_size", [1, 3])
def test_narrow_beam_keeps_the_likeliest_prefixes(seed, beam_size):
    language, replies, beam = create_language(seed), list(enumerate_replies(2, GREEN)), [()]
    for length in range(MAX_LENGTH):
        extended = {reply[: length + 1] for reply in replies if reply[:length] in beam}
        beam = sorted(extended, key=lambda reply: -compute_log_likelihood(language, 9, reply))[:beam_size]
    assert list(run_search(language, [[9]], beam_size, GREEN)[0][0]) == beam


def test_starts_and_queries_are_independent():
    language, states, keywords = create_language(0), [[1, 2, 3], [4, 5, 6]], [[PAD, RED, BLUE], [GREEN, PAD, RED]]
    batched = run_search(language, states, 3, keywords)
    for row, start in np.ndindex(2, 3):
        assert batched[row][start] == run_search(language, [[states[row][start]]], 3, keywords[row][start])[0][0] != {}


@pytest.mark.parametrize(("query_count", "beam_size"), [(3, 1), (33, 1), (11, 2)])
def test_compaction_does_not_change_results(query_count, beam_size):
    language, states = create_language(5), np.arange(33).reshape(query_count, -1)
    context = np.random.default_rng(0).choice(WORDS, (query_count, 4))
    options = {"max_length": 12, "shared_pairs": ALL_PAIRS[::2]}
    batched = run_search(language, states, beam_size, context=context, **options)
    assert len({len(reply) for row in batched for beam in row for reply in beam}) > 4
    for row, start in np.ndindex(states.shape):
        [[expected]] = run_search(language, [[states[row, start]]], beam_size, context=context[[row]], **options)
        assert batched[row][start] == pytest.approx(expected)


def test_only_duplicate_starts_get_different_first_tokens():
    language = create_language(1)
    [beams] = run_search(language, [[7] * 4], 1, alike=[[False, True, False, True]])
    best, second, *_ = rank_first_tokens(language, 7)
    assert [reply[0] for beam in beams for reply in beam] == [best, best, best, second]


def test_duplicate_starts_take_first_tokens_in_order_of_likelihood():
    language = create_language(1)
    duplicates, others = run_search(language, [[7] * 6] * 2, 2, alike=[[True], [False]])
    expected = [{token} for token in rank_first_tokens(language, 7)] + [set(), set()]
    assert [{reply[0] for reply in beam} for beam in duplicates] == expected
    assert others[0] == others[5]


def test_duplicate_starts_skip_synonyms_of_likelier_first_tokens():
    language = create_language(1)
    [beams] = run_search(language, [[7] * 3], 1, alike=True, synonym_of_red=BLUE)
    expected = rank_first_tokens(language, 7)
    expected.remove(max(RED, BLUE, key=expected.index))
    assert [reply[0] for beam in beams for reply in beam] == expected


def test_forced_first_token_affects_only_its_start():
    language = create_language(1)
    [[free, forced]] = run_search(language, [[7, 7]], 400, alike=True, first_tokens=[[PAD, BLUE]])
    assert set(free) == set(enumerate_replies(2))
    assert forced == pytest.approx({reply: score for reply, score in free.items() if reply[0] == BLUE})


@pytest.mark.parametrize("favoured_token", [*range(FIRST_WORD), BLOCKED, COMMA, RED])
def test_replies_are_valid_when_one_token_dominates(favoured_token):
    language = create_language(2)
    language[:, favoured_token] += 50
    [[replies]] = run_search(language, [[0]], 4)
    assert replies
    assert set(replies) <= set(enumerate_replies(2))


def test_greedy_search_forces_a_word_when_the_model_prefers_punctuation():
    language = np.zeros((STATE_COUNT, VOCABULARY_SIZE), np.float32)
    language[:, [COMMA, GREEN]] = 5, 1
    assert list(run_search(language, [[0]], 1, ngram=0)[0][0]) == [(COMMA, COMMA, COMMA, GREEN, END)]


def test_minimum_length_fits_the_keyword_and_end():
    assert list(run_search(create_language(3), [[0]], 4, BLUE, max_length=2)[0][0]) == [(BLUE, END)]


def test_blocked_keyword_gives_no_reply():
    assert run_search(create_language(4), [[0]], 4, BLOCKED) == [[{}]]
