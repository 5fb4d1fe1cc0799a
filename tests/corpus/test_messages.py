"""The conversations that a caller asks replies for."""

import gzip
import io
import json
import os
import sys

import pytest

from latent_chat.corpus import Turn, parse_messages, read_queries
from latent_chat.errors import InputError

MESSAGES = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "ho"}]


def test_parse_messages_drops_system_messages_and_merges_a_role():
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "It broke."}]},
        {"role": "assistant", "content": None, "tool_calls": []},
        {"role": "tool", "content": "{}"},
        {"role": "user", "content": " Help! "},
        {"role": "assistant", "content": "Sorry."},
    ]
    assert parse_messages(messages) == [Turn("It broke. Help!", "user"), Turn("Sorry.", "assistant")]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("hi", "messages must be a list"),
        ([], "must contain a message"),
        (["hi"], r"messages\[0\] must be an object"),
        ([*MESSAGES, {"role": "robot", "content": "x"}], r"messages\[2\].role .* not 'robot'"),
        ([{"role": ["user"], "content": "x"}], r"messages\[0\].role"),
        ([{"role": "user"}], r"messages\[0\].content"),
        ([{"role": "user", "content": [{"text": 3}]}], r"messages\[0\].content"),
    ],
)
def test_parse_messages_names_the_invalid_field(value, message):
    with pytest.raises(InputError, match=message):
        parse_messages(value)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"hi\r\n\r\n{braces}\ta\n", ["hi", "", "{braces}\ta"]),
        (gzip.compress("你好吗\n在的\n".encode("gbk"), mtime=0), ["你好吗", "在的"]),
        ("café\n".encode("utf-16"), ["café"]),
        (
            f'{{"query": "hi", "id": 1}}\n\n{{"query": ""}}\n{json.dumps({"messages": MESSAGES})}'.encode(),
            ["hi", "", MESSAGES],
        ),
        (b"", []),
    ],
)
def test_queries_from_a_file_or_standard_input(write_file, monkeypatch, content, expected):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    assert list(read_queries(write_file("queries", content))) == list(read_queries("-")) == expected


def test_query_is_yielded_before_its_pipe_closes(monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor) as stdin, os.fdopen(write_descriptor, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        writer.write(b"Is it far?\n")
        assert next(read_queries("-")) == "Is it far?"


@pytest.mark.parametrize(
    ("row", "message"),
    [('{"text": "ho"}', '"query"'), ('{"messages": [1]}', r"messages\[0\]"), ("{", "not valid JSON")],
)
def test_invalid_row_is_reported_with_its_line(write_file, row, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        list(read_queries(write_file("a.jsonl", f'{{"query": "hi"}}\n{row}\n')))
