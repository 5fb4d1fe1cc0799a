"""Redacts secrets and classifies entities, in graph ops. A slot such as "[number]" stands for a redacted span."""

import re

import tensorflow as tf

from latent_chat.privacy.entity_patterns import ENTITY_PATTERNS
from latent_chat.privacy.secret_patterns import SECRET_RULES, SECRET_TRIGGER, SecretRule

NAME_SLOT = "[name]"
CONTACT_SLOTS = frozenset({"[email]", "[handle]", "[number]", "[address]", "[ip]"})
"""The slots of contact details, which are company facts only where the speaker is known to be an agent."""
SLOTS = frozenset({NAME_SLOT, *(slot for slot, _ in ENTITY_PATTERNS), *(rule.slot for rule in SECRET_RULES)})

ENTITY_PATTERN = "(?i:{})".format("|".join([*map(re.escape, sorted(SLOTS)), *(each for _, each in ENTITY_PATTERNS)]))
"""An RE2 pattern that matches a slot or an entity."""


def may_contain_secret(texts: tf.Tensor) -> tf.Tensor:
    """Returns false for the `texts` that need no `redact_secrets`. It takes one pass, where that takes one per rule."""
    return tf.strings.regex_full_match(texts, f"(?is).*(?:{SECRET_TRIGGER}).*")


def redact_secrets(texts: tf.Tensor) -> tf.Tensor:
    """Replaces each secret in `texts` with its slot. `texts` must hold no control character except newline."""
    for rule in SECRET_RULES:
        texts = _apply_rule(texts, rule)
    return texts


def get_slot(forms: tf.Tensor) -> tf.Tensor:
    """Returns the slot for each of `forms`, string[N], that is an entity, and "" for a word, a symbol or a slot."""
    slots = tf.fill(tf.shape(forms), "")
    for slot, pattern in reversed(ENTITY_PATTERNS):
        slots = tf.where(tf.strings.regex_full_match(forms, f"(?i){pattern}"), slot, slots)
    return slots


def _apply_rule(texts: tf.Tensor, rule: SecretRule) -> tf.Tensor:
    pattern = f"({rule.prefix})(?:{rule.value})({rule.suffix})"
    if not rule.exemption:
        return tf.strings.regex_replace(texts, f"(?i){pattern}", rf"\1{rule.slot}\2")
    # One rewrite serves both alternatives, so an exempt match also gets the slot. The exempt text is put between two
    # control characters, and the second pass deletes the slot wherever there is such text.
    texts = tf.strings.regex_replace(texts, f"(?i)({rule.exemption})|{pattern}", f"\\2\x02\\1\x03{rule.slot}\\3")
    return tf.strings.regex_replace(texts, rf"\x02(?:([^\x03]+)\x03{re.escape(rule.slot)}|\x03)", r"\1")
