"""`--init` and `--vectors`. One step at a negligible learning rate leaves the initial weights observable."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from latent_chat.config import Settings
from latent_chat.corpus import Corpus
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.checkpoints import get_named_weights
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.training.job import TrainingJob
from latent_chat.training.schedule import Budget

NO_TRAINING = "--steps", 1, "--set", "learning_rate=1e-9"


@pytest.fixture(scope="module")
def runs(get_trained_model, run_command, tmp_path_factory):
    """A base run that has banned "cat", and a run fine-tuned from it that bans "beach"."""
    directory = tmp_path_factory.mktemp("fine_tuning")
    base_run = shutil.copytree(get_trained_model("dcvae").run, directory / "base")
    (base_run / "blocked.json").write_text('["cat"]')
    (directory / "block.txt").write_text("beach\n")
    data = directory / "new.tsv"
    data.write_text("How are you?\tSplendid, thanks!\n" * 9 + "Who is there?\tOnly the giraffe.\n" * 5)
    options = "--block", directory / "block.txt", "--set", "min_conversation_count=1", *NO_TRAINING
    result = run_command("train", "--data", data, "--init", base_run, "--out", directory / "new", *options)
    assert result.status == 0, result.stderr
    return base_run, directory / "new"


def test_fine_tuning_keeps_the_base_weights_and_adds_new_words(runs, run_command):
    base, new = (TrainedRun(RunDirectory(run)) for run in runs)
    new_ids = [new.vocabulary.tokens.index(token) for token in base.vocabulary.tokens]
    assert set(new.vocabulary.tokens) - set(base.vocabulary.tokens) == {"splendid", "giraffe"}
    assert new_ids != sorted(new_ids)
    new_weights = get_named_weights(new.model)
    for base_weight in base.model.trainable_weights:
        weight = new_weights[base_weight.path]
        values = weight.numpy() if weight.shape == base_weight.shape else weight.numpy()[new_ids]
        if base_weight.path.endswith("softmax/bias"):  # The new corpus lacks this word, so its frequency is halved.
            coffee_id = base.vocabulary.tokens.index("coffee")
            assert values[coffee_id] == pytest.approx(base_weight.numpy()[coffee_id] - np.log(2), abs=1e-4)
        else:
            np.testing.assert_allclose(values, base_weight.numpy(), atol=1e-6, err_msg=base_weight.path)

    result = run_command("reply", runs[1] / "saved_model", "Do you like tea?", "--keyword", "coffee")
    assert "No, I drink coffee." in result.stdout


def test_fine_tuning_keeps_the_phrases_that_the_base_run_banned(runs, run_command):
    assert RunDirectory(runs[1]).blocked_phrases == ["beach", "cat"]
    result = run_command("reply", runs[1] / "saved_model", "Who is there?", "--json", "-n", 20)
    replies = [reply["text"].lower() for reply in json.loads(result.stdout)["replies"]]
    assert replies
    assert not any("cat" in reply for reply in replies)


@pytest.mark.parametrize(
    ("model", "base_turns", "expected"),
    [("vad", 3, 3), ("seq2seq", 6, 6), ("vad", 1, Settings(model="vad").context_turns)],
)
def test_fine_tuning_keeps_the_context_turns_of_a_base_that_reads_several(tmp_path, model, base_turns, expected):
    manifest = RunDirectory(Path(__file__).parents[1] / "released/format_1" / model).manifest
    settings, base_run = manifest.settings.replace(context_turns=base_turns), RunDirectory(tmp_path)
    base_run.write_manifest(manifest.model_copy(update={"settings": settings}))
    job = TrainingJob({}, Corpus(None), True, None, Budget(), None, None, None, base_run)
    assert job.settings.context_turns == expected


def test_fine_tuning_as_another_model_is_refused(toy_corpus, get_trained_model, run_command, tmp_path):
    result = run_command(*toy_corpus.get_train_arguments("vad", tmp_path), "--init", get_trained_model("dcvae").run)
    assert "is a dcvae run, not vad" in result.error


@pytest.mark.slow
@pytest.mark.extended
def test_word_vectors_initialize_embeddings_and_clusters_and_pretraining_alone_is_reported(
    toy_corpus, run_command, tmp_path
):
    vectors, run = tmp_path / "glove.txt", tmp_path / "run"
    vectors.write_text("cat 1 0 0\nmuseum 2 0 0\ntea -3 0 0\ncoffee 0 1 0\nzebra 0 0 1\n")
    options = "--vectors", vectors, "--set", "posterior=learned", "--set", "pretrain_steps=9", *NO_TRAINING
    result = run_command(*toy_corpus.get_train_arguments("dcvae", run), *options)
    assert "vectors for 4 of" in result.stderr
    assert "The decoder is untrained" in result.stderr

    arrays, _ = RunDirectory(run).load_best_weights()
    ids = [RunDirectory(run).vocabulary.tokens.index(word) for word in ("cat", "museum", "tea", "coffee")]
    embeddings = arrays["embedding/embeddings"][ids]
    (clusters,) = (array[ids] for name, array in arrays.items() if name.endswith("word_clusters"))
    assert embeddings @ embeddings[0] / (embeddings[0] @ embeddings[0]) == pytest.approx([1, 1, -1, 0], abs=1e-4)
    assert clusters[0] == clusters[1] != clusters[2]
