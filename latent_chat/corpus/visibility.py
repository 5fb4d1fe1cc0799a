"""Decides from a record's fields whether the customer saw it as a message."""

import re
from collections.abc import Mapping
from functools import lru_cache

from latent_chat.corpus.speakers import is_system, normalize_label

PRIVATE_NOTES, DRAFTS, SYSTEM_MESSAGES, MEDIA = "private notes", "drafts", "system messages", "media placeholders"
DELETED = "deleted messages"
# For each boolean field, the value that hides a message, and the reason.
_HIDDEN_FLAGS = {
    "public": (False, PRIVATE_NOTES),
    "visibility": (False, PRIVATE_NOTES),
    "private": (True, PRIVATE_NOTES),
    "draft": (True, DRAFTS),
    "deleted": (True, DELETED),
}
VISIBILITY_FIELDS = (*_HIDDEN_FLAGS, "message_type", "kind")

# Excel writes TRUE and FALSE in the language of its user interface.
_TRUE = "true t yes y x 1 wahr vrai verdadero verdadeiro vero waar prawda истина ja oui sí si sim да 是"
_FALSE = "false f no n 0 falsch faux falso onwaar fałsz ложь nein non não нет 否"
_BOOLEANS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)
_PRIVATE = r"priv(?:at|ad|é)\w*|intern(?:al\w*|[eao]\w?)?|(?:agents?|staff|team) only|内部\w*|私密\w*|внутренн\w+"
_NOTE = r"(?:work)?notes?|notiz|nota|notitie|memo|whisper|\w*备注|заметка"
_DRAFT = r"draft|unsent|entwurf|brouillon|borrador|草稿"
_MEDIA = (
    "image|photo|picture|video|audio|sticker|gif|media|file|attachment|voice message|"
    r"写真|動画|スタンプ|图片|视频|语音|\w*表情\w*|文件|位置"
)
_HIDDEN_TEXTS = {
    MEDIA: re.compile(rf"[\[<【](?:{_MEDIA})(?: omitted)?[]>】]\Z", re.IGNORECASE),
    PRIVATE_NOTES: re.compile(r"(?i)[\[(](?:internal|private)(?: note| comment)?[])]|(?:internal|private) note ?:"),
    SYSTEM_MESSAGES: re.compile(
        r"(?:\*+ )?(?!I |We |You |He |She |They )[A-Z]\S*(?: [A-Z\d]\S*){0,3} (?:has )?(?:joined|left) the "
        r"(?:chat|conversation)[. *]*\Z"
    ),
}
# For each reason to drop a message, a pattern for the words of its type or visibility.
_HIDDEN_LABELS = {
    reason: re.compile(rf"\b(?:{pattern})\b")
    for reason, pattern in {
        DRAFTS: _DRAFT,
        PRIVATE_NOTES: rf"{_PRIVATE}|{_NOTE}|hidden|restricted|confidential|(?:not|non) (?:public|visible)",
        SYSTEM_MESSAGES: r"system|activity|event|log|audit|line ?item|notification|notice|changed?|join(?:ed)?|leave|"
        r"^service$|left|pin(?:ned)?|template|tool|reasoning|member(?:join|leave)?|command|rating|typing|reaction|"
        r"系统\w*|撤回\w*",
        MEDIA: _MEDIA,
    }.items()
}
_VISIBLE_LABEL = re.compile(
    r"\b(?:publi[cq]\w*|públic\w|öffentlich|extern\w*|visible|published|everyone|all|all ?users|customers?|"
    r"end ?users?|公开\w*|外部|\d{4} \d\d \d\d)\b"
)
_MESSAGE_LABEL = re.compile(
    r"\b(?:text|message|msg|comments?|reply|response|answer|question|description|e?mail|chat|sms|tweet|post|web|"
    r"default|normal|regular|standard|sent|received|in|out|(?:in|out)(?:bound|coming|going)|agent|user|visitor|bot|"
    r"assignment|open|close|customer|human|assistant|nachricht|antwort|文本\w*|文字\w*|引用\w*)\b"
)
_CERTAIN_NOTE = re.compile(
    rf"(?:{_PRIVATE}|work) (?:{_NOTE}|comments?|message|reply)|(?:{_NOTE}) (?:{_PRIVATE})|whisper"
)
_REASON_BY_STATUS = dict.fromkeys(("scheduled", "failed", "undelivered"), DRAFTS) | {"deleted": DELETED}
_POSSIBLE_VISIBILITY = f"{_PRIVATE}|{_NOTE}|public|everyone|all|external"


class UnknownValueError(ValueError):
    """A field that may mark visibility has a value that is not understood."""

    def __init__(self, field: str, value: str) -> None:
        super().__init__(field, value)
        self.field, self.value = field, value


def parse_boolean(value: str) -> bool | None:
    return _BOOLEANS.get(value.casefold().removesuffix(".0"))


def classify_text(text: str) -> str | None:
    """Returns the reason to remove a message whose text shows it to be a placeholder, a note or a notice, or None."""
    return next((reason for reason, pattern in _HIDDEN_TEXTS.items() if pattern.match(text)), None)


def get_removal_reason(fields: Mapping[str, str]) -> str | None:
    """Returns why the record is not a message that both sides saw, or None if it is one.

    Raises:
        UnknownValueError: A field of `VISIBILITY_FIELDS` other than `kind` has an unknown value.
    """
    role = fields.get("role", "")
    if is_system(role or fields.get("speaker", "")):
        return SYSTEM_MESSAGES
    if any(_classify_label(label) or normalize_label(label) == "note" for label in (role, fields.get("speaker", ""))):
        return PRIVATE_NOTES
    if reason := classify_text(fields.get("text", "")):
        return reason
    reasons = (_classify_value(field, fields[field]) for field in VISIBILITY_FIELDS if fields.get(field))
    return next(filter(None, reasons), None)


@lru_cache(maxsize=4096)
def classify_cell(column: str, value: str, is_log: bool) -> str | None:
    """Returns the reason to remove a row that has `value` in a column that no field uses, or None."""
    if is_log and re.fullmatch("(?:message |delivery )?(?:status|state)", _split_words(column)):
        return _REASON_BY_STATUS.get(value.casefold()) or _classify_label(value)
    is_note = is_log and value.casefold() == "true" and re.fullmatch(_NOTE, _split_words(column))
    return PRIVATE_NOTES if is_note else _classify_label(value)


@lru_cache(maxsize=4096)
def _classify_label(value: str) -> str | None:
    """Returns the reason to remove a row with an unambiguous label, such as "Internal note" or "Draft"."""
    words = _split_words(value)
    return PRIVATE_NOTES if _CERTAIN_NOTE.fullmatch(words) else DRAFTS if re.fullmatch(_DRAFT, words) else None


@lru_cache(maxsize=4096)
def may_mark_visibility(column: str, value: str, is_log: bool) -> bool:
    """Returns whether a cell suggests that its column marks visibility, as "Internal" or a flag under "Note" does.

    In a chat log, so do "Note" and "All". Beside pairs, those are more likely to be categories.
    """
    is_note_flag = parse_boolean(value) and re.search(rf"\b(?:{_NOTE})\b", _split_words(column))
    return bool(is_note_flag or re.fullmatch(_POSSIBLE_VISIBILITY if is_log else _PRIVATE, _split_words(value)))


@lru_cache(maxsize=4096)
def _classify_value(field: str, value: str) -> str | None:
    if field == "visibility" and value.isdecimal():  # 1 is public in some products and internal in others.
        raise UnknownValueError(field, value)
    if field in _HIDDEN_FLAGS and (flag := parse_boolean(value)) is not None:
        hidden_flag, reason = _HIDDEN_FLAGS[field]
        return reason if flag == hidden_flag else None
    words = _split_words(value)
    if words == "public note":
        return None
    label_reason = next((reason for reason, pattern in _HIDDEN_LABELS.items() if pattern.search(words)), None)
    if label_reason or field == "kind" or _VISIBLE_LABEL.search(words):
        return label_reason
    if field == "message_type" and _MESSAGE_LABEL.search(words):
        return None
    raise UnknownValueError(field, value)


def _split_words(value: str) -> str:
    return normalize_label(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", value[:100]))
