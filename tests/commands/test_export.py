import errno
import json
import shutil
import sys
from unittest import mock

import joblib
import pytest
import tensorflow as tf

import latent_chat
from latent_chat.decoding.blocklist import CREDIT
from latent_chat.storage.model_card import CARD, ModelCard

EXPORT_FILES = [
    "saved_model.pb",
    "variables/variables.index",
    "variables/variables.data-00000-of-00001",
    "assets.extra/tf_serving_warmup_requests",
]


@pytest.fixture
def run(get_trained_model, tmp_path):
    return shutil.copytree(get_trained_model("seq2seq").run, tmp_path / "run[1]")


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:100])


def generate_all_replies(model, messages):
    reply_lists = latent_chat.load(model).reply_batch(messages, n=20)
    assert all(reply_lists)
    return "\n".join(reply.text.lower() for replies in reply_lists for reply in replies)


def test_unchanged_weights_are_not_exported_twice(run, run_command):
    assert run_command("export", run).stdout == f"{run}/saved_model/1\n"
    assert not (run / "saved_model/2").exists()


def test_card_credits_the_block_list(run):
    assert ModelCard.read(run / "saved_model/1").credits == [CREDIT]


@pytest.mark.parametrize("content", [lambda card: json.dumps(card | {"search": 3}), str], ids=["outdated", "corrupt"])
def test_version_with_an_unusable_card_is_superseded(run, run_command, content):
    path = run / "saved_model/1" / CARD
    path.write_text(content(json.loads(path.read_text())))
    with mock.patch("latent_chat.serving.run_export.write_version") as write_version:
        assert run_command("export", run).status == 0
    assert write_version.call_args.args[2:] == (run / "saved_model", None)


@pytest.mark.parametrize("name", EXPORT_FILES)
def test_card_detects_a_truncated_or_missing_file(run, name):
    version = run / "saved_model/1"
    card = ModelCard.read(version)
    assert card.find_corrupt_files(version) == []
    truncate_file(version / name)
    assert card.find_corrupt_files(version) == [name]
    (version / name).unlink()
    assert card.find_corrupt_files(version) == [name]


def test_corrupt_export_is_replaced_under_its_own_number(run, run_command):
    truncate_file(run / "saved_model/1" / EXPORT_FILES[2])
    assert run_command("export", run).stdout == f"{run}/saved_model/1\n"
    assert latent_chat.load(run / "saved_model").reply("Who is there?")[0].text == "Only the cat."


def test_next_version_has_its_own_reply_count_and_its_bans_persist(run, run_command, tmp_path):
    versions, block_file = run / "saved_model", tmp_path / "block.txt"
    (versions / "1").rename(versions / "9")
    block_file.write_text("# drinks and places\nCoffee\n\nthe beach\n")
    assert run_command("export", run, "-n", 2, "--block", block_file).stdout == f"{versions}/10\n"
    assert run_command("export", run, "-n", 2).stdout == f"{versions}/10\n"

    served = tf.saved_model.load(str(shutil.copytree(versions / "10", tmp_path / "served")))
    assert served.signatures["serving_default"](tf.constant(["How are you?"]))["replies"].shape == (1, 2)
    for model in versions, run:
        replies = generate_all_replies(model, ["Do you like tea?", "Where shall we go?"])
        assert ["coffee" in replies, "the beach" in replies, "the museum" in replies] == [False, False, True]


def test_new_version_from_another_run_keeps_the_bans_of_the_export_directory(run, toy_corpus, run_command, tmp_path):
    versions, other_run = tmp_path / "versions", shutil.copytree(run, tmp_path / "other")
    (tmp_path / "block.txt").write_text("cat\nProject Nightjar\n")
    with mock.patch("latent_chat.serving.run_export.write_version"):
        assert run_command("export", run, "--to", versions, "--block", tmp_path / "block.txt").status == 0
    assert "nightjar" not in (versions / "blocked.json").read_text().lower()
    options = "--steps", toy_corpus.steps, "--export-to", versions
    assert run_command(*toy_corpus.get_train_arguments("seq2seq", other_run), *options).status == 0
    assert "cat" not in generate_all_replies(versions, ["Who is there?"])


def test_setting_fixed_by_training_cannot_change(run, run_command):
    assert "hidden_size is fixed by training" in run_command("export", run, "--set", "hidden_size=8").error


def test_unwritable_directory_is_reported_before_anything_is_loaded_or_changed(run, run_command, tmp_path, monkeypatch):
    (tmp_path / "block.txt").write_text("cat\n")
    monkeypatch.setitem(sys.modules, "latent_chat.serving.run_export", None)
    # File modes do not restrict the superuser, so the error is injected.
    with mock.patch("tempfile.TemporaryFile", side_effect=PermissionError(errno.EACCES, "Permission denied")):
        error = run_command("export", run, "--to", tmp_path / "new", "--block", tmp_path / "block.txt").error
    assert f"cannot write to {tmp_path / 'new'} (Permission denied)" in error
    assert not (run / "blocked.json").exists()
    assert "give another --to" in run_command("export", run, "--to", tmp_path / "block.txt/new").error


def test_full_disk_leaves_the_previous_version_intact(run, run_command):
    def raise_disk_full(root, path, *arguments, **options):
        tf.io.gfile.makedirs(path)
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    with mock.patch("tensorflow.saved_model.save", raise_disk_full):
        assert "No space left" in run_command("export", run, "-n", 2).error
    assert [path.name for path in (run / "saved_model").iterdir() if path.is_dir()] == ["1"]


@pytest.mark.parametrize(
    ("model", "name", "advice"),
    [
        (".", "run.json", "restore it from a backup"),
        (".", "vocabulary.json", "train command"),
        (".", "best.npz", "train command"),
        *(("saved_model/1", name, "latent-chat export") for name in [*EXPORT_FILES[:3], CARD]),
    ],
)
def test_corrupt_model_is_named_with_a_remedy(run, run_command, model, name, advice):
    truncate_file(run / model / name)
    error = run_command("reply", run / model, "Hello").error
    assert str(run / model) in error
    assert advice in error


@pytest.mark.parametrize("model", ["saved_model", "saved_model/1"])
def test_export_without_a_card_is_named_with_a_remedy(run, run_command, model):
    (run / "saved_model/1" / CARD).unlink()
    assert "latent-chat export" in run_command("reply", run / model, "Hello").error


def test_export_with_foreign_variables_is_named(run, get_trained_model, run_command):
    variables = get_trained_model("dcvae").export / "variables"
    shutil.copytree(variables, run / "saved_model/1/variables", dirs_exist_ok=True)
    assert f"{run}/saved_model/1 is " in run_command("reply", run / "saved_model", "Hello").error


@pytest.mark.skipif(joblib.cpu_count() == 1, reason="needs two cores")
def test_loaded_export_needs_neither_its_files_nor_keras_and_leaves_the_thread_pool_alone(run, run_python, monkeypatch):
    monkeypatch.delenv("TF_OVERRIDE_GLOBAL_THREADPOOL", raising=False)
    program = f"""
import collections, shutil, sys, psutil, latent_chat
replier = latent_chat.load({str(run / "saved_model")!r})
shutil.rmtree({str(run)!r})
assert "keras" not in sys.modules
import tensorflow as tf, tensorflow.keras.optimizers, tensorflow_text
tf.keras.optimizers.Adam()
def get_thread_seconds():
    return collections.Counter({{thread.id: thread.user_time for thread in psutil.Process().threads()}})
matrix, initial_seconds = tf.ones([4000, 4000]), get_thread_seconds()
matrix @ matrix
seconds = get_thread_seconds() - initial_seconds
print(max(seconds.values()) / seconds.total(), replier.reply("Who is there?")[0].text)
"""
    result = run_python("-c", program)
    assert result.stderr == ""
    busiest_thread_fraction, reply = result.stdout.split(maxsplit=1)
    assert reply == "Only the cat.\n"
    assert float(busiest_thread_fraction) < 0.85
