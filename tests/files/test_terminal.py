import json
import logging
import unicodedata

from hypothesis import given, settings
from hypothesis import strategies as st

from latent_chat.command import Parser
from latent_chat.errors import InputError
from latent_chat.files.terminal import escape_controls, format_json_row

BIDI_CONTROL_CLASSES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
CONTROL_TEXT = "a\x1b[2J\x9b31m\u202e\r\udcff"
ESCAPED_TEXT = r"a\u001b[2J\u009b31m\u202e\r\udcff"


def test_exactly_the_control_characters_are_escaped():
    for character in map(chr, range(0x10000)):
        is_control = (
            unicodedata.category(character) in {"Cc", "Cs", "Zl", "Zp"}
            or unicodedata.bidirectional(character) in BIDI_CONTROL_CLASSES
            or character in "\u061c\u200e\u200f"
        )
        escaped = escape_controls(character)
        assert (escaped.isascii() and escaped.isprintable()) if is_control else escaped == character


def test_multiline_keeps_line_feeds_and_tabs():
    assert escape_controls("a\tb\nc\r", multiline=True) == "a\tb\nc\\r"


@settings(derandomize=True, database=None)
@given(st.text(st.sampled_from('\x1b\x7f\x9b\u2028\u202e\udcff\n\\"u你é')))
def test_json_row_round_trips_without_control_characters(text):
    row = format_json_row({"text": text})
    assert row.isprintable()
    assert json.loads(row) == {"text": text}
    assert row.count("你") == text.count("你")


def test_command_escapes_output_log_messages_and_errors(run_command, monkeypatch):
    def run_action(_):
        print(CONTROL_TEXT)
        logging.getLogger("latent_chat.example").warning(CONTROL_TEXT)
        raise InputError(CONTROL_TEXT)

    monkeypatch.setattr("latent_chat.preview.main", lambda argv: Parser("preview", None).run(run_action, argv))
    result = run_command("preview")
    assert result.stdout == f"{ESCAPED_TEXT}\n"
    assert result.stderr == f"{ESCAPED_TEXT}\nlatent-chat preview: error: {ESCAPED_TEXT}\n"


def test_preview_escapes_file_and_speaker_names(run_command, tmp_path):
    path = tmp_path / "log\x1b[2J.csv"
    path.write_text("conversation,speaker,text\n1,Ann\x1b[31m,Hello there\n1,Bob\x9b31m,Good morning\n")
    assert run_command("preview", path, "--reply-as", "nobody").error.isprintable()
