"""The tokenizer: one TensorFlow graph for training and for the export."""

import numpy as np
import tensorflow as tf

from latent_chat.config import TextSettings
from latent_chat.privacy.redaction import get_slot
from latent_chat.text.detokenizer import Detokenizer
from latent_chat.text.normalization import normalize_text
from latent_chat.text.pretokenizer import MAX_BYTES, PreTokenizer
from latent_chat.text.string_ops import SEPARATOR, merge_rows, split_strings
from latent_chat.text.tokenizer_v1 import REDACTION_MARKER
from latent_chat.text.tokens import END, FIRST_WORD, PAD, REDACTED, START, UNKNOWN
from latent_chat.text.vocabulary import Vocabulary


class TokenTable(tf.Module):
    """Maps tokens to the ids of a vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._has_character_fallback = vocabulary.language == "zh"
        tokens = tf.constant([REDACTION_MARKER, *vocabulary.tokens[FIRST_WORD:]])
        ids = tf.constant([REDACTED, *range(FIRST_WORD, len(vocabulary))])
        self._table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(tokens, ids), UNKNOWN)

    def get_ids(self, tokens: tf.Tensor) -> tf.Tensor:
        """Returns one id per token, which is `UNKNOWN` outside the vocabulary."""
        return self._table.lookup(tokens)

    def encode(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        """Maps string[B, (S)] to int32[B, (S')]. A Chinese word outside the vocabulary becomes its characters."""
        if self._has_character_fallback:
            words = tokens.values
            characters = tf.strings.regex_replace(words, r"\p{Han}", rf"{SEPARATOR}\0{SEPARATOR}")
            tokens = merge_rows(tokens, split_strings(tf.where(self.get_ids(words) == UNKNOWN, characters, words)))
        return tokens.with_values(self.get_ids(tokens.values))


class Tokenizer(tf.Module):
    """Converts raw text to ids and back, by the rules of the vocabulary's `tokenizer_version`."""

    def __init__(self, vocabulary: Vocabulary, settings: TextSettings) -> None:
        super().__init__()
        if settings.max_query_length is None:
            raise ValueError("settings.max_query_length is None: pass the settings that `prepare` returns")
        self._max_length = settings.max_query_length
        self._context_turns = settings.context_turns
        self._context_length = settings.max_context_length or self._max_length + 1
        self._keeps_head = vocabulary.tokenizer_version > 1
        self._uses_slots = vocabulary.tokenizer_version > 1 and settings.private
        self._pretokenizer = PreTokenizer(vocabulary.language, settings.private, vocabulary.tokenizer_version)
        self._table = TokenTable(vocabulary)
        self._detokenizer = Detokenizer(vocabulary)
        self._keyword_ids = tf.constant(np.where(vocabulary.is_word, np.arange(len(vocabulary)), UNKNOWN), tf.int32)

    def encode(self, texts: tf.Tensor, max_length: int | None = None) -> tf.RaggedTensor:
        """Maps `texts`, string[B], to int32[B, (S)], without `START` or `END`.

        A text of more than `max_length` tokens, by default `max_query_length`, keeps its first and its last tokens.
        """
        return self._truncate_rows(self._encode_texts(texts), max_length or self._max_length)

    def encode_conversation(self, turns: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Encodes conversations as the model input.

        Args:
            turns: string[B, K], oldest first. The last turn is the user's, speakers alternate, and "" pads.

        Returns:
            ids: int32[B, max_context_length]. The last `context_turns` non-empty turns, newest first, then `PAD`.
                A user's turn is followed by `END` and an assistant's by `START`.
            truncated: bool[B]. Whether one of those turns exceeded `MAX_BYTES` or `max_query_length`.
        """
        turns = tf.convert_to_tensor(turns, tf.string)
        turns = turns[:, ::-1]
        if self._context_turns == 1:  # Only the last message is tokenized, and `END` follows it whoever wrote it.
            turns = tf.gather(turns, tf.argmax(tf.sign(tf.strings.length(turns)), axis=1)[:, None], batch_dims=1)
        shape = tf.shape(turns)
        full_ids = self._encode_texts(tf.reshape(turns, [-1]))
        ids = self._truncate_rows(full_ids, self._max_length)
        full_lengths, lengths, limits = (
            tf.reshape(tf.cast(values, tf.int32), shape)  # [B, K]
            for values in (full_ids.row_lengths(), ids.row_lengths(), ids.row_limits())
        )
        is_included = (lengths > 0) & (tf.cumsum(tf.sign(lengths), axis=1) <= self._context_turns)
        sizes = tf.where(is_included, lengths + 1, 0)
        ends = tf.cumsum(sizes, axis=1)
        is_truncated = (lengths < full_lengths) | (tf.strings.length(turns) > MAX_BYTES)
        is_truncated &= is_included & (ends - sizes < self._context_length)

        positions = tf.tile(tf.range(self._context_length)[None], [shape[0], 1])  # [B, S]
        turn_indices = tf.minimum(tf.searchsorted(ends, positions, side="right"), shape[1] - 1)
        marker_distances = tf.gather(ends - 1, turn_indices, batch_dims=1) - positions  # negative at padding
        value_indices = tf.gather(limits, turn_indices, batch_dims=1) - marker_distances
        context = tf.gather(tf.concat([[PAD], ids.values], 0), tf.where(marker_distances > 0, value_indices + 1, 0))
        context = tf.where(marker_distances == 0, tf.where(turn_indices % 2 == 0, END, START), context)
        context = tf.where((positions == 0) & (context == PAD), END, context)  # An empty conversation is one END.
        return context, tf.reduce_any(is_truncated, axis=1)

    def encode_keywords(self, keywords: tf.Tensor) -> tf.Tensor:
        """Maps string[B] to int32[B]: `PAD` for a blank, and `UNKNOWN` for anything but one word of the vocabulary."""
        forms = tf.strings.strip(normalize_text(tf.convert_to_tensor(keywords, tf.string)))
        tokens = tf.strings.strip(self._pretokenizer.fold_forms(forms))
        return tf.where(tokens == "", PAD, tf.gather(self._keyword_ids, self._table.get_ids(tokens)))

    def decode(self, ids: tf.Tensor) -> tf.Tensor:
        """Maps `ids`, int32[N, T], to readable text, string[N]. `PAD`, `START` and `END` produce no text."""
        return self._detokenizer(tf.convert_to_tensor(ids, tf.int32))

    def _encode_texts(self, texts: tf.Tensor) -> tf.RaggedTensor:
        forms, indices = self._pretokenizer(texts)
        tokens = self._pretokenizer.fold_forms(forms)
        if self._uses_slots:  # An entity outside the vocabulary is not a company fact.
            slots = get_slot(tf.where(self._table.get_ids(tokens) == UNKNOWN, forms, ""))
            tokens = tf.where(slots == "", tokens, slots)
        return self._table.encode(indices.with_values(tf.gather(tokens, indices.values)))

    def _truncate_rows(self, ids: tf.RaggedTensor, max_length: int) -> tf.RaggedTensor:
        """Drops the middle of each row that exceeds `max_length`. Version 1 drops the start instead."""
        starts, limits = ids.row_starts(), ids.row_limits()
        head_limits = tf.minimum(starts + (max_length // 2 if self._keeps_head else 0), limits)
        tail_starts = tf.maximum(head_limits, limits - max_length + head_limits - starts)
        ranges = tf.ragged.range(  # [2 * B, (S)]: the head and the tail of each row
            tf.reshape(tf.stack([starts, tail_starts], 1), [-1]), tf.reshape(tf.stack([head_limits, limits], 1), [-1])
        )
        values = tf.gather(ids.values, ranges.values)
        return tf.RaggedTensor.from_row_splits(values, ranges.row_splits[::2], validate=False)
