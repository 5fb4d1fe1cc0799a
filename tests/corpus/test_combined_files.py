"""Exports whose threads span files."""

import json
import shutil

import pytest

from latent_chat.corpus import Corpus


def format_mail(number, sender, body):
    parent = f"In-Reply-To: <{number - 1}@example.com>\n" * (number > 1)
    return f"From: {sender}@example.com\nTo: x@example.com\nMessage-ID: <{number}@example.com>\n{parent}\n{body}\n"


MAILS = {
    "Inbox": [format_mail(1, "ann", "Open today?"), format_mail(3, "ann", "Thanks.")],
    "Sent": [format_mail(2, "bob", "Until six.")],
    "Drafts": [format_mail(4, "bob", "Unfinished.")],
}


def test_eml_files_are_threaded_across_directories(write_file, read_pairs, tmp_path):
    for mailbox, mails in MAILS.items():
        for index, mail in enumerate(mails):
            path = write_file(f"mail/{mailbox}/{index}.eml", mail)
    assert read_pairs(tmp_path / "mail") == [("Open today?", "Until six.")]
    fingerprint = Corpus(tmp_path / "mail").fingerprint()
    path.with_name("1.eml").write_text("From: a@example.com\n\nHello.")
    assert Corpus(tmp_path / "mail").fingerprint() != fingerprint


def test_mbox_files_are_threaded_together(write_file, read_pairs):
    separator = "From x@example.com Mon Mar  4 10:00:00 2024\n"
    paths = [write_file(f"{name}.mbox", separator + separator.join(mails)) for name, mails in MAILS.items()]
    assert read_pairs(paths) == [("Open today?", "Until six.")]


@pytest.mark.parametrize("path", ["slack", "slack.zip", "slack/help"])
def test_slack_thread_spans_days_and_users_give_names(write_file, tmp_path, path):
    def write_day(channel, day, user, text):
        message = {"type": "message", "user": user, "text": text, "ts": f"{day}.0", "thread_ts": "1.0"}
        write_file(f"slack/{channel}/2024-03-0{day}.json", json.dumps([message]))

    users = [
        {"id": "U1", "name": "ann", "deleted": False, "profile": {"real_name": "Ann Lee", "display_name": "Annie"}},
        {"id": "U2", "name": "bob", "real_name": "Bob Ray", "profile": {"title": "Cook"}},
        {"id": "U3", "name": "helper", "is_bot": True},
    ]
    write_file("slack/users.json", json.dumps(users))
    channel = {"id": "C1", "name": "help", "creator": "U1", "members": ["U1", "U2"], "topic": {"value": "Questions"}}
    write_file("slack/channels.json", json.dumps([channel]))
    write_day("help", 1, "U1", "Open today?")
    write_day("help", 2, "U2", "Until six.")
    write_day("help", 3, "U3", "Was this helpful?")
    write_day("other", 4, "U1", "Another channel.")
    shutil.make_archive(tmp_path / "slack", "zip", tmp_path / "slack")
    (conversation,) = Corpus(tmp_path / path)
    assert conversation.pairs == [("Open today?", "Until six.")]
    assert conversation.speakers >= {"Ann Lee", "Annie", "Bob Ray"}
