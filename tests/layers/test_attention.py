import numpy as np
import pytest
import tensorflow as tf
from scipy.special import softmax

from latent_chat.layers import Attention


@pytest.mark.parametrize("additive", [True, False])
def test_each_hypothesis_attends_to_its_own_query(draw_normal, additive):
    lengths, hypotheses, units = [4, 2], 3, 6
    values, states, layer = draw_normal(2, 4, 5), draw_normal(2 * hypotheses, 7), Attention(units, additive)
    layer.build(states.shape, [values.shape])
    contexts = layer(tf.constant(states), layer.create_memory(tf.constant(values), tf.sequence_mask(lengths)))
    for row, state in enumerate(states):
        words = values[row // hypotheses, : lengths[row // hypotheses]]
        query, keys = state @ layer.to_query.kernel.numpy(), words @ layer.to_key.kernel.numpy()
        scores = np.tanh(query + keys) @ layer.direction.numpy() if additive else keys @ query / np.sqrt(units)
        np.testing.assert_allclose(contexts[row], softmax(scores) @ words, atol=1e-5)
