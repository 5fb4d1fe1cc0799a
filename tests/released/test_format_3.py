"""A run and an export of format 3, which read several turns and have shared word pairs and company facts."""

import json
import shutil
from pathlib import Path

import pytest

import latent_chat

FORMAT_3 = Path(__file__).with_name("format_3")


@pytest.mark.slow
@pytest.mark.parametrize("is_export", [False, True], ids=["run", "export"])
def test_model_gives_its_recorded_best_replies(is_export, tmp_path):
    shutil.unpack_archive(FORMAT_3 / "export.tar.xz", tmp_path, filter="data")
    rows = json.loads((FORMAT_3 / "replies.json").read_text())
    replier = latent_chat.load(tmp_path if is_export else FORMAT_3 / "dcvae")
    reply_lists = replier.reply_batch(row["messages"] for row in rows)
    assert [replies[0].text for replies in reply_lists] == [row["replies"][0]["text"] for row in rows]
