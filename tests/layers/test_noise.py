import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from latent_chat.layers import GaussianNoise, SeededDropout
from latent_chat.layers.noise import derive_seed, normal, uniform

DRAW_COUNT = 40_000
MIN_P_VALUE = 1e-4
SEED = tf.constant([0, 0])


def create_consecutive_seeds(axis):
    seeds = np.zeros((DRAW_COUNT, 2), np.int32)
    seeds[:, axis] = np.arange(DRAW_COUNT)
    return tf.constant(seeds)


def compute_independence_p_value(first, second):
    cells, _, _ = np.histogram2d(np.asarray(first), np.asarray(second), bins=16, range=[[0, 1], [0, 1]])
    return stats.chisquare(cells.ravel()).pvalue


@pytest.mark.parametrize("seed", [[0, 0], [0, 1], [-1, 2**31 - 1]])
def test_draws_have_the_stated_distributions(seed):
    assert stats.kstest(uniform(tf.constant(seed), [DRAW_COUNT]), "uniform").pvalue > MIN_P_VALUE
    assert stats.kstest(normal(tf.constant(seed), [DRAW_COUNT]), "norm").pvalue > MIN_P_VALUE


def test_no_draw_is_zero_or_one():
    draws = uniform(SEED, [2**24]).numpy()
    assert 0 < draws.min() < 1e-6
    assert 1 - 1e-6 < draws.max() < 1


@pytest.mark.parametrize("lag", [1, 2, 64, 256])
def test_indices_are_independent(lag):
    draws = uniform(SEED, [DRAW_COUNT // lag, 2, lag]).numpy()
    assert compute_independence_p_value(draws[:, 0].ravel(), draws[:, 1].ravel()) > MIN_P_VALUE


@pytest.mark.parametrize("axis", [0, 1])
def test_draw_is_independent_across_consecutive_seeds(axis):
    draws = uniform(create_consecutive_seeds(axis), [1])[:, 0]
    assert compute_independence_p_value(draws[::2], draws[1::2]) > MIN_P_VALUE


def test_draw_is_uniform_where_index_equals_seed():
    draws = uniform(create_consecutive_seeds(1)[:500], [500]).numpy()
    assert stats.kstest(draws.diagonal(), "uniform").pvalue > MIN_P_VALUE


@pytest.mark.parametrize(
    "seeds", [([0, 0], [0, 1]), ([0, 0], [1, 0]), ([1, 2], [2, 1]), (derive_seed(SEED, "a"), derive_seed(SEED, "b"))]
)
def test_streams_are_independent_and_not_permutations(seeds):
    first, second = (uniform(tf.constant(seed), [DRAW_COUNT]) for seed in seeds)
    assert compute_independence_p_value(first, second) > MIN_P_VALUE
    assert np.isin(first, second).mean() < 0.02


def test_seed_gives_same_draws_alone_in_batch_and_under_xla():
    seeds = tf.constant([[3, 4], [5, -6]])
    together = uniform(seeds, [2, 3])
    np.testing.assert_array_equal(together, [uniform(seed, [2, 3]) for seed in seeds])
    np.testing.assert_array_equal(together, tf.function(uniform, jit_compile=True, autograph=False)(seeds, [2, 3]))


def test_dropout_keeps_the_mean_and_drops_the_same_features_at_every_step():
    layer, ones = SeededDropout(0.25, name="dropout"), tf.ones([200, 3, 100])
    dropped = layer(ones, SEED, training=True).numpy()
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.015)
    assert dropped.mean() == pytest.approx(1, abs=0.02)
    np.testing.assert_array_equal(dropped[:, 0], dropped[:, 2])
    assert (dropped != layer(ones, SEED + 1, training=True).numpy()).any()
    np.testing.assert_array_equal(layer(ones, SEED), ones)


def test_padding_changes_no_gaussian_draw():
    layer = GaussianNoise(4)
    np.testing.assert_array_equal(layer(tf.ones([3, 5]), SEED), layer(tf.ones([3, 9]), SEED)[:, :5])
