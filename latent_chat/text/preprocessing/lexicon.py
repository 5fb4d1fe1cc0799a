"""Every surface form of a corpus, before a vocabulary is chosen. It is unredacted and is never written to disk."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import tensorflow as tf

from latent_chat.privacy.redaction import NAME_SLOT, SLOTS, get_slot
from latent_chat.text.pretokenizer import PreTokenizer
from latent_chat.text.sequences import Sequences
from latent_chat.text.tokenizer_v1 import REDACTION_MARKER
from latent_chat.text.vocabulary import is_word
from latent_chat.text.writing import OPENERS, SENTENCE_ENDS


@dataclass(frozen=True, eq=False)
class Lexicon:
    """F forms, each a piece of text as written (" Don’t"), and the W case-folded tokens that they stand for ("don't").

    Attributes:
        verbatim: Each form as written, with its leading whitespace, `[F]`.
        surfaces: Each form after normalization, `[F]`.
        tokens: The distinct tokens, `[W]`.
        token_ids: The index in `tokens` of each form, `[F]`.
        slot_ids: The form that replaces each form unless it is a company fact, `[F]`. Ordinary forms map to themselves.
        name_slot_ids: The form that replaces each form where it is a person's name, `[F]`.
    """

    verbatim: list[str]
    surfaces: list[str]
    tokens: list[str]
    token_ids: np.ndarray
    slot_ids: np.ndarray
    name_slot_ids: np.ndarray

    def mark_forms(self, predicate: Callable[[str], object]) -> np.ndarray:
        """Applies `predicate` to the token of each form, bool[F]."""
        return np.array([bool(predicate(token)) for token in self.tokens])[self.token_ids]

    def sum_by_token(self, form_counts: np.ndarray) -> np.ndarray:
        """`[F] -> [W]`"""
        return np.bincount(self.token_ids, form_counts, len(self.tokens)).astype(np.int64)

    def mark_inside_sentence(self, texts: Sequences) -> np.ndarray:
        """Returns False for each form of `texts` whose position requires a capital letter, bool[M]."""
        return texts.shift(~self._precedes_capital[texts.ids], 1)

    @cached_property
    def is_word(self) -> np.ndarray:
        return self.mark_forms(is_word)

    @cached_property
    def is_slot(self) -> np.ndarray:
        return self.mark_forms(SLOTS.__contains__)

    @cached_property
    def has_slot(self) -> np.ndarray:
        """True for links, prices, contact details and the other forms that are redacted unless they are facts."""
        return self.slot_ids != np.arange(len(self.slot_ids))

    @cached_property
    def is_capitalized(self) -> np.ndarray:
        """True for "Mark", and False for "mark", "MARK" and "I'm"."""
        return np.array([form[:1].isupper() and form[1:2].islower() for form in self.surfaces]) & ~self.has_slot

    @cached_property
    def ends_sentence(self) -> np.ndarray:
        return self.mark_forms(SENTENCE_ENDS.__contains__)

    @cached_property
    def utf8(self) -> Sequences:
        """The bytes of `verbatim`."""
        encoded = [form.encode() for form in self.verbatim]
        return Sequences(np.frombuffer(b"".join(encoded), np.uint8), np.array(list(map(len, encoded)), np.int32))

    @cached_property
    def indents(self) -> np.ndarray:
        """The number of leading whitespace bytes in each row of `utf8`."""
        return self.utf8.lengths - np.array([len(form.encode().lstrip()) for form in self.verbatim], np.int32)

    @cached_property
    def _precedes_capital(self) -> np.ndarray:
        return self.ends_sentence | self.mark_forms(OPENERS.__contains__)


class LexiconBuilder:
    """Splits texts with the graph that the export uses, and numbers the forms as they occur."""

    def __init__(self, language: str, private: bool, tokenizer_version: int) -> None:
        self._has_slots = private and tokenizer_version > 1
        self._name_slot = NAME_SLOT if tokenizer_version > 1 else REDACTION_MARKER
        self._pretokenizer, self._split = _build_pretokenizer(language, private, tokenizer_version)
        self._form_ids: dict[tuple[bytes, bytes], int] = {}  # by (verbatim, surface)
        self._tokens: dict[bytes, int] = {}
        self.token_ids = np.zeros(0, np.int32)

    def encode(self, texts: Iterable[str]) -> Sequences:
        """Returns the form ids of each text. Equal texts are split once."""
        distinct_texts: dict[str, int] = {}
        rows = np.array([distinct_texts.setdefault(text, len(distinct_texts)) for text in texts], np.int64)
        encoded = np.array([text.encode(errors="ignore") for text in distinct_texts], object)
        surfaces, indices, verbatim = self._split(encoded)
        form_ids = self._add_forms(zip(verbatim.numpy(), surfaces.numpy(), strict=True))
        return Sequences(form_ids[indices.values.numpy()], np.diff(indices.row_splits.numpy())).select(rows)

    def build(self) -> Lexicon:
        """Adds the slots, each with the leading whitespace of the form that it replaces, and returns the lexicon."""
        forms = list(self._form_ids)
        indents = [verbatim.removesuffix(verbatim.lstrip()) for verbatim, _ in forms]
        surfaces = np.array([surface for _, surface in forms], object)
        slots = get_slot(tf.constant(surfaces, tf.string)).numpy() if self._has_slots else [b""] * len(forms)
        slot_ids = self._add_forms(
            (indent + slot, slot) if slot else form for form, indent, slot in zip(forms, indents, slots, strict=True)
        )
        name_slot = self._name_slot.encode()
        name_slot_ids = self._add_forms((indent + name_slot, name_slot) for indent in indents)
        added_ids = np.arange(len(forms), len(self._form_ids), dtype=np.int32)
        return Lexicon(
            verbatim=[verbatim.decode() for verbatim, _ in self._form_ids],
            surfaces=[surface.decode() for _, surface in self._form_ids],
            tokens=[token.decode() for token in self._tokens],
            token_ids=self.token_ids,
            slot_ids=np.concatenate([slot_ids, added_ids]),
            name_slot_ids=np.concatenate([name_slot_ids, added_ids]),
        )

    def _add_forms(self, forms: Iterable[tuple[bytes, bytes]]) -> np.ndarray:
        """Returns the id of each (verbatim, surface) tuple, and numbers those that are new."""
        forms = list(forms)
        new_forms = [form for form in dict.fromkeys(forms) if form not in self._form_ids]
        self._form_ids.update((form, form_id) for form_id, form in enumerate(new_forms, len(self._form_ids)))
        tokens = self._pretokenizer.fold_forms(tf.constant([surface for _, surface in new_forms], tf.string)).numpy()
        token_ids = [self._tokens.setdefault(token, len(self._tokens)) for token in tokens]
        self.token_ids = np.concatenate([self.token_ids, np.array(token_ids, np.int32)])
        return np.fromiter(map(self._form_ids.__getitem__, forms), np.int32, len(forms))


@cache
def _build_pretokenizer(language: str, private: bool, version: int) -> tuple[PreTokenizer, Callable]:
    """Returns a pretokenizer and its traced `split_verbatim`. Tracing takes longer than splitting a small corpus."""
    pretokenizer = PreTokenizer(language, private, version)
    signature = [tf.TensorSpec([None], tf.string)]
    return pretokenizer, tf.function(pretokenizer.split_verbatim, input_signature=signature, autograph=False)
