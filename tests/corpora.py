"""Builds corpora in memory, and reads prepared corpora back as text."""

import random
from itertools import product

import numpy as np

from latent_chat.config import TextSettings
from latent_chat.corpus import Corpus
from latent_chat.corpus.conversation import Conversation, Turn
from latent_chat.text.prepared import prepare

WORDS = ["".join(letters) for letters in product("bdgk", "aiou", "lmn", "ao")]


class InMemoryCorpus(Corpus):
    """Yields the given conversations without parsing or cleaning."""

    def __init__(self, conversations):
        super().__init__([("unused", "unused")])
        self.conversations = list(conversations)

    def __iter__(self):
        return iter(self.conversations)

    def fingerprint(self):
        return repr(self.conversations)


def build_chat(*texts, **fields):
    """Returns a conversation that alternates between a customer and an agent, whose turns are the replies."""
    roles = ["user", "assistant"] * len(texts)
    return Conversation(
        [Turn(text, role, role == "assistant") for text, role in zip(texts, roles, strict=False)], **fields
    )


def build_dialogue(*texts, **fields):
    """Returns a conversation without roles, in which each turn replies to the previous one."""
    return Conversation([Turn(text, None, index > 0) for index, text in enumerate(texts)], **fields)


def generate_dialogues(dialogue_count, turn_count=11, seed=0):
    generator = random.Random(seed)
    return [
        build_dialogue(*(" ".join(generator.choices(WORDS, k=generator.randint(4, 9))) for _ in range(turn_count)))
        for _ in range(dialogue_count)
    ]


def prepare_conversations(conversations, valid=None, *, known=None, fixed_vocabulary=None, check=False, **settings):
    """Calls `prepare` on conversations, and asserts that its report accounts for every pair."""
    corpus, valid_corpus = InMemoryCorpus(conversations), valid and InMemoryCorpus(valid)
    prepared = prepare(
        corpus, valid_corpus, TextSettings(**settings), known=known, fixed_vocabulary=fixed_vocabulary, check=check
    )
    assert prepared.report.read_count == sum(len(item.pairs) for item in [*conversations, *(valid or [])])
    assert prepared.report.valid_count == len(prepared.valid)
    return prepared


def get_rows(view):
    ids, lengths = view.take(np.arange(len(view)))
    assert lengths.tolist() == view.lengths.tolist()
    return [row.tolist() for row in np.split(ids, np.cumsum(lengths))[:-1]]


def get_token_texts(prepared, view):
    return [" ".join(prepared.vocabulary.tokens[index] for index in row) for row in get_rows(view)]


def get_reply_texts(prepared):
    return list((prepared.full_train or prepared.train).reply_texts)


def get_word_pairs(vocabulary):
    tokens = vocabulary.tokens
    return {(tokens[pair // len(tokens)], tokens[pair % len(tokens)]) for pair in vocabulary.shared_pairs}
