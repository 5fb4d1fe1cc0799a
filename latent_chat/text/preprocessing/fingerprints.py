"""64-bit hashes of token sequences, which find duplicates without keeping the texts in memory."""

import numpy as np

from latent_chat.text.sequences import Sequences


def hash_rows(texts: Sequences) -> np.ndarray:
    """Returns one hash per row, uint64[N]."""
    return texts.reduce(mix_bits((texts.positions + 1 << 32 | texts.ids).astype(np.uint64)))


def hash_prefixes(hashes: Sequences) -> np.ndarray:
    """Returns a hash of each row's prefix up to and including each element, uint64[M]. No row may be empty."""
    terms = mix_bits(hashes.ids + hashes.positions.astype(np.uint64))
    totals = np.cumsum(terms)
    return totals - hashes.spread((totals - terms)[hashes.starts])


def mix_bits(values: np.ndarray) -> np.ndarray:
    """Applies the finalizer of SplitMix64."""
    values = (values ^ values >> 30) * 0xBF58476D1CE4E5B9
    values = (values ^ values >> 27) * 0x94D049BB133111EB
    return values ^ values >> 31


def mark_first_occurrences(hashes: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Returns `mask` with only the first masked occurrence of each hash still true."""
    indices = np.flatnonzero(mask)
    is_first = np.zeros_like(mask)
    is_first[indices[np.unique(hashes[indices], return_index=True)[1]]] = True
    return is_first


def mark_members(values: np.ndarray, sorted_set: np.ndarray) -> np.ndarray:
    """Computes `np.isin(values, sorted_set)` without sorting or copying `sorted_set`."""
    if not len(sorted_set):
        return np.zeros(len(values), bool)
    return sorted_set.take(np.searchsorted(sorted_set, values), mode="clip") == values
