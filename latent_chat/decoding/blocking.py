"""Keeps blocked words and phrases out of replies."""

import re
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from latent_chat.config import SearchSettings
from latent_chat.decoding.blocklist import get_offensive_phrases
from latent_chat.text.normalization import casefold, normalize_text
from latent_chat.text.tokens import END, FIRST_WORD
from latent_chat.text.vocabulary import Vocabulary


class Blocker:
    """Masks the tokens that are blocked on their own, and finds blocked phrases in decoded text.

    Attributes:
        allowed: bool[V], the tokens that search may generate. END is the only special token among them.
    """

    def __init__(self, vocabulary: Vocabulary, settings: SearchSettings) -> None:
        offensive = get_offensive_phrases(vocabulary.language, vocabulary.tokens) if settings.block_offensive else []
        # A Chinese character that is offensive alone also occurs in harmless words, so it matches only a whole token.
        characters = {phrase for phrase in offensive if len(phrase) == 1}
        entries = split_phrases([*(set(offensive) - characters), *settings.blocked])
        tokens, known_words = tf.constant(vocabulary.tokens), get_known_words(vocabulary)
        # Phrases with unknown words cannot be generated. Omitting them keeps a blocked secret out of the export.
        phrases = {f" {' '.join(words)} " for words in entries if words and known_words.issuperset(words)}
        alternatives = "|".join(re.escape(phrase).replace(r"\ ", " ") for phrase in sorted(phrases))
        self._pattern = f"(?s).*(?:{alternatives}).*" if phrases else None

        self.allowed = ~(self.match_texts(tokens).numpy() | np.isin(vocabulary.tokens, list(characters)))
        self.allowed[:FIRST_WORD] = np.arange(FIRST_WORD) == END

    def match_texts(self, texts: tf.Tensor) -> tf.Tensor:
        """Returns whether each of `texts` contains a blocked word or phrase."""
        if self._pattern is None:
            return tf.zeros_like(texts, tf.bool)
        return tf.strings.regex_full_match(_canonicalize_texts(texts), self._pattern)


def split_phrases(phrases: Sequence[str]) -> list[list[str]]:
    """Returns the canonical words of each phrase."""
    canonical_phrases = _canonicalize_texts(normalize_text(tf.constant(phrases, tf.string)))
    return [phrase.decode().split() for phrase in canonical_phrases.numpy()]


def get_known_words(vocabulary: Vocabulary) -> set[str]:
    """Returns the canonical words in the tokens of `vocabulary`."""
    return set(b"".join(_canonicalize_texts(tf.constant(vocabulary.tokens)).numpy()).decode().split())


def _canonicalize_texts(texts: tf.Tensor) -> tf.Tensor:
    """Case-folds `texts`, removes punctuation, and puts single spaces around each word, symbol and Han character."""
    spaced = tf.strings.regex_replace(casefold(texts), r"[\p{Han}\pS&#%*@_]", r" \0 ")
    return tf.strings.regex_replace(" " + spaced + " ", r"""(?:'s\b| '|' |[\s.,!?;:"“”()/。、-])+""", " ")
