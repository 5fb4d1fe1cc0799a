from unittest import mock

import pytest

import latent_chat


@pytest.fixture
def run_chat(get_trained_model, run_command, monkeypatch):
    """Types `lines` into `chat`, and returns the result and the (role, content) pairs of the last request."""
    replier = mock.Mock(wraps=get_trained_model("dcvae"))
    monkeypatch.setattr(latent_chat, "load", lambda path: replier)

    def type_lines(*lines, n=3):
        result = run_command("chat", "MODEL", "-n", n, stdin="\n".join(lines))
        assert result.status == 0
        return result, [(message["role"], message["content"]) for message in replier.reply.call_args.args[0]]

    return type_lines


def test_first_suggestion_counts_as_sent(run_chat):
    _, history = run_chat("How are you?", "2")
    assert history == [("user", "How are you?"), ("assistant", "Fine, thanks!"), ("user", "2")]


def test_number_sends_that_suggestion(run_chat, toy_corpus):
    result, history = run_chat("Where shall we go?", "/2", "/9", "Who is there?")
    role, text = history[1]
    second_line = result.stdout.splitlines()[1]
    assert (role, text in toy_corpus.replies["Where shall we go?"]) == ("assistant", True)
    assert second_line.split()[0] == "2." and text in second_line
    assert "there is no suggestion 9; choose from /1 to /3" in result.stderr


def test_send_replaces_the_suggestion_with_typed_text(run_chat):
    result, history = run_chat("How are you?", "/send Not bad.", "/send", "Who is there?")
    assert history == [("user", "How are you?"), ("assistant", "Not bad."), ("user", "Who is there?")]
    assert "/send needs the text" in result.stderr


def test_reset_clears_the_conversation(run_chat):
    result, history = run_chat("How are you?", "/reset", "/1", "Who is there?")
    assert history == [("user", "Who is there?")]
    assert "type a message first" in result.stderr


def test_keyword_persists_until_cleared_and_an_unknown_one_is_reported(run_chat):
    lines = "/keyword beach", "How are you?", "/keyword zebra", "Who is there?", "/keyword", "/reset", "How are you?"
    result, _ = run_chat(*lines, "/quit", "Hi", n=1)
    printed = result.stdout.splitlines()
    assert ["[beach]" in line for line in printed] == [True, True, False]
    assert "Fine, thanks!" in printed[2]
    assert "unknown keyword 'zebra'" in result.stderr


def test_blank_line_is_answered_and_end_of_input_exits(run_chat):
    result, _ = run_chat("", "How are you?", n=1)
    assert len(result.stdout.splitlines()) == 2
