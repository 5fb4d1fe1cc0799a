"""The cell as a user would use it: inside `keras.layers.RNN`, with nothing else of the package."""

import keras
import numpy as np
import pytest

from latent_chat.layers import VariationalGRUCell

UNITS, FEATURES, FUTURE, LATENT = 6, 4, 3, 2
WIDTH = FEATURES + FUTURE + LATENT


def create_sequence_model(cell):
    inputs = keras.Input((None, WIDTH))
    return keras.Model(inputs, keras.layers.RNN(cell, return_sequences=True, dtype="float32")(inputs))


def infer_moments(cell, inputs):
    """Returns the posterior's mean and scale and the KL at the last step, inferred by varying the noise."""
    model, latents = create_sequence_model(cell), []
    for noise in (0, 1):
        inputs = inputs.copy()
        inputs[:, -1, -LATENT:] = noise
        _, latent, kl = cell.split(model(inputs).numpy()[:, -1])
        latents.append(latent)
    return latents[0], latents[1] - latents[0], kl


@pytest.mark.parametrize("latent_sees_inputs", [False, True])
def test_kl_is_against_prior_without_future_input(draw_normal, latent_sees_inputs):
    cell = VariationalGRUCell(UNITS, LATENT, FUTURE, latent_sees_inputs=latent_sees_inputs)
    inputs = draw_normal(5, 3, WIDTH)
    mean, scale, kl = infer_moments(cell, inputs)
    state = cell.split(create_sequence_model(cell)(inputs).numpy()[:, -2])[0]
    prior = state @ cell.prior_from_state.kernel.numpy() + cell.prior_from_state.bias.numpy()
    if latent_sees_inputs:
        prior += inputs[:, -1, :FEATURES] @ cell.prior_from_inputs.kernel.numpy()
    prior_mean = prior[:, :LATENT]
    prior_scale = np.logaddexp(0, prior[:, LATENT : 2 * LATENT]) + cell.gaussian.min_scale
    terms = np.log(prior_scale / scale) + (scale**2 + (mean - prior_mean) ** 2) / (2 * prior_scale**2) - 0.5
    np.testing.assert_allclose(kl, terms.sum(axis=1), rtol=1e-3, atol=1e-4)


def test_future_affects_state_through_latent_and_no_earlier_step(draw_normal):
    cell, inputs = VariationalGRUCell(UNITS, LATENT, FUTURE), draw_normal(2, 4, WIDTH)
    model, changed = create_sequence_model(cell), inputs.copy()
    changed[:, 2, FEATURES:-LATENT] += 1
    for before, after in zip(cell.split(model(inputs).numpy()), cell.split(model(changed).numpy()), strict=True):
        np.testing.assert_array_equal(before[:, :2], after[:, :2])
        assert (before[:, 2] != after[:, 2]).all()


@pytest.mark.slow
def test_user_model_trains_and_is_saved(draw_normal, tmp_path):
    cell = VariationalGRUCell(UNITS, LATENT, FUTURE, latent_sees_inputs=True, layer_norm=True)
    inner = create_sequence_model(cell)
    states, _, kl = cell.split(inner.output)
    model = keras.Model(inner.input, [keras.layers.Dense(1)(states), kl])
    model.compile(keras.optimizers.Adam(0.03), ["mse", "mae"], jit_compile=False)
    inputs = draw_normal(32, 4, WIDTH)
    losses = model.fit(inputs, [inputs[..., :1], np.zeros((32, 4))], batch_size=1, epochs=4, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 3
    model.save(tmp_path / "model.keras")
    for loaded, original in zip(keras.saving.load_model(tmp_path / "model.keras")(inputs), model(inputs), strict=True):
        np.testing.assert_allclose(loaded, original, atol=1e-6)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_kl_is_not_rounded_under_mixed_precision(draw_normal, policy):
    cell = VariationalGRUCell(UNITS, LATENT, FUTURE, dtype=policy)
    kl = cell.split(create_sequence_model(cell)(draw_normal(2, 3, WIDTH)).numpy())[2]
    assert kl.dtype == np.float32
    assert np.isfinite(kl).all()
    assert (kl != kl.astype(np.float16)).any()


def test_too_narrow_inputs_are_rejected(draw_normal):
    with pytest.raises(ValueError, match="only 5 wide"):
        keras.layers.RNN(VariationalGRUCell(UNITS, LATENT, FUTURE))(draw_normal(1, 2, FUTURE + LATENT))
