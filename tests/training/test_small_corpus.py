"""A small corpus: held-out rows choose the step count, and the model is then retrained on all rows."""

import itertools
import signal
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import latent_chat
from latent_chat.storage.model_card import ModelCard
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.training import session

pytestmark = pytest.mark.slow

WORDS = ["apples", "books", "candles", "drums", "eggs", "forks", "gloves", "hats", "kites", "lamps", "maps", "nails"]


def create_conversations():
    """Each reply is random, so a model can memorize the training rows but cannot predict a held-out one."""
    rng = np.random.default_rng(0)
    return [
        [{"role": "user", "content": " ".join(query)}, {"role": "assistant", "content": " ".join(rng.choice(WORDS, 4))}]
        for query in itertools.permutations(WORDS, 2)
    ]


@pytest.fixture(scope="module")
def scenario(tiny_settings, tmp_path_factory):
    """Calls `fit` three times: it is interrupted at the fifth step of the refit, resumes, and finds nothing to do."""
    directory, calls = tmp_path_factory.mktemp("small"), []
    settings = tiny_settings | {"validate_every": 20, "patience": 3}
    create_step_function = session.create_step_function

    def create_recording_step_function(model, context):
        run_step = create_step_function(model, context)

        def record_step(contexts, replies, learning_rate):
            step = int(model.optimizer.iterations.numpy()) + 1
            calls[-1].append(SimpleNamespace(step=step, contexts=contexts.numpy(), reply_shape=tuple(replies.shape)))
            if step == 5 < len(calls[-1]):
                signal.raise_signal(signal.SIGTERM)
            return run_step(contexts, replies, learning_rate)

        return record_step

    def fit():
        calls.append([])
        return latent_chat.fit("seq2seq", create_conversations(), out=directory, steps=2000, **settings)

    with mock.patch.object(session, "create_step_function", create_recording_step_function):
        with pytest.raises(KeyboardInterrupt, match="Saved step 5"):
            fit()
        results = fit(), fit()
    return SimpleNamespace(run=directory, calls=calls, results=results)


def count_distinct_contexts(steps):
    return len({tuple(row) for step in steps for row in step.contexts if row.any()})


def test_held_out_rows_choose_the_step_count_and_are_reported(scenario, read_metrics):
    rows = read_metrics(scenario.run)
    best_row = min(rows, key=lambda row: row["valid_perplexity"])
    assert rows.index(best_row) == len(rows) - 4
    assert best_row["valid_perplexity"] > 5  # The true value is 12^(4/5) = 7.3; memorized rows would approach 1.
    assert ModelCard.read(scenario.results[0].export).validation == best_row


def test_refit_resumes_and_trains_on_all_rows_for_that_step_count(scenario, read_metrics):
    arrays, metadata = RunDirectory(scenario.run).load_best_weights()
    selection_steps = scenario.calls[0][: read_metrics(scenario.run)[-1]["step"]]
    refit_steps = scenario.calls[0][len(selection_steps) :] + scenario.calls[1]
    assert [call.step for call in refit_steps] == list(range(1, metadata.metrics["step"] + 1))
    assert count_distinct_contexts(selection_steps) < count_distinct_contexts(refit_steps) == 132
    assert [int(array) for name, array in arrays.items() if name.endswith("steps_taken")] == [len(refit_steps)]
    assert metadata.is_refit


def test_both_passes_have_the_same_batch_shape(scenario):
    assert len({(call.contexts.shape, call.reply_shape) for call in itertools.chain(*scenario.calls)}) == 1


def test_repeated_call_trains_and_exports_nothing(scenario):
    assert scenario.calls[2] == []
    assert scenario.results[0].export == scenario.results[1].export == scenario.run / "saved_model/1"
    assert not (scenario.run / "checkpoints/refit").exists()
