import argparse
import gzip
import shutil
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import pytest

from latent_chat.corpus import Corpus, ReadOptions, add_read_arguments, parse_read_options
from latent_chat.errors import InputError

PAIR = "hi\thello\n"


def read_splits(data):
    return [conversation.split for conversation in Corpus(data)]


def test_rows_that_continue_each_other_are_one_conversation(write_file):
    pairs = [("w", "x"), ("x", "y"), ("w", "x"), ("z", "")]
    path = write_file("a.tsv", "".join(f"{query}\t{reply}\n" for query, reply in pairs))
    for data in (path, pairs):
        assert [conversation.pairs for conversation in Corpus(data)] == [pairs[:2], pairs[2:3], pairs[3:]]


def test_generator_can_be_read_repeatedly():
    corpus = Corpus((f"q{i}", f"r{i}") for i in range(3))
    assert (
        [conversation.pairs for conversation in corpus]
        == [conversation.pairs for conversation in corpus]
        == [[(f"q{i}", f"r{i}")] for i in range(3)]
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([("a", "b"), ("c", None)], "item 2: expected a"),
        ([("a", "b"), "cd"], "item 2: expected a"),
        ([{"query": "a", "reply": "b"}], "item 1: expected a"),
        ([[{"role": "robot", "content": "a"}]], r"item 1: messages\[0\].role"),
        ([], "contains no replies"),
        (3, "must be a path"),
        ("nowhere.tsv", "nowhere.tsv: no such file"),
    ],
)
def test_invalid_data_is_an_error(read_pairs, data, message):
    with pytest.raises(InputError, match=message):
        read_pairs(data)


@pytest.mark.slow
def test_default_corpus_has_context_before_its_replies():
    turns = max((conversation.turns for conversation in islice(Corpus(None), 20)), key=len)
    assert not turns[0].is_reply
    assert {turn.role for turn in turns[6:] if turn.is_reply} == {"user", "assistant"}


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("dialogues_test.txt", "test"),
        ("Validation-0001.tsv", "valid"),
        ("myTrain2.tsv", "train"),
        ("latest.tsv", None),
        ("train_and_test.tsv", None),
        ("test_x/a.tsv", None),
        ("dev/a.tsv", None),
    ],
)
def test_split_from_a_file_name(write_file, name, split):
    assert read_splits(write_file(name, PAIR)) == [split]


def test_split_from_a_directory_key_or_column(write_file, tmp_path):
    files = [write_file(f"all/{name}/a.tsv", PAIR) for name in ("test", "train")]
    assert (
        read_splits(tmp_path / "all")
        == read_splits(files)
        == read_splits([file.parent for file in files])
        == ["test", "train"]
    )
    assert read_splits(write_file("a.json", '{"dev": [["a", "b"]], "train": [["c", "d"]], "v": 1}')) == [
        "valid",
        "train",
    ]
    assert read_splits(write_file("a.jsonl", '{"turns": ["a", "b"], "split": "test"}')) == ["test"]
    assert read_splits(write_file("a.csv", "query,reply,split\nx,y,train\ny,z,TEST\n")) == ["train", "test"]
    assert read_splits(write_file("b.csv", "chat,from,text,split\n1,A,x,test\n1,B,y,test\n")) == ["test"]


@pytest.mark.parametrize("archive", [None, "zip", "gztar"])
def test_directory_or_archive_lists_skipped_files(write_file, tmp_path, archive):
    for name, content in {"a.tsv": PAIR, "README.md": PAIR, "meta.json": '{"v": 1}', ".git/x": PAIR}.items():
        write_file(f"all/{name}", content)
    corpus = Corpus(shutil.make_archive(tmp_path / "x", archive, tmp_path / "all") if archive else tmp_path / "all")
    assert [conversation.pairs for conversation in corpus] == [[("hi", "hello")]]
    assert [line.startswith("skipped") for line in corpus.describe()] == [True, False, True]
    assert "a.tsv: table, utf-8" in corpus.describe()[1]


def test_malformed_file_in_a_directory_is_an_error(write_file, read_pairs):
    write_file("a.tsv", PAIR)
    with pytest.raises(InputError, match=r"b\.tsv, line 3"):
        read_pairs(write_file("b.tsv", PAIR * 2 + "alone\n").parent)


def test_fingerprint_depends_on_content_split_and_options(write_file):
    original = Corpus(write_file("a.tsv", PAIR)).fingerprint()
    assert Corpus(write_file("elsewhere/b.tsv", PAIR)).fingerprint() == original
    others = [
        Corpus(write_file("c.tsv", PAIR.upper())),
        Corpus(write_file("test.tsv", PAIR)),
        Corpus(write_file("d.tsv", PAIR), ReadOptions(columns=("2", "1"))),
        Corpus([("a", "b")]),
        Corpus([("a", "c")]),
        Corpus(None),
    ]
    assert len({original, *(corpus.fingerprint() for corpus in others)}) == len(others) + 1


def test_fingerprint_covers_the_partner_file(write_file):
    write_file("x.response", "yes\n")
    corpus = Corpus(write_file("x.post", "ready?\n"))
    before = corpus.fingerprint()
    write_file("x.response", "no\n")
    assert corpus.fingerprint() != before


def test_flags_give_read_options():
    parser = argparse.ArgumentParser()
    add_read_arguments(parser)
    assert parse_read_options(parser.parse_args([])) == ReadOptions()
    flags = ["--format", "CSV", "--columns", "a, b", "--reply-as", "Ann Lee,Bob", "--reply-as", "Cy"]
    assert parse_read_options(parser.parse_args(flags)) == ReadOptions(
        "csv", ("a", "b"), None, ("Ann Lee", "Bob", "Cy")
    )
    with pytest.raises(InputError, match="choose from tsv"):
        parse_read_options(parser.parse_args(["--format", "doc"]))


def test_import_loads_no_large_library():
    code = "import sys, latent_chat.corpus; print({'tensorflow', 'pyarrow', 'python_calamine'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_fingerprints_equal_those_that_released_runs_stored():
    toy_file = Path(__file__).parents[1] / "released" / "format_2" / "toy.tsv"
    options = ReadOptions("tsv", ("1", "2"), "utf-8", ("Ann's",))
    assert Corpus(toy_file).fingerprint() == "f1d37e25bb13a4bb4245abded3ab65504e651ba1825fc2e9997351a0fbf7cc1c"
    assert Corpus(toy_file, options).fingerprint() == "07f42e770b26e0b82ebb8c29d39b5665f2edd7d80d9ec73a04e48894f71c6ec5"
    assert (
        Corpus([("a", "é")] * 2001).fingerprint() == "9d188564f51bec823a4292aabc476199bcd2109adfd9cf3045350153b2b9cb57"
    )
    assert Corpus(None).fingerprint() == "2f6ebeb25c3a6cc6e76345267cbe76d5f75f521aacb9254b3d5aac50f6fbd6f1"


def test_python_data_may_be_lists_of_messages():
    messages = [{"role": role, "content": role} for role in ("system", "user", "assistant", "user")]
    corpus = Corpus([messages, ("a", "b"), {"messages": messages}])
    assert [conversation.pairs for conversation in corpus] == [
        [("user", "assistant")],
        [("a", "b")],
        [("user", "assistant")],
    ]


@pytest.mark.parametrize("archive_format", ["zip", "gztar"])
def test_archive_members_may_be_compressed_or_have_partners(write_file, read_pairs, tmp_path, archive_format):
    for name, content in {"a.tsv.gz": gzip.compress(PAIR.encode()), "x.post": "ready?", "x.response": "yes"}.items():
        write_file(f"all/{name}", content)
    archive = shutil.make_archive(tmp_path / "x", archive_format, tmp_path / "all")
    assert read_pairs(archive) == [("hi", "hello"), ("ready?", "yes")]


@pytest.mark.parametrize("archive_format", ["zip", "gztar", None])
def test_reading_creates_no_named_file_that_a_killed_process_would_leave(
    write_file, tmp_path, monkeypatch, archive_format
):
    rows = "".join(f"{index // 2},{'AB'[index % 2]},{'secret ' * 4000}\n" for index in range(120))
    directory = write_file("all/log.csv", "chat,from,text\n" + rows).parent  # large enough for SQLite to use a file
    data = shutil.make_archive(tmp_path / "x", archive_format, directory) if archive_format else [("a", "b")] * 3
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    monkeypatch.setattr(tempfile, "tempdir", None)
    entry_lists = [list(temporary_directory.iterdir()) for _ in Corpus(data)]
    assert entry_lists and not any(entry_lists)
