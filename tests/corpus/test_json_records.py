"""JSON syntax, malformed rows, long files and the records of fine-tuning data sets."""

import json

import pytest

from latent_chat.corpus import Corpus
from latent_chat.corpus.formats import json_records
from latent_chat.errors import InputError

QUERY, REPLY, FOLLOW_UP, SECOND_REPLY = "Is it far?", "Not very.", "How far?", "Ten miles."
PAIRS = [(QUERY, REPLY), (FOLLOW_UP, SECOND_REPLY)]


def build_user_message(content):
    return {"role": "user", "content": content}


def build_assistant_message(content, **fields):
    return {"role": "assistant", "content": content, **fields}


@pytest.fixture
def create_corpus(tmp_path):
    def write_corpus(content):
        path = tmp_path / "data"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Corpus(path)

    return write_corpus


def get_pairs(corpus):
    return [pair for conversation in corpus for pair in conversation.pairs]


def build_chatgpt_node(parent, role, text, content_type="text", **fields):
    content = {"content_type": content_type, "parts": [text]}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **fields}}


CHATGPT_NODES = {
    "root": {"parent": None, "message": None},
    "a": build_chatgpt_node("root", "user", QUERY),
    "b": build_chatgpt_node("a", "assistant", "search(distance)", recipient="web"),
    "c": build_chatgpt_node("b", "tool", "16 km"),
    "d": build_chatgpt_node("c", "assistant", "Convert the unit.", "thoughts"),
    "e": build_chatgpt_node("d", "assistant", f"{REPLY} \ue200cite\ue202turn0search1\ue201"),
    "regenerated": build_chatgpt_node("a", "assistant", "No idea."),
}
TOOL_USE = [
    build_assistant_message(
        [{"type": "thinking", "thinking": "Look it up."}, {"type": "tool_use", "input": {"text": "map"}}]
    ),
    build_user_message([{"type": "tool_result", "content": "16 km"}]),
    {"type": "function_call", "name": "convert", "arguments": "{}"},
    {"role": "tool", "content": {"miles": 10}},
    build_assistant_message("Convert the unit.", channel="analysis"),
]
RECORDS = {
    "Alpaca": ({"instruction": "Answer.", "input": QUERY, "output": REPLY}, [(f"Answer. {QUERY}", REPLY)]),
    "Alpaca history": ({"instruction": FOLLOW_UP, "input": "", "output": SECOND_REPLY, "history": PAIRS[:1]}, PAIRS),
    "TRL completion": (
        {
            "prompt": [build_user_message(QUERY), build_assistant_message(REPLY), build_user_message(FOLLOW_UP)],
            "completion": [build_assistant_message(SECOND_REPLY)],
        },
        PAIRS[1:],
    ),
    "TRL preference": ({"prompt": QUERY, "chosen": REPLY, "rejected": "No idea."}, PAIRS[:1]),
    "TRL implicit prompt": (
        {
            "chosen": [build_user_message(QUERY), build_assistant_message(REPLY)],
            "rejected": [build_user_message(QUERY)],
        },
        PAIRS[:1],
    ),
    "TRL transcript": ({"chosen": f"\n\nHuman: {QUERY}\n\nAssistant: {REPLY}", "rejected": "No idea."}, PAIRS[:1]),
    "TRL labels": (
        [{"prompt": QUERY, "completion": text, "label": text == REPLY} for text in ("No idea.", REPLY)],
        PAIRS[:1],
    ),
    "weight 0": (
        {
            "messages": [
                build_user_message(QUERY),
                build_assistant_message(REPLY, weight=0),
                build_user_message(FOLLOW_UP),
                build_assistant_message(SECOND_REPLY, weight=1),
            ]
        },
        PAIRS[1:],
    ),
    "reasoning and tools": (
        {"messages": [build_user_message(QUERY), *TOOL_USE, build_assistant_message(f"<think>So.</think>{REPLY}")]},
        PAIRS[:1],
    ),
    "ChatGPT": ([{"title": "Trip", "mapping": CHATGPT_NODES, "current_node": "e"}], PAIRS[:1]),
    "missing values": ([{"query": QUERY, "reply": REPLY, "rating": float("nan")}], PAIRS[:1]),
}


@pytest.mark.parametrize("name", RECORDS)
def test_training_records(create_corpus, name):
    record, expected = RECORDS[name]
    assert get_pairs(create_corpus(json.dumps(record))) == expected


def test_pairs_of_one_ticket_are_one_conversation(create_corpus):
    rows = [
        {"ticket_id": ticket, "customer_name": "Ida Voss", "query": query, "reply": reply, "private": reply == "Rude."}
        for ticket in (1, 2)
        for query, reply in [*PAIRS, (QUERY, "Rude.")]
    ]
    assert [(each.pairs, each.speakers) for each in create_corpus(json.dumps(rows))] == [(PAIRS, {"Ida Voss"})] * 2


def test_evaluation_row_is_one_conversation_with_alternatives(create_corpus):
    row = {
        "messages": [build_user_message(QUERY), build_assistant_message(REPLY), build_user_message(FOLLOW_UP)],
        "responses": [SECOND_REPLY, "Far."],
    }
    (conversation,) = create_corpus(json.dumps(row))
    assert [turn.is_reply for turn in conversation.turns] == [False, False, False, True]
    assert conversation.pairs == [(FOLLOW_UP, SECOND_REPLY), (FOLLOW_UP, "Far.")]


@pytest.mark.parametrize(
    "content",
    [
        f"```json\n{json.dumps(PAIRS, indent=1)}\n```\n",
        f"```jsonl\n{json.dumps(PAIRS[0])}\n{json.dumps(PAIRS[1])}\n```",
        "".join(json.dumps({"data": [pair]}, indent=1) for pair in PAIRS),
    ],
)
def test_fenced_and_concatenated_documents(create_corpus, content):
    assert get_pairs(create_corpus(content)) == PAIRS


@pytest.mark.parametrize("malformed_row", [b'{"query": "cut', b'reply": "b"}', b'{"words": 1}', b'["a", ["b"]]', b"7"])
def test_a_few_malformed_rows_are_skipped_counted_and_shown(create_corpus, malformed_row):
    rows = [json.dumps({"query": QUERY, "reply": str(index)}).encode() for index in range(60)]
    corpus = create_corpus(b"\n".join([malformed_row, *rows[:30], malformed_row, *rows[30:]]))
    assert get_pairs(corpus) == [(QUERY, str(index)) for index in range(60)]
    assert all(text in corpus.describe()[0] for text in ("malformed rows left out: 2", "line 1: ", "line 32: "))
    with pytest.raises(InputError, match=r"line 3: .*1 of 3 rows"):
        list(create_corpus(b"\n".join([*rows[:2], malformed_row])))


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(json_records, "MAX_LINE_LENGTH", 100_000)


@pytest.mark.usefixtures("small_pages")
def test_long_document_is_streamed_without_loss(create_corpus):
    dialogues = [["x" * 500, str(index)] for index in range(700)]
    document = {"version": 1, "test": dialogues, "train": {key: {"turns": [text, key]} for text, key in dialogues}}
    actual = [(each.split, each.pairs[0][1]) for each in create_corpus(json.dumps(document))]
    assert actual == [(split, str(index)) for split in ("test", "train") for index in range(700)]
    with pytest.raises(InputError, match="line 1 or later: not valid JSON"):
        list(create_corpus(json.dumps(document)[:-9]))


@pytest.mark.usefixtures("small_pages")
@pytest.mark.parametrize("preceding_row_count", [0, 3])
def test_user_turns_of_a_dialogue_past_the_size_limits_are_not_replies(create_corpus, preceding_row_count):
    dialogue = [build_user_message(QUERY), build_assistant_message(REPLY)]
    rows = [{"messages": dialogue}] * preceding_row_count + [{"messages": dialogue * 3000}]
    pairs = get_pairs(create_corpus("\n".join(map(json.dumps, rows))))
    assert set(pairs) == {(QUERY, REPLY)}
    assert len(pairs) >= preceding_row_count + 2997  # Each of the page boundaries can separate one pair.
