import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

SEED = tf.constant([1, 2])


def evaluate_tensor(model, tensor, query, reply):
    return keras.Model(model.input, tensor)({"query": query, "reply": reply, "seed": SEED}).numpy()


@pytest.mark.parametrize("follows_paper", [False, True])
def test_stepwise_nll_equals_teacher_forced_nll_when_posterior_equals_prior(
    create_model, batch, compute_terms, create_request, compute_stepwise_nll, follows_paper
):
    model = create_model("vad", context_feed=follows_paper, latent_sees_words=not follows_paper)
    cell = model.decoder.cell
    cell.posterior_from_state.set_weights(cell.prior_from_state.get_weights())
    kernel = np.zeros(cell.posterior_from_inputs.kernel.shape)
    if not follows_paper:
        kernel[: cell.feature_size] = cell.prior_from_inputs.kernel.numpy()
    cell.posterior_from_inputs.kernel.assign(kernel)
    starts, memory = model.start(create_request(batch[0]))
    starts.state["noise"] = model.noise(batch[1], SEED)[:, None]
    forced = compute_terms(model, *batch)
    np.testing.assert_allclose(compute_stepwise_nll(model, starts, memory, batch[1]), forced["nll"], rtol=1e-4)
    np.testing.assert_allclose(forced["kl"], 0, atol=1e-5)


@pytest.mark.parametrize("window", [0, 2])
def test_sbow_loss_is_nll_of_later_words(create_model, batch, compute_terms, window):
    model = create_model("vad", sbow_window=window, tie_embeddings=False)
    features = evaluate_tensor(model, model.sbow_features.output, *batch)
    nll = -log_softmax(features @ model.sbow_softmax.kernel.numpy().T + model.sbow_softmax.bias.numpy(), axis=-1)
    for row, loss in enumerate(compute_terms(model, *batch)["auxiliary"]):
        words = np.trim_zeros(batch[1][row].numpy())
        later = [nll[row, time, words[time + 1 :]] for time in range(len(words) - 1)]
        assert loss == pytest.approx(sum(bag[:window].mean() if window else bag.sum() for bag in later), rel=1e-4)


@pytest.mark.parametrize("latent_sees_words", [False, True])
def test_posterior_sees_current_word_only_with_latent_sees_words(create_model, batch, latent_sees_words):
    model, query = create_model("vad", latent_sees_words=latent_sees_words), batch[0][:1]
    original, other_first, other_second = (
        evaluate_tensor(model, model.sbow_features.input, query, tf.constant([reply]))[0, 0]
        for reply in ([10, 11, 3], [15, 11, 3], [10, 15, 3])
    )
    assert (original != other_second).all()
    assert (original != other_first).any() == latent_sees_words


def test_temperature_scales_prior_noise(create_model, batch, create_request):
    starts, _ = create_model("vad").start(create_request(batch[0], count=200, temperature=tf.constant([0, 0.5, 2])))
    assert starts.state["noise"].numpy().std(axis=(1, 2, 3)) == pytest.approx([0, 0.5, 2], rel=0.05)
    assert starts.alike.numpy().tolist() == [True, False, False]
