"""Draws messages from a prepared corpus, to show a model's replies and to calibrate its search."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from latent_chat.text.prepared import PreparedCorpus
from latent_chat.text.tokenizer import Tokenizer
from latent_chat.text.tokens import FIRST_WORD
from latent_chat.text.vocabulary import Vocabulary

DRAWN_QUERY_COUNT = 1000  # from each of the validation and the training examples
SAMPLE_MESSAGE_COUNT = 4
PREFERRED_LENGTHS = range(4, 13)
DEFAULT_SAMPLE_MESSAGES = (
    "Hi, how are you?",
    "What kind of music do you like?",
    "I just got a new job!",
    "Do you have any pets?",
)

type TokenIds = tuple[int, ...]


def draw_queries(corpus: PreparedCorpus) -> list[TokenIds]:
    """Returns a fixed sample of the queries that contain a word, held-out ones first."""
    queries: list[TokenIds] = []
    for examples in corpus.valid, corpus.train:
        rows = np.random.default_rng(0).permutation(len(examples))[:DRAWN_QUERY_COUNT]
        ids, lengths = examples.queries.take(rows)
        rows_of_ids = np.split(ids, np.cumsum(lengths))
        queries += [tuple(row.tolist()) for row in rows_of_ids if corpus.vocabulary.is_word[row].any()]
    return queries


def select_sample_queries(queries: list[TokenIds], vocabulary: Vocabulary) -> list[TokenIds]:
    """Returns a few queries that may be logged: they contain only words and word pairs that the model may generate.

    Short queries that qualify in full are preferred. Otherwise a query's longest qualifying prefix is used.
    """
    prefixes = {query: query[: _count_shared_tokens(query, vocabulary)] for query in queries}
    ranked = sorted(
        prefixes, key=lambda query: (len(prefixes[query]) not in PREFERRED_LENGTHS, prefixes[query] != query)
    )
    distinct = dict.fromkeys(prefixes[query] for query in ranked)
    return list(
        itertools.islice((ids for ids in distinct if vocabulary.is_word[list(ids)].any()), SAMPLE_MESSAGE_COUNT)
    )


def decode_queries(queries: Sequence[TokenIds], tokenizer: Tokenizer) -> list[str]:
    if not queries:
        return []
    return [text.decode() for text in tokenizer.decode(tf.ragged.constant(queries, tf.int32).to_tensor()).numpy()]


def _count_shared_tokens(query: TokenIds, vocabulary: Vocabulary) -> int:
    """Returns the length of the longest prefix that has no special token and no pair outside `shared_pairs`."""
    shared_pairs, previous_word = vocabulary.shared_pairs, None
    for position, token in enumerate(query):
        if token < FIRST_WORD:
            return position
        if shared_pairs is not None and vocabulary.is_word[token]:
            if previous_word is not None:
                pair = previous_word * len(vocabulary) + token
                if shared_pairs.searchsorted(pair) == shared_pairs.searchsorted(pair, "right"):
                    return position
            previous_word = token
    return len(query)
