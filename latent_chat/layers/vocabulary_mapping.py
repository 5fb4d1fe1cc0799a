"""The relation between the vocabulary of a base run and that of a run that fine-tunes it."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

type WeightArrays = Mapping[str, np.ndarray]  # by weight path


class VocabularyMapping(NamedTuple):
    """One entry for each of the V tokens of the new vocabulary."""

    source_ids: np.ndarray  # int[V], the token's id in the base vocabulary, or that of its nearest neighbour there
    is_new: np.ndarray  # bool[V], true for a token that the base vocabulary lacks
    bias_shift: np.ndarray  # float[V], the change in the token's log-frequency


@runtime_checkable
class IndexedByVocabulary(Protocol):
    """A layer that has weights with one row for each token."""

    def remap_weights(self, base_arrays: WeightArrays, mapping: VocabularyMapping) -> WeightArrays:
        """Returns the values of those weights for the new vocabulary."""
