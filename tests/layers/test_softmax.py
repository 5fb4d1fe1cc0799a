import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats
from scipy.special import log_softmax

from latent_chat.layers import WordSoftmax

SIZE, WIDTH = 60, 4
REPLY = np.int32([[7, 59, 7, 3], [20, 3, 0, 0]])


@pytest.fixture(params=["tied", "untied"])
def softmax(request, draw_normal):
    embedding = keras.layers.Embedding(SIZE, WIDTH)
    embedding.build()
    layer = WordSoftmax(SIZE, embedding if request.param == "tied" else None, samples=12, name="softmax")
    layer.build((None, WIDTH))
    for weight in layer.weights:
        weight.assign(draw_normal(*weight.shape) / 2)
    return layer


def compute_nll(layer, features):
    table = layer.kernel if layer.tied_to is None else layer.tied_to.embeddings
    return -log_softmax(features @ table.numpy().T + layer.bias.numpy(), axis=-1)


def test_evaluation_loss_is_full_cross_entropy_without_padding(softmax, draw_normal):
    features = draw_normal(2, 4, WIDTH)
    nll = compute_nll(softmax, features)
    expected = [sum(nll[row, time, word] for time, word in enumerate(REPLY[row]) if word) for row in range(2)]
    np.testing.assert_allclose(softmax(features, REPLY), expected, rtol=1e-5)


def test_bag_weights_scale_cross_entropy_of_each_token(softmax, draw_normal):
    features, bags = draw_normal(2, 3, WIDTH), np.abs(draw_normal(2, 3, 4))
    nll = compute_nll(softmax, features)
    expected = [(bags[row] * nll[row][:, REPLY[row]])[:, REPLY[row] > 0].sum() for row in range(2)]
    np.testing.assert_allclose(softmax(features, REPLY, bags), expected, rtol=1e-5)


def test_sampled_normalizer_is_unbiased(softmax, draw_normal):
    """For a reply of one word, exp(loss) is the normalizer over a constant."""
    features, reply = tf.constant(draw_normal(1, 1, WIDTH)), tf.constant([[40]])

    @tf.function(autograph=False)
    def compute_losses(seeds):
        return tf.map_fn(
            lambda seed: softmax(features, reply, seed=seed, training=True)[0], seeds, fn_output_signature=tf.float32
        )

    ratios = np.exp(compute_losses(tf.reshape(tf.range(8000), [-1, 2])) - softmax(features, reply)[0], dtype=float)
    assert 0.001 < stats.sem(ratios) < 0.02
    assert ratios.mean() == pytest.approx(1, abs=4 * stats.sem(ratios))


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_certain_token_has_zero_loss_under_mixed_precision(policy):
    softmax, words = WordSoftmax(40, dtype=policy), np.arange(1, 33)[:, None]
    softmax.build((None, 16))
    table = np.random.default_rng(0).normal(size=(40, 16))
    softmax.kernel.assign(table / np.linalg.norm(table, axis=1, keepdims=True))
    features = tf.cast(100 * softmax.kernel.numpy()[words], policy.removeprefix("mixed_"))
    np.testing.assert_allclose(softmax(features, tf.constant(words, tf.int32)), 0, atol=1e-4)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_vocabulary_product_is_in_half_precision(draw_normal, dtype):
    softmax, features = WordSoftmax(SIZE, dtype=f"mixed_{dtype}"), tf.constant(draw_normal(2, 4, WIDTH))
    softmax.build(features.shape)
    graph = tf.function(lambda: softmax(features, tf.constant(REPLY)), autograph=False).get_concrete_function().graph
    assert [op.outputs[0].dtype for op in graph.get_operations() if op.type == "MatMul"] == [dtype]
