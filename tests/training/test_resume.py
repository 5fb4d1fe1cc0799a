"""A run that is interrupted by a signal and resumed, compared with an uninterrupted one."""

import shutil
import signal
import time
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow  # noqa: F401 (so that `unoptimized_graphs` applies when this file runs alone)

MODEL = "vad"  # It has the most state to resume: dropout, Gaussian noise and a KL weight.
# Graph optimization changes rounding, so the subprocess disables it as the test process does.
UNOPTIMIZED_MAIN = """
import tensorflow as tf
from latent_chat.__main__ import main

tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
main()
"""


def find_newest_checkpoint(run):
    return max((run / "checkpoints").glob("*.npz"))


@pytest.fixture(scope="module")
def scenario(toy_corpus, get_trained_model, run_command, start_python, tmp_path_factory):
    """Interrupts a run, moves it, adds a truncated newer checkpoint, and resumes it."""
    directory = tmp_path_factory.mktemp("resume")
    uninterrupted_run = get_trained_model(MODEL).run
    arguments = [*toy_corpus.get_train_arguments(MODEL, directory / "original"), "--steps", toy_corpus.steps]
    with start_python("-c", UNOPTIMIZED_MAIN, *arguments) as process:
        try:
            while process.poll() is None and not (directory / "original/metrics.jsonl").exists():
                time.sleep(0.01)
            process.send_signal(signal.SIGSTOP)  # The process keeps the lock and cannot finish.
            concurrent_result = run_command(*arguments)
            process.send_signal(signal.SIGTERM)
            process.send_signal(signal.SIGCONT)
            _, stderr = process.communicate(timeout=300)
        finally:
            process.kill()

    run = (directory / "original").rename(directory / "moved[1]")
    interrupted_step = int(find_newest_checkpoint(run).stem)
    final_checkpoint = find_newest_checkpoint(uninterrupted_run)
    (run / "checkpoints" / final_checkpoint.name).write_bytes(final_checkpoint.read_bytes()[:5000])
    return SimpleNamespace(
        concurrent_result=concurrent_result,
        interrupted_status=process.returncode,
        interrupted_stderr=stderr,
        interrupted_step=interrupted_step,
        resumed_result=run_command(*toy_corpus.get_train_arguments(MODEL, run), "--steps", toy_corpus.steps),
        runs=(run, uninterrupted_run),
    )


def test_concurrent_training_is_refused(scenario):
    assert "is being trained by another process" in scenario.concurrent_result.error


def test_sigterm_saves_a_checkpoint_and_explains_resuming(scenario, toy_corpus):
    assert scenario.interrupted_status == 130
    assert 0 < scenario.interrupted_step < toy_corpus.steps
    assert f"Saved step {scenario.interrupted_step}. Run the same command" in scenario.interrupted_stderr
    assert "Traceback" not in scenario.interrupted_stderr


def test_truncated_checkpoint_falls_back_to_the_previous_one(scenario):
    assert scenario.resumed_result.status == 0
    assert "is corrupt; trying the previous checkpoint" in scenario.resumed_result.stderr
    assert f"from step {scenario.interrupted_step}." in scenario.resumed_result.stderr


def test_resumed_run_has_identical_weights_and_optimizer_state(scenario):
    resumed_file, expected_file = map(find_newest_checkpoint, scenario.runs)
    with np.load(resumed_file) as resumed, np.load(expected_file) as expected:
        assert resumed.files == expected.files
        assert [name for name in expected if not np.array_equal(resumed[name], expected[name])] == ["note"]


def test_resumed_run_has_identical_schedule(scenario, read_metrics):
    resumed, expected = ([(row["step"], row["learning_rate"]) for row in read_metrics(run)] for run in scenario.runs)
    assert resumed == expected


@pytest.mark.extended
def test_more_steps_continue_a_finished_run_in_another_precision(
    toy_corpus, get_trained_model, run_command, read_metrics, tmp_path
):
    run = shutil.copytree(get_trained_model("seq2seq").run, tmp_path / "run")
    original_rows, original_export = read_metrics(run), (run / "saved_model/1/saved_model.pb").read_bytes()
    options = "--steps", toy_corpus.steps + 100, "--set", "precision=bfloat16"
    result = run_command(*toy_corpus.get_train_arguments("seq2seq", run), *options)
    assert result.status == 0
    assert "bfloat16" in result.stderr.splitlines()[0]
    *earlier_rows, last_row = read_metrics(run)
    assert (earlier_rows, last_row["step"]) == (original_rows, toy_corpus.steps + 100)
    assert last_row["train_nll"] == pytest.approx(original_rows[-1]["train_nll"], abs=0.05)
    assert (run / "saved_model/1/saved_model.pb").read_bytes() == original_export
    assert (run / "saved_model/2").is_dir()
