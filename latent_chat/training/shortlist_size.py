"""Measures the shortlist size that a model needs, from its replies with the full vocabulary."""

import numpy as np

from latent_chat.config import MAX_LENGTH
from latent_chat.suggestion.replier import Replier
from latent_chat.text.tokenizer import Tokenizer

CALIBRATION_MESSAGE_COUNT = 128
COVERED_FRACTION = 0.99  # of the replies, weighted by score
MIN_SIZE, SIZE_MULTIPLE = 1024, 512


def measure_shortlist_size(replier: Replier, tokenizer: Tokenizer, messages: list[str], vocabulary_size: int) -> int:
    """Returns a size that covers nearly all replies, or 0 (no shortlist) if it would exceed half the vocabulary."""
    if vocabulary_size < 2 * MIN_SIZE:
        return 0
    samples = [(message, reply) for message, replies in replier.stream(messages) for reply in replies]
    if len(samples) < CALIBRATION_MESSAGE_COUNT:
        return 0
    columns = zip(*((reply.text, message, reply.keyword) for message, reply in samples), strict=True)
    rows = zip(*(tokenizer.encode(list(texts), MAX_LENGTH).to_list() for texts in columns), strict=True)
    # Search always adds the tokens of the message and the keyword to the shortlist.
    max_ids = [
        max({*reply_ids} - {*message_ids, *keyword_ids}, default=0) for reply_ids, message_ids, keyword_ids in rows
    ]
    scores = [reply.score for _, reply in samples]
    covering_id = int(np.quantile(max_ids, COVERED_FRACTION, weights=scores, method="inverted_cdf"))
    size = max((covering_id // SIZE_MULTIPLE + 1) * SIZE_MULTIPLE, MIN_SIZE)
    return size if 2 * size <= vocabulary_size else 0
