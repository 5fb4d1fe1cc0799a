"""Unicode normalization and case folding, in graph ops that need no ICU data file.

Stock TensorFlow Serving links tensorflow-text's ops without that file, so NFKC and `CaseFoldUTF8` fail there. NFC is
compiled in. Both transforms equal a per-character mapping followed by NFC, and the mappings are graph constants.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

from latent_chat.text.string_ops import apply_replacements, transform_texts

APOSTROPHE_VARIANTS = "‘’ʼ´`"
INVISIBLE_CHARACTER = r"[\x{ad}\x{200b}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2060}-\x{2069}\x{feff}\x{fffd}]"
_BLANK = r"[\x00-\x1f\x7f-\x9f\x{1680}\x{2028}\x{2029}]"

# Every non-ASCII code point that either transform changes is in these ranges. The rest is mostly Han and unassigned.
_MAPPED_RANGES = (0x80, 0x3400), (0xA000, 0xAC00), (0xF900, 0x20000), (0x2F800, 0x2FA20), (0xE0000, 0xE1000)


class _CharacterMap(NamedTuple):
    code_points: tf.Tensor  # int32[N], sorted
    replacements: tf.Tensor  # string[N]
    unchanged_pattern: str  # fully matches a text that has none of `code_points`


def normalize_text(texts: tf.Tensor) -> tf.Tensor:
    """Drops invalid UTF-8 and invisible characters, applies NFKC, and unifies quotes and whitespace."""
    texts = tf.strings.regex_replace(drop_invalid_utf8(texts), f"[{APOSTROPHE_VARIANTS}]", "'")
    replacements = ("[“”„]", '"'), (INVISIBLE_CHARACTER, ""), (f"(?:{_BLANK}| ){{2,}}|{_BLANK}", " ")
    return apply_replacements(apply_nfkc(texts), replacements)


def drop_invalid_utf8(texts: tf.Tensor) -> tf.Tensor:
    """Removes the bytes of `texts`, of any shape, that are not valid UTF-8."""
    transcode = partial(tf.strings.unicode_transcode, input_encoding="UTF-8", output_encoding="UTF-8", errors="ignore")
    return transform_texts(texts, ~tf.strings.regex_full_match(texts, r"[\x00-\x7f]*"), transcode)


def apply_nfkc(texts: tf.Tensor, preserved_characters: str = "") -> tf.Tensor:
    """Returns the NFKC form of `texts`, of any shape, except that `preserved_characters` are not replaced."""
    return _map_characters(texts, _build_character_map(tf_text.normalize_utf8, preserved_characters))


def casefold(texts: tf.Tensor) -> tf.Tensor:
    """Returns the NFKC_Casefold form of `texts`, of any shape: "Straße" and "STRASSE" both become "strasse"."""
    return _map_characters(tf.strings.lower(texts), _build_character_map(tf_text.case_fold_utf8, ""))


def _map_characters(texts: tf.Tensor, character_map: _CharacterMap) -> tf.Tensor:
    """Applies `character_map`, then NFC. Only texts that contain a mapped character are decoded."""

    def replace_characters(texts: tf.Tensor) -> tf.Tensor:
        row_splits, code_points = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8")
        indices = tf.searchsorted(character_map.code_points[:-1], code_points)
        characters = tf.where(
            tf.gather(character_map.code_points, indices) == code_points,
            tf.gather(character_map.replacements, indices),
            _encode_characters(code_points),
        )
        row_indices = tf.searchsorted(row_splits[1:], tf.range(row_splits[-1]), side="right")
        return tf.strings.unsorted_segment_join(characters, row_indices, tf.size(texts))

    is_changed = ~tf.strings.regex_full_match(texts, character_map.unchanged_pattern)
    return tf_text.normalize_utf8(transform_texts(texts, is_changed, replace_characters), "NFC")


@cache
def _build_character_map(transform: Callable[[tf.Tensor], tf.Tensor], preserved_characters: str) -> _CharacterMap:
    """Tabulates `transform` for single characters. It runs eagerly, in this process, which has the ICU data."""
    code_points = np.concatenate([np.arange(*bounds, dtype=np.int32) for bounds in _MAPPED_RANGES])
    code_points = code_points[~np.isin(code_points, [ord(character) for character in preserved_characters])]
    with tf.init_scope(), tf.device("/CPU:0"):
        characters = _encode_characters(code_points)
        replacements = transform(characters)
        indices = np.flatnonzero(characters != replacements)
        code_points = code_points[indices]
        runs = np.split(code_points, np.flatnonzero(np.diff(code_points) > 1) + 1)
        ranges = "".join(rf"\x{{{run[0]:x}}}-\x{{{run[-1]:x}}}" for run in runs)
        return _CharacterMap(tf.constant(code_points), tf.gather(replacements, indices), f"[^{ranges}]*")


def _encode_characters(code_points: tf.Tensor) -> tf.Tensor:
    """Returns each of `code_points`, int32[N], as a UTF-8 string."""
    row_splits = tf.range(tf.size(code_points, tf.int64) + 1)
    return tf.raw_ops.UnicodeEncode(input_values=code_points, input_splits=row_splits, output_encoding="UTF-8")
