"""The recurrent cell of the variational autoregressive decoder (Du et al., 2018)."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.gaussian import GaussianLatent
from latent_chat.layers.gru import SplitGRUCell
from latent_chat.layers.linear import Linear


class LatentSample(NamedTuple):
    """A step's latent, [..., Z], and its KL term, [...], both in float32."""

    latent: tf.Tensor
    kl: tf.Tensor


@serializable
class VariationalGRUCell(keras.layers.Layer):
    """A GRU that draws a Gaussian latent at every step.

        prior     = Normal(f_prior([state, context]))            Eq. 8, 9
        posterior = Normal(f_infer([state, context, future]))    Eq. 6, 7
        state     = GRU([features, context, z], state)           Eq. 3

    In `keras.layers.RNN`, a step's input is `[features, future, noise]` and its output is `[state, z, kl]`, each
    joined on the last axis; `split` takes the output apart. `future`, `future_size` wide, is what only the posterior
    may see. `noise`, `latent_size` wide, is standard normal, or zero for the mean. Give the RNN `dtype="float32"`
    under mixed precision, or it will round the KL.

    With `latent_sees_inputs` both distributions also see `features`, which the paper's do not. `context_size` is for
    `Decoder`, which computes the context inside the loop and calls `project` and `recur` itself.
    """

    def __init__(
        self,
        units: int,
        latent_size: int,
        future_size: int,
        context_size: int = 0,
        latent_sees_inputs: bool = False,
        layer_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.units = self.state_size = units
        self.output_size = units + latent_size + 1
        self.latent_size, self.future_size, self.context_size = latent_size, future_size, context_size
        self.latent_sees_inputs, self.layer_norm = latent_sees_inputs, layer_norm
        policy = self.dtype_policy
        self.gru = SplitGRUCell(units, context_size + latent_size, layer_norm, name="gru", dtype=policy)
        self.gaussian = GaussianLatent(name="gaussian")
        moments = {"units": 2 * latent_size, "dtype": policy}
        self.prior_from_state = Linear(name="prior_from_state", **moments)
        self.posterior_from_state = Linear(name="posterior_from_state", **moments)
        self.posterior_from_inputs = Linear(use_bias=False, name="posterior_from_inputs", **moments)
        if latent_sees_inputs:
            self.prior_from_inputs = Linear(use_bias=False, name="prior_from_inputs", **moments)

    def build(self, input_shape: Shape) -> None:
        self.feature_size = input_shape[-1] - self.future_size - self.latent_size
        if self.feature_size < 1:
            raise ValueError(
                f"inputs join features, a future of {self.future_size} and noise of {self.latent_size},"
                f" but are only {input_shape[-1]} wide"
            )
        self.gru.build((None, self.feature_size))
        self.prior_from_state.build((None, self.units + self.context_size))
        self.posterior_from_state.build((None, self.units + self.context_size))
        self.posterior_from_inputs.build((None, self.future_size + self.feature_size * self.latent_sees_inputs))
        if self.latent_sees_inputs:
            self.prior_from_inputs.build((None, self.feature_size))

    def project(self, features: tf.Tensor, noise: tf.Tensor, future: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        """Computes the terms that need no state. Without `future`, `recur` draws from the prior."""
        projected = {"gates": self.gru.project(features), "noise": noise}
        if self.latent_sees_inputs:
            projected["prior"] = self.prior_from_inputs(features)
        if future is not None:
            posterior_inputs = tf.concat([features, future], axis=-1) if self.latent_sees_inputs else future
            projected["posterior"] = self.posterior_from_inputs(posterior_inputs)
        return projected

    def compute_moments(
        self, projected: dict[str, tf.Tensor], state: tf.Tensor, context: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns the moments of the prior and of the posterior, [B, 2 * Z] each."""
        conditions = state if context is None else tf.concat([state, context], axis=-1)
        prior = self.prior_from_state(conditions) + projected.get("prior", 0.0)
        return prior, self.posterior_from_state(conditions) + projected[
            "posterior"
        ] if "posterior" in projected else None

    def recur(
        self, projected: dict[str, tf.Tensor], state: tf.Tensor, context: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, LatentSample]:
        sample = LatentSample(*self.gaussian(projected["noise"], *self.compute_moments(projected, state, context)))
        latent = tf.cast(sample.latent, state.dtype)
        late = latent if context is None else tf.concat([context, latent], axis=-1)
        return self.gru.recur(projected["gates"], state, late)[0], sample

    def call(self, inputs: tf.Tensor, states: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        features, future, noise = tf.split(inputs, [self.feature_size, self.future_size, self.latent_size], axis=-1)
        state, sample = self.recur(self.project(features, noise, future), states[0])
        return tf.concat([tf.cast(state, tf.float32), sample.latent, sample.kl[..., None]], axis=-1), [state]

    def split(self, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the states, [..., H], the latents, [..., Z], and the KL terms, [...], in an RNN's output."""
        return outputs[..., : self.units], outputs[..., self.units : -1], outputs[..., -1]

    def get_config(self) -> dict[str, Any]:
        names = "units", "latent_size", "future_size", "context_size", "latent_sees_inputs", "layer_norm"
        return super().get_config() | {name: getattr(self, name) for name in names}
