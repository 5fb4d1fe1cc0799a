import keras
import numpy as np
import pytest
import tensorflow as tf

from latent_chat.layers import GRU, SplitGRUCell

LENGTHS = [6, 3, 1]


def create_keras_gru(cell, **options):
    """Keras's own GRU with the weights of `cell`."""
    layer = keras.layers.GRU(cell.units, return_sequences=True, return_state=True, use_cudnn=False, **options)
    layer.build((None, None, cell.from_inputs.kernel.shape[0]))
    bias = cell.from_inputs.bias.numpy()
    layer.set_weights([cell.from_inputs.kernel.numpy(), cell.from_state.kernel.numpy(), np.stack([bias, 0 * bias])])
    return layer


@pytest.mark.parametrize("reverse", [False, True])
def test_padded_row_matches_keras_gru_on_unpadded_row(draw_normal, reverse):
    inputs, layer = draw_normal(3, 6, 4), GRU(5, reverse)
    layer.build(inputs.shape)
    layer.set_weights([draw_normal(*weight.shape) / 2 for weight in layer.weights])
    states, last = layer(inputs, tf.sequence_mask(LENGTHS))
    reference = create_keras_gru(layer.cell, go_backwards=reverse)
    for row, length in enumerate(LENGTHS):
        expected_states, expected_last = reference(inputs[row : row + 1, :length])
        np.testing.assert_allclose(states[row, :length], expected_states[0, :: -1 if reverse else 1], atol=1e-5)
        np.testing.assert_allclose(last[row], expected_last[0], atol=1e-5)


def test_graph_gradients_match_keras_gru(draw_normal):
    inputs, layer = tf.constant(draw_normal(2, 4, 3)), GRU(5)
    layer.build(inputs.shape)
    reference = create_keras_gru(layer.cell)

    def compute_gradient(run_layer):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            total = tf.reduce_sum(run_layer()[0] ** 2)
        return tape.gradient(total, inputs)

    actual = tf.function(compute_gradient, autograph=False)(lambda: layer(inputs, tf.fill([2, 4], True)))
    np.testing.assert_allclose(actual, compute_gradient(lambda: reference(inputs)), atol=1e-5)


def test_cell_runs_in_keras_rnn(draw_normal):
    inputs, cell = draw_normal(2, 4, 3), SplitGRUCell(5)
    states = keras.layers.RNN(cell, return_sequences=True)(inputs)
    np.testing.assert_allclose(states, create_keras_gru(cell)(inputs)[0], atol=1e-5)
