"""The training step that all models share."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from latent_chat.models import ReplyModel
from latent_chat.models.optimization import GradientUpdate


def flatten_weights(model):
    return np.concatenate([weight.numpy().ravel() for weight in model.trainable_weights])


def run_train_step(model, batch):
    model.reset_metrics()
    return {name: float(value) for name, value in model.train_step(batch).items()}


def test_kl_weight_rises_to_one_and_each_step_draws_new_noise(create_model, batch):
    model = create_model("vad", kl_anneal_steps=3, auxiliary_weight=0, matching_weight=0)
    model.compile(keras.optimizers.SGD(0.0))
    logs = [run_train_step(model, batch) for _ in range(4)]
    weights = [(log["loss"] - log["nll"] * 10 / 3) / log["kl"] for log in logs]  # 10 words in 3 replies
    assert weights == pytest.approx([1 / 3, 2 / 3, 1, 1], abs=1e-3)
    assert len({log["nll"] for log in logs}) == 4


@pytest.mark.parametrize("clip_norm", [0.5, 1e6])
def test_update_is_clipped_gradient_of_mean_loss(create_model, batch, clip_norm):
    model = create_model("seq2seq", dropout=0, clip_norm=clip_norm)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model({"query": batch[0], "reply": batch[1], "seed": None})["nll"])
    parts = tape.gradient(loss, model.trainable_weights)
    gradient = np.concatenate([tf.convert_to_tensor(part).numpy().ravel() for part in parts])
    assert np.linalg.norm(gradient) > 0.5

    before = flatten_weights(model)
    model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(1.0), initial_scale=64.0))
    run_train_step(model, [tf.pad(side, [[0, 2], [0, 0]]) for side in batch])
    expected = gradient * min(clip_norm / np.linalg.norm(gradient), 1)
    np.testing.assert_allclose(before - flatten_weights(model), expected, atol=1e-5)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_non_finite_step_is_skipped(create_model, batch, jit_compile):
    model = create_model("seq2seq")
    model.compile(jit_compile=jit_compile)
    before, bias = flatten_weights(model), model.softmax.bias.numpy()
    model.softmax.bias.assign(np.where(np.arange(len(bias)) == 10, np.nan, bias))
    logs = run_train_step(model, batch)
    model.softmax.bias.assign(bias)
    np.testing.assert_array_equal(flatten_weights(model), before)
    assert np.isfinite(list(logs.values())).all()

    run_train_step(model, batch)
    assert np.isfinite(flatten_weights(model)).all()
    assert (flatten_weights(model) != before).any()


def test_padding_batch_leaves_metrics_unchanged(create_model, batch):
    model = create_model("seq2seq")
    before = {name: float(value) for name, value in model.test_step(batch).items()}
    after = model.test_step([tf.zeros_like(side) for side in batch])
    assert {name: float(value) for name, value in after.items()} == before


def test_extra_loss_term_of_custom_model_is_trained(batch, tiny_settings):
    class PenalisedModel(ReplyModel):
        def loss_terms(self, query, reply, seed):
            penalty = keras.ops.sum(self.encode(query)[2] ** 2, axis=1)
            return super().loss_terms(query, reply, seed) | {"penalty": penalty}

    sums = PenalisedModel(20, **tiny_settings).sum_loss_terms(*batch)
    assert float(sums["penalty"]) > 0
    assert float(sums["loss"] - sums["nll"]) == pytest.approx(float(sums["penalty"]), abs=1e-5)


@pytest.mark.slow
def test_xla_knows_trip_count_of_every_loop(create_model, batch):
    model = create_model("seq2seq")
    model.compile()
    signature = [tf.TensorSpec([None, None], tf.int32)] * 2

    @tf.function(jit_compile=True, autograph=False, input_signature=signature)
    def compute_gradients(query, reply):
        return GradientUpdate(model, False).compute_gradients(query, reply, tf.constant([0, 0]), tf.constant(0))

    program = compute_gradients.experimental_get_compiler_ir(*batch)(stage="optimized_hlo")
    loops = [line for line in program.splitlines() if " while(" in line and "time_scan" in line]
    assert len(loops) == 6  # forward and backward, for both directions of the encoder and for the decoder
    assert all("known_trip_count" in line for line in loops)
