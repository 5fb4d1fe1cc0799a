"""Converts token ids to readable text, in graph ops."""

import re

import tensorflow as tf

from latent_chat.text.string_ops import apply_replacements
from latent_chat.text.tokenizer_v1 import NUMBER_REPAIRS
from latent_chat.text.tokens import END, PAD, START
from latent_chat.text.vocabulary import Vocabulary
from latent_chat.text.writing import OPENERS, SENTENCE_ENDS

_JOINER = "\x02"  # Removes the spaces on both of its sides.
_JOINS_LEFT = {*".,!?;:%)]}/_…»°", "..."}
_JOINS_RIGHT = {*"([{$£€¥#/_¿¡«"}
_WIDE_CHARACTER = re.compile("[\u2e80-\u9fff\uff00-\uffef\U00020000-\U0003ffff…]")
_ALWAYS_CAPITALIZED = re.compile(
    r"i|i'(m|d|ll|ve)|mrs?|(mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|january|february|april|june|july|august|september|october|november|december"
)
_ENTITY_CHARACTER = re.compile(r"[\d@/]|\.\w\w")
_SPACING_REPAIRS = (
    (r"(^|[^s] |(?:'s| is| was| as| says| means) )' (\S+(?: \S+){0,4}?) '( |$)", r"\1'\2'\3"),  # but not "parents'"
    (r"s '( |$)", r"s'\1"),
    (f" *{_JOINER}[ {_JOINER}]*|^ +| +$", ""),
)
_MERIDIEM_REPAIR = (r"\b([ap])\. M\b", r"\1.m")  # "p . m" in a pre-tokenized corpus


class Detokenizer(tf.Module):
    """Joins the surface forms of tokens, with sentence capitalization and conventional spacing."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        is_chinese, has_entities = vocabulary.language == "zh", vocabulary.tokenizer_version > 1
        forms = [
            _capitalize_form(form) if _ALWAYS_CAPITALIZED.fullmatch(form) else form for form in vocabulary.surfaces
        ]
        forms[PAD] = forms[START] = forms[END] = ""
        initial_forms = [
            form if is_chinese or (has_entities and _ENTITY_CHARACTER.search(form)) else _capitalize_form(form)
            for form in forms
        ]
        spaced_forms = [
            _add_spacing(token, form, vocabulary.tight_hyphen)
            for token, form in zip(vocabulary.tokens * 2, forms + initial_forms, strict=True)
        ]
        self._vocabulary_size = len(vocabulary)
        self._spaced_forms = tf.constant(spaced_forms)  # [2 * V]: inside a sentence, then at its start
        self._ends_sentence = tf.constant([token in SENTENCE_ENDS for token in vocabulary.tokens])
        self._is_empty_or_opener = tf.constant([not form or form in OPENERS for form in forms])
        quotes = (r'" ([^"]+?) "', f"{_JOINER}“\\1”{_JOINER}" if is_chinese else r'"\1"')
        self._repairs = (quotes, *_SPACING_REPAIRS, *(() if has_entities else NUMBER_REPAIRS), _MERIDIEM_REPAIR)

    def __call__(self, ids: tf.Tensor) -> tf.Tensor:
        """Maps `ids`, int32[N, T], to string[N]."""
        # A sentence starts at the first token and after a sentence end, with at most one quote or bracket between.
        is_end = tf.pad(tf.gather(self._ends_sentence, ids), [[0, 0], [2, 0]], constant_values=True)  # [N, 2 + T]
        is_skipped = tf.pad(tf.gather(self._is_empty_or_opener, ids), [[0, 0], [1, 0]])  # [N, 1 + T]
        is_start = is_end[:, 1:-1] | (is_end[:, :-2] & is_skipped[:, :-1])  # [N, T]
        forms = tf.gather(self._spaced_forms, tf.where(is_start, ids + self._vocabulary_size, ids))
        return apply_replacements(tf.strings.reduce_join(forms, axis=1), self._repairs)


def _capitalize_form(form: str) -> str:
    """Capitalizes a lower-case form. A mixed-case form such as "iPhone" is unchanged."""
    return form[0].upper() + form[1:] if form.islower() else form


def _add_spacing(token: str, form: str, tight_hyphen: bool) -> str:
    """Returns `form` followed by a space, with `_JOINER` on each side where it attaches to its neighbor."""
    joins_both = bool(_WIDE_CHARACTER.search(form)) or (tight_hyphen and token == "-")
    joins_left, joins_right = joins_both or token in _JOINS_LEFT, joins_both or token in _JOINS_RIGHT
    return form and f"{_JOINER * joins_left}{form}{_JOINER * joins_right} "
