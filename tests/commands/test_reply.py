import json
from dataclasses import asdict

import pytest


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_json_has_one_row_per_input_in_order_with_options_applied(get_trained_model, run_command, tmp_path):
    fitted = get_trained_model("dcvae")
    messages = [{"role": "assistant", "content": "Fine, thanks!"}, {"role": "user", "content": "Do you like tea?"}]
    rows = [{"query": "🙂"}, {"messages": messages, "id": 7, "responses": ["No"]}, {"query": ""}, {"query": "a\nb"}]
    options = "-n", 3, "--keyword", "cat", "--temperature", 2, "--seed", 4, "--json"
    result = run_command("reply", fitted.export, "Who?", "--input", write_rows(tmp_path / "in.jsonl", rows), *options)

    lists = fitted.reply_batch(["Who?", "🙂", messages, "", "a\nb"], n=3, keyword="cat", temperature=2, seed=4)
    inputs = [{"query": "Who?"}, rows[0], {"query": "Do you like tea?", "messages": messages}, *rows[2:]]
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        row | {"replies": [asdict(reply) for reply in replies], "confidence": replies.confidence}
        for row, replies in zip(inputs, lists, strict=True)
    ]
    assert asdict(lists[0][0]).keys() == {"text", "keyword", "score", "source"}


def test_json_escapes_control_characters_and_reports_truncation(get_trained_model, run_command):
    messages = ["Who\x9b2J is\x1b\u202e there?", "tea " * 300]
    result = run_command("reply", get_trained_model("seq2seq").export, *messages, "--json")
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.stdout.replace("\n", "").isprintable()
    assert [(row["query"], row.get("truncated")) for row in rows] == [(messages[0], None), (messages[1], True)]
    assert "1 of 2 inputs were truncated" in result.stderr


def test_text_output_shows_each_escaped_message_and_its_replies(get_trained_model, run_command):
    export = get_trained_model("seq2seq").export
    result = run_command("reply", export, "--input", "-", "-n", 2, stdin="How are you?\nWho\x1b[2J?\n")
    lines = result.stdout.splitlines()
    assert (result.status, result.stderr, len(lines)) == (0, "", 6)
    assert (lines[0], lines[3]) == ("> How are you?", r"> Who\u001b[2J?")
    score, text = lines[1].split(maxsplit=1)
    assert (float(score), text) == (pytest.approx(1, abs=0.1), "Fine, thanks!")


def test_error_after_tensorflow_has_loaded_is_one_line(get_trained_model, run_python):
    export_directory = get_trained_model("dcvae").export.parent
    result = run_python("-m", "latent_chat.reply", export_directory, "Hello", "--keyword", "zebra")
    assert "unknown keyword 'zebra'" in result.error
    assert result.stderr == result.error + "\n"
