"""The exports of earlier releases, whose graphs take one message, behind the current interface."""

import shutil
from pathlib import Path

import pytest

import latent_chat

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.slow
def test_released_export_answers_a_conversation_from_its_last_message(tmp_path):
    shutil.unpack_archive(RELEASED / "format_2" / "export.tar.xz", tmp_path / "m[1]", filter="data")
    replier = latent_chat.load(tmp_path / "m[1]")
    for roles in ("assistant", "user"), ("user", "assistant"):
        turns = zip(roles, ["How are you?", "Who is there?"], strict=True)
        replies = replier.reply([{"role": role, "content": text} for role, text in turns])
        assert replies == replier.reply("Who is there?")
        assert (replies[0].text, replies[0].source) == ("Only the cat.", "generated")
        assert replies.confidence == replies[0].score
