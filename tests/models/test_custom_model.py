"""The example of docs/own_model.md, through the commands."""

import json
import re
import shutil
from pathlib import Path

import pytest

EXAMPLE = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/own_model.md").read_text(), re.S)[0]


@pytest.mark.slow
def test_documented_example_trains_exports_and_is_evaluated(toy_corpus, run_command, tmp_path, monkeypatch):
    assert len(EXAMPLE.splitlines()) < 80
    (tmp_path / "styles.py").write_text(EXAMPLE)
    monkeypatch.syspath_prepend(tmp_path)
    run = tmp_path / "run"
    assert run_command(*toy_corpus.get_train_arguments("styles:StyleVAE", run), "--steps", toy_corpus.steps).status == 0
    replies = json.loads(run_command("reply", run / "saved_model", "Who is there?", "--json").stdout)["replies"]
    assert replies[0]["text"] == "Only the cat."
    rows = map(json.loads, run_command("evaluate", run, "--data", toy_corpus.data, "--json").stdout.splitlines())
    assert any(str(run.name) in json.dumps(row) for row in rows)


def test_code_inside_run_directory_is_not_imported(get_trained_model, run_command, tmp_path, monkeypatch):
    run = shutil.copytree(get_trained_model("seq2seq").run, tmp_path / "copied")
    (run / "payload.py").write_text("raise SystemExit('it ran')")
    manifest = json.loads((run / "run.json").read_text())
    manifest["settings"]["model"] = "copied.payload:Model"
    (run / "run.json").write_text(json.dumps(manifest))
    monkeypatch.syspath_prepend(tmp_path)
    assert "executes no code" in run_command("reply", run, "hello").error


@pytest.mark.parametrize("name", ["nowhere.module:Model", "json:JSONDecoder", "json:Missing", "transformer"])
def test_unknown_model_name_is_rejected(toy_corpus, run_command, tmp_path, name):
    assert name in run_command(*toy_corpus.get_train_arguments(name, tmp_path / "run")).error
    assert not (tmp_path / "run/run.json").exists()
