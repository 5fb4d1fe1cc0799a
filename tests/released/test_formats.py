"""Runs and exports as the release of each format wrote them. They must always open, so never regenerate them."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import latent_chat
from latent_chat.config import MODEL_NAMES, Settings
from latent_chat.corpus import Corpus
from latent_chat.migrations import LATER_SETTINGS
from latent_chat.models import create_model, get_model_class
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage import checkpoints
from latent_chat.storage.digests import compute_export_digest, compute_vocabulary_digest
from latent_chat.storage.manifest import RunIdentity
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.training.initialization import map_vocabulary
from latent_chat.training.state import TrainingState

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format_{number}") for number in (1, 2))
RUNS = sorted(path.parent for path in Path(__file__).parent.glob("format_[12]/*/run.json"))
RECORDED_REPLIES = json.loads((FORMAT_2 / "replies.json").read_text("utf-8"))


def format_run_id(run):
    return f"{run.parent.name}/{run.name}"


def read_stored_manifest(run):
    return json.loads((run / "run.json").read_text())


def get_original_overrides(run):
    """Returns the settings that the command which trained the format 2 run `run` specified."""
    manifest = read_stored_manifest(run)
    return {name: manifest["asked"][name] for name in manifest["given"]}


def list_conflicts(run, overrides):
    identity = RunIdentity(Settings(**overrides), overrides, read_stored_manifest(run)["asked"]["training data"])
    return RunDirectory(run).list_conflicts(identity)


@pytest.fixture
def resumable_run(tmp_path):
    """A copy of the format 2 run that has a checkpoint, and the command that trained it, without its length."""
    run = shutil.copytree(FORMAT_2 / "vad", tmp_path / "old run")
    settings = [f"--set={name}={value}" for name, value in get_original_overrides(run).items()]
    return run, ["train", "--data", FORMAT_2 / "toy.tsv", "--out", run, *settings]


@pytest.mark.parametrize("run", RUNS, ids=format_run_id)
def test_manifest_keeps_its_settings_and_disables_later_ones(run):
    manifest = RunDirectory(run).manifest
    assert manifest.settings.model_dump(mode="json") == LATER_SETTINGS | read_stored_manifest(run)["settings"]
    assert (manifest.format, manifest.vocabulary_digest, manifest.default_steps) == (3, None, None)


def test_manifest_of_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(read_stored_manifest(FORMAT_2 / "vad") | {"format": 4}))
    with pytest.raises(latent_chat.InputError, match="upgrade latent-chat"):
        _ = RunDirectory(tmp_path).manifest


def test_manifest_is_written_with_the_stored_keys(tmp_path):
    RunDirectory(tmp_path).write_manifest(RunDirectory(FORMAT_2 / "vad").manifest)
    added_keys = {"vocabulary_digest", "default_steps", "diverged"}
    assert read_stored_manifest(tmp_path).keys() == read_stored_manifest(FORMAT_2 / "vad").keys() | added_keys
    assert RunDirectory(tmp_path).manifest == RunDirectory(FORMAT_2 / "vad").manifest


def test_identity_is_serialized_as_in_format_2():
    stored = read_stored_manifest(FORMAT_2 / "vad")
    settings = RunDirectory(FORMAT_2 / "vad").manifest.settings.replace(
        max_query_length=None, max_reply_length=None, language="auto"
    )
    identity = RunIdentity(settings, stored["given"], Corpus(FORMAT_2 / "toy.tsv").fingerprint())
    assert identity.to_json() == LATER_SETTINGS | stored["asked"]


@pytest.mark.parametrize("run", [FORMAT_1 / "dcvae", FORMAT_2 / "vad"], ids=["1", "2"])
def test_checkpoint_metadata_is_serialized_as_stored(run):
    _, metadata = checkpoints.load_arrays(run / "checkpoints/000000300.npz")
    state = TrainingState.from_json(metadata)
    assert (state.step, state.best_row["step"]) == (300, RunDirectory(run).load_best_weights()[1].metrics["step"])
    assert state.to_json() == metadata


@pytest.mark.parametrize(("release", "prefix"), [(FORMAT_1, "544d0ac7d1dbeb7c"), (FORMAT_2, "69d01a99506a4eda")])
def test_export_digest_equals_the_released_one(release, prefix):
    run = RunDirectory(release / "dcvae")
    arrays, _ = run.load_best_weights()
    assert compute_export_digest(run.manifest.settings, 5, run.vocabulary, arrays.values()).startswith(prefix)
    changed_settings = run.manifest.settings.replace(context_turns=2)
    assert not compute_export_digest(changed_settings, 5, run.vocabulary, arrays.values()).startswith(prefix)


def test_vocabulary_of_an_unredacted_run_is_marked_as_such(resumable_run):
    run = RunDirectory(resumable_run[0])
    assert run.vocabulary.privacy_level == 1
    run.write_manifest(run.manifest.model_copy(update={"settings": run.manifest.settings.replace(private=False)}))
    assert run.vocabulary.privacy_level == 0


def test_vocabulary_digest_is_stable():
    assert compute_vocabulary_digest(RunDirectory(FORMAT_2 / "vad").vocabulary).startswith("4d246ed7615dc880")


@pytest.mark.parametrize("model", ["dcvae", "vad"])
def test_original_command_still_matches_a_run_of_format_1(model):
    run, overrides = FORMAT_1 / model, get_original_overrides(FORMAT_2 / "vad") | {"model": model}
    assert Settings(**overrides).candidates != RunDirectory(run).manifest.settings.candidates
    assert (
        list_conflicts(run, overrides) == list_conflicts(run, overrides | {"variety": 0.8, "copy_words": False}) == []
    )
    assert list_conflicts(run, overrides | {"copy_words": True}) == ["its copy_words was False, not True"]
    assert list_conflicts(run, overrides | {"variety": 0.95}) == ["its variety was 0.8, not 0.95"]
    del overrides["dropout"]
    assert list_conflicts(run, overrides) == [f"its dropout was 0.05, not {Settings(**overrides).dropout}"]


def test_original_command_matches_a_run_of_format_2_unless_it_sets_a_later_setting():
    run, overrides = FORMAT_2 / "dcvae", get_original_overrides(FORMAT_2 / "dcvae")
    assert list_conflicts(run, overrides) == []
    assert list_conflicts(run, overrides | {"shortlist": 20}) == ["its shortlist was 0, not 20"]
    assert list_conflicts(run, overrides | {"context_turns": 4}) == ["its context_turns was 1, not 4"]


@pytest.mark.slow
@pytest.mark.parametrize("run", [*(FORMAT_1 / model for model in MODEL_NAMES), FORMAT_2 / "dcvae"], ids=format_run_id)
def test_run_replies(run):
    assert "Only the cat." in [reply.text for reply in latent_chat.load(run).reply("Who is there?")]


@pytest.mark.slow
@pytest.mark.parametrize("name", RECORDED_REPLIES)
def test_run_of_format_2_replies_as_recorded_and_answers_a_conversation_from_its_last_message(name):
    replier, messages = latent_chat.load(FORMAT_2 / name), list(RECORDED_REPLIES[name])
    reply_lists = replier.reply_batch(messages)
    for replies, recorded in zip(reply_lists, RECORDED_REPLIES[name].values(), strict=True):
        assert [(reply.text, reply.keyword) for reply in replies] == [(row["text"], row["keyword"]) for row in recorded]
        assert [reply.score for reply in replies] == pytest.approx([row["score"] for row in recorded], rel=1e-3)

    history = [{"role": "user", "content": messages[0]}, {"role": "assistant", "content": messages[1]}]
    assert replier.reply_batch([*history, {"role": "user", "content": message}] for message in messages) == reply_lists


@pytest.mark.slow
@pytest.mark.parametrize("release", [FORMAT_1, FORMAT_2], ids=["1", "2"])
def test_export_answers_a_message_and_a_conversation(release, tmp_path):
    shutil.unpack_archive(release / "export.tar.xz", tmp_path, filter="data")
    turns = [("user", "Who is there?"), ("assistant", "Only the cat."), ("user", "How are you?")]
    conversation = [{"role": role, "content": text} for role, text in turns]
    reply_lists = latent_chat.load(tmp_path).reply_batch(["Who is there?", conversation])
    assert [replies[0].text for replies in reply_lists] == ["Only the cat.", "Fine, thanks!"]


@pytest.mark.slow
def test_checkpoint_of_format_1_restores_the_optimizer():
    run = RunDirectory(FORMAT_1 / "dcvae")
    trained = TrainedRun(run)
    assert trained.create_card(5).digest.startswith("544d0ac7d1dbeb7c")
    trained.model.compile()
    assert checkpoints.restore_checkpoint(run.checkpoint_directory, trained.model)["step"] == 300
    assert trained.model.optimizer.iterations.numpy() == 300


@pytest.mark.slow
def test_run_of_format_2_resumes_with_its_own_settings_and_vocabulary(resumable_run, run_command, read_metrics):
    run, arguments = resumable_run
    result = run_command(*arguments, "--steps", 320)
    assert result.status == 0, result.stderr
    assert "Resuming from step 300." in result.stderr
    *earlier_rows, last_row = read_metrics(run)
    assert (earlier_rows, last_row["step"]) == (read_metrics(FORMAT_2 / "vad"), 320)
    assert last_row["train_nll"] < 0.05
    for name in "run.json", "vocabulary.json":
        assert (run / name).read_bytes() == (FORMAT_2 / "vad" / name).read_bytes()
    assert latent_chat.load(run / "saved_model").reply("Who is there?")[0].text == "Only the cat."


@pytest.mark.slow
def test_run_whose_data_is_read_differently_is_refused_with_a_working_command(resumable_run, run_command):
    run, arguments = resumable_run
    vocabulary = json.loads((run / "vocabulary.json").read_text())
    vocabulary["counts"][-1] += 1  # as if the earlier release had read one more token
    (run / "vocabulary.json").write_text(json.dumps(vocabulary))

    reason, command = run_command(*arguments, "--steps", 5).error.split("run: ")
    assert "read this corpus differently" in reason
    program, *arguments = shlex.split(command)
    assert [program, *arguments[:3]] == ["latent-chat", "train", "--init", str(run)]
    result = run_command(*arguments)
    assert result.status == 0, result.stderr
    assert latent_chat.load(f"{run}-2/saved_model").reply("Who is there?")[0].text == "Only the cat."


@pytest.mark.slow
def test_fine_tuning_a_run_of_format_1_can_add_copying_and_a_ranker():
    run = RunDirectory(FORMAT_1 / "dcvae")
    arrays, _ = run.load_best_weights()
    model = create_model(len(run.vocabulary), run.manifest.settings.replace(copy_words=True, matching_weight=3))
    model.load_base_weights(arrays, map_vocabulary(run.vocabulary, run.vocabulary, np.eye(len(run.vocabulary))))
    np.testing.assert_array_equal(model.embedding.embeddings.numpy(), arrays["embedding/embeddings"])


@pytest.mark.slow
def test_model_configuration_of_format_1_builds_the_same_network():
    run = RunDirectory(FORMAT_1 / "dcvae")
    config = read_stored_manifest(run.path)["settings"] | {"vocabulary_size": len(run.vocabulary)}
    model = get_model_class(run.manifest.settings).from_config(config)
    assert checkpoints.get_named_weights(model).keys() == run.load_best_weights()[0].keys()
