"""Mails in mbox and .eml files."""

import email
import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage

from latent_chat.corpus.chat_log import convert_log
from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.speakers import Message
from latent_chat.corpus.visibility import DRAFTS, SYSTEM_MESSAGES
from latent_chat.files.encoding import MAX_LINE_LENGTH, normalize_text

# A body line can start with "From " too, but it has no clock time and year.
_SEPARATOR = re.compile(rb"From \S+ .*\d:\d\d.*\d{4}")
_HEADER = re.compile(r"[\w-]+:")
_ESCAPED_FROM = re.compile(rb"^>(?=>*From )")
_MESSAGE_ID = re.compile(r"<[^<>\s]+>")
_SENT_LABELS = {"sent", "sent items", "sent mail", "sent messages"}
_FORWARD_SUBJECT = re.compile(r"\s*(?:fwd?|wg|tr|rv|转发) ?[:：]", re.IGNORECASE)


def is_mbox(head: list[str]) -> bool:
    """Returns whether `head`, the first lines of a file, start an mbox file."""
    return len(head) > 1 and head[0].startswith("From ") and "\t" not in head[0] and bool(_HEADER.match(head[1]))


def read_mbox(source: CorpusFile) -> Iterator[Conversation]:
    """Reads each mail as the answer to the one that its In-Reply-To or References header names."""
    messages = (message for file in (source, *source.further_files) for message in _read_messages(file, source))
    return convert_log(messages, source)


def _read_messages(file: CorpusFile, source: CorpusFile) -> Iterator[Message]:
    for line_number, content in _split_mails(file):
        try:
            mail = email.message_from_bytes(content, policy=email.policy.default)
            labels = _get_labels(mail, file)
            reason = _get_removal_reason(mail, labels)
            message = None if reason else _convert_mail(mail, labels, line_number, source.split)
        except Exception as error:  # The email package raises many types of exception for a malformed header.
            source.skip_malformed_row(line_number, f"not a valid mail in {file.path.name} ({type(error).__name__})")
            continue
        source.row_count += 1
        if message:
            yield message
        elif reason:
            source.report.removed[reason] += 1


def _split_mails(source: CorpusFile) -> Iterator[tuple[int, bytes]]:
    """Yields each mail's line number and bytes. `mailbox.mbox` cannot read a compressed file or an archive's member."""
    start_line, content, is_mailbox = 1, bytearray(), not source.has_suffix(".eml")
    with source.open() as stream:
        for line_number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_LENGTH), b""), 1):
            if is_mailbox and (line_number == 1 or _SEPARATOR.match(line[:300])):
                if content:
                    yield start_line, bytes(content)
                start_line, content = line_number, bytearray()
            elif len(content) < MAX_LINE_LENGTH:  # Only attachments follow.
                content += _ESCAPED_FROM.sub(b"", line) if is_mailbox else line
    if content:
        yield start_line, bytes(content)


def _get_labels(mail: EmailMessage, file: CorpusFile) -> set[str]:
    """Returns Gmail's labels and the name of the mailbox, which for an .eml file is its directory, in lower case."""
    mailbox = file.path.parent.name if file.has_suffix(".eml") else file.path.stem
    return {label.strip().lower() for label in (mailbox, *mail.get("X-Gmail-Labels", "").split(","))}


def _get_removal_reason(mail: EmailMessage, labels: set[str]) -> str | None:
    if labels & {"draft", "drafts"} or "X-Mozilla-Draft-Info" in mail or mail.get("X-Unsent") == "1":
        return DRAFTS
    if mail.get_content_type() == "multipart/report" or "mailer-daemon" in mail.get("From", "").lower():
        return SYSTEM_MESSAGES
    if _FORWARD_SUBJECT.match(mail.get("Subject", "")) and ("In-Reply-To" in mail or "References" in mail):
        return "mails forwarded to a third party"
    return None


def _convert_mail(mail: EmailMessage, labels: set[str], line_number: int, split: str | None) -> Message:
    sender, *recipients = (
        (normalize_text(address.display_name), normalize_text(address.addr_spec.lower()))
        for header in (mail["From"], *mail.get_all("To", ()), *mail.get_all("Cc", ()))
        for address in header.addresses
    )
    is_automatic = mail.get("Auto-Submitted", "no").lower() != "no" or "X-Autoreply" in mail
    parent_ids = _MESSAGE_ID.findall(f"{mail.get('References', '')} {mail.get('In-Reply-To', '')}")
    return Message(
        text=_get_body(mail),
        speaker=sender[0] or sender[1],
        role="bot" if is_automatic else "agent" if labels & _SENT_LABELS else "",
        split=split,
        id=normalize_text(mail.get("Message-ID", "")) or f"line {line_number}",
        parent=normalize_text(parent_ids[-1]) if parent_ids else "",
        line=line_number,
        speaker_id=sender[1],
        names=tuple(name for name, _ in recipients if name),
    )


def _get_body(mail: EmailMessage) -> str:
    part = mail.get_body(("plain", "html"))
    content = part and part.get_payload(decode=True)
    if not (part and isinstance(content, bytes)):
        return ""
    return normalize_text(content.decode(part.get_content_charset("utf-8"), "replace").replace("\r\n", "\n"))
