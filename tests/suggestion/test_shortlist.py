import numpy as np
import tensorflow as tf

from latent_chat.layers import WordSoftmax
from latent_chat.layers.shortlist import make_shortlist


def test_shortlist_softmax_covers_the_frequent_tokens_and_each_rows_own():
    rng, softmax = np.random.default_rng(0), WordSoftmax(200)
    softmax.build((None, 6))
    softmax.bias.assign(rng.standard_normal(200))
    row_tokens, features = rng.integers(0, 200, (4, 30), "i"), rng.standard_normal((4 * 2, 6), "f")
    shortlist, columns = make_shortlist(softmax, 20, tf.constant(row_tokens))
    np.testing.assert_array_equal(tf.gather(shortlist.words, columns), row_tokens)

    actual = np.zeros((8, 200))
    np.add.at(actual.T, shortlist.words.numpy(), tf.nn.softmax(shortlist.compute_logits(features)).numpy().T)
    is_listed = np.repeat([np.isin(range(200), [*range(20), *row]) for row in row_tokens], 2, axis=0)
    odds = np.exp(features @ softmax.kernel.numpy().T + softmax.bias.numpy()) * is_listed
    np.testing.assert_allclose(actual, odds / odds.sum(axis=1, keepdims=True), atol=1e-6)
