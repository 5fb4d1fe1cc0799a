"""Assigns each example to training or validation, or drops it. The result does not depend on a run's seed.

An example is identified by its reply turn, so a set of examples is a mask over the T turns of the corpus.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from latent_chat.config import TextSettings
from latent_chat.text.preprocessing.fingerprints import mark_first_occurrences, mark_members, mix_bits
from latent_chat.text.preprocessing.repeats import mark_excess_replies
from latent_chat.text.preprocessing.scanning import SPLITS, ScannedCorpus, TurnTable

MIN_LARGE_CORPUS_PAIRS = 1000
MIN_HOLDOUT_EXAMPLES = 10

_TRAIN, _VALID = SPLITS.index("train"), SPLITS.index("valid")
_HOLDOUT_FRACTION, _SMALL_HOLDOUT_FRACTION = 0.05, 0.1
_MAX_HOLDOUT_EXAMPLES = 3000
_MAX_CONVERSATION_FRACTION = 0.25
_HASH_BATCH_TURNS = 1 << 18  # bounds the temporary arrays


class Split(NamedTuple):
    """The split before replies are encoded. The masks are bool[T]."""

    train: np.ndarray
    valid: np.ndarray
    full_train: np.ndarray
    """The examples of the final model: `train`, and in a small corpus the held-out examples too."""
    is_training_turn: np.ndarray
    """All turns of the training data, held out or not."""
    is_holdout: bool
    """Whether `valid` was taken from the training data, as opposed to given by the user."""
    is_small: bool
    """Whether the training data has fewer than `MIN_LARGE_CORPUS_PAIRS` distinct pairs."""
    drop_counts: Counter[str]

    @property
    def is_retrained(self) -> bool:
        """Whether `valid` only chooses the number of steps, after which training restarts on `full_train`."""
        return self.is_small and self.is_holdout


def split_examples(scan: ScannedCorpus, settings: TextSettings) -> Split:
    """Splits the examples of `scan`, and drops those that are empty, too short or too often repeated."""
    turns = scan.turns
    drop_counts: Counter[str] = Counter()
    is_training_turn, is_valid_turn = _select_named_splits(turns)
    unused_reason = "named as a split that is not used" if turns.corpora.any() else "named test"
    examples = _drop_examples(turns.is_reply, ~is_training_turn & ~is_valid_turn, unused_reason, drop_counts)
    min_lengths = np.minimum(turns.lengths, np.roll(turns.lengths, 1))
    examples = _drop_examples(examples, min_lengths == 0, "empty message or reply", drop_counts)
    examples = _drop_examples(examples, min_lengths < settings.min_length, "too short (min_length)", drop_counts)
    train, valid = examples & is_training_turn, examples & is_valid_turn

    is_distinct = mark_first_occurrences(_hash_examples(turns, context_turns=1), train)
    is_excess = mark_excess_replies(
        scan, train, settings.max_reply_repeats, is_distinct.sum() >= MIN_LARGE_CORPUS_PAIRS
    )
    train = _drop_examples(train, is_excess, "the same reply too many times (max_reply_repeats)", drop_counts)
    is_small = bool((is_distinct & train).sum() < MIN_LARGE_CORPUS_PAIRS)

    is_holdout = not is_valid_turn.any()
    if is_holdout:
        valid = _choose_holdout(turns.conversations, train, is_small)
    full_train = train if is_small else train & ~valid
    return Split(train & ~valid, valid, full_train, is_training_turn, is_holdout, is_small, drop_counts)


def filter_validation(split: Split, turns: TurnTable, is_too_long: np.ndarray, context_turns: int) -> Split:
    """Removes the validation examples that also occur in training, context included, or whose reply `is_too_long`.

    A holdout set that falls below `MIN_HOLDOUT_EXAMPLES` is returned to the training set.
    """
    hashes = _hash_examples(turns, context_turns)
    is_in_training = split.valid.copy()
    is_in_training[split.valid] = mark_members(hashes[split.valid], np.sort(hashes[split.train]))
    drop_counts = split.drop_counts.copy()
    valid = _drop_examples(split.valid, is_in_training, "validation pair also in training", drop_counts)
    valid = _drop_examples(valid, is_too_long, "validation reply too long", drop_counts)
    if split.is_holdout and valid.sum() < MIN_HOLDOUT_EXAMPLES:
        train = split.train | split.valid
        return split._replace(train=train, full_train=train, valid=np.zeros_like(valid), is_holdout=False)
    if split.is_retrained:  # Nothing is lost, since the final model trains on all examples.
        return split._replace(valid=valid)
    return split._replace(valid=valid, drop_counts=drop_counts)


def _drop_examples(examples: np.ndarray, is_dropped: np.ndarray, reason: str, drop_counts: Counter[str]) -> np.ndarray:
    """Returns `examples` without those that are dropped, and adds their number to `drop_counts[reason]`."""
    drop_counts[reason] += int((examples & is_dropped).sum())
    return examples & ~is_dropped


def _select_named_splits(turns: TurnTable) -> tuple[np.ndarray, np.ndarray]:
    """Returns the masks of the training turns and of the validation turns that the user gave."""
    splits, valid_start = turns.splits, np.searchsorted(turns.corpora, 1)
    main_splits, valid_splits = splits[:valid_start], splits[valid_start:]
    is_training, is_valid = np.zeros((2, len(splits)), bool)
    is_training[:valid_start] = _select_first_split(main_splits)
    if len(valid_splits):
        is_valid[valid_start:] = valid_splits == _VALID if _VALID in valid_splits else _select_first_split(valid_splits)
    else:
        is_valid = (splits == _VALID) & ~is_training
    return is_training, is_valid


def _select_first_split(splits: np.ndarray) -> np.ndarray:
    """Marks the turns that are unnamed or named train; if there are none, those named valid; else those named test."""
    return splits <= max(_TRAIN, splits.min())


def _choose_holdout(conversations: np.ndarray, examples: np.ndarray, is_small: bool) -> np.ndarray:
    """Marks the `examples` of randomly chosen conversations.

    A large corpus whose conversations are all too long to be held out gives its last examples instead.
    """
    sizes = np.bincount(conversations[examples], minlength=conversations[-1] + 1)
    example_count = sizes.sum()
    fraction = _SMALL_HOLDOUT_FRACTION if is_small else _HOLDOUT_FRACTION
    target_count = min(fraction * example_count, _MAX_HOLDOUT_EXAMPLES)
    is_eligible = sizes <= min(_MAX_CONVERSATION_FRACTION * example_count, _MAX_HOLDOUT_EXAMPLES)
    order = np.random.default_rng(0).permutation(len(sizes))
    order = order[is_eligible[order]]
    is_chosen = np.zeros(len(sizes), bool)
    is_chosen[order] = np.cumsum(sizes[order]) - sizes[order] < target_count
    if is_small or sizes[is_chosen].sum() >= MIN_HOLDOUT_EXAMPLES:
        return examples & is_chosen[conversations]
    return examples & (np.cumsum(examples) > example_count - target_count)


def _hash_examples(turns: TurnTable, context_turns: int) -> np.ndarray:
    """Hashes each turn together with the `context_turns` turns before it, uint64[T]."""
    hashes = turns.hashes.copy()
    for start in range(0, len(hashes), _HASH_BATCH_TURNS):
        rows = np.arange(start, min(start + _HASH_BATCH_TURNS, len(hashes)))
        for distance in range(1, context_turns + 1):
            earlier_hashes = turns.hashes.take(rows - distance, mode="clip") * (turns.positions[rows] >= distance)
            hashes[rows] = mix_bits(hashes[rows]) + earlier_hashes
    return hashes
