import numpy as np
import pytest
from scipy import stats

from latent_chat.layers import GaussianLatent


def create_normal(moments, min_scale):
    mean, raw_scale = np.split(moments, 2)
    return stats.norm(mean, np.logaddexp(0, raw_scale) + min_scale)


def test_kl_equals_mean_log_ratio_of_samples(draw_normal):
    prior, posterior, draws = draw_normal(6), draw_normal(6), 200_000
    layer = GaussianLatent(min_scale=0.1)
    latent, kl = layer(draw_normal(draws, 3), np.tile(prior, (draws, 1)), np.tile(posterior, (draws, 1)))
    ratios = (create_normal(posterior, 0.1).logpdf(latent) - create_normal(prior, 0.1).logpdf(latent)).sum(axis=1)
    assert float(kl[0]) == pytest.approx(ratios.mean(), abs=4 * stats.sem(ratios))


def test_samples_from_prior_with_zero_kl_without_posterior(draw_normal):
    prior, noise = draw_normal(1, 6), draw_normal(1, 3)
    latent, kl = GaussianLatent(min_scale=0.1)(noise, prior)
    np.testing.assert_allclose(latent, create_normal(prior[0], 0.1).ppf(stats.norm.cdf(noise)), atol=1e-5)
    assert kl.numpy().tolist() == [0]


def test_kl_is_finite_for_vanishing_scale_in_float16():
    narrow, wide = np.float16([[0, -1000]]), np.float16([[50, 10]])
    _, kl = GaussianLatent(dtype="mixed_float16")(np.float16([[1]]), narrow, wide)
    assert kl.dtype == "float32"
    assert np.finfo(np.float16).max < float(kl[0]) < np.inf
