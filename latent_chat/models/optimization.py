"""One gradient update: loss scaling, the sum across replicas, clipping and the optimizer's step."""

from typing import TYPE_CHECKING, Any

import keras
import tensorflow as tf

from latent_chat.layers.scan import set_gradient_trip_counts
from latent_chat.models.losses import LossSums

if TYPE_CHECKING:
    from latent_chat.models.base import ReplyModel

FLOAT16_LOSS_SCALE = 2.0**15


def create_optimizer(model: "ReplyModel", optimizer: Any = None) -> keras.optimizers.LossScaleOptimizer:
    """Wraps `optimizer`, by default Adam, so that a step with non-finite gradients is skipped."""
    settings = model.settings
    optimizer = keras.optimizers.get(
        optimizer or keras.optimizers.Adam(settings.learning_rate, beta_2=settings.adam_beta_2)
    )
    if not isinstance(optimizer, keras.optimizers.LossScaleOptimizer):
        scale = FLOAT16_LOSS_SCALE if model.compute_dtype == "float16" else 1.0
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer, scale)
    # `GradientUpdate` sums the gradients across replicas before it clips them. Keras would sum them again, and has no
    # public option against that.
    optimizer.inner_optimizer._all_reduce_sum_gradients = list
    return optimizer


class GradientUpdate:
    """Trains a compiled model on one batch, on each replica of its strategy."""

    def __init__(self, model: "ReplyModel", jit_compile: bool) -> None:
        self._model = model
        # XLA cannot compile the sum across replicas, so the work before and after it is compiled separately.
        has_one_replica = model.distribute_strategy.num_replicas_in_sync == 1
        compile_function = tf.function(jit_compile=True, reduce_retracing=True, autograph=False)
        self._compute = compile_function(self.compute_gradients) if jit_compile else self.compute_gradients
        self._apply = (
            compile_function(self.apply_gradients) if jit_compile and has_one_replica else self.apply_gradients
        )

    def __call__(self, query: tf.Tensor, reply: tf.Tensor) -> LossSums:
        """Returns the batch's losses, summed across replicas."""
        model, replica = self._model, tf.distribute.get_replica_context()
        step = tf.cast(model.steps_taken, tf.int32)
        seed = tf.stack([model.settings.seed, step * replica.num_replicas_in_sync + replica.replica_id_in_sync_group])
        sums, gradients = replica.all_reduce("SUM", self._compute(query, reply, seed, step))
        self._apply(gradients, sums["example_count"])
        model.steps_taken.assign_add(1)
        return sums

    def compute_gradients(
        self, query: tf.Tensor, reply: tf.Tensor, seed: tf.Tensor, step: tf.Tensor
    ) -> tuple[LossSums, list[tf.Tensor]]:
        model = self._model
        with tf.GradientTape() as tape:
            sums = model.sum_loss_terms(query, reply, seed, step)
            scaled_loss = model.optimizer.scale_loss(sums["loss"] / model.settings.batch_size)
        gradients = tape.gradient(scaled_loss, model.trainable_weights, unconnected_gradients="zero")
        if tf.inside_function():
            set_gradient_trip_counts(scaled_loss.graph)
        return sums, [tf.convert_to_tensor(gradient) for gradient in gradients]

    def apply_gradients(self, gradients: list[tf.Tensor], example_count: tf.Tensor) -> None:
        """Applies the gradient of the mean loss, clipped as a whole. Keras would clip each replica's separately."""
        model, optimizer = self._model, self._model.optimizer
        mean_factor = model.settings.batch_size / example_count
        norm = tf.linalg.global_norm(gradients) * mean_factor / optimizer.scale_loss(1.0)
        factor = mean_factor * tf.minimum(model.settings.clip_norm / norm, 1.0)
        optimizer.apply([gradient * factor for gradient in gradients], model.trainable_weights)
        if model.compute_dtype != "float16":
            optimizer.dynamic_scale.assign(1.0)
