"""`train` on a run directory with missing, corrupt or foreign files, and after divergence."""

import json
import re
import shutil
from pathlib import Path

import pytest

import latent_chat
from latent_chat.config import Settings
from latent_chat.storage.manifest import RunIdentity
from latent_chat.storage.run_directory import RunDirectory, find_run
from latent_chat.training import callbacks, trainer


@pytest.fixture
def run(get_trained_model, tmp_path):
    return shutil.copytree(get_trained_model("seq2seq").run, tmp_path / "run")


@pytest.fixture
def train(toy_corpus, run_command):
    """Runs the command that trained the `run` fixture."""

    def run_training(directory, *options):
        return run_command(*toy_corpus.get_train_arguments("seq2seq", directory), "--steps", toy_corpus.steps, *options)

    return run_training


@pytest.mark.parametrize(
    "break_checkpoint", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["missing", "empty"]
)
def test_run_without_a_valid_checkpoint_is_not_restarted(run, train, break_checkpoint):
    for path in (run / "checkpoints").iterdir():
        break_checkpoint(path)
    best_weights = (run / "best.npz").read_bytes()
    assert f"latent-chat train --init {run} --out {run}-2 " in train(run).error
    assert (run / "best.npz").read_bytes() == best_weights

    (run / "best.npz").write_bytes(b"")
    assert "train again with another --out" in train(run).error


def test_train_repairs_best_weights_vocabulary_and_export(run, train):
    vocabulary, graph = (run / "vocabulary.json").read_bytes(), run / "saved_model/1/saved_model.pb"
    (run / "vocabulary.json").unlink()
    (run / "best.npz").write_bytes(b"")
    (run / "checkpoints/._000000300.npz").write_bytes(b"")
    graph.write_bytes(graph.read_bytes()[:1000])

    result = train(run)
    assert result.status == 0, result.stderr
    assert "Only the cat." in result.stdout or "The museum is open today." in result.stdout
    assert (run / "vocabulary.json").read_bytes() == vocabulary
    assert RunDirectory(run).load_best_weights()[1].metrics["step"] == 300
    assert [path.name for path in run.glob("saved_model/[0-9]*")] == ["1"]


def test_foreign_vocabulary_of_equal_size_is_refused_until_train_rebuilds_it(run, train, run_command):
    original = (run / "vocabulary.json").read_text()
    foreign = json.loads(original)
    foreign["tokens"][-2:] = foreign["tokens"][:-3:-1]
    (run / "vocabulary.json").write_text(json.dumps(foreign))
    for arguments in ["export", run], ["reply", run, "Hello"], ["train", "--init", run, "--out", run / "new"]:
        assert re.search("vocabulary.json belongs to another run; repeat .* train", run_command(*arguments).error)
    assert train(run).status == 0
    assert (run / "vocabulary.json").read_text() == original


def test_foreign_best_weights_are_refused(run):
    manifest = RunDirectory(run).manifest
    shutil.copy(Path(__file__).parents[1] / "released/format_1/seq2seq/best.npz", run)
    assert manifest.vocabulary_digest
    with pytest.raises(latent_chat.InputError, match=r"best\.npz belongs to another run"):
        latent_chat.load(run)


def test_run_without_weights_is_replaced_unless_it_is_locked(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    empty_run = RunDirectory(shutil.copytree(run, tmp_path / "runs/seq2seq", ignore=shutil.ignore_patterns("*.npz")))
    identity = RunIdentity(Settings(model="seq2seq"), ["model"], "other data")
    assert find_run(None, identity).path.name == "seq2seq"
    with empty_run.acquire_lock():
        assert find_run(None, identity).path.name == "seq2seq-2"


@pytest.mark.slow
def test_diverged_run_exports_nothing_and_leaves_no_weights_in_the_way(train, tmp_path, monkeypatch):
    monkeypatch.setattr(callbacks, "CHECKPOINT_INTERVAL_SECONDS", 0)
    error = train(tmp_path, "--set", "learning_rate=100").error
    assert "diverged" in error
    assert "--set learning_rate=0.004" in error
    assert not (tmp_path / "saved_model").exists()
    assert not RunDirectory(tmp_path).has_weights


def test_advised_learning_rate_resumes_a_run_that_diverged_after_a_validation(run, train, read_metrics, monkeypatch):
    assert "learning_rate was 0.02" in train(run, "--set", "learning_rate=0.004").error
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "DIVERGENCE_MARGIN", -100)
        advice = train(run, "--steps", 310).error.partition("such as ")[2].split()

    assert train(run, "--steps", 310, *advice).status == 0
    assert [row["step"] for row in read_metrics(run)] == [100, 200, 300, 310]
    assert RunDirectory(run).manifest.settings.learning_rate == 0.004
    assert "learning_rate was 0.004" in train(run).error


@pytest.mark.extended
def test_training_survives_a_closed_stderr(toy_corpus, start_python, tmp_path):
    with start_python(
        "-m", "latent_chat", *toy_corpus.get_train_arguments("seq2seq", tmp_path), "--steps", 3
    ) as process:
        process.stderr.close()
        assert "> " in process.stdout.read()
    assert (tmp_path / "saved_model/1").exists()
