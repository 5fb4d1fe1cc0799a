"""Input that is very large, deeply nested or corrupt."""

import gzip
import json
import shutil
import time
import tracemalloc
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latent_chat.corpus import Corpus, ReadOptions
from latent_chat.errors import InputError
from latent_chat.files import compression

TURNS = [f"turn {i}" for i in range(5000)]
LONG_CONVERSATIONS = {
    "tsv": "".join(f"{query}\t{reply}\n" for query, reply in pairwise(TURNS)),
    "jsonl": json.dumps({"turns": TURNS}),
    "conv": "E\n" + "".join(f"M {turn}\n" for turn in TURNS),
    "log": "speaker,text\n" + "".join(f"{'AB'[i % 2]},{turn}\n" for i, turn in enumerate(TURNS)),
}


@pytest.mark.parametrize("name", LONG_CONVERSATIONS)
def test_long_conversation_is_partitioned_without_losing_pairs(write_file, name):
    parts = list(Corpus(write_file("data", LONG_CONVERSATIONS[name])))
    assert [(len(part.turns), part.is_continuation) for part in parts] == [(2000, False), (2000, True), (1016, True)]
    assert [turn.text for turn in parts[1].turns[:8]] == TURNS[1992:2000]
    assert [pair for part in parts for pair in part.pairs] == list(pairwise(TURNS))


@pytest.mark.parametrize(("header", "row"), [("", "same\tsame\n"), ("from\ttext\nA\thi\n", "B\tsame\n")])
@pytest.mark.slow
def test_memory_does_not_grow_with_repeated_rows(write_file, header, row):
    def measure_peak_bytes(row_count):
        corpus = Corpus(write_file("a.tsv", header + row.replace("same", "same" * 250) * row_count))
        tracemalloc.start()
        try:
            assert sum(1 for _ in corpus)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_bytes(3_000) < measure_peak_bytes(1_500) + 500_000  # The extra rows hold at least 1.5 MB.


@pytest.mark.parametrize("name", ["a.tsv.gz", "a.zip", "a.tar.gz", "a.xlsx"])
def test_file_that_expands_past_the_limit_is_refused(write_file, read_pairs, tmp_path, monkeypatch, name):
    monkeypatch.setattr(compression, "MAX_EXPANDED_SIZE", 500_000)
    content = b"same\tsame\n" * 100_000
    directory = write_file("all/a.tsv", content).parent
    if name != "a.tsv.gz":
        archive = shutil.make_archive(tmp_path / "x", "gztar" if "tar" in name else "zip", directory)
    path = write_file(name, gzip.compress(content) if name == "a.tsv.gz" else Path(archive).read_bytes())
    with pytest.raises(InputError, match=f"{name}: expands past the limit of 0.0005 GB"):
        read_pairs(path)


def test_a_json_file_may_be_longer_than_a_record(write_file):
    dialogues = [["x" * 5000, str(i)] for i in range(1700)]
    corpus = Corpus(write_file("a.json", json.dumps({"version": 1, "test": dialogues, "train": dialogues})))
    expected = [(split, str(i)) for split in ("test", "train") for i in range(1700)]
    assert [(conversation.split, conversation.pairs[0][1]) for conversation in corpus] == expected


@pytest.mark.parametrize(
    ("name", "start", "filler", "count"),
    [
        ("a.tsv", "a\tb\nc\t", "x", 16_100_000),
        ("a.jsonl", '["a", "b"]\n', "[", 100_000),
        ("a.jsonl", '["a", "b"]\n' + "[" * 30, "]", 30),
        ("a.yml", "conversations:\n- ", "[", 100_000),
    ],
)
def test_limits_on_length_and_nesting(write_file, read_pairs, name, start, filler, count):
    with pytest.raises(InputError, match=r"line 2: .*(limit|depth)"):
        read_pairs(write_file(name, start + filler * count))


VALID_FILES = [
    b'question,answer,split\n"a ""b""",c,test\nd,e,\n',
    b'a\t"b\nc"\nd\te\n',
    b"chat;time;from;text\n1;01/02/2024 10:00;A;x\n1;2024-02-01T10:01Z;B;y\n",
    b'{"train": [["a", "b"]], "test": [{"messages": [{"role": "user", "content": "x"}]}]}',
    b'{"id": 1, "reply_to": null, "text": "a"}\n{"id": 2, "reply_to": 1, "text": "b"}\n',
    b"id,parent_id,author,inbound,text\n1,,a,True,x\n2,1.0,b,False,y\n3,1,b,False,z\n",
    b'number,caller,comments\n1,A,"2024-01-01 10:00 - B (Comments)\nx\n\n2024-01-01 09:00 - A (Comments)\ny"\n',
    b"conversations:\n- - a\n  - b\n",
    b"1\n00:00:01,000 --> 00:00:02,000\n- a\n- b\n\n2\n00:00:03,000 --> 00:00:04,000\nc\n",
    b"1 your persona: a\n2 b\tc\n",
    b"E\nM a\nM b\n",
    b"a __eou__ b __eou__\n",
]
FRAGMENTS = st.sampled_from([bytes([byte]) for byte in b'"\t\n\r,;:[]{}-\\\x0019 \xff\xe4']) | st.binary(max_size=4)
KEYS = st.sampled_from(
    ["turns", "messages", "query", "reply", "role", "content", "text", "speaker", "time", "chat", "id", "reply_to",
     "split", "train", "history", "candidates", "tool_calls", "name"]
)  # fmt: skip
VALUES = st.recursive(
    st.sampled_from([None, True, 1, "", "x", "user", "assistant", "\ud83d"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
OPTIONS = st.sampled_from(
    [{}, {}, {}, {"reply_as": ("B",)}, {"columns": ("1", "2")}, {"columns": ("chat", "speaker", "text")}]
    + [{"format": name} for name in ("csv", "json", "yaml", "srt", "xlsx")]
)


@st.composite
def corrupt_content(draw):
    content = draw(st.sampled_from(VALID_FILES))
    for _ in range(draw(st.integers(1, 4))):
        index = draw(st.integers(0, len(content)))
        content = content[:index] + draw(FRAGMENTS) + content[index + draw(st.integers(0, 6)) :]
    return content


@pytest.mark.slow
@settings(max_examples=200, derandomize=True, deadline=None)
@given(content=corrupt_content() | VALUES.map(lambda value: json.dumps(value).encode()), options=OPTIONS)
def test_any_file_gives_valid_texts_or_an_input_error(tmp_path_factory, content, options):
    path = tmp_path_factory.getbasetemp() / "fuzzed"
    path.write_bytes(content)
    try:
        texts = [
            text
            for conversation in Corpus(path, ReadOptions(**options))
            for pair in conversation.pairs
            for text in pair
        ]
    except InputError as error:
        assert "fuzzed" in str(error) or "--reply-as" in str(error)
    else:
        assert all(text.encode().decode() == text.strip() and "\0" not in text for text in texts)


@pytest.mark.parametrize("header", ["chat,id,from,text", "reply_to,id,from,text"])
@pytest.mark.slow
def test_time_is_linear_in_the_row_count(write_file, read_pairs, header):
    def measure_seconds(count):
        rows = "".join(f"{i // 2},{i},{'AB'[i % 2]},text\n" for i in range(count))
        path, start = write_file("log.csv", f"{header}\n{rows}"), time.process_time()
        assert len(read_pairs(path)) >= count // 2
        return time.process_time() - start

    assert measure_seconds(10_000) < 30 * measure_seconds(1_000)
