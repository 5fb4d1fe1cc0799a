import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from latent_chat.corpus import Corpus
from latent_chat.errors import InputError

A, B, C, D = "Is it far?", "yes", "How far, then?", "Ten miles."
CHAIN = [(A, B), (B, C), (C, D)]
ANSWERS = [(A, B), (C, D)]


def format_jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def build_messages(speaker_key, text_key, *roles):
    return [{speaker_key: roles[i % 2], text_key: text} for i, text in enumerate([A, B, C, D])]


SYSTEM = {"role": "system", "content": "Be brief."}
LINKED = [
    {"id": "3", "reply_to": "1", "speaker": "x", "text": C},
    {"id": "1", "reply_to": None, "speaker": "y", "text": A},
    {"id": "2", "reply_to": "1", "speaker": "z", "text": B},
]
FORMATS = {
    "tsv": (f"{A}\t{B}\n{C}\t{D}\n", ANSWERS),
    "csv": (f',Question,Answer\n0,{A},{B}\n1,"{C}",{D}\n', ANSWERS),
    "csv without a header": (f'{A},{B}\n"{C}",{D}\n', ANSWERS),
    "turns": (format_jsonl({"id": 1, "turns": [A, B, C, D]}), CHAIN),
    "lists in lines": (format_jsonl([A, B], [C, D]), ANSWERS),
    "lccc": (json.dumps([[A, B], [C, D]], indent=1), ANSWERS),
    "dialogues by id": (json.dumps({"x": {"dialog": [A, B]}, "y": {"dialog": [C, D]}}), ANSWERS),
    "pair records": (format_jsonl({"prompt": A, "completion": B}, {"completion": D, "prompt": C}), ANSWERS),
    "several replies": (format_jsonl({"query": A, "responses": [B, D]}), [(A, B), (A, D)]),
    "context": (format_jsonl({"context": [A, B, C], "response": D}), [(C, D)]),
    "openai": (format_jsonl({"messages": [SYSTEM, *build_messages("role", "content", "user", "assistant")]}), ANSWERS),
    "messages in lines": (format_jsonl(*[build_messages("role", "content", "user", "assistant")] * 2), ANSWERS * 2),
    "sharegpt": (json.dumps([{"conversations": build_messages("from", "value", "human", "gpt")}], indent=2), ANSWERS),
    "named speakers": (format_jsonl({"content": build_messages("agent", "message", "agent_1", "agent_2")}), CHAIN),
    "convokit": (format_jsonl(*LINKED), [(A, C), (A, B)]),
    "dailydialog": (f"{A} __eou__ {B} __eou__ {C} __eou__ {D} __eou__\n", CHAIN),
    "personachat": (f"1 your persona: i walk.\n2 {A}\t{B}\t\tno|{B}\n3 {C}\t{D}\n1 {A}\t{D}\n", [*CHAIN, (A, D)]),
    "personachat json": (format_jsonl({"utterances": [{"history": [A, B, C], "candidates": ["no", D]}]}), CHAIN),
    "conv": (f"E\nM {A}\r\nM {B}\nE\nM alone\nE\nM {C}\nM {D}", ANSWERS),
    "chatterbot": (f"categories:\n- x\nconversations:\n- - {A}\n  - {B}\n- - How far,\n    then?\n  - {D}", ANSWERS),
    "srt": (
        f"1\n00:00:01,000 --> 00:00:02,000\n<i>Is it\nfar?</i>\n\n2\n00:00:03,000 --> 00:00:04,000\n{B}\n\n"
        f"3\n00:01:00,000 --> 00:01:02,000\n- {C}\n- {D}\n",
        ANSWERS,
    ),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_format_is_detected_from_the_content(write_file, read_pairs, name, encoding, line_end):
    text, pairs = FORMATS[name]
    assert read_pairs(write_file("data", text.replace("\r", "").replace("\n", line_end), encoding)) == pairs


def test_real_samples_as_directories_and_as_files(read_pairs, sample_data_directory):
    expected_files = sorted(sample_data_directory.glob("formats/*/expected.json"))
    assert expected_files
    for expected_file in expected_files:
        pairs = read_pairs(expected_file.parent)
        summary = {"pairs": len(pairs), "first": list(pairs[0]), "last": list(pairs[-1])}
        assert summary == json.loads(expected_file.read_bytes())
        assert read_pairs([path for path in expected_file.parent.iterdir() if path != expected_file]) == pairs


def test_format_option_overrides_the_content(write_file, read_pairs):
    path = write_file("data.txt", "1 apple\tred\n2 pears\tgreen\n")
    assert read_pairs(path, format="tsv") == [("1 apple", "red"), ("2 pears", "green")]
    assert read_pairs(path, format="personachat") == [("apple", "red"), ("red", "pears"), ("pears", "green")]


def test_openai_parts_and_tool_calls(write_file, read_pairs):
    turns = [
        {"role": "user", "content": [{"type": "image_url", "image_url": {}}, {"type": "text", "text": A}]},
        {"role": "assistant", "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "10"},
        {"role": "assistant", "content": D},
    ]
    assert read_pairs(write_file("chat.jsonl", format_jsonl({"messages": turns}))) == [(A, D)]


@pytest.mark.parametrize("names", [("x.post", "x.response"), ("src-a.txt", "tgt-a.txt"), ("Questions", "Answers")])
def test_aligned_files_are_read_once_whichever_is_named(write_file, read_pairs, names):
    queries, replies = write_file(names[0], f"{A}\n{C}\n"), write_file(names[1], f"{B}\n{D}\n\n")
    assert (
        read_pairs(queries)
        == read_pairs(replies)
        == read_pairs([replies, queries])
        == read_pairs(queries.parent)
        == ANSWERS
    )


def test_aligned_files_of_any_name_and_of_unequal_length(write_file, read_pairs):
    assert read_pairs([write_file("one", f"{A}\n{C}"), write_file("two", f"{B}\n{D}")], format="parallel") == ANSWERS
    write_file("x.response", f"{B}\n")
    with pytest.raises(InputError, match=r"x\.post, line 2: .* 2 lines and .*x\.response has 1"):
        read_pairs(write_file("x.post", f"{A}\n{C}\n"))


def test_lone_carriage_return_does_not_shift_aligned_files(write_file, read_pairs):
    write_file("x.tgt", f"{B}\nTen\rmiles.\n")
    assert read_pairs(write_file("x.src", f"Is it\rfar?\n{C}\n")) == ANSWERS


@pytest.mark.parametrize("name", FORMATS)
def test_markdown_fence_around_the_file_is_removed(write_file, read_pairs, name):
    text, pairs = FORMATS[name]
    assert read_pairs(write_file("data", f"Here is the file:\n\n```text\n{text.rstrip()}\n```\nEnjoy!\n")) == pairs


def test_tsv_file_is_not_aligned_with_a_sibling(write_file, read_pairs):
    write_file("output.txt", "one\ntwo\n")
    assert read_pairs(write_file("input.txt", FORMATS["tsv"][0])) == ANSWERS


def test_cornell(write_file, read_pairs):
    rows = [("L3", "ANN", ""), ("L2", "BOB", "Café?"), ("L1", "ANN", A)]
    lines = "".join(" +++$+++ ".join([name, "u0", "m0", speaker, text]) + "\n" for name, speaker, text in rows)
    path = write_file("movie_lines.txt", lines, "latin-1")
    write_file("movie_conversations.txt", "u0 +++$+++ u1 +++$+++ m0 +++$+++ ['L1', 'L2', 'L3']\n")
    assert read_pairs(path) == [(A, "Café?"), ("Café?", "")]
    write_file("movie_conversations.txt", "u0 +++$+++ u1 +++$+++ m0 +++$+++ ['L1', 'L9']\n")
    with pytest.raises(InputError, match=r"movie_conversations\.txt, line 1: .* no line 'L9'"):
        read_pairs(path)


def test_workbook_with_notes_a_title_and_a_sheet_for_each_split(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported by", "Ann"])
    for title, rows in {"Train": [[None, A, 10]], "Test": [[], [None, C]]}.items():
        sheet = book.create_sheet(title)
        for row in [["Our answers"], [], [None, "Customer message", "Agent reply"], *rows]:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    corpus = Corpus(tmp_path / "book.xlsx")
    assert [(conversation.pairs, conversation.split) for conversation in corpus] == [
        ([(A, "10")], "train"),
        ([(C, "")], "test"),
    ]
    assert "sheet 'Sheet' skipped" in corpus.describe()[0]


@pytest.mark.parametrize(
    ("rows", "pairs"),
    [
        ([{"query": query, "reply": reply} for query, reply in ANSWERS], ANSWERS),
        ([{"dialog": [A, B, C, D], "act": [1, 2, 1, 2]}], CHAIN),
        ([{"messages": build_messages("role", "content", "user", "assistant")}], ANSWERS),
        ([{"chat_id": 7, **message} for message in build_messages("sender", "body", "Ann", "Bob")], CHAIN),
    ],
)
def test_parquet(tmp_path, read_pairs, rows, pairs):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "data")
    assert read_pairs(tmp_path / "data") == pairs


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "", "a.tsv: is empty"),
        ("a.csv", "question,answer\n", "a.csv: contains no replies"),
        ("a.txt", "Once upon a time, far away\nthere was prose\n", "no known format"),
        ("a.tsv", "a\tb\nc\td\ne\n", "line 3: expected 2 columns, found 1"),
        ("a.tsv", "a\tb\nc\td\te\n", "line 2: expected 2 columns, found 3"),
        ("a.tsv", "a\tb\tc\n", "line 1: cannot tell which .* --columns"),
        ("a.tsv", "user\thi\nagent\tyes\n" * 3, "column 1 holds numbers or roles"),
        ("a.csv", "question,answer\nwell, why,because\n", "line 2: expected 2 columns, found 3"),
        ("a.csv", 'question,answer\n"two\nlines",b\n"open,b\nc,d\n', "line 4: a quote mark is not closed"),
        ("a.jsonl", '{"turns": ["a", "b"]}\n{"turns": ["a", "b"]\n{"turns": []}\n', "line 2: not valid JSON"),
        ("a.jsonl", '{"turns": ["a", "b"]}\n\n{"words": 1}\n', "line 3: no turns"),
        ("a.jsonl", '{"turns": ["a", ["b"]]}\n', "1: expected a text"),
        ("a.json", '[\n["a", "b"],\n["c", "d"]\n', "line 4: not valid JSON"),
        ("a.yml", "conversations:\n- - a\n  - 'b\n", r"line \d: not valid YAML"),
        ("a.yml", "x: &x [a, b]\nconversations: [*x]\n", "line 2: aliases"),
        ("a.conv", "E\nM a\nM b\nX\n", "line 4: expected E"),
        ("a.post", "hello\n", "aligned with it is missing"),
        ("a.xlsx", b"PK\3\4 cut short", "cannot be read as a workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "cannot be read as a workbook"),
        ("a.bin", bytes(range(1, 7)) * 9, "is not text"),
        ("a.parquet", b"PAR1 cut short", "cannot be read as Parquet"),
        ("a.tsv.gz", b"\x1f\x8b\x08 cut short", "cannot be read as a plain or compressed file"),
    ],
)
def test_invalid_file_is_reported_with_its_cause(write_file, read_pairs, name, content, message):
    with pytest.raises(InputError, match=message):
        read_pairs(write_file(name, content))
