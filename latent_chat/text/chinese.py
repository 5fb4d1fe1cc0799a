"""Chinese word segmentation in TensorFlow graph ops, with the same results as jieba.

A batch is one flat array of P characters with a space around each row, so there is no padding and no word spans two
rows. A run is a maximal sequence of characters that can be in words. Each search advances through all runs in parallel.
"""

import string
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from latent_chat.text.jieba_tables import (
    CODE_POINT_COUNT,
    FIRST_IDEOGRAPH,
    ROOT,
    TAGS,
    UNLISTED,
    load_dictionary,
    load_tag_model,
)

HAN_SCRIPT = 17  # ICU's script code
SPACE = ord(" ")
ASCII_IN_WORDS = string.ascii_letters + string.digits + "+#&._%-"


class ChineseSegmenter(tf.Module):
    """Inserts a space at each word boundary of `jieba.cut` that is next to a Chinese character and has no whitespace.

    It first finds the most probable sequence of dictionary words. Where that leaves consecutive single characters, a
    hidden Markov model joins some into out-of-vocabulary words, such as names. Both tables are graph constants.
    """

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name)
        dictionary, tag_model = load_dictionary(), load_tag_model()
        alphabet = np.arange(CODE_POINT_COUNT + 1, dtype=np.int32)
        is_word_character = np.isin(alphabet, [*ASCII_IN_WORDS.encode(), *range(FIRST_IDEOGRAPH, CODE_POINT_COUNT)])
        self._max_word_length = dictionary.max_word_length
        with tf.init_scope(), tf.device("/CPU:0"):
            self._letters = tf.constant(alphabet * is_word_character)
            self._edges = tf.constant(dictionary.edges)
            self._log_probabilities = tf.constant(dictionary.log_probabilities)
            self._transitions = tf.constant(tag_model.transitions)
            self._emissions = tf.constant(tag_model.emissions)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        """Returns `texts`, valid UTF-8 string[B], with spaces between the words."""
        with tf.device("/CPU:0"):
            rows = tf.strings.unicode_decode(" " + texts + " ", "UTF-8")
            characters = rows.flat_values  # [P]
            is_han = tf.strings.unicode_script(characters) == HAN_SCRIPT
            is_visible = characters > SPACE
            allows_space = (is_han | _shift_right(is_han)) & is_visible & _shift_right(is_visible)
            padded = _insert_spaces(rows, allows_space & self._find_word_starts(characters))
            return tf.strings.substr(padded, tf.ones_like(texts, tf.int32), tf.strings.length(padded) - 2)

    def _find_word_starts(self, characters: tf.Tensor) -> tf.Tensor:
        """Returns whether a word starts at each of `characters`, int32[P]."""
        letters = tf.gather(self._letters, tf.minimum(characters, CODE_POINT_COUNT))  # 0 outside runs
        words = self._find_dictionary_words(letters)
        starts = self._find_best_path(words, letters > 0)
        is_single = starts & _shift_left(starts) & (letters > 0)
        is_unknown = is_single & (letters >= FIRST_IDEOGRAPH) & ~self._is_dictionary_word(is_single, words)
        tags = self._decode_tags(tf.where(is_unknown, letters, 0))
        return starts & ~_shift_right((tags == TAGS.index("B")) | (tags == TAGS.index("M")))

    def _find_dictionary_words(self, letters: tf.Tensor) -> tf.Tensor:
        """Returns the trie node of the word of each length 1 to L at each position, or `ROOT`, as int32[P, L]."""

        def descend_trie(
            depth: tf.Tensor, positions: tf.Tensor, parents: tf.Tensor, words: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            next_letters = tf.cast(tf.gather(letters, positions + depth), tf.int64)
            edge_keys = tf.cast(parents, tf.int64) * CODE_POINT_COUNT + next_letters
            nodes = tf.searchsorted(self._edges, edge_keys, side="right") - 1
            match_indices = _find_positions(tf.gather(self._edges, nodes) == edge_keys)
            positions, nodes = tf.gather(positions, match_indices), tf.gather(nodes, match_indices)
            word_nodes = tf.where(tf.math.is_finite(tf.gather(self._log_probabilities, nodes)), nodes, ROOT)
            update_indices = tf.stack([positions, tf.fill(tf.shape(positions), depth)], axis=1)
            return depth + 1, positions, nodes, tf.tensor_scatter_nd_update(words, update_indices, word_nodes)

        positions = _find_positions(letters > 0)
        words = tf.fill([tf.size(letters), self._max_word_length], ROOT)
        initial = 0, positions, tf.fill(tf.shape(positions), ROOT), words
        *_, words = tf.while_loop(lambda depth, positions, *_: tf.size(positions) > 0, descend_trie, initial)
        first_nodes = tf.where(tf.reduce_max(words, axis=1, keepdims=True) == ROOT, UNLISTED, words[:, :1])
        return tf.concat([first_nodes, words[:, 1:]], axis=1)

    def _find_best_path(self, words: tf.Tensor, in_run: tf.Tensor) -> tf.Tensor:
        """Returns the word starts, bool[P], that maximize the product of word probabilities in each run."""
        size = tf.size(in_run)
        longest_first = tf.reverse(words, axis=[1])  # The longer word wins a tie.
        lengths = tf.range(self._max_word_length, 0, -1)

        def choose_word(state: tuple[tf.Tensor, tf.Tensor], positions: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            best_scores, choices = state  # of the suffix at each position, and its first word
            scores = tf.gather(self._log_probabilities, tf.gather(longest_first, positions))  # [runs, L]
            scores += tf.gather(best_scores, positions[:, None] + lengths)
            best_scores = _scatter_values(best_scores, positions, tf.reduce_max(scores, axis=1))
            return best_scores, _scatter_values(choices, positions, _get_argmax(scores))

        def mark_starts(starts: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
            return _scatter_values(starts, positions, tf.ones_like(positions, tf.bool))

        initial = tf.zeros([size + self._max_word_length], tf.float64), tf.zeros([size], tf.int32)
        _, choices = _fold_runs(in_run, -1, choose_word, initial, from_end=True)
        return _fold_runs(in_run, tf.gather(lengths, choices), mark_starts, ~in_run)

    def _is_dictionary_word(self, in_run: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """Returns whether the run around each position is a dictionary word that the search split, as bool[P]."""
        is_run_start = in_run & ~_shift_right(in_run)
        starts = _find_positions(is_run_start)
        lengths = _find_positions(in_run & ~_shift_left(in_run)) - starts + 1
        nodes = tf.gather_nd(words, tf.stack([starts, tf.minimum(lengths, self._max_word_length) - 1], axis=1))
        is_word = (nodes != ROOT) & (lengths <= self._max_word_length)  # [runs]
        return tf.gather(tf.pad(is_word, [[1, 0]]), tf.cumsum(tf.cast(is_run_start, tf.int32)))

    def _decode_tags(self, letters: tf.Tensor) -> tf.Tensor:
        """Returns the Viterbi path through each run of non-zero `letters`, as indices into `TAGS`, int32[P]."""
        emissions = tf.gather(self._emissions, letters)  # [P, tag]
        incoming_transitions = tf.transpose(self._transitions)  # [to tag, from tag]

        def step_forward(best_scores: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
            scores = tf.gather(best_scores, positions - 1)[:, None, :] + incoming_transitions
            return _scatter_values(best_scores, positions, tf.reduce_max(scores, 2) + tf.gather(emissions, positions))

        def step_backward(tags: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
            next_tags = tf.gather(tags, positions + 1)
            # Equal for all candidates, but adding MIN_LOG_PROBABILITY rounds their differences away, as in jieba.
            emission_scores = tf.gather_nd(emissions, tf.stack([positions + 1, next_tags], axis=1))
            scores = tf.gather(best_scores, positions) + tf.gather(incoming_transitions, next_tags)
            return _scatter_values(tags, positions, _get_argmax(scores + emission_scores[:, None]))

        in_run = letters > 0
        best_scores = _fold_runs(in_run, 1, step_forward, emissions)
        return _fold_runs(in_run, -1, step_backward, tf.fill(tf.shape(letters), TAGS.index("O")), from_end=True)


def _fold_runs[State](
    in_run: tf.Tensor,
    stride: tf.Tensor | int,
    visit: Callable[[State, tf.Tensor], State],
    state: State,
    from_end: bool = False,
) -> State:
    """Folds `visit(state, positions)` along all runs of `in_run` [P] at once. `stride` is one number or [P]."""
    successors = tf.range(tf.size(in_run)) + stride

    def advance_positions(positions: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        next_positions = tf.gather(successors, positions)
        return tf.gather(next_positions, _find_positions(tf.gather(in_run, next_positions))), visit(state, positions)

    first = _find_positions(in_run & ~(_shift_left if from_end else _shift_right)(in_run))
    return tf.while_loop(lambda positions, _: tf.size(positions) > 0, advance_positions, (first, state))[1]


def _insert_spaces(rows: tf.RaggedTensor, needs_space: tf.Tensor) -> tf.Tensor:
    """Encodes `rows` of code points as string[B], with a space before each character where `needs_space` is true."""
    ends = tf.cumsum(1 + tf.cast(needs_space, tf.int32))  # of each character in the result
    bounds = tf.pad(ends, [[1, 0]])
    spaced = _scatter_values(tf.fill([bounds[-1]], SPACE), ends - 1, rows.flat_values)
    splits = tf.gather(bounds, rows.row_splits)
    return tf.strings.unicode_encode(tf.RaggedTensor.from_row_splits(spaced, splits, validate=False), "UTF-8")


def _find_positions(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def _scatter_values(values: tf.Tensor, positions: tf.Tensor, updates: tf.Tensor) -> tf.Tensor:
    return tf.tensor_scatter_nd_update(values, positions[:, None], updates)


def _get_argmax(scores: tf.Tensor) -> tf.Tensor:
    return tf.argmax(scores, axis=1, output_type=tf.int32)


def _shift_right(mask: tf.Tensor) -> tf.Tensor:
    return tf.pad(mask, [[1, 0]])[:-1]


def _shift_left(mask: tf.Tensor) -> tf.Tensor:
    return tf.pad(mask, [[0, 1]])[1:]
