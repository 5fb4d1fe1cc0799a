"""What a run reports: metrics.jsonl, the perplexity, TensorBoard and warnings."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from latent_chat.config import TextSettings
from latent_chat.corpus import Corpus
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.text.prepared import prepare
from latent_chat.training.batching import Batches
from latent_chat.training.display import ValidationReport, diagnose_model
from latent_chat.training.state import TrainingState
from latent_chat.training.validation import Validator

# The seven toy replies have 45 tokens with their ENDs, and three of them are a uniform choice among three.
MIN_PERPLEXITY = math.exp(3 * math.log(3) / 45)


def read_series(directory, tag):
    events = EventAccumulator(str(directory)).Reload().Tensors(tag)
    return {event.step: tf.make_ndarray(event.tensor_proto).item() for event in events}


def test_metrics_have_a_row_per_interval(model_name, get_trained_model, read_metrics):
    rows = read_metrics(get_trained_model(model_name).run)
    assert [row["step"] for row in rows] == [100, 200, 300]
    assert 0 < rows[0]["seconds"] < rows[1]["seconds"] < rows[2]["seconds"]
    assert all(row["words_per_s"] > 0 and row["train_kl"] >= 0 for row in rows)


def test_perplexity_is_an_upper_bound(model_name, get_trained_model, toy_corpus):
    trained = TrainedRun(RunDirectory(get_trained_model(model_name).run))
    settings = TextSettings(**trained.manifest.settings.model_dump(include=set(TextSettings.model_fields)))
    examples = prepare(Corpus(toy_corpus.data), None, settings).train
    validator = Validator(trained.model, Batches(examples.contexts, examples.replies, 16, settings.max_reply_length))
    metrics = validator.compute_metrics()
    np.testing.assert_array_equal(validator.compute_row_losses().token_counts, examples.replies.lengths + 1)
    assert metrics["valid_perplexity"] > 0.99 * MIN_PERPLEXITY
    assert math.log(metrics["valid_perplexity"]) == pytest.approx(metrics["valid_nll"] + metrics["valid_kl"] * 7 / 45)
    if model_name == "seq2seq":  # Without a latent the bound is tight.
        assert (metrics["valid_perplexity"], metrics["valid_kl"]) == (pytest.approx(MIN_PERPLEXITY, abs=0.03), 0)


def test_tensorboard_has_metrics_and_sample_replies(get_trained_model, read_metrics):
    run = get_trained_model("dcvae").run
    for name in "train_nll", "train_kl":
        expected = {row["step"]: row[name] for row in read_metrics(run)}
        assert read_series(run / "tensorboard", name.replace("_", "/")) == pytest.approx(expected)
    samples = read_series(run / "tensorboard", "replies")[300]
    assert b"Where shall we go?" in samples
    assert b"The museum is open today." in samples


def test_perplexity_beyond_float32_is_clamped_for_tensorboard(tmp_path):
    row = {"step": 3, "valid_perplexity": 1e60, "valid_kl": 1900.0, "train_kl": 1.0, "words_per_s": 40.0}
    report = ValidationReport(tmp_path, SimpleNamespace(stream=iter), [], has_kl=True)
    report.on_validation_end(TrainingState(rows=[row]))
    report.close()
    assert read_series(tmp_path, "valid/perplexity") == {3: pytest.approx(1e38)}


def test_collapsed_latent_and_constant_reply_are_reported_with_a_remedy():
    assert diagnose_model(3.0, list("abca")) == diagnose_model(None, list("abca")) == []
    collapse_warning, constant_reply_warning = diagnose_model(0.001, list("aaaa"))
    assert "kl_anneal_steps" in collapse_warning
    assert "--steps" in constant_reply_warning
