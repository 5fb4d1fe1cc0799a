import json

import pytest

PAIRS = [["How are you?", "Fine. Write to jo@example.com."], ["你好", "a\nb"]]


@pytest.fixture
def pairs_file(tmp_path):
    path = tmp_path / "chat.jsonl"
    path.write_text("".join(json.dumps({"query": query, "reply": reply}) + "\n" for query, reply in PAIRS))
    return path


def test_pairs_are_printed_as_read_without_tensorflow(pairs_file, run_python):
    program = "import sys; from latent_chat.preview import main; main(); sys.exit('tensorflow' in sys.modules)"
    result = run_python("-c", program, pairs_file, "--pairs")
    assert (result.status, list(map(json.loads, result.stdout.splitlines()))) == (0, PAIRS)


def test_preview_shows_redacted_conversations_and_statistics_with_and_without_cache(tmp_path, run_command):
    rows = [
        "ticket,role,author,text",
        "1,customer,Zelda Quill,My kettle leaks. The password is swordfish.",
        '1,agent,Tom Ash,"<p>Hi Zelda, write to tom@example.com today.</p>"',
        "1,customer,Zelda Quill,Done",
        "1,agent,Tom Ash,Thanks again",
    ]
    (path := tmp_path / "tickets.csv").write_text("\n".join(rows))
    result = run_command("preview", path)
    assert result.status == 0
    for expected in [
        "tickets.csv",
        "  customer: My kettle leaks. The password is [password].\n* agent: Hi, write to [email] today.\n"
        "  customer: Done\n* agent: Thanks again\n",
        "HTML",
        "2 for training",
        "Redaction: 75.0% of the agents' words are kept",
        "1 replaced by [password]: passwords",
        "1 removed: names that only address someone",
        "0 of 2 replies pass",
        "min_conversation_count=1",
    ]:
        assert expected in result.stdout
    assert [secret for secret in ("Zelda", "Quill", "swordfish", "example") if secret in result.stdout] == []
    assert run_command("preview", path) == result


def test_missing_file_gives_one_error(tmp_path, run_command):
    assert "absent.tsv" in run_command("preview", tmp_path / "absent.tsv").error


def test_chat_log_options_do_not_apply_to_validation_pairs(pairs_file, tmp_path, run_command):
    (path := tmp_path / "log.csv").write_text("Fall,Von,Inhalt\n1,Ann,hi\n1,Bob,ho\n1,Ann,bye\n")
    options = "--columns", "Fall,Von,Inhalt", "--reply-as", "Bob", "--pairs"
    result = run_command("preview", path, "--valid", pairs_file, *options)
    assert list(map(json.loads, result.stdout.splitlines())) == [["hi", "ho"], *PAIRS]
