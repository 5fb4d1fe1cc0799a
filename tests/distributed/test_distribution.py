"""Two logical CPU devices and two worker processes, compared with one device."""

import contextlib
import json
import socket
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from latent_chat.storage.run_directory import RunDirectory
from latent_chat.training.distribution import DistributedContext

RUN_STEPS = Path(__file__).with_name("run_steps.py")
MODELS = "dcvae", "vad"  # All models share one `train_step`. These two have a discrete and a Gaussian latent.


@pytest.fixture
def start_workers(start_python, monkeypatch):
    """Starts two workers on loopback, each with its own arguments."""
    with contextlib.ExitStack() as stack:

        def start_processes(*argument_lists):
            with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
                cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
            processes = []
            for index, arguments in enumerate(argument_lists):
                with monkeypatch.context() as patch:
                    task = {"type": "worker", "index": index}
                    patch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": task}))
                    processes.append(stack.enter_context(start_python(*arguments)))
                stack.callback(processes[-1].kill)
            return processes

        yield start_processes


def read_results(process):
    stdout, stderr = process.communicate(timeout=600)
    assert process.returncode == 0, stderr
    return json.loads(stdout)


@pytest.fixture(scope="module")
def single_device_results(start_python):
    with start_python(RUN_STEPS, 1, *MODELS) as process:
        return read_results(process)


def assert_equivalent_steps(actual, expected, model_names):
    assert (actual["replica_count"], expected["replica_count"]) == (2, 1)
    for name in model_names:
        assert actual[name]["losses"] == pytest.approx(expected[name]["losses"], rel=1e-5)
        assert actual[name]["update_norm"] == pytest.approx(0.5 * 0.1, rel=1e-3)  # learning rate times clip_norm
        assert actual[name]["reduced_array_count"] == actual[name]["weight_array_count"]  # one all-reduce each
        for weights in actual[name]["weights"]:
            np.testing.assert_allclose(weights, expected[name]["weights"][0], atol=1e-5)
    loss_with_shared_noise, loss = actual["noise_losses"]
    assert abs(loss - loss_with_shared_noise) > 1e-3
    assert actual["is_skipped"]


@pytest.mark.extended
def test_two_devices_match_one(single_device_results, start_python):
    with start_python(RUN_STEPS, 2, *MODELS) as process:
        assert_equivalent_steps(read_results(process), single_device_results, MODELS)


@pytest.mark.extended
def test_two_workers_match_one_device_and_all_reduce_no_integers(single_device_results, start_workers):
    for results in map(read_results, start_workers(*[(RUN_STEPS, 1, "dcvae")] * 2)):
        assert_equivalent_steps(results, single_device_results, ["dcvae"])
        assert results["broadcast"] == ["你好", 2**31 - 1, 2**31 - 1]
        assert results["reduced_dtypes"] == ["float64"]


@pytest.mark.extended
def test_chief_exits_when_a_worker_dies_and_the_same_commands_resume(toy_corpus, start_workers, read_metrics, tmp_path):
    data = tmp_path / "numbers.tsv"  # large enough to hold rows out, so the workers also run the refit
    data.write_text("".join(f"{'a ' * (n % 9)}b{' c' * (n // 9)}\t{'d ' * (n % 9)}e\n" for n in range(108)))
    runs = tmp_path / "chief", tmp_path / "worker"
    options = "--model", "seq2seq", "--data", data, "--config", toy_corpus.config, "--steps", 400
    commands = [("-m", "latent_chat", "train", *options, "--out", run) for run in runs]
    chief, worker = start_workers(*commands)
    while not any(runs[0].glob("checkpoints/*.npz")):
        assert chief.poll() is None, chief.stderr.read()
        time.sleep(0.01)
    worker.kill()
    _, stderr = chief.communicate(timeout=300)
    assert chief.returncode == 2
    assert "lost another worker (" in stderr
    assert "Traceback" not in stderr

    logs = [process.communicate(timeout=600)[1] for process in start_workers(*commands)]
    assert all("Resuming from step" in log for log in logs), logs
    assert [row["step"] for row in read_metrics(runs[0])] == [100, 200, 300, 400]
    assert RunDirectory(runs[0]).load_best_weights()[1].is_refit
    assert (runs[0] / "saved_model/1/saved_model.pb").exists()
    assert not runs[1].exists()


def test_only_communication_errors_are_reported_as_a_lost_worker():
    context = DistributedContext()
    context.is_multi_worker = True
    with pytest.raises(ConnectionError, match="Socket closed"), context.translate_peer_errors():
        raise tf.errors.UnavailableError(None, None, "Socket closed")
    with pytest.raises(tf.errors.ResourceExhaustedError), context.translate_peer_errors():
        raise tf.errors.ResourceExhaustedError(None, None, "out of memory")


def test_invalid_tf_config_is_named(toy_corpus, run_command, tmp_path, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", "{not json")
    assert "TF_CONFIG" in run_command(*toy_corpus.get_train_arguments("vad", tmp_path)).error
