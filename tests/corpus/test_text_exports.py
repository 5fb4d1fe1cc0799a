"""Mailboxes and chat transcripts."""

import gzip
import mailbox
from email.message import EmailMessage

import pytest

from latent_chat.corpus import Corpus

CUSTOMER, AGENT = "Zoë Voss <zoe@example.org>", "Tom Reed <help@example.com>"


def build_mail(number, sender, body, parent=None, subtype="plain", **headers):
    mail = EmailMessage()
    mail["From"], mail["Message-ID"] = sender, f"<{number}@example.org>"
    if parent:
        mail["In-Reply-To"] = f"<{parent}@example.org>"
    for name, value in headers.items():
        mail[name.replace("_", "-")] = value
    mail.set_content(body, subtype=subtype, charset="iso-8859-1", cte="quoted-printable")
    return mail


def write_mbox(path, *mails):
    box = mailbox.mbox(path)
    for mail in mails:
        box.add(mail)
    box.close()
    return path


def get_pairs(corpus):
    return sorted(pair for conversation in corpus for pair in conversation.pairs)


def test_mails_are_paired_by_their_headers(tmp_path):
    with_attachment = build_mail(4, AGENT, "At nine.\n\nBest regards,\nTom\n\n> When?", parent=2)
    with_attachment.add_attachment(b"\0\1", "image", "png")
    path = write_mbox(
        tmp_path / "Inbox",
        build_mail(3, AGENT, "<p>Yes, the <b>café</b> is.</p>", parent=1, subtype="html"),
        build_mail(1, CUSTOMER, "Is it open?\nFrom today?"),
        build_mail(2, "ann@example.org", "When?"),
        with_attachment,
    )
    expected = [("Is it open?\nFrom today?", "Yes, the café is."), ("When?", "At nine.")]
    assert get_pairs(Corpus(path)) == expected
    assert {"Zoë Voss", "Tom Reed"} in [conversation.speakers for conversation in Corpus(path)]
    (tmp_path / "mail.gz").write_bytes(gzip.compress(path.read_bytes()))
    assert get_pairs(Corpus(tmp_path / "mail.gz")) == expected


def test_only_sent_mails_are_replies_in_a_labelled_mailbox(tmp_path):
    path = write_mbox(
        tmp_path / "mail.mbox",
        build_mail(1, CUSTOMER, "Is it open?", X_Gmail_Labels="Inbox"),
        build_mail(2, AGENT, "We received it.", 1, X_Gmail_Labels="Sent", Auto_Submitted="auto-replied"),
        build_mail(3, AGENT, "Go away.", 1, X_Gmail_Labels="Drafts"),
        build_mail(4, AGENT, "Can you take this?", 1, X_Gmail_Labels="Sent", Subject="Fwd: Hours"),
        build_mail(5, AGENT, "Yes.", 1, X_Gmail_Labels="Archived,Sent"),
        build_mail(6, CUSTOMER, "Good.", 5, X_Gmail_Labels="Inbox"),
    )
    assert get_pairs(Corpus(path)) == [("Is it open?", "Yes.")]


@pytest.mark.parametrize(
    "prefix",
    [
        "2/3/25, 9:05\u202fPM - ",
        "03.02.25, 21:05 - ",
        "3/2/2025 9:05 p. m. - ",
        "03-02-2025 21.05 - ",
        "2025/2/3 晚上9:05 - ",
        "2025. 2. 3. 오후 9:05 - ",
        "٣\u200f/٢\u200f/٢٠٢٥، ٩:٠٥ م - ",
        "[03/02/2025, 9:05:07 PM] ",
        "\u200e[2025-02-03, 21:05:07] ",
        "[21:05, 03/02/2025] ",
    ],
)
def test_whatsapp_in_any_locale(tmp_path, prefix):
    lines = [
        'Ida changed the group name to "Lamps: help"',
        "Lamps: \u200eNachrichten sind verschlüsselt.",
        "Ida Voss: Two things:\nPrice: high",
        "Tom Reed: <Medien ausgeschlossen>",
        "Tom Reed: \u200eimage omitted",
        "Tom Reed: This message was deleted",
        "~\u202fTom Reed: IMG-20250203-WA0001.jpg (Datei angehängt)\nIt is *half* now. <This message was edited>",
        "Ida Voss: Good.",
    ]
    (tmp_path / "chat.txt").write_text("".join(f"{prefix}{line}\n" for line in lines), encoding="utf-8")
    (conversation,) = Corpus(tmp_path / "chat.txt")
    assert [turn.text for turn in conversation.turns] == ["Two things:\nPrice: high", "It is half now.", "Good."]
    assert conversation.speakers == {"Ida Voss", "Tom Reed"}


@pytest.mark.parametrize("header", ["2025-02-03 21:05:07 {}", "{}(wxid_a1b2) 2025-02-03 21:05:07"])
def test_wechat_transcript(tmp_path, header):
    messages = [("林小禾", "开门吗"), ("周远", "[图片]"), ("周远", "开门")]
    content = "".join(f"{header.format(name)}\n{text}\n\n" for name, text in messages)
    (tmp_path / "chat.txt").write_text(content, encoding="utf-8")
    assert get_pairs(Corpus(tmp_path / "chat.txt")) == [("开门吗", "开门")]
