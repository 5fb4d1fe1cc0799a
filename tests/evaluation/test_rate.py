"""The answers here are made up by rule, to test the arithmetic."""

import csv
import json
import random
import zipfile

import openpyxl
import pytest
from python_calamine import CalamineWorkbook
from scipy import stats

from latent_chat.evaluation.rating.verdicts import Rating, agreement


@pytest.fixture
def write_study(command, files, tmp_path):
    def write(*arguments):
        systems = ["--replies", files / "echo.txt", files / "dull.txt"] * ("--replies" not in arguments)
        done = command(
            "rate", "write", *systems, "--data", files / "test.jsonl", "--out", tmp_path / "study", *arguments
        )
        assert done.status == 0, done.err
        return done.out.splitlines()

    return write


@pytest.fixture
def score(command, tmp_path):
    def run(*sheets):
        done = command("rate", "score", tmp_path / "study", *sheets, "--json")
        assert done.status == 0, done.err
        return list(map(json.loads, done.out.splitlines()))

    return run


def grid(sheet):
    return CalamineWorkbook.from_path(sheet).get_sheet_by_index(0, load_merged_cells=False).to_python()


def fill(sheet, answer):
    book = openpyxl.load_workbook(sheet)
    for *texts, cell in book.active.iter_rows(min_row=3):
        cell.value = answer(*(text.value for text in texts[1:]))
    book.save(sheet)


def points(message, reply):
    return 3 if "love" in reply else 2 if "tea" in message or "cats" in message else 1


def test_pairwise_answers_are_unblinded(write_study, score):
    def choose(message, reference, first, second):
        return "tie" if "tea" in message else "AB"[("love" in second) != ("cats" in message or "dogs" in message)]

    for sheet in write_study("--study", "pairwise"):
        fill(sheet, choose)
    test = stats.ttest_1samp([1] * 9 + [0] + [-1] * 2, 0)
    expected = {"win": 9 / 12, "lose": 2 / 12, "tie": 1 / 12, "t": test.statistic, "p": test.pvalue}
    expected |= {"system": "echo", "versus": "dull", "kappa": 1, "alpha": 1, "raters": 3, "ratings": 36}
    assert score() == [pytest.approx(expected)]


def test_the_scale_gives_quality_and_shares(write_study, score, command, tmp_path):
    for sheet in write_study():
        fill(sheet, points)
    echo, dull = score()
    assert (echo["quality"], echo["good"], echo["kappa"], echo["p"]) == (3, 1, None, None)
    assert (dull["quality"], dull["acceptable"], dull["good"]) == pytest.approx((14 / 12, 2 / 12, 0))
    assert dull["p"] == pytest.approx(stats.ttest_rel([2] * 2 + [1] * 10, [3] * 12).pvalue)
    assert "1.167" in command("rate", "score", tmp_path / "study").out


def test_sheets_are_blind_shuffled_and_balanced(write_study):
    sheets = write_study("--study", "pairwise", "--queries", 10)
    orders = [[row[1] for row in grid(sheet)[2:]] for sheet in sheets]
    assert len(set(map(tuple, orders))) == 3
    assert len(set(map(frozenset, orders))) == 1
    for sheet in sheets:
        assert sum("love" in row[3] for row in grid(sheet)[2:]) == 5
        with zipfile.ZipFile(sheet) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
        assert b"echo" not in content
        assert b"dull" not in content


def test_a_reply_that_two_systems_give_is_rated_once(write_study, score, files, tmp_path):
    (twin := tmp_path / "twin.txt").write_bytes((files / "echo.txt").read_bytes())
    (sheet,) = write_study("--replies", files / "echo.txt", twin, "--raters", 1)
    fill(sheet, points)
    assert len(grid(sheet)) == 2 + 12
    assert [(row["system"], row["ratings"]) for row in score()] == [("echo", 12), ("twin", 12)]


def test_every_reply_stays_text(write_study, tmp_path, write_lines):
    texts = ["=1+1", "=SUM(A1:A3)", "+1", "-2", "@home", "007", "1/2", "#N/A", "TRUE", "_x0041_", "你好 <b>", "a\x07b"]
    (sheet,) = write_study("--replies", write_lines(tmp_path / "odd.txt", texts), "--raters", 1)
    assert {row[2] for row in grid(sheet)[2:]} == {*texts[:-1], "a b"}
    assert {(cell.data_type, cell.quotePrefix) for cell in openpyxl.load_workbook(sheet).active["C"][2:]} == {
        ("s", True)
    }


@pytest.mark.parametrize(
    ("separator", "encoding", "spelling"),
    [
        (",", "utf-8-sig", "{}".format),
        (";", "cp1252", "{},0".format),
        ("\t", "utf-16", " {}.0 ".format),
        (",", "gb18030", "０１２３".__getitem__),
        (",", "utf-8", ["", "1 - failed", "2 (Acceptable)", "Good"].__getitem__),
    ],
)
def test_a_sheet_scores_the_same_however_it_was_saved(write_study, score, tmp_path, separator, encoding, spelling):
    sheets = write_study("--raters", 2)
    for number, sheet in enumerate(sheets):
        fill(sheet, points)
        rows = [[spelling(int(row[3])), "naïve; a\nnote", *row[:3]] for row in grid(sheet)[2:]]
        random.Random(0).shuffle(rows)
        with (tmp_path / f"returned {number}.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator).writerows([["Answer ", "my notes", "ID"], [], *rows, [57]])
    assert score(*tmp_path.glob("*.csv")) == score() == score(tmp_path)


def test_unanswered_rows_are_left_out_and_counted(write_study, command, tmp_path):
    fill(write_study()[0], lambda message, reply: 3 if "tea" in message else None)
    done = command("rate", "score", tmp_path / "study", "--json")
    assert [json.loads(line)["ratings"] for line in done.out.splitlines()] == [1, 1]
    assert "70 of 72 rows have no answer" in done.err


def test_faulty_sheets_are_refused(write_study, command, tmp_path, write_lines):
    def error(*lines):
        return command("rate", "score", tmp_path / "study", write_lines(tmp_path / "back.csv", lines)).error

    name = grid(write_study()[0])[2][0]
    assert "no sheet has an answer" in command("rate", "score", tmp_path / "study").error
    assert "has no key.json" in command("rate", "score", tmp_path).error
    assert "back.csv, row 2: the answer is '4'" in error("id,answer", f"{name},4")
    assert "the answer is '2.5'" in error("id,answer", f"{name},2.5")
    assert "not of this study" in error("id,answer", "R1,3")
    assert "has another answer" in error("id,answer", f"{name},1", f"{name},2")
    assert "not a rating sheet" in error("name,score", f"{name},1")
    assert "cannot be read as a workbook" in error("PK\3\4 cut short")


def test_a_study_is_never_overwritten(write_study, command, files, tmp_path):
    write_study()
    arguments = ["write", "--replies", files / "echo.txt", "--data", files / "test.jsonl", "--out", tmp_path / "study"]
    assert "holds a study already" in command("rate", *arguments).error
    assert "two systems" in command("rate", *arguments, "--study", "pairwise").error


def test_agreement_on_a_worked_example():
    """Three raters give (1, 1, 1), (1, 2, 2) and (3, 3, 2), and one of them a lone 3."""
    items = [(1, 1, 1), (1, 2, 2), (3, 3, 2), (3,)]
    ratings = [Rating(rater, item, value) for item, values in enumerate(items) for rater, value in enumerate(values)]
    observed, chance = (1 + 1 / 3 + 1 / 3) / 3, (4**2 + 3**2 + 2**2) / 9**2
    within, between = (0 + 4 + 4) / 2 / 9, 2 * (4 * 3 + 3 * 2 + 4 * 2 * 4) / (9 * 8)  # mean squared differences
    found = agreement(ratings, is_scale=True)
    assert (found["kappa"], found["alpha"]) == pytest.approx(((observed - chance) / (1 - chance), 1 - within / between))
