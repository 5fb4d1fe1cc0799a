"""What fine-tuning inherits from the base run's vocabulary: only what the new run's privacy settings would allow."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from latent_chat.privacy.redaction import get_slot
from latent_chat.text.preprocessing.name_detection import NameDetector
from latent_chat.text.tokens import FIRST_WORD
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary


class InheritedTokens(NamedTuple):
    surfaces: dict[str, str]
    """The surface of each inherited token."""
    pairs: np.ndarray
    """The inherited word pairs, encoded with the ids of `base_tokens`."""
    base_tokens: tuple[str, ...]


def inherit_tokens(base: Vocabulary | None, privacy_level: int, names: NameDetector | None) -> InheritedTokens:
    """Returns the part of `base` that stays whether or not the new corpus contains it.

    That is nothing if `base` has a lower privacy level, since it does not record which of its words were rare.
    Otherwise it is everything except the names in the new corpus and the details that were never checked as facts.
    """
    no_pairs = np.zeros(0, np.int64)
    if base is None or base.privacy_level < privacy_level:
        return InheritedTokens({}, no_pairs, SPECIAL_TOKENS)
    surfaces = dict(zip(base.tokens[FIRST_WORD:], base.surfaces[FIRST_WORD:], strict=True))
    excluded = names.get_name_tokens() if names else set()
    if privacy_level and base.tokenizer_version == 1:
        slots = get_slot(tf.constant(base.surfaces)).numpy()
        excluded |= {token for token, slot in zip(base.tokens, slots, strict=True) if slot}
    surfaces = {token: surface for token, surface in surfaces.items() if token not in excluded}
    return InheritedTokens(surfaces, no_pairs if base.shared_pairs is None else base.shared_pairs, base.tokens)
