"""`--help`, and the usage errors that every command must report in one line."""

import shlex

import pytest

from latent_chat.__main__ import COMMANDS

FILES = {
    "pairs.tsv": "Hello\tGood morning\n",
    "empty.tsv": "",
    "list.yaml": "- 1\n",
    "broken.toml": "hidden_size = = 1\n",
    "unknown.yaml": "hiden_size: 8\n",
}
TRAIN = "train --data pairs.tsv"
USAGE_ERRORS = {
    "": "COMMAND",
    "trian": "trian",
    "train --data missing.tsv": "missing.tsv",
    f"{TRAIN} --valid missing.tsv": "missing.tsv",
    f"{TRAIN} --vectors missing.txt": "missing.txt",
    f"{TRAIN} --block missing.txt": "missing.txt",
    f"{TRAIN} --model gpt": "dcvae",
    f"{TRAIN} --preset huge": "small",
    f"{TRAIN} --set hiden_size=8": "did you mean hidden_size?",
    f"{TRAIN} --set steps=8": "unknown setting 'steps'",
    f"{TRAIN} --set hidden_size=wide": "hidden_size is 'wide'",
    f"{TRAIN} --set learning_rate=nan": "learning_rate",
    f"{TRAIN} --set dropout": "KEY=VALUE",
    f"{TRAIN} --config missing.toml": "missing.toml",
    f"{TRAIN} --config list.yaml": "list.yaml",
    f"{TRAIN} --config broken.toml": "line 1",
    f"{TRAIN} --config unknown.yaml": "hiden_size",
    f"{TRAIN} --steps 0": "steps is 0",
    f"{TRAIN} --steps 1 --minutes 1": "not allowed with",
    f"{TRAIN} --seed -1": "seed is -1",
    f"{TRAIN} --out empty.tsv": "empty.tsv",
    f"{TRAIN} --export-to empty.tsv/models": "empty.tsv",
    f"{TRAIN} --init empty_directory": "not a run",
    "reply empty_directory": "give a message",
    "reply empty_directory Hello": "empty_directory holds no model",
    "reply missing Hello": "missing does not exist",
    "reply pairs.tsv Hello": "pairs.tsv holds no model",
    "reply empty_directory Hello -n 0": "n is 0",
    "reply empty_directory Hello --temperature -1": "temperature",
    "chat empty_directory": "empty_directory holds no model",
    "export empty_directory": "not a run",
    "export empty_directory -n 0": "n is 0",
}
HELP_WITHOUT_TENSORFLOW = """
import runpy, sys
sys.modules["tensorflow"] = None
for name in sys.argv[1:]:
    sys.argv[1:] = ["--help"]
    try:
        runpy.run_module(f"latent_chat.{name}", run_name="__main__")
    except SystemExit as system_exit:
        assert system_exit.code == 0
"""


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty_directory").mkdir()
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    return tmp_path


@pytest.mark.parametrize(("command_line", "expected_message"), USAGE_ERRORS.items())
def test_usage_error_is_one_line_and_creates_no_files(working_directory, run_command, command_line, expected_message):
    result = run_command(*shlex.split(command_line))
    assert expected_message in result.error
    if command_line.startswith(tuple(COMMANDS)):
        assert result.stderr == result.error + "\n"
    assert {path.name for path in working_directory.iterdir()} == {*FILES, "empty_directory"}


@pytest.mark.parametrize("data", ["empty.tsv", "empty_directory"])
def test_empty_corpus_is_reported_and_creates_no_run(working_directory, run_command, data):
    assert f"error: {data}" in run_command("train", "--data", data).error
    assert not (working_directory / "runs").exists()


def test_help_does_not_import_tensorflow(run_python):
    result = run_python("-c", HELP_WITHOUT_TENSORFLOW, *COMMANDS)
    assert (result.status, result.stderr) == (0, "")
    assert [name for name in COMMANDS if f"usage: latent-chat {name} " not in result.stdout] == []
