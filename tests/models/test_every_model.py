"""Properties of every built-in model, with random weights."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf

from latent_chat.config import MODEL_NAMES, Settings
from latent_chat.decoding.beam_search import beam_search
from latent_chat.decoding.constraints import Constraints
from latent_chat.models import get_model_class
from latent_chat.text.tokens import END, FIRST_WORD, START


def assert_same_terms(actual, expected, rows=slice(None)):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name][rows], expected[name][rows], rtol=1e-4, err_msg=name)


def test_every_model_name_creates_a_class_of_that_kind(model_name):
    assert get_model_class(Settings(model=model_name)).kind == model_name


@pytest.mark.parametrize("training", [False, True])
def test_padding_changes_no_loss(model_name, create_model, batch, compute_terms, training):
    model, padded = create_model(model_name), [tf.pad(side, [[0, 0], [0, 3]]) for side in batch]
    assert_same_terms(compute_terms(model, *padded, training=training), compute_terms(model, *batch, training=training))


def test_loss_of_example_depends_only_on_that_example(model_name, create_model, batch, compute_terms):
    model, (query, reply) = (
        create_model(model_name, matching_weight=0),
        batch,
    )  # Matching is against the other examples.
    before = compute_terms(model, query, reply)
    after = compute_terms(model, tf.gather(query, [0, 2, 0]), tf.gather(reply, [0, 1, 1]))
    assert_same_terms(after, before, rows=0)
    assert after["nll"][1] != pytest.approx(before["nll"][1], rel=1e-4)


def test_padding_row_does_not_count(model_name, create_model, batch, compute_terms):
    model, padded = create_model(model_name), [tf.pad(side, [[0, 2], [0, 0]]) for side in batch]
    sums = model.sum_loss_terms(*padded, tf.constant([1, 2]))
    expected_sums = {name: values[:3].sum() for name, values in compute_terms(model, *padded).items()}
    loss = (
        expected_sums["nll"]
        + expected_sums.get("kl", 0)
        + model.settings.auxiliary_weight * expected_sums.get("auxiliary", 0)
    )
    loss += model.settings.matching_weight * expected_sums.get("matching", 0)
    assert (float(sums["example_count"]), float(sums["token_count"])) == (3, 10)
    assert float(sums["loss"]) == pytest.approx(loss, rel=1e-5)


def test_search_scores_equal_stepwise_scores(model_name, create_model, batch, create_request, compute_stepwise_nll):
    model = create_model(model_name)
    request, ids = create_request(batch[0], count=2), tf.range(model.vocabulary_size)
    allowed = (ids >= FIRST_WORD) | (ids == END)
    constraints = Constraints.create(allowed.numpy(), ids.numpy() >= FIRST_WORD, request.length, no_repeat_ngram=2)
    starts, memory = model.start(request._replace(allowed=allowed))
    actual = beam_search(lambda rows: partial(model.step, memory=memory.gather(rows)), starts, constraints, 3, 2.0)
    assert actual.log_likelihoods.numpy().min() > -1000
    for beam in (0, 2):
        expected = -compute_stepwise_nll(model, starts, memory, tf.reshape(actual.tokens[:, :, beam], [6, -1]))
        np.testing.assert_allclose(actual.log_likelihoods[:, :, beam].numpy().ravel(), expected, rtol=1e-4)


@pytest.mark.slow
def test_keras_fit_trains_and_keras_file_restores(model_name, create_model, batch, compute_terms, tmp_path):
    model = create_model(model_name, adapted=False, softmax_samples=15)
    before = {weight.path: weight.numpy() for weight in model.trainable_weights}
    model.compile()
    losses = model.fit(tf.data.Dataset.from_tensors(batch).repeat(20), epochs=3, verbose=0).history["nll"]
    assert losses[-1] < losses[0] / 2
    assert [weight.path for weight in model.trainable_weights if (weight.numpy() == before[weight.path]).all()] == []

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert (type(loaded), loaded.settings) == (type(model), model.settings)
    assert len(loaded.weights) == len(model.weights)  # Tied tables stay tied.
    assert int(loaded.steps_taken) == int(loaded.optimizer.iterations) == 60
    assert_same_terms(compute_terms(loaded, *batch, training=True), compute_terms(model, *batch, training=True))


def test_weight_paths_are_unique(model_name, create_model):
    model = create_model(model_name)
    assert len({weight.path for weight in model.weights}) == len(model.weights)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model_name", "precision"),
    [*((name, "bfloat16") for name in MODEL_NAMES), ("dcvae", "float16"), ("vad", "float16")],
)
def test_mixed_precision_keeps_losses_in_float32_and_trains(model_name, create_model, batch, compute_terms, precision):
    model, exact = (
        create_model(model_name, precision, softmax_samples=15),
        compute_terms(create_model(model_name), *batch),
    )
    before = compute_terms(model, *batch)
    assert model.embedding.compute_dtype == precision
    for name, values in before.items():
        assert values.dtype == np.float32
        np.testing.assert_allclose(values, exact[name], rtol=0.05, atol=0.05, err_msg=name)

    model.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.02), initial_scale=256.0))
    model.train_step(batch)
    model.train_step(batch)
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    assert compute_terms(model, *batch)["nll"].sum() < 0.95 * before["nll"].sum()


@pytest.mark.parametrize("name", ["dcvae", "vad"])
def test_default_models_read_earlier_turns_and_their_roles(name, create_model, batch, compute_terms):
    queries = [[8, END, 5, 6, START, 7, END], [8, END, 5, 6, START, 9, END], [8, END, 5, 6, START, 7, START]]
    model, reply = create_model(name), batch[1][:1]
    nll = [compute_terms(model, tf.constant([query]), reply)["nll"][0] for query in queries]
    assert np.diff(np.sort(nll)).min() > 1e-4
