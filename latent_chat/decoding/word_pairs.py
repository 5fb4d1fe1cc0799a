"""The privacy constraint on decoding: a word may follow another only if that pair is shared or in the conversation.

Tokens that are not words, such as punctuation and slots, are always allowed and do not separate two words.

Shapes: B conversations of S tokens, R hypotheses, V tokens in the vocabulary, and W logit columns.
"""

from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from latent_chat.layers.context_encoder import is_turn_marker
from latent_chat.layers.small_ops import add_to_columns
from latent_chat.text.tokens import PAD, UNKNOWN

BLOCK_BITS = 32


class SuccessorTable(NamedTuple):
    """`Vocabulary.shared_pairs` as a V by V bit matrix, of which only the nonzero blocks of `BLOCK_BITS` are stored.

    A dense matrix would be too large to export. A list of successors would be too slow to expand at every step,
    because the most frequent words have thousands.
    """

    row_splits: tf.Tensor  # int64[V + 1]; the blocks of word v are row_splits[v]:row_splits[v + 1]
    blocks: tf.Tensor  # int32[blocks, 2], each block's index in its row, and its bits

    @classmethod
    def from_pairs(cls, shared_pairs: np.ndarray, vocabulary_size: int) -> Self:
        """Takes the values `previous_id * vocabulary_size + next_id`."""
        previous_ids, next_ids = np.divmod(shared_pairs, vocabulary_size)
        block_indices, bit_indices = np.divmod(next_ids, BLOCK_BITS)
        keys, block_of_pair = np.unique(previous_ids * vocabulary_size + block_indices, return_inverse=True)
        bits = np.zeros(len(keys), np.uint32)
        np.bitwise_or.at(bits, block_of_pair, (1 << bit_indices).astype(np.uint32))
        rows, block_indices = np.divmod(keys, vocabulary_size)
        row_splits = np.searchsorted(rows, np.arange(vocabulary_size + 1))
        blocks = np.stack([block_indices.astype(np.int32), bits.view(np.int32)], axis=1)
        return cls(tf.constant(row_splits, tf.int64), tf.constant(blocks))

    def gather_rows(self, token_ids: tf.Tensor) -> tf.Tensor:
        """Returns the dense rows of `token_ids`, int32[R], as int32[R, V / BLOCK_BITS + 1]."""
        # Raw ops, because their public wrappers would add a dozen ops to every step.
        [row_splits], blocks = tf.raw_ops.RaggedGather(
            params_nested_splits=[self.row_splits],
            params_dense_values=self.blocks,
            indices=token_ids,
            OUTPUT_RAGGED_RANK=1,
        )
        block_indices, bits = tf.unstack(blocks, 2, axis=1)
        block_count = tf.size(self.row_splits) // BLOCK_BITS + 1
        rows = tf.raw_ops.RaggedBincount(splits=row_splits, values=block_indices, size=block_count, weights=bits)
        rows.set_shape([None, None])
        return rows


class WordPairs(NamedTuple):
    """The pairs that one batch may use: those of `table`, and each conversation's own."""

    table: SuccessorTable
    token_ids: tf.Tensor  # int32[W], the token of each column
    context_previous_ids: tf.Tensor  # int32[B, S], from `find_previous_words`
    context_columns: tf.Tensor  # int32[B, S], the column of each token of the conversations

    def count_matches(self, last_words: tf.Tensor, query_indices: tf.Tensor) -> tf.Tensor:
        """Returns float32[R, W], which is at least 1 where a column may follow `last_words` and 0 elsewhere.

        Args:
            last_words: int32[R], the column of each hypothesis's last word.
            query_indices: int32[R], the conversation that each hypothesis replies to.
        """
        last_ids = tf.gather(self.token_ids, last_words)
        # Transposed to [W, R], since gathering rows is much faster than gathering columns.
        blocks = tf.gather(tf.transpose(self.table.gather_rows(last_ids)), self.token_ids // BLOCK_BITS)
        is_shared = tf.bitwise.right_shift(blocks, (self.token_ids % BLOCK_BITS)[:, None]) & 1
        in_context = tf.gather(self.context_previous_ids, query_indices) == last_ids[:, None]
        return add_to_columns(
            tf.cast(tf.transpose(is_shared), tf.float32),
            tf.gather(self.context_columns, query_indices),
            tf.cast(in_context, tf.float32),
        )


def find_previous_words(context: tf.Tensor, is_word: tf.Tensor, max_turn_length: int) -> tf.Tensor:
    """Returns the word that is adjacent to and before each token of `context`, or PAD if there is none: int32[B, S].

    A turn marker or an unknown token separates two words. So does the midpoint of a turn that may have been truncated
    to `max_turn_length`, because the tokenizer joins the start and the end of a longer turn there.
    """
    positions = tf.range(tf.shape(context)[1])
    is_marker = is_turn_marker(context)

    def find_previous_position(mask: tf.Tensor) -> tf.Tensor:
        """The last earlier position at which `mask` is true, or -1."""
        return tf.reduce_max(tf.where(mask[:, None] & (positions < positions[:, None]), positions, -1), axis=-1)

    turn_starts = find_previous_position(is_marker) + 1
    in_short_turn = tf.reduce_any(
        (is_marker & (positions - turn_starts < max_turn_length))[:, None]
        & (turn_starts[:, None] == turn_starts[..., None]),
        axis=-1,
    )
    midpoints = turn_starts + max_turn_length // 2
    segment_starts = tf.where(in_short_turn | (positions < midpoints), turn_starts, midpoints)
    previous_positions = find_previous_position(tf.gather(is_word, context) | (context == UNKNOWN))
    previous_ids = tf.gather(context, tf.maximum(previous_positions, 0), batch_dims=1)
    return tf.where((previous_positions >= segment_starts) & (previous_ids != UNKNOWN), previous_ids, PAD)
