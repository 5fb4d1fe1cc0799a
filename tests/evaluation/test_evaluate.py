import json
import math
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from latent_chat.evaluation.columns import COLUMNS
from latent_chat.evaluation.report.charts import build_charts
from latent_chat.evaluation.systems import System
from latent_chat.evaluation.table import Row, Table
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.text.tokens import END

LEARNED_METRICS = [name for name in COLUMNS if name.startswith(("embedding", "ruber", "entropy", "answering"))]


@pytest.fixture(scope="module")
def train_flag(data_directory):
    return f"--train={data_directory / 'train.tsv'}"


@pytest.fixture(scope="module")
def rows(run_evaluate, data_directory, train_flag):
    return run_evaluate(train_flag, "--replies", data_directory / "oracle.txt", data_directory / "constant.txt")


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, data):
        self.texts.add(data.strip())


@pytest.mark.slow
def test_oracle_scores_significantly_above_a_constant_reply(rows):
    assert list(rows) == ["oracle", "constant", "references", "random", "canned"]
    for name in ("embedding_average", "embedding_extrema", "embedding_greedy", "ruber_referenced", "bleu_4"):
        assert rows["references"][name] < 0.99  # A reference is not scored against itself.
    for name in (
        "embedding_average",
        "embedding_extrema",
        "embedding_greedy",
        "ruber_referenced",
        "bleu_4",
        "match_rate",
    ):
        comparison = rows["oracle"]["versus"]["constant"][name]
        assert rows["oracle"][name] == pytest.approx(1)
        assert comparison["difference"] == pytest.approx(1 - rows["constant"][name])
        assert comparison["p"] < 0.01
        assert comparison["interval"][0] > 0


@pytest.mark.slow
def test_abstention_raises_quality_when_scores_are_informative(
    run_evaluate, data_directory, train_flag, tmp_path, write_lines
):
    texts = (data_directory / "oracle.txt").read_text().splitlines()[:6] + ["zzz"] * 6
    lines = [{"replies": [{"text": text, "score": -index}]} for index, text in enumerate(texts)]
    paths = write_lines(tmp_path / "scored.jsonl", lines), write_lines(tmp_path / "empty.txt", [""] * 12)
    rows = run_evaluate(train_flag, "--replies", *paths)
    expected = [6 / 12, 6 / 9, 1, 1]
    assert [rows["scored"][f"answering_{percentage}"] for percentage in (100, 75, 50, 25)] == pytest.approx(expected)
    assert rows["scored"]["thresholds"] == {"100": -11, "75": -8, "50": -5, "25": -2}
    assert (rows["canned"]["answering_50"], rows["canned"]["thresholds"]) == (None, {})
    assert {rows["empty"][name] for name in COLUMNS} == {0, None}


@pytest.mark.slow
def test_metrics_count_casefolded_words_and_punctuation(rows):
    oracle, constant = rows["oracle"], rows["constant"]
    assert (oracle["length"], oracle["distinct_1"]) == pytest.approx((6, (5 + 12) / 72))
    assert constant["entropy"] == pytest.approx((2 * math.log2(288 / 24) + math.log2(288 / 1)) / 3)
    assert oracle["perplexity"] is oracle["kl"] is oracle["recall_bleu_2"] is None


@pytest.mark.slow
def test_cache_gives_the_same_rows_without_training(rows, run_command, data_directory, train_flag):
    paths = data_directory / "oracle.txt", data_directory / "constant.txt"
    result = run_command("evaluate", "--replies", *paths, "--data", data_directory / "test.jsonl", train_flag, "--json")
    assert list(map(json.loads, result.stdout.splitlines())) == list(rows.values())
    assert "Training" not in result.stderr


def test_learned_metrics_are_omitted_without_training_data(run_evaluate, data_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("LATENT_CHAT_CACHE", str(tmp_path / "cache"))
    rows = run_evaluate("--replies", data_directory / "oracle.txt")
    assert list(rows) == ["oracle", "references", "canned"]
    assert {row[name] for row in rows.values() for name in LEARNED_METRICS} == {None}
    assert (rows["oracle"]["bleu_4"], rows["oracle"]["match_rate"]) == pytest.approx((1, 1))
    assert not (tmp_path / "cache").exists()


def test_docs_list_every_json_key(run_evaluate, data_directory):
    row = run_evaluate("--replies", data_directory / "oracle.txt")["oracle"]
    documented = set(re.findall(r"`(\w+)`", (Path(__file__).parents[2] / "docs/evaluation.md").read_text()))
    assert {*row, *row["setup"]} <= documented


def test_run_export_and_reply_file_score_equally(
    run_evaluate, get_trained_model, run_command, data_directory, train_flag, tmp_path, write_lines
):
    fitted = get_trained_model("dcvae")
    history = [{"role": "user", "content": "Who is there?"}, {"role": "assistant", "content": "Only the cat."}]
    data_rows = [
        {"messages": [*history, {"role": "user", "content": row["query"]}], "responses": row["responses"]}
        for row in map(json.loads, (data_directory / "test.jsonl").read_text().splitlines())
    ]
    data = write_lines(tmp_path / "conversations.jsonl", data_rows)
    reply_path = tmp_path / "replies.jsonl"
    reply_path.write_text(run_command("reply", fitted.export, "--input", data, "-n", 3, "--json").stdout)
    flags = "--data", data, train_flag, "-n", 3, "--report", tmp_path
    run_row, export_row, file_row, *_ = run_evaluate(
        fitted.run, fitted.export, "--replies", reply_path, *flags
    ).values()
    for name in COLUMNS.keys() - {"perplexity", "kl"}:
        assert run_row[name] == export_row[name] == file_row[name] is not None
    assert export_row["perplexity"] is file_row["kl"] is None
    assert run_row["kl"] > 0
    assert {"Relevance against diversity", "Only the cat."} <= ParsedPage(tmp_path / "index.html").texts


@pytest.mark.slow
def test_perplexity_matches_the_model_and_skips_long_references(run_evaluate, tmp_path, write_lines):
    """seq2seq has no latent, so its perplexity can be recomputed exactly, one pair at a time."""
    run = Path(__file__).parents[1] / "released/format_1/seq2seq"
    pairs = [("How are you?", "Fine, thanks!"), ("Who is there?", "Only tea."), ("Who is there?", "No.")]
    data = write_lines(tmp_path / "data.tsv", [*map("\t".join, pairs), "Hi\t" + "cat " * 300])
    row = run_evaluate(run, "--data", data, "-n", 1)["seq2seq"]

    trained_run, nll, token_count = TrainedRun(RunDirectory(run)), 0, 0
    for pair in pairs:
        query, reply = (
            np.array([[*ids, END]], np.int32)
            for ids in trained_run.suggester.tokenizer.encode(np.array(pair)).to_list()
        )
        nll += float(trained_run.model({"query": query, "reply": reply, "seed": np.zeros(2, np.int32)})["nll"][0])
        token_count += reply.size
    assert (row["perplexity"], row["kl"]) == pytest.approx((math.exp(nll / token_count), 0), rel=1e-3)


def test_report_charts_the_kl_of_runs_with_a_latent(read_metrics):
    runs = [Path(__file__).parents[1] / "released/format_1" / name for name in ("seq2seq", "vad")]
    (chart,) = build_charts(Table([Row(System(run.name, "run", [], run), {}, {}) for run in runs], setup=None))
    expected_points = [(row["step"], row["valid_kl"]) for row in read_metrics(runs[1])]
    assert [(series.name, series.points) for series in chart.series] == [("vad", expected_points)]


def test_report_escapes_markup_and_loads_no_resource(run_evaluate, tmp_path, write_lines):
    texts = ["Is 1<2 && x>y {{ 7 * 7 }}", "<script>alert(1)</script><img src=x>", "</td><iframe>", "<u>word"]
    data = write_lines(tmp_path / "data.jsonl", [{"query": texts[0], "responses": ["Yes"]}])
    row = {"query": texts[0], "replies": [texts[1], {"text": texts[2], "keyword": texts[3]}]}
    run_evaluate(
        "--data", data, "--replies", write_lines(tmp_path / "<video>.jsonl", [row]), "--report", tmp_path / "new"
    )
    page = ParsedPage(tmp_path / "new/index.html")
    assert {*texts, "<video>"} <= page.texts
    assert not {"script", "img", "iframe", "u", "video", "link"} & page.tags
    assert not {"src", "href"} & page.attributes


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_control_characters_in_names_are_escaped(run_command, data_directory, tmp_path, write_lines, flags):
    path = write_lines(tmp_path / "a\x1b[2J\x9b\nb.txt", ["Yes"] * 11 + [""])
    result = run_command("evaluate", "--data", data_directory / "test.jsonl", "--replies", path, *flags)
    assert r"a\u001b[2J\u009b\nb" in result.stdout
    assert not {"\x1b", "\x9b"} & set(result.stdout + result.stderr)


def test_vector_file_is_used_without_rescaling(run_evaluate, tmp_path, write_lines):
    vectors = write_lines(tmp_path / "glove.txt", ["left 3 0", "up 0 4"])
    data, replies = write_lines(tmp_path / "data.tsv", ["Where?\tLeft, up"]), write_lines(tmp_path / "system", ["left"])
    row = run_evaluate("--data", data, "--replies", replies, "--vectors", vectors)["system"]
    assert (row["embedding_average"], row["embedding_greedy"]) == pytest.approx((3 / 5, 3 / 4))


@pytest.mark.slow
def test_chinese_is_resegmented(run_command, tmp_path, write_lines):
    data = write_lines(tmp_path / "data.tsv", ["你喜欢什么\t我喜欢北京的天气", "吃了吗\t我们已经吃过晚饭了"])
    replies = write_lines(tmp_path / "system.txt", ["我 喜 欢 北京的 天气", "我们已经吃过晚饭了"])
    result = run_command("evaluate", "--data", data, "--replies", replies)
    assert re.search(r"system +1\.000 +1\.000 +1\.000 +1\.000\n", result.stdout.partition("Corpus BLEU")[2])
    assert "jieba" in result.stdout
    assert "pass --train" in result.stdout
    assert "Without --train" in result.stderr


@pytest.mark.parametrize("contraction", ["don't", "do n't", "don ' t"])
def test_space_tokens_agree_for_detokenized_and_tokenized_replies(run_evaluate, tmp_path, write_lines, contraction):
    reference = f"well , i {contraction} know ."
    data = write_lines(tmp_path / "data.tsv", [f"why ?\t{reference}"])
    replies = {"detokenized": "Well, I don't know.", "our_tokens": "well , i don't know .", "their_tokens": reference}
    paths = [write_lines(tmp_path / name, [text]) for name, text in replies.items()]
    rows = run_evaluate("--data", data, "--replies", *paths, "--tokens", "spaces")
    for name in replies:
        assert (rows[name]["bleu_4"], rows[name]["length"]) == pytest.approx((1, len(reference.split())))


def test_space_tokens_keep_the_case_and_tokens_of_a_tokenized_file(run_evaluate, tmp_path, write_lines):
    data = write_lines(tmp_path / "data.tsv", ["where ?\tin the u.s. ."])
    replies = write_lines(tmp_path / "system", ["In <unk> u.s. ."])
    assert run_evaluate("--data", data, "--replies", replies, "--tokens", "spaces")["system"][
        "bleu_1"
    ] == pytest.approx(0.5)


def test_bleu_matches_published_values(run_evaluate, sample_data_directory, tmp_path, write_lines):
    directory = sample_data_directory / "published/nlg-eval"
    references = zip(*((directory / f"ref{n}.txt").read_text().splitlines() for n in (1, 2)), strict=True)
    data = write_lines(tmp_path / "data.jsonl", [{"query": "?", "responses": texts} for texts in references])
    row = run_evaluate("--data", data, "--replies", directory / "hyp.txt", "--tokens", "spaces")["hyp"]
    assert [row[f"bleu_{n}"] for n in (1, 2, 3, 4)] == pytest.approx([0.55, 0.428174, 0.284043, 0.201143], abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a model, or --replies"),
        ("absent", "absent: no such file"),
        (".", "no model"),
        ("oracle.txt", "with --replies"),
        ("--replies oracle.txt oracle.txt", "given twice"),
        ("--replies oracle.txt -n 0", "n is 0"),
        ("--replies oracle.txt --limit 0", "--limit: expected a whole number"),
        ("--replies oracle.txt --vectors absent", "--vectors absent"),
        ("--replies oracle.txt --train absent", "absent"),
        ("--replies oracle.txt --report oracle.txt", "oracle.txt"),
        ("--replies train.tsv", "has 24 replies, but the data has 12"),
    ],
)
def test_invalid_arguments_give_one_message(run_command, data_directory, monkeypatch, arguments, message):
    monkeypatch.chdir(data_directory)
    assert message in run_command("evaluate", "--data", "test.jsonl", *arguments.split()).error


def test_help_does_not_import_tensorflow(run_python):
    program = """
import contextlib, sys
from latent_chat.__main__ import main
for command in "evaluate", "experiment", "rate", "rate write", "rate score":
    with contextlib.suppress(SystemExit):
        main([*command.split(), "--help"])
sys.exit("tensorflow" in sys.modules)
"""
    result = run_python("-c", program)
    assert (result.status, result.stdout.count("usage:")) == (0, 5)
