import itertools

import numpy as np

from latent_chat.text.tokens import FIRST_WORD, UNKNOWN
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from latent_chat.training.samples import select_sample_queries

TOKENS = [*SPECIAL_TOKENS, ",", "my", "code", "is", "lost", "blue", "horse", "today"]


def encode(text):
    return tuple(TOKENS.index(token) for token in text.split())


def create_vocabulary(word_pairs):
    shared_pairs = [first * len(TOKENS) + second for first, second in word_pairs]
    return Vocabulary(TOKENS, np.ones(len(TOKENS)), shared_pairs=shared_pairs)


def test_fully_shared_query_comes_first_and_private_query_is_cut_at_its_first_rare_pair():
    vocabulary = create_vocabulary(itertools.pairwise(encode("my code is lost today")))
    queries = [encode("my code , is blue horse"), (UNKNOWN, *encode("code")), encode("my code is lost")]
    assert select_sample_queries(queries, vocabulary) == [encode("my code is lost"), encode("my code , is")]


def test_samples_never_contain_an_unshared_pair_or_a_special_token():
    rng = np.random.default_rng(0)
    for _ in range(100):
        shared_pairs = set(map(tuple, rng.integers(FIRST_WORD + 1, len(TOKENS), (30, 2)).tolist()))
        vocabulary = create_vocabulary(shared_pairs)
        queries = list(map(tuple, rng.integers(FIRST_WORD - 1, len(TOKENS), (20, 6)).tolist()))
        samples = select_sample_queries(queries, vocabulary)
        assert samples
        for sample in samples:
            assert min(sample) >= FIRST_WORD
            assert set(itertools.pairwise(token for token in sample if vocabulary.is_word[token])) <= shared_pairs
