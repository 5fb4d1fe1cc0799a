"""Caps the number of training examples with the same reply, so that an automatic reply cannot dominate a corpus."""

import numpy as np

from latent_chat.text.preprocessing.fingerprints import hash_rows
from latent_chat.text.preprocessing.lexicon import Lexicon
from latent_chat.text.preprocessing.scanning import ScannedCorpus
from latent_chat.text.sequences import Sequences

_MAX_FRACTION_OF_OTHERS = 0.1
_MEDIAN_MULTIPLE = 4
_MIN_WORDS_WITH_PARAMETER = 5


def mark_excess_replies(scan: ScannedCorpus, is_example: np.ndarray, min_cap: int, match_templates: bool) -> np.ndarray:
    """Marks the examples whose reply exceeds its cap, bool[T]. The copies that remain are a uniform sample.

    The cap is the largest of `min_cap`, a tenth of the examples with other replies, and four times the median
    reply's count. So a team's macros keep their frequencies, as does a toy corpus in which every reply repeats.

    Args:
        scan: The corpus.
        is_example: The reply turns of the training examples, bool[T].
        min_cap: The setting `max_reply_repeats`. 0 marks nothing.
        match_templates: Whether replies are equal if they differ only in what a macro fills in.
    """
    is_excess = np.zeros_like(is_example)
    if not min_cap or not is_example.any():
        return is_excess
    keys = _hash_replies(scan, is_example, match_templates)
    distinct_keys, counts = np.unique(keys, return_counts=True)
    min_cap = max(min_cap, _MEDIAN_MULTIPLE * int(np.quantile(counts, 0.5, method="lower")))
    caps = np.maximum(min_cap, _MAX_FRACTION_OF_OTHERS * (len(keys) - counts)).astype(np.int64)
    turn_indices, generator = np.flatnonzero(is_example), np.random.default_rng(0)
    for key, cap in zip(distinct_keys[counts > caps], caps[counts > caps], strict=True):  # at most ten replies
        is_excess[generator.permutation(turn_indices[keys == key])[cap:]] = True
    return is_excess


def _hash_replies(scan: ScannedCorpus, is_example: np.ndarray, match_templates: bool) -> np.ndarray:
    if not match_templates:
        return scan.turns.hashes[is_example]
    lexicon = scan.lexicon
    form_counts = sum(np.bincount(batch.texts.ids, minlength=len(lexicon.surfaces)) for batch in scan.batches)
    token_counts = lexicon.sum_by_token(np.asarray(form_counts))
    is_constant = lexicon.is_word & ~lexicon.has_slot & ~lexicon.mark_forms(lambda token: any(map(str.isdigit, token)))
    replies = (batch.texts.select(is_example[batch.rows]) for batch in scan.batches)
    return np.concatenate([hash_rows(_extract_templates(rows, lexicon, is_constant, token_counts)) for rows in replies])


def _extract_templates(
    replies: Sequences, lexicon: Lexicon, is_constant: np.ndarray, token_counts: np.ndarray
) -> Sequences:
    """Returns the tokens of each reply without numbers, links, proper nouns and, in a long reply, its rarest word."""
    is_proper_noun = lexicon.is_capitalized[replies.ids] & lexicon.mark_inside_sentence(replies)
    words = replies.keep(is_constant[replies.ids] & ~is_proper_noun).translate(lexicon.token_ids)
    ranks = token_counts[words.ids] << 16 | words.positions  # The position breaks ties within a reply.
    is_rarest = ranks == words.spread(words.reduce(ranks, np.minimum))
    return words.keep(~(is_rarest & words.spread(words.lengths >= _MIN_WORDS_WITH_PARAMETER)))
