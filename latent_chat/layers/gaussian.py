"""A Gaussian latent and its KL term."""

from typing import Any

import keras
import tensorflow as tf
import tensorflow_probability as tfp

from latent_chat.layers.base import serializable


@serializable
class GaussianLatent(keras.layers.Layer):
    """Returns z = mean + scale * noise from the posterior, [..., Z], and KL(posterior || prior), [...].

    Moments, [..., 2 * Z], are means and then raw scales: scale = softplus(raw) + `min_scale`. Without a posterior,
    z comes from the prior and the KL is zero.
    """

    def __init__(self, min_scale: float = 1e-3, **kwargs: Any) -> None:
        # The KL divides by scale**2, which underflows in float16.
        super().__init__(**kwargs | {"dtype": "float32"})
        self.min_scale = min_scale

    def call(self, noise: tf.Tensor, prior: tf.Tensor, posterior: tf.Tensor | None = None) -> tuple[tf.Tensor, ...]:
        source = self.create_distribution(prior if posterior is None else posterior)
        latent = source.loc + source.scale * noise
        if posterior is None:
            return latent, tf.zeros_like(latent[..., 0])
        return latent, tf.reduce_sum(source.kl_divergence(self.create_distribution(prior)), axis=-1)

    def create_distribution(self, moments: tf.Tensor) -> tfp.distributions.Normal:
        loc, raw_scale = tf.split(moments, 2, axis=-1)
        return tfp.distributions.Normal(loc, tf.nn.softplus(raw_scale) + self.min_scale)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"min_scale": self.min_scale}
