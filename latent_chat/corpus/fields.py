"""Converts the named fields of a row or a record into a Message."""

import re
from collections.abc import Iterable, Mapping

from latent_chat.corpus.columns import parse_column_request
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.speakers import Message, get_role_side, normalize_label
from latent_chat.corpus.split_names import find_split
from latent_chat.corpus.visibility import UnknownValueError, get_removal_reason, parse_boolean
from latent_chat.errors import InputError

# For each boolean field, the role that true and false stand for. The first that gives a role has precedence.
_ROLE_FLAGS = {"is_bot": ("bot", ""), "is_customer": ("customer", "agent"), "is_agent": ("agent", "customer")}
# A message type that gives the side too
_SIDED_TYPE = re.compile(
    r"(?i)(?:(?:in|out)(?:bound|coming|going)|agent|customer|user|visitor|bot)(?:[ _-]?(?:message|reply|e?mail))?"
)
_CLOCK_START = re.compile(r"\D{0,3}\d\d?:")
_ID_AFFIX = re.compile(r"^t[13]_|(?<=\d)[.,]0$")  # Reddit's type prefix of a parent, or a float's fraction


def build_message(
    fields: Mapping[str, str], line: int, split: str | None, source: CorpusFile, names: Iterable[str] = ()
) -> Message | None:
    """Returns the message in a record, or None for a private note, a draft, a system message or a media placeholder.

    Args:
        fields: Stripped texts under the field names of `columns.FIELDS`. Any may be missing.
        line: The record's line or row number.
        split: The split, unless a field gives it.
        source: The file, which counts what is removed.
        names: Further personal names in the record.
    """
    if not check_visible(fields, line, source):
        return None
    get = fields.get
    date, time = get("date", ""), get("time", "")
    if date and (len(time) <= len("10:00:00.000 PM") or _CLOCK_START.match(time)):
        time = f"{date.removesuffix(' 00:00:00')} {time}".strip()
    parent, role, customer = get("parent"), _get_role(fields), _normalize_id(get("customer", ""))
    # An empty `public` cell may mean false, as where true is marked with an x, so that message is only context.
    return Message(
        text=get("text", ""),
        speaker=_normalize_id(get("speaker", "")),
        role=role,
        split=find_split(get("split", "")) or split,
        conversation=_normalize_id(get("conversation", "")) or _join_parties(fields, role),
        time=time or get("order", ""),
        id=_normalize_id(get("id", "")),
        parent=parent and _normalize_id(parent),
        line=line,
        thread=_normalize_id(get("thread", "")),
        speaker_id=_normalize_id(get("speaker_id", "")),
        names=tuple(names),
        customer="" if _is_flag(customer) else customer,
        is_context=get("public") == "" and "public" not in parse_column_request(source.options.columns).values,
    )


def check_visible(fields: Mapping[str, str], line: int, source: CorpusFile) -> bool:
    """Returns whether both sides saw the record as a message, and counts it as removed otherwise."""
    for field, true_values in parse_column_request(source.options.columns).values.items():
        fields = {**fields, field: str(fields.get(field, "").casefold() in true_values)}
    try:
        reason = get_removal_reason(fields)
    except UnknownValueError as error:
        raise build_visibility_error(
            source.column_names.get(error.field, error.field), error.value, line, source
        ) from None
    if reason:
        source.report.removed[reason] += 1
    return reason is None


def build_visibility_error(column: str, value: str, line: int, source: CorpusFile) -> InputError:
    cause = f"cannot tell whether {value[:60]!r} in the column {column!r} marks a private note"
    return source.build_error(line, f"{cause}; {advise_on_visibility(column)}")


def advise_on_visibility(column: str) -> str:
    return (
        f"add to --columns 'public={column}=VALUE' to read only the rows with that value, 'private={column}=VALUE' "
        f"to leave those out (join several values with |), or 'ignore={column}'"
    )


def _get_role(fields: Mapping[str, str]) -> str:
    """Flags and directions override the role, because some products call their agents users."""
    role = fields.get("role", "")
    if get_role_side(role) == "bot":
        return role
    for field, (true_role, false_role) in _ROLE_FLAGS.items():
        if field in fields and (flag := parse_boolean(fields[field])) is not None and (flag or false_role):
            return _override_role(role, true_role if flag else false_role)
    for field in ("message_type", "kind"):
        if _SIDED_TYPE.fullmatch(fields.get(field, "")):
            return _override_role(role, fields[field])
    if not role and _is_flag(customer := fields.get("customer", "")):
        return "customer" if parse_boolean(customer) else "agent"
    if role:
        return role
    # Naming one side suffices, and the other authors are then on the other side.
    return next((field for field in ("customer", "agent") if _is_author(fields, field)), "")


def _is_flag(value: str) -> bool:
    """Returns whether a cell is a boolean that cannot be an id or a name."""
    return value.casefold() in ("true", "false", "yes", "no")


def _is_author(fields: Mapping[str, str], field: str) -> bool:
    """Returns whether `field` names the author. The login "ann.lee" matches the name "Ann Lee"."""
    if not (person := _normalize_id(fields.get(field, ""))) or (field == "agent" and fields.get("customer")):
        return False
    authors = (_normalize_id(fields.get(key, "")) for key in ("speaker", "speaker_id"))
    return normalize_label(person) in map(normalize_label, authors)


def _join_parties(fields: Mapping[str, str], role: str) -> str:
    """Identifies a conversation by its customer if the role is known, and else by its sender and its recipient."""
    if not (recipient := fields.get("recipient")):
        return ""
    sender = fields.get("speaker_id") or fields.get("speaker", "")
    if side := get_role_side(role):
        return sender if side == "user" else recipient
    return "\n".join(sorted((sender, recipient)))


def _override_role(role: str, other_role: str) -> str:
    """Keeps `role`, which `reply_as` may name, if it is on the same side as `other_role`."""
    return role if get_role_side(role) == get_role_side(other_role) else other_role


def _normalize_id(identifier: str) -> str:
    """A data frame writes an integer column with empty cells as floats, so 3.0 is 3, and "nan" is empty."""
    if identifier in ("nan", "NaN", "NULL", "null", "None", "<NA>", "NA", "N/A", "\\N"):
        return ""
    return _ID_AFFIX.sub("", identifier)
