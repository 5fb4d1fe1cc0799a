"""Finds person names in tokenized turns: those of the metadata, of greetings and of the other cues in the text."""

import unicodedata
from dataclasses import dataclass
from typing import Self

import numpy as np

from latent_chat.corpus.speakers import is_role
from latent_chat.privacy.redaction import NAME_SLOT
from latent_chat.text.preprocessing.lexicon import Lexicon
from latent_chat.text.preprocessing.scanning import ScannedCorpus
from latent_chat.text.sequences import Sequences
from latent_chat.text.writing import HAN, SENTENCE_ENDS

_GREETINGS = frozenset({"hi", "hiya", "hello", "hey", "dear", "thanks", "bye", "goodbye", "你好", "您好", "再见"})
_GREETING_PREFIXES = frozenset({"good", "thank"})
_GREETING_SUFFIXES = frozenset({"morning", "afternoon", "evening", "you"})  # greetings only after a prefix
_GREETING_FILLERS = frozenset({",", "there", "again"})
_INTRODUCTION = ("my", "name", "is")
_TITLES = frozenset({"mr", "mrs", "ms", "miss", "dr"})
_NON_NAMES = frozenset(
    {"all", "everyone", "guys", "sir", "madam", "yes", "no", "ok", "okay", "please", "sorry", "sure"}
)
_AUXILIARY_VERBS = frozenset({"will", "may"})  # too common to redact everywhere, whoever has the name
_PAUSES = SENTENCE_ENDS | {",", "-", "--", "–", "—", "...", ":)", "~"}


def _is_emoji(token: str) -> bool:
    return bool(token) and unicodedata.category(token[0]) == "So"


def _split_compound(token: str) -> list[str]:
    """Returns `token`, its stem without a possessive suffix, and the stem's hyphenated parts of over two letters."""
    stem = token.removesuffix("'s")
    return [token, stem, *(part for part in stem.split("-") if len(part) > 2)]


@dataclass(frozen=True, eq=False)
class GreetingParser:
    """Finds greetings and forms of address. Each attribute is a table over the forms of a lexicon, bool[F]."""

    is_greeting: np.ndarray
    is_prefix: np.ndarray
    is_suffix: np.ndarray
    is_filler: np.ndarray
    is_title: np.ndarray
    is_apology: np.ndarray
    is_dear: np.ndarray
    is_comma: np.ndarray
    is_period: np.ndarray
    is_pause: np.ndarray
    ends_sentence: np.ndarray
    may_be_name: np.ndarray
    introduction: tuple[np.ndarray, ...]  # one table for each word of `_INTRODUCTION`

    @classmethod
    def from_lexicon(cls, lexicon: Lexicon) -> Self:
        reserved_words = _GREETINGS | _GREETING_PREFIXES | _GREETING_SUFFIXES | _GREETING_FILLERS | _TITLES | _NON_NAMES
        return cls(
            is_greeting=lexicon.mark_forms(_GREETINGS.__contains__),
            is_prefix=lexicon.mark_forms(_GREETING_PREFIXES.__contains__),
            is_suffix=lexicon.mark_forms(_GREETING_SUFFIXES.__contains__),
            is_filler=lexicon.mark_forms(_GREETING_FILLERS.__contains__),
            is_title=lexicon.mark_forms(_TITLES.__contains__),
            is_apology=lexicon.mark_forms("sorry".__eq__),
            is_dear=lexicon.mark_forms("dear".__eq__),
            is_comma=lexicon.mark_forms(",".__eq__),
            is_period=lexicon.mark_forms(".".__eq__),
            is_pause=lexicon.mark_forms(lambda token: token in _PAUSES or _is_emoji(token)),
            ends_sentence=lexicon.ends_sentence,
            may_be_name=lexicon.is_capitalized
            & lexicon.mark_forms(lambda token: token not in reserved_words and not is_role(token)),
            introduction=tuple(lexicon.mark_forms(word.__eq__) for word in _INTRODUCTION),
        )

    def mark_greeted_names(self, texts: Sequences) -> np.ndarray:
        """Marks one or two capitalized words between a greeting and a pause, as in "Dear Mr. Li Wei,", bool[M]."""
        is_title = self.is_title[texts.ids]
        is_title |= self.is_period[texts.ids] & texts.shift(is_title, 1)
        may_be_name = self.may_be_name[texts.ids]
        is_first = may_be_name & self._mark_after_greeting(texts, self.is_filler[texts.ids] | is_title)
        is_last = may_be_name & self._mark_before(texts, self.is_pause)
        return (is_first & (is_last | texts.shift(is_last, -1))) | (is_last & texts.shift(is_first, 1))

    def mark_introduced_names(self, texts: Sequences) -> np.ndarray:
        """Marks one or two capitalized words after "my name is", bool[M]."""
        is_first = np.ones(len(texts.ids), bool)
        for table in self.introduction:
            is_first = texts.shift(is_first & table[texts.ids], 1)
        may_be_name = self.may_be_name[texts.ids]
        return may_be_name & (is_first | texts.shift(is_first & may_be_name, 1))

    def mark_vocatives(self, texts: Sequences, is_name: np.ndarray) -> np.ndarray:
        """Marks the names that only address someone, with the comma that sets each off, bool[M].

        Removing them turns "Hi Ann, it is done, Ann!" into "Hi, it is done!". A full name must be one form of `texts`.
        """
        ids = texts.ids
        is_comma = self.is_comma[ids]
        follows_greeting = self._mark_after_greeting(texts, self.is_filler[ids]) | texts.shift(self.is_apology[ids], 1)
        # "Dear" cannot stand alone, and a name between two commas may be part of a list.
        is_trailing = is_name & (
            (follows_greeting & ~texts.shift(self.is_dear[ids], 1) & self._mark_before(texts, self.is_pause))
            | (texts.shift(is_comma, 1) & (texts.positions > 1) & self._mark_before(texts, self.ends_sentence))
        )
        follows_title = texts.shift(self.is_title[ids], 2)
        is_leading = is_name & ~texts.shift(~self.ends_sentence[ids], 1) & ~follows_title
        is_leading &= texts.shift(self.is_greeting[ids], -1) | (texts.shift(is_comma, -1) & texts.shift(~is_name, -2))
        return is_trailing | is_leading | (is_comma & (texts.shift(is_trailing, -1) | texts.shift(is_leading, 1)))

    def _mark_after_greeting(self, texts: Sequences, is_skipped: np.ndarray) -> np.ndarray:
        """Marks the forms that follow a greeting and up to three forms for which `is_skipped` is true."""
        ids = texts.ids
        is_part = self.is_greeting[ids] | (self.is_suffix[ids] & texts.shift(self.is_prefix[ids], 1))
        for _ in range(3):
            is_part |= is_skipped & texts.shift(is_part, 1)
        return texts.shift(is_part, 1)

    @staticmethod
    def _mark_before(texts: Sequences, table: np.ndarray) -> np.ndarray:
        """Marks the forms that end their text or precede a form for which `table` is true."""
        return ~texts.shift(~table[texts.ids], -1)


@dataclass(frozen=True, eq=False)
class NameDetector:
    """Marks the names of one corpus.

    Attributes:
        is_name: The forms that are names wherever they occur, bool[F].
        is_ambiguous: The forms, such as "Hope", that are names only inside a sentence, bool[F].
    """

    lexicon: Lexicon
    parser: GreetingParser
    is_name: np.ndarray
    is_ambiguous: np.ndarray

    def get_name_tokens(self) -> set[str]:
        return {self.lexicon.tokens[index] for index in self.lexicon.token_ids[self.is_name]} - {NAME_SLOT}

    def mark_names(self, texts: Sequences) -> np.ndarray:
        """Marks the forms of `texts` that are names, bool[M]."""
        is_name = self.is_name[texts.ids] | (self.is_ambiguous[texts.ids] & self.lexicon.mark_inside_sentence(texts))
        return is_name | self.parser.mark_greeted_names(texts) | self.parser.mark_introduced_names(texts)


def build_name_detector(scan: ScannedCorpus) -> NameDetector:
    """Decides from their use in `scan` which tokens are names outside a greeting too.

    A speaker's name is, unless it is also an ordinary word: one that is mostly in lower case and mostly in other
    people's conversations. A greeted or introduced name is if it mostly occurs in the conversations that greet or
    introduce it, which spares a company's name. If that holds only for its capitalized uses, it is ambiguous.
    """
    lexicon, parser = scan.lexicon, GreetingParser.from_lexicon(scan.lexicon)
    form_counts = np.zeros(len(lexicon.surfaces), np.int64)
    # "own" counts the uses in conversations where someone has the name, and "capital" the capitals inside a sentence.
    own_counts, capital_counts, own_capital_counts = np.zeros((3, len(lexicon.tokens)), np.int64)
    is_speaker = np.zeros(len(lexicon.tokens), bool)
    for batch in scan.batches:
        conversations = np.arange(len(batch.turn_counts), dtype=np.int64) << 32
        tokens, speaker_tokens = lexicon.token_ids[batch.texts.ids], lexicon.token_ids[batch.speaker_names.ids]
        keys = batch.texts.spread(np.repeat(conversations, batch.turn_counts)) | tokens
        speaker_keys = batch.speaker_names.spread(conversations) | speaker_tokens
        cued_words = batch.name_candidates.keep(lexicon.is_word[batch.name_candidates.ids])
        cued_keys = cued_words.spread(conversations) | lexicon.token_ids[cued_words.ids]
        name_keys = np.concatenate([speaker_keys, cued_keys, keys[parser.mark_greeted_names(batch.texts)]])
        is_own = np.isin(tokens, name_keys & 0xFFFFFFFF)
        is_own[is_own] = np.isin(keys[is_own], name_keys)
        is_capital = lexicon.is_capitalized[batch.texts.ids] & lexicon.mark_inside_sentence(batch.texts)
        np.add.at(own_counts, tokens[is_own], 1)
        np.add.at(capital_counts, tokens[is_capital], 1)
        np.add.at(own_capital_counts, tokens[is_own & is_capital], 1)
        form_counts += np.bincount(batch.texts.ids, minlength=len(form_counts))
        is_speaker[speaker_tokens] = True

    counts = lexicon.sum_by_token(form_counts)
    is_mostly_own = 2 * own_counts >= np.maximum(counts, 1)
    has_own_capitals = 2 * own_capital_counts > capital_counts
    is_mostly_lower = 2 * lexicon.sum_by_token(form_counts * [form.islower() for form in lexicon.surfaces]) > counts
    is_candidate = is_speaker | is_mostly_own | has_own_capitals
    candidates = {lexicon.tokens[index] for index in np.flatnonzero(is_candidate)}
    candidates = {token for token in candidates if not HAN.match(token)}  # These were redacted in the raw text.
    is_ordinary = is_candidate & ~is_mostly_own & (is_mostly_lower | ~is_speaker)
    ordinary_words = {lexicon.tokens[index] for index in np.flatnonzero(is_ordinary)}
    ambiguous_names = candidates & (ordinary_words | _AUXILIARY_VERBS)

    def mark_compounds(names: set[str]) -> np.ndarray:
        """Also marks "john's" and "mary-ann", but not "don't" for Don, "wi-fi" for Fi, or a link."""
        return lexicon.mark_forms(lambda token: not names.isdisjoint(_split_compound(token))) & ~lexicon.has_slot

    is_name = mark_compounds(candidates - ambiguous_names | {NAME_SLOT})
    return NameDetector(lexicon, parser, is_name, mark_compounds(ambiguous_names) & lexicon.is_capitalized)
