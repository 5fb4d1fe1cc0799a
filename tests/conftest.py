"""Shared fixtures (a toy corpus, models trained on it, command runners) and the `--quick` test tier."""

import contextlib
import functools
import gc
import io
import json
import logging
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from filelock import FileLock

import latent_chat
from latent_chat.__main__ import main
from latent_chat.command import GC_THRESHOLD
from latent_chat.config import MODEL_NAMES

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"  # Otherwise each test process reserves all of a GPU's memory.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
gc.set_threshold(GC_THRESHOLD)

TOY_REPLIES = {
    "Where shall we go?": ["Let's walk to the beach.", "The museum is open today.", "I don't know, do you?"],
    "How are you?": ["Fine, thanks!"],
    "Do you like tea?": ["No, I drink coffee."],
    "Who is there?": ["Only the cat."],
    "Did the parcel come?": ["Some asshole stole it."],
}

# Every setting that a test depends on is explicit, so that a change to a default breaks no test.
TINY_SETTINGS = {
    "embedding_size": 24,
    "encoder_size": 12,
    "hidden_size": 32,
    "attention_size": 8,
    "latent_size": 4,
    "future_size": 10,
    "clusters": 3,
    "dropout": 0.05,
    "softmax_samples": 0,
    "auxiliary_weight": 0.5,
    "kl_anneal_steps": 1000,
    "batch_size": 16,
    "learning_rate": 0.02,
    "warmup_steps": 10,
    "validate_every": 100,
    "patience": 0,
    "no_repeat_ngram": 2,
    "word_bonus": 0.0,
    "min_conversation_count": 1,
}

SLOW_FIXTURES = {"get_trained_model", "start_python", "create_model"}
# The slow tests of these baselines are extended. They share their training step and search with the other models.
EXTENDED_MODELS = "cvae", "mmi", "hgfu", "manm"


class ToyCorpus(NamedTuple):
    replies: dict
    data: Path
    config: Path
    steps: int

    def get_train_arguments(self, model, output_directory):
        """Returns the command line equivalent to `get_trained_model(model)`, without `--steps`."""
        return ["train", "--model", model, "--data", self.data, "--config", self.config, "--out", output_directory]


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def error(self):
        """The error message, after asserting status 2, no output, no traceback and one error on the last line."""
        lines = self.stderr.splitlines()
        assert (self.status, self.stdout) == (2, ""), self.stderr
        assert [line for line in lines if ": error: " in line or "Traceback" in line] == lines[-1:] != []
        return lines[-1]


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="deselect the slow tests; the rest take about a minute")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Assigns each file to one xdist worker, marks the users of `SLOW_FIXTURES` as slow, and selects the tier."""
    config.option.markexpr = config.option.markexpr or "not extended"
    if config.getoption("quick"):
        config.option.markexpr = f"not slow and ({config.option.markexpr})"
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        is_training = "get_trained_model" in item.fixturenames or item.get_closest_marker("slow")
        if is_training and parameters.get("model_name", parameters.get("name")) in EXTENDED_MODELS:
            item.add_marker(pytest.mark.extended)
        if SLOW_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}-{item.path.stem}"))


@pytest.fixture(scope="session", autouse=True)
def isolated_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LATENT_CHAT_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def unoptimized_graphs():
    """Optimizing a tiny model's graphs takes longer than running them. Exports and subprocesses are still optimized."""
    if tensorflow := sys.modules.get("tensorflow"):
        tensorflow.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


@pytest.fixture(scope="session")
def sample_data_directory():
    """A directory of third-party sample files, which are not in the repository."""
    if "LATENT_CHAT_TEST_DATA" not in os.environ:
        pytest.skip("LATENT_CHAT_TEST_DATA is not set")
    return Path(os.environ["LATENT_CHAT_TEST_DATA"])


@pytest.fixture(params=MODEL_NAMES)
def model_name(request):
    return request.param


@pytest.fixture(scope="session")
def tiny_settings():
    return TINY_SETTINGS


@pytest.fixture(scope="session")
def toy_corpus(tmp_path_factory):
    directory = tmp_path_factory.mktemp("toy")
    lines = [f"{query}\t{reply}\n" for query, replies in TOY_REPLIES.items() for reply in replies]
    (directory / "toy.tsv").write_text("".join(lines * 10))
    (directory / "tiny.json").write_text(json.dumps(TINY_SETTINGS))
    return ToyCorpus(TOY_REPLIES, directory / "toy.tsv", directory / "tiny.json", steps=300)


@pytest.fixture(scope="session")
def get_trained_model(toy_corpus, tmp_path_factory, worker_id):
    """Returns the result of `fit` on the toy corpus. All workers share it, so copy its run before modifying it."""
    base_directory = tmp_path_factory.getbasetemp()
    shared_directory = base_directory if worker_id == "master" else base_directory.parent

    @functools.cache
    def train_model(model):
        run = shared_directory / f"trained-{model}"
        with FileLock(run.with_suffix(".lock")):
            if not (export := run / "saved_model/1").exists():
                return latent_chat.fit(model, toy_corpus.data, out=run, steps=toy_corpus.steps, **TINY_SETTINGS)
        replier = latent_chat.load(export)
        replier.run, replier.export = run, export
        return replier

    return train_model


@pytest.fixture(scope="session")
def read_metrics():
    """Returns the rows of `metrics.jsonl` in a run directory."""
    return lambda directory: [json.loads(line) for line in (directory / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def run_command():
    """Runs `latent-chat ARGUMENTS` in this process and returns a `CommandResult`."""

    def run_in_process(*arguments, stdin=""):
        stdout, stderr, status = io.StringIO(), io.StringIO(), 0
        logger = logging.getLogger("latent_chat")
        original_levels = {affected: affected.level for affected in (logger, logging.getLogger())}
        try:
            with (
                contextlib.redirect_stdout(stdout),
                contextlib.redirect_stderr(stderr),
                mock.patch("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(stdin.encode())), "utf-8")),
                mock.patch.multiple(logger, handlers=logger.handlers, propagate=logger.propagate),
            ):
                main(list(map(str, arguments)))
        except SystemExit as system_exit:
            status = system_exit.code
        finally:
            for affected, level in original_levels.items():
                affected.setLevel(level)
        return CommandResult(status, stdout.getvalue(), stderr.getvalue())

    return run_in_process


@pytest.fixture(scope="session")
def start_python(isolated_cache):
    """Starts `python ARGUMENTS` without this process's TensorFlow log level and Keras backend."""

    def start_process(*arguments, cwd=None):
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("TF_CPP", "KERAS"))}
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [sys.executable, *map(str, arguments)], cwd=cwd, env=environment, encoding="utf-8", **streams
        )

    return start_process


@pytest.fixture(scope="session")
def run_python(start_python):
    """Runs `python ARGUMENTS` until it exits and returns a `CommandResult`."""

    def run_process(*arguments, cwd=None):
        with start_python(*arguments, cwd=cwd) as process:
            try:
                stdout, stderr = process.communicate(timeout=900)
            finally:
                process.kill()
        return CommandResult(process.returncode, stdout, stderr)

    return run_process
