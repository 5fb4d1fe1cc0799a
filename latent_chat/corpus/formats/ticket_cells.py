"""Parses a text that holds several messages: a chat transcript, a ServiceNow journal or a Jira comment."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache

from latent_chat.corpus.columns import (
    find_name_columns,
    is_customer_column,
    normalize_name,
    parse_column_request,
    recognize_columns,
)
from latent_chat.corpus.conversation import Conversation
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.fields import build_message
from latent_chat.corpus.formats.products.help_desks import JOURNAL_ENTRY
from latent_chat.corpus.formats.scope import parse_person
from latent_chat.corpus.html_text import extract_html_text, is_html
from latent_chat.corpus.speakers import Message, get_speaker_side, is_role, normalize_label
from latent_chat.corpus.turns import convert_messages
from latent_chat.corpus.visibility import classify_text

type Entry = dict[str, str]  # the fields of one message, as `build_message` takes them

_TICKET_FLAGS = ("public", "private", "visibility", "draft", "deleted")

# "15/Jan/24 9:30 AM;ann;text". A file for Jira's importer may end it with whether the comment is internal.
_JIRA_COMMENT = re.compile(
    r"\d[\w/. -]{5,16} \d\d?:\d\d[^;\n]{0,12};(?P<speaker>[^;\n]*);(?P<text>.*?)(?:; ?(?P<is_internal>true|false))?",
    re.DOTALL,
)
_CLOCK = r"(?:\d[\d/.-]{5,9},?[ T])?\d\d?:\d\d(?::\d\d)?(?: ?[APap][Mm])?"
_TIMESTAMP = rf"[(\[] ?(?:{_CLOCK}|(?:\d+[hms] ?){{1,3}}) ?[)\]]|{_CLOCK}(?: -)?"
# "( 1m 5s ) Ann: text", "[09:30] Ann (whisper): text" or "Ann (09:30): text". A notice has only the timestamp.
_TRANSCRIPT_LINE = re.compile(
    rf"(?P<time>(?:{_TIMESTAMP}) )?(?:(?P<speaker>[^\W\d][\w.'’-]*(?: [\w.'’-]+){{0,3}})"
    rf"(?: (?P<late_time>{_TIMESTAMP})| \((?P<kind>[^()]{{1,30}})\))?(?:: |：))?(?P<text>.*)"
)
_TRANSCRIPT_NAME = re.compile("(?:chat|full)?(?:transcript|dialog(?:ue)?|conversation|chat)(?:text|body|log)?")
_AGENT_HEADING = re.compile(r"^Agent (?:Name: )?([^:\n]+)$|Chat [Tt]ransferred [Ff]rom .* [Tt]o (.+)$", re.MULTILINE)


def parse_journal(name: str, text: str) -> list[Entry]:
    """Returns the entries of a ServiceNow journal in the column `name`, oldest first."""
    is_journal = normalize_name(name).startswith(("comments", "additionalcomments"))
    entries = reversed(re.findall(JOURNAL_ENTRY, text) if is_journal else [])
    return [{"speaker": author, "message_type": label, "text": body.strip()} for _, author, label, body in entries]


def parse_jira_comment(name: str, text: str) -> list[Entry]:
    match = normalize_name(name) == "comment" and _JIRA_COMMENT.fullmatch(text.strip())
    if not match:
        return []
    kind = {"true": "internal note", "false": "public note", None: ""}[match["is_internal"]]
    return [{"speaker": match["speaker"].strip(), "text": match["text"].strip(), "kind": kind}]


def parse_transcript(name: str, text: str) -> list[Entry]:
    """Returns the messages of a chat with a "Speaker: text" line for each, or an empty list for any other text.

    If lines have timestamps, only those start a message. Otherwise a speaker's side or the column's `name` must show
    that the text is a chat, and not a form or a mail's headers.
    """
    text = extract_html_text(text) if is_html(text) else text
    lines = [match for line in text.split("\n") if (match := _TRANSCRIPT_LINE.fullmatch(line.strip()))]
    is_timed = sum(bool(line["speaker"] and (line["time"] or line["late_time"])) for line in lines) > 1
    speakers = [line["speaker"] for line in lines if line["speaker"]]
    has_sides = any(map(get_speaker_side, speakers))
    if not (is_timed or (len(set(speakers)) > 1 and (has_sides or _TRANSCRIPT_NAME.fullmatch(normalize_name(name))))):
        return []
    agents = {agent.strip() for groups in _AGENT_HEADING.findall(text) for agent in groups}
    # Where both sides are labelled, "Order: 12" is a line of a message.
    has_both_sides = {"user", "assistant"} <= set(map(get_speaker_side, speakers))
    entries: list[Entry] = []
    for line in lines:
        speaker = line["speaker"] or ""
        if is_timed:
            is_start = bool(line["time"] or line["late_time"])
        else:
            is_start = bool(speaker and (not has_both_sides or is_role(speaker) or get_speaker_side(speaker)))
        if classify_text(line[0]):
            entries.append({"speaker": speaker, "text": line[0]})
        elif (is_start and not speaker) or (entries and not is_start and _AGENT_HEADING.search(line[0])):
            entries.append({"speaker": "system", "text": ""})
        elif is_start:
            role = "agent" if speaker in agents else ""
            entries.append({"speaker": speaker, "role": role, "kind": line["kind"] or "", "text": line["text"]})
        elif entries:
            entries[-1]["text"] += "\n" + line[0]
    return entries


@lru_cache(maxsize=256)
def find_transcript_keys(keys: tuple[str, ...], has_author: bool) -> list[str]:
    """Returns the keys of a record that may hold a transcript. The text of a record with an author is one message."""
    is_chat = not has_author or not {"ChatKey", "LiveChatVisitorId"}.isdisjoint(keys)  # Salesforce
    text_names = ("body", "text") if is_chat else ()
    return [key for key in keys if _TRANSCRIPT_NAME.fullmatch(name := normalize_name(key)) or name in text_names]


def convert_ticket(
    entries: list[Entry], cells: Mapping[str, str], line: int, split: str | None, source: CorpusFile
) -> Iterator[Conversation]:
    """Converts one ticket: its description, then `entries`. `cells` are its other values by column name.

    If the ticket names its customer, all other authors are agents.
    """
    fields, customer_names, personal_names = _classify_columns(tuple(cells))
    customers = [cells[name] for name in customer_names if cells[name]]
    # Names cannot be compared with the account ids that Jira Cloud gives for authors.
    id_kinds = {bool(parse_person(entry["speaker"]).id) for entry in entries}
    customers = [customer for customer in customers if bool(parse_person(customer).id) in id_kinds]
    names = [cells[name] for name in personal_names]
    row_fields = {"customer": customers[0]} if customers else {"agent": cells.get(fields.get("agent", ""), "")}
    row_fields |= {flag: cells[name] for flag, name in find_flag_columns(tuple(cells), source.options.columns).items()}
    if customers and "description" in fields:
        entries = [{"speaker": customers[0], "text": cells[fields["description"]]}, *entries]
    messages: list[Message] = []
    for entry in entries:
        is_customer = normalize_label(entry["speaker"]) in map(normalize_label, customers)
        role_fields = {"role": "customer"} if is_customer else {}
        messages += filter(None, [build_message(row_fields | entry | role_fields, line, split, source, names)])
    yield from convert_messages(messages, source)


@lru_cache(maxsize=256)
def find_flag_columns(names: tuple[str, ...], requested: tuple[str, ...] | None) -> dict[str, str]:
    """Returns the column of each field that can hide a whole ticket. `requested` is `ReadOptions.columns`."""
    names_by_normalized = {normalize_name(name): name for name in names}
    columns = _classify_columns(names)[0] | {
        field: names_by_normalized.get(normalize_name(name), "")
        for field, name in parse_column_request(requested).names.items()
    }
    return {flag: columns[flag] for flag in _TICKET_FLAGS if columns.get(flag)}


@lru_cache(maxsize=256)
def _classify_columns(names: tuple[str, ...]) -> tuple[dict[str, str], list[str], list[str]]:
    """Returns the column of each field, the columns that identify the customer, and those with personal names."""
    fields = {field: names[index] for field, index in recognize_columns(names).items()}
    fields |= {normalize_name(name): name for name in names if normalize_name(name) == "description"}
    return fields, list(filter(is_customer_column, names)), [names[index] for index in find_name_columns(names, {})]
