"""Converts ragged token ids into the dense rows that the models take."""

import keras_nlp
import tensorflow as tf

from latent_chat.text.tokens import END, PAD


def pack(sequences: tf.RaggedTensor, length: int) -> tf.Tensor:
    """Returns each row followed by END and padding, int32[B, length]. A row of `length` ids or more gets no END."""
    packer = keras_nlp.layers.StartEndPacker(length + 1, end_value=END, pad_value=PAD)
    return packer(sequences)[:, :length]
