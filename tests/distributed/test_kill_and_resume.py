from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/kill_and_resume.py"


@pytest.mark.extended
def test_killed_run_ends_with_the_same_weights(toy_corpus, run_python):
    arguments = "--model", "seq2seq", "--data", toy_corpus.data, "--config", toy_corpus.config, "--steps", 300
    result = run_python(SCRIPT, "--kills", 1, "--", *arguments)
    assert result.status == 0, result.stderr
    assert result.stdout.count("arrays are identical") == 2
