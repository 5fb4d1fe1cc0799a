"""The sharing rule: a word or a pair of adjacent words may be generated only if enough conversations contain it."""

import numpy as np

from latent_chat.config import TextSettings
from latent_chat.text.preprocessing.fingerprints import mark_first_occurrences, mark_members
from latent_chat.text.preprocessing.scanning import TurnTable
from latent_chat.text.sequences import Sequences
from latent_chat.text.tokens import UNKNOWN
from latent_chat.text.vocabulary import Vocabulary


def get_privacy_level(settings: TextSettings) -> int:
    """Returns 0 without redaction, and otherwise the number of conversations that must share a word."""
    return settings.min_conversation_count if settings.private else 0


def mark_counted_turns(turns: TurnTable, is_training_turn: np.ndarray) -> np.ndarray:
    """Marks the training turns that count for the sharing rule, bool[T]. Copies of a turn do not.

    A turn is a copy if an earlier conversation begins with the same turns up to and including it. A first turn is
    also a copy if it repeats the previous conversation's, or a reply: files of bare pairs store dialogues that way.
    """
    is_counted = mark_first_occurrences(turns.prefix_hashes, is_training_turn)
    first_turns = np.flatnonzero(turns.positions == 0)
    hashes = turns.hashes[first_turns]
    is_copy = mark_members(hashes, np.sort(turns.hashes[turns.is_reply & is_counted]))
    is_copy[1:] |= hashes[1:] == hashes[:-1]
    is_counted[first_turns[is_copy]] = False
    return is_counted


def extract_word_pairs(texts: Sequences, vocabulary: Vocabulary) -> Sequences:
    """Returns `previous_id * V + id` for each word of `texts`, known or not. A text's first word follows PAD."""
    words = texts.keep(vocabulary.is_word[texts.ids] | (texts.ids == UNKNOWN))
    return Sequences(words.shift(words.ids, 1).astype(np.int64) * len(vocabulary) + words.ids, words.lengths)


def count_sayable_words(texts: Sequences, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Returns for each text the number of words that may be generated where they stand, and its number of words."""
    pairs = extract_word_pairs(texts, vocabulary)
    is_sayable = pairs.ids % len(vocabulary) != UNKNOWN
    if vocabulary.shared_pairs is not None:
        is_sayable &= (pairs.positions == 0) | mark_members(pairs.ids, vocabulary.shared_pairs)
    return pairs.reduce(is_sayable), pairs.lengths
