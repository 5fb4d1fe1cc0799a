"""A dense layer that stays fast on sequences."""

import keras
import tensorflow as tf

from latent_chat.layers.base import serializable
from latent_chat.layers.small_ops import multiply_matrices


@serializable
class Linear(keras.layers.Dense):
    """`Dense` as one matrix product. On a sequence, `Dense` computes a kernel gradient for each row and sums them."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if inputs.shape.rank == 2:
            outputs = multiply_matrices(inputs, self.kernel)
        else:
            outputs = tf.tensordot(inputs, self.kernel, axes=1)
        return self.activation(tf.nn.bias_add(outputs, self.bias) if self.use_bias else outputs)
