"""Maps form ids to vocabulary ids with the lookup table that the export uses."""

import numpy as np
import tensorflow as tf

from latent_chat.text.preprocessing.lexicon import Lexicon
from latent_chat.text.sequences import Sequences
from latent_chat.text.tokenizer import TokenTable
from latent_chat.text.vocabulary import Vocabulary


def build_encoding_table(lexicon: Lexicon, vocabulary: Vocabulary) -> Sequences:
    """Returns the vocabulary ids of each form, for `Sequences.expand`. An unknown detail gets the id of its slot."""
    tokens = tf.RaggedTensor.from_uniform_row_length(tf.constant(lexicon.tokens, tf.string), 1)
    encoded = TokenTable(vocabulary).encode(tokens)
    table = Sequences(encoded.values.numpy(), encoded.row_lengths().numpy())
    is_unknown_detail = lexicon.has_slot & ~lexicon.mark_forms(frozenset(vocabulary.tokens).__contains__)
    return table.select(np.where(is_unknown_detail, lexicon.token_ids[lexicon.slot_ids], lexicon.token_ids))
