"""Resolves the length limits that the settings leave to the corpus."""

import numpy as np

from latent_chat.config import MAX_LENGTH, MAX_TURNS, TextSettings
from latent_chat.text.sequences import Examples, LengthLimits

_CONTEXT_PERCENTILE = 75
_CONTEXT_MULTIPLE = 8
_MAX_HISTORY_LENGTH = 64  # the ids that a default context may have besides the last message


def choose_length_limits(
    query_lengths: np.ndarray, reply_lengths: np.ndarray, is_small: bool, settings: TextSettings, tokenizer_version: int
) -> LengthLimits:
    """Returns the limits of a query and of a reply. The context is unlimited until `choose_context_length`."""
    query_limit = settings.max_query_length or _choose_turn_length(query_lengths, is_small)
    reply_limit = settings.max_reply_length or _choose_turn_length(reply_lengths, is_small)
    head_length = query_limit // 2 if tokenizer_version > 1 else 0
    context_limit = MAX_TURNS * (MAX_LENGTH + 1)
    return LengthLimits(head_length, query_limit - head_length, reply_limit, context_limit, settings.context_turns)


def choose_context_length(examples: Examples, settings: TextSettings) -> int:
    """Returns `max_context_length` for `examples`, whose contexts are not yet limited. The last message always fits."""
    min_length = examples.limits.query + 1
    if settings.context_turns == 1:
        return min_length
    if settings.max_context_length:
        return max(settings.max_context_length, min_length)
    if not examples.has_earlier_turns:
        return min_length
    length = max(int(np.percentile(examples.contexts.lengths, _CONTEXT_PERCENTILE, method="higher")), min_length)
    return _CONTEXT_MULTIPLE * min(
        -(-length // _CONTEXT_MULTIPLE), (min_length + _MAX_HISTORY_LENGTH) // _CONTEXT_MULTIPLE
    )


def _choose_turn_length(lengths: np.ndarray, is_small: bool) -> int:
    """Returns a multiple of 16 that fits 90% of the turns and an EOS token, or every turn of a small corpus."""
    percentile_90, percentile_99, max_length = np.percentile(lengths, [90, 99, 100], method="lower").tolist()
    if is_small:
        return min(16 * (max_length // 16 + 1), 128)
    return 16 if percentile_99 < 16 else min(max(16 * (percentile_90 // 16 + 1), 32), 64)
