"""A small evaluation set, and reply files whose ranking is known."""

import json

import pytest

TOPICS = ["tea", "coffee", "rice", "soup", "cake", "jazz", "chess", "rain", "snow", "cats", "dogs", "books"]


@pytest.fixture(scope="session")
def write_lines():
    """Writes one line for each value, as JSON unless it is a string, and returns the path."""

    def write_file(path, values):
        lines = (value if isinstance(value, str) else json.dumps(value) for value in values)
        path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return path

    return write_file


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory, write_lines):
    """`oracle.txt` has each query's first reference, and `constant.txt` the same reply for every query."""
    directory = tmp_path_factory.mktemp("evaluation")
    rows = [{"query": f"Do you like {x}?", "responses": [f"Yes, I love {x}.", f"No {x} for me."]} for x in TOPICS]
    write_lines(directory / "test.jsonl", rows)
    write_lines(directory / "train.tsv", [f"How about {x}?\tYes, I love {x} a lot." for x in TOPICS] * 2)
    write_lines(directory / "oracle.txt", [row["responses"][0] for row in rows])
    write_lines(directory / "constant.txt", ["How about that"] * len(rows))
    return directory


@pytest.fixture(scope="session")
def run_evaluate(run_command, data_directory):
    """Runs `evaluate --json` and returns its rows by system. A `--data` in the arguments replaces the default."""

    def get_rows(*arguments):
        result = run_command("evaluate", "--data", data_directory / "test.jsonl", "--json", *arguments)
        assert result.status == 0, result.stderr
        return {row["system"]: row for row in map(json.loads, result.stdout.splitlines())}

    return get_rows
