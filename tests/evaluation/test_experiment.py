import csv
import json
import statistics
import tomllib
from pathlib import Path

import pytest

from latent_chat.evaluation.experiment.specification import read_experiment

DATA_SECTION = '[data]\ntrain = "train.tsv"\ntest = "test.jsonl"\n'


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def format_claim(text, system, versus, extra=""):
    return (
        f'[[claims]]\ntext = "{text}"\nsystem = "{system}"\nversus = ["{versus}"]\nmetrics = ["match_rate"]\n{extra}\n'
    )


@pytest.fixture
def run_experiment(run_command, data_directory, tmp_path):
    def run_file(content, *arguments):
        (path := tmp_path / "experiment.toml").write_text(content)
        return run_command("experiment", path, "--data", data_directory, "--out", tmp_path / "out", *arguments)

    return run_file


@pytest.mark.slow
def test_results_aggregate_runs_and_test_claims(run_experiment, data_directory, tmp_path, write_lines):
    oracle_replies = (data_directory / "oracle.txt").read_text().splitlines()
    partial_path = write_lines(tmp_path / "partial.txt", oracle_replies[:9] + ["zzz"] * 3)
    result = run_experiment(
        f'metrics = ["match_rate", "length"]\n{DATA_SECTION}'
        "[systems]\nconstant = { replies = ['constant.txt'] }\n"
        f"good_one = {{ replies = ['oracle.txt', '{partial_path}'] }}\n"
        "unstable = { replies = ['oracle.txt', 'constant.txt'] }\n"
        "[published.good_one]\nmatch_rate = 0.5\n"
        + format_claim("higher", "good_one", "constant")
        + format_claim("lower", "good_one", "constant", 'direction = "lower"')
        + format_claim("one seed", "unstable", "constant")
        + format_claim("thrice", "good_one", "good_one", "factor = 3")
    )
    assert result.status == 0, result.stderr
    directory, deviation = tmp_path / "out", statistics.stdev([1, 0.75])
    markdown = (directory / "results.md").read_text()
    assert markdown == result.stdout
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines()]
    assert ["good_one", f"0.875 ± {deviation:.3f} (0.5)"] in [row[:2] for row in cells]
    assert {row[0]: row[1] for row in cells if len(row) == 2 and row[0].islower()} == {
        "higher": "held",
        "lower": "failed in 1 of 1 comparisons, against constant",
        "one seed": "inconclusive",
        "thrice": "failed in 1 of 1 comparisons, against good_one",
    }
    assert rf"0.875 $\pm$ {deviation:.3f}" in (latex := (directory / "results.tex").read_text())
    assert r"good\_one" in latex

    row = {(row["system"], row["metric"]): row for row in read_csv(directory / "results.csv")}["good_one", "match_rate"]
    actual = [float(row[key]) for key in ("runs", "mean", "standard_deviation", "difference")]
    assert actual == pytest.approx([2, 0.875, deviation, 0.875])
    assert 0.7 < float(row["difference_low"]) < 0.875 < float(row["difference_high"]) <= 1
    scores = [row["match_rate"] for row in read_csv(directory / "scores.csv") if row["system"] == "good_one"]
    assert scores == ["1"] * 21 + ["0"] * 3


@pytest.mark.slow
@pytest.mark.extended
def test_imported_model_is_trained_once_and_resumed(run_experiment, tiny_settings, tmp_path, monkeypatch):
    (tmp_path / "research_model.py").write_text(
        "from latent_chat.models import Seq2Seq\n\nclass ResearchModel(Seq2Seq):\n    pass\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    settings = "\n".join(f"{name} = {json.dumps(value)}" for name, value in tiny_settings.items())
    content = (
        f"{DATA_SECTION}[training]\nsteps = 3\n[settings]\n{settings}\n"
        '[systems.research]\nmodel = "research_model:ResearchModel"\nhidden_size = 8\n'
    )
    first = run_experiment(content, "--seeds", 7)
    assert first.status == 0, first.stderr
    run_directory = tmp_path / "out/runs/research/seed-7"
    stored_settings = json.loads((run_directory / "run.json").read_text())["settings"]
    assert [stored_settings[name] for name in ("seed", "hidden_size", "embedding_size")] == [7, 8, 24]
    assert any(row["metric"] == "perplexity" for row in read_csv(tmp_path / "out/results.csv"))

    modification_time = (run_directory / "best.npz").stat().st_mtime_ns
    assert run_experiment(content, "--seeds", 7).stdout == first.stdout
    assert (run_directory / "best.npz").stat().st_mtime_ns == modification_time


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[systems", "not valid TOML"),
        (DATA_SECTION, "systems: Field required"),
        (f"seed = 1\n{DATA_SECTION}[systems.a]", "seed: unknown key"),
        (f"seeds = [1, 1]\n{DATA_SECTION}[systems.a]", "duplicate"),
        (f'metrics = ["bleu"]\n{DATA_SECTION}[systems.a]', "unknown metric 'bleu'"),
        (f'{DATA_SECTION}valid = "absent.tsv"\n[systems.a]', "absent.tsv does not exist"),
        (f"{DATA_SECTION}[systems.a]\nhiden_size = 8", "systems.a: unknown setting 'hiden_size'"),
        (f"{DATA_SECTION}[systems.a]\nseed = 8", "under `seeds`"),
        (f'{DATA_SECTION}[systems."../a"]', "a name consists of"),
        (f"{DATA_SECTION}[systems.a]\nreplies = ['oracle.txt']\ndropout = 0", "takes no settings"),
        (f"{DATA_SECTION}[systems.a]\n[systems.b]\nreplies = ['train.tsv']", "has 24 replies"),
        (f"{DATA_SECTION}[systems.a]\n{format_claim('x', 'a', 'b')}", "unknown system 'b'"),
    ],
)
def test_invalid_experiment_is_rejected_before_training(run_experiment, tmp_path, content, message):
    assert message in run_experiment(content).error
    assert not (tmp_path / "out/runs").exists()


@pytest.mark.parametrize("paper", ["vad", "dcvae"])
def test_paper_experiments_are_valid_and_use_unredacted_data(tmp_path, paper):
    path = Path(__file__).parents[2] / f"experiments/{paper}.toml"
    for name in tomllib.loads(path.read_text())["data"].values():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    experiment = read_experiment(path, tmp_path)
    assert {experiment.get_settings(name, 0)["private"] for name in experiment.systems} == {False}
    assert experiment.get_settings(paper, 0)["preset"] == f"{paper}-paper"
    assert "preset" not in experiment.get_settings(f"small-{paper}", 0)
