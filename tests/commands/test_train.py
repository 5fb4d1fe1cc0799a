"""A user's first run: about 200 pairs, default settings and a new process."""

import itertools
import json
import re
import shutil
from types import SimpleNamespace

import pytest

import latent_chat

PRODUCTS = [
    *["apples", "books", "candles", "drums", "eggs", "forks", "gloves", "hats", "kites", "lamps"],
    *["maps", "nails", "pens", "ropes", "shoes", "tents", "vases"],
]
# Three queries per reply, so that each reply satisfies the default min_conversation_count.
TOPICS = {
    ("Do you sell {}?", "Are {} in stock?", "Have you got any {}?"): "Yes, we have plenty of {}.",
    ("How much are the {}?", "What do {} cost?", "Price of {}, please?"): "Our {} are two pounds each.",
    ("My {} are broken.", "The {} arrived damaged.", "I got faulty {}."): "Sorry, I'll replace your {} today.",
    ("Where are the {}?", "I can't find {}.", "Which floor has {}?"): "You'll find {} upstairs.",
}
PAIRS = [
    (query.format(product), reply.format(product))
    for (queries, reply), product in itertools.product(TOPICS.items(), PRODUCTS)
    for query in queries
]


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def first_run(run_python, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shop")
    (directory / "shop.tsv").write_text("".join(f"{query}\t{reply}\n" for query, reply in PAIRS))
    result = run_python("-m", "latent_chat.train", "--model", "dcvae", "--data", "shop.tsv", cwd=directory)
    assert result.status == 0, result.stderr
    return SimpleNamespace(directory=directory, stdout=result.stdout, stderr=result.stderr)


@pytest.fixture
def working_directory(first_run, tmp_path, monkeypatch):
    """Changes into a copy of the first run's working directory."""
    monkeypatch.chdir(shutil.copytree(first_run.directory, tmp_path / "shop"))
    return tmp_path / "shop"


def test_stdout_has_five_replies_to_each_sample_message(first_run):
    assert re.fullmatch(r"(> .+\n(  [01]\.\d\d  .+\n){5}){2,}", first_run.stdout)


def test_stderr_has_the_device_and_progress_but_no_tensorflow_log(first_run):
    assert re.search(r"runs/dcvae .*(CPU|GPU|NVIDIA).*float(16|32)", first_run.stderr.splitlines()[0])
    assert re.search(r"\| measuring speed, step 1, ", first_run.stderr)
    assert re.search(r"100%.* left.*loss \d.*KL \d", first_run.stderr)
    assert "saved_models/dcvae/1" in first_run.stderr
    assert re.findall(r"(?im)^.*(?:tensorflow|absl|cuda|xla|onednn|warning|\.cc:|\.py:).*$", first_run.stderr) == []


def test_two_hundred_pairs_give_usable_replies(first_run):
    replier = latent_chat.load(first_run.directory / "saved_models/dcvae")
    reply_lists = replier.reply_batch(query for query, _ in PAIRS)
    correct_count = sum(replies[0].text == reply for replies, (_, reply) in zip(reply_lists, PAIRS, strict=True))
    assert len(PAIRS) == 204
    assert correct_count >= 180
    assert "Yes, we have plenty of kites." in [reply.text for reply in replier.reply("hello, do you sell kites")]


def test_repeated_command_changes_no_file_even_after_another_export(first_run, working_directory, run_command):
    (working_directory / "block.txt").write_text("pounds\n")
    assert run_command("export", "runs/dcvae", "--block", "block.txt").stdout == "saved_models/dcvae/2\n"
    original_files = read_files(working_directory)
    result = run_command("train", "--model", "dcvae", "--data", "shop.tsv")
    assert result.status == 0
    assert "already trained" in result.stderr
    assert "saved_models/dcvae/2 already holds this model" in result.stderr
    assert result.stdout.splitlines()[0] == first_run.stdout.splitlines()[0]
    assert read_files(working_directory).keys() == original_files.keys()
    assert read_files(working_directory) == original_files


@pytest.mark.extended
def test_other_data_starts_another_run_and_leaves_the_first_unchanged(working_directory, tiny_settings):
    original_files = read_files(working_directory)
    result = latent_chat.fit("dcvae", iter(PAIRS[:20]), steps=2, precision="float16", **tiny_settings)
    assert (str(result.run), str(result.export)) == ("runs/dcvae-2", "saved_models/dcvae-2/1")
    assert json.loads((result.run / "run.json").read_text())["data"]["train_pairs"] == 20
    assert result.reply("Do you sell eggs?")
    assert original_files.items() <= read_files(working_directory).items()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--set", "hidden_size=7"], "hidden_size was"),
        (["--seed", "5"], "seed was 0, not 5"),
        (["--model", "vad"], "model was dcvae, not vad"),
        (["--data", "more.tsv"], "other training data"),
        (["--valid", "more.tsv"], "other validation data"),
    ],
)
def test_directory_with_a_different_run_is_refused_with_the_difference(
    working_directory, run_command, options, expected
):
    (working_directory / "more.tsv").write_text("Hello\tGood morning\n")
    original_files = read_files(working_directory)
    assert expected in run_command("train", "--data", "shop.tsv", "--out", "runs/dcvae", *options).error
    assert read_files(working_directory) == original_files


@pytest.mark.parametrize("name", ["metrics.jsonl", "vocabulary.json", "run.json"])
def test_unrelated_file_is_not_overwritten(toy_corpus, run_command, tmp_path, name):
    (tmp_path / name).write_text("unrelated")
    assert name in run_command(*toy_corpus.get_train_arguments("seq2seq", tmp_path), "--steps", 1).error
    assert (tmp_path / name).read_text() == "unrelated"


@pytest.mark.parametrize("option", ["--out", "--export-to"])
def test_unwritable_directory_is_reported_before_training(toy_corpus, run_command, tmp_path, option):
    arguments = toy_corpus.get_train_arguments("seq2seq", tmp_path / "run")
    assert f"give another {option}" in run_command(*arguments, option, toy_corpus.data / "new").error
    assert list(tmp_path.iterdir()) == []
