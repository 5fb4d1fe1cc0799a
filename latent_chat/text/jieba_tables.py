"""Loads jieba's dictionary and hidden Markov model as arrays.

The package's data files are read directly, because its code logs, warns and writes to the temporary directory.
"""

import importlib.metadata
import math
import pickle
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

CODE_POINT_COUNT = 0x9FD6  # jieba's alphabet ends here
FIRST_IDEOGRAPH = 0x4E00

ROOT = 0  # the empty prefix, which also stands for "no word"
UNLISTED = 1  # a character at which no word starts

# Single, middle, end, beginning, and outside a run. jieba breaks ties between tags in this order.
TAGS = "SMEBO"
MIN_LOG_PROBABILITY = -3.14e100  # jieba's log probability for a character never seen with a tag


class Dictionary(NamedTuple):
    """A trie. The edge to node i is `edges[i] = parent * CODE_POINT_COUNT + character`, and `edges` is sorted."""

    edges: np.ndarray  # [nodes]
    log_probabilities: np.ndarray  # [nodes], -inf for a prefix that is not a word
    max_word_length: int


class TagModel(NamedTuple):
    """Log probabilities. Character 0 is the only one tagged O, so transitions from and to O start and end a run."""

    transitions: np.ndarray  # [from tag, to tag]
    emissions: np.ndarray  # [CODE_POINT_COUNT, tag]


@cache
def load_dictionary() -> Dictionary:
    fields = _read_package_file("dict.txt").decode().split()  # word, count, part of speech
    letters = np.array(fields[0::3])[:, None].view(np.uint32)  # [words, max word length], padded with 0
    counts = np.array(fields[1::3], dtype=np.int64)

    # Nodes are numbered by depth, then by parent, so each level's edges sort after those of the level above.
    levels = [np.array([-2, -1])]  # no edge leads to ROOT or UNLISTED
    nodes = np.full(len(letters), ROOT)
    for column in letters.T:
        has_character = column > 0
        edges, children = np.unique(
            nodes[has_character] * CODE_POINT_COUNT + column[has_character], return_inverse=True
        )
        nodes[has_character] = sum(map(len, levels)) + children
        levels.append(edges)

    # Rounding breaks ties between paths, so these must equal jieba's values bit for bit: math.log in float64.
    log_probabilities = np.full(sum(map(len, levels)), -np.inf)
    log_probabilities[nodes] = [math.log(count) for count in counts.tolist()]
    log_probabilities[UNLISTED] = math.log(1)
    return Dictionary(np.concatenate(levels), log_probabilities - math.log(counts.sum()), letters.shape[1])


@cache
def load_tag_model() -> TagModel:
    start_table, transition_table, emission_table = (
        pickle.loads(_read_package_file(f"finalseg/prob_{name}.p")) for name in ("start", "trans", "emit")
    )
    transition_table["O"] = start_table
    transition_table["S"]["O"] = transition_table["E"]["O"] = 0.0
    transitions = np.array([[transition_table[source].get(target, -np.inf) for target in TAGS] for source in TAGS])

    emissions = np.full((CODE_POINT_COUNT, len(TAGS)), -np.inf)
    emissions[0, TAGS.index("O")] = 0.0
    for tag, table in emission_table.items():
        ideographs = map(chr, range(FIRST_IDEOGRAPH, CODE_POINT_COUNT))
        emissions[FIRST_IDEOGRAPH:, TAGS.index(tag)] = [
            table.get(ideograph, MIN_LOG_PROBABILITY) for ideograph in ideographs
        ]
    return TagModel(transitions, emissions)


def _read_package_file(name: str) -> bytes:
    return Path(str(importlib.metadata.distribution("jieba").locate_file(f"jieba/{name}"))).read_bytes()
