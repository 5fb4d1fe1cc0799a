"""The message record, and what the labels of its author mean: a role or a personal name."""

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

type Side = Literal["user", "assistant", "bot"]

# The words that give a side when they are a speaker's whole label, in order of precedence.
_SPEAKER_WORDS: dict[Side, str] = {
    "bot": "bot chatbot autoresponder automation 机器人 智能客服",
    "assistant": "agent assistant gpt chatgpt support helpdesk operator staff advisor adviser rep representative "
    "technician seller berater mitarbeiter agente atendente conseiller оператор 客服 坐席 助手 卖家",
    "user": "user human customer client visitor guest requester caller buyer enduser kunde cliente клиент "
    "客户 顾客 用户 访客 买家",
}
# Further words that give a side in a role. In a speaker's label they could be a name.
_ROLE_WORDS: dict[Side, str] = {
    "bot": "auto automated virtual trigger workflow",
    "assistant": "ai model admin administrator moderator teammate team service supervisor employee business "
    "out outbound outgoing",
    "user": "contact lead consumer prompter in inbound incoming",
}
_SIDE_BY_SPEAKER_WORD = {word: side for side, words in _SPEAKER_WORDS.items() for word in words.split()}
_SIDE_BY_ROLE_WORD = {word: side for side, words in _ROLE_WORDS.items() for word in words.split()}
_SIDE_BY_ROLE_WORD |= _SIDE_BY_SPEAKER_WORD
_SUFFIX_WORDS = frozenset({"bot", "agent", "support", "customer"})  # as in "Acme Support" or "Ann (agent)"
_SYSTEM_LABELS = frozenset({
    "system", "developer", "tool", "function", "function call", "observation", "ipython", "系统", "系统消息",
})  # fmt: skip
_ROLE_LABELS = _SIDE_BY_ROLE_WORD.keys() | _SYSTEM_LABELS | {
    "bard", "bing", "doctor", "end", "help", "me", "member", "note", "other", "patient", "person", "sales", "speaker",
    "student", "teacher", "them", "unknown", "you", "我",
}  # fmt: skip


class Message(NamedTuple):
    """One message as a format reader found it, before cleaning.

    Attributes:
        text: The body, with its line breaks and markup.
        speaker: The author's name or label.
        role: The author's role, in any usual word: "agent", "end-user", "bot".
        split: "train", "valid" or "test".
        conversation: Identifies the ticket, chat or channel.
        time: A date, a clock time or any number to sort by.
        id: Identifies the message, for `parent` and `thread`.
        parent: The `id` of the message that this one answers. "" starts a thread, and None follows the previous
            message of the conversation.
        line: The line or row number, for error messages.
        thread: Identifies a thread within the conversation. Its messages follow each other by time.
        speaker_id: Identifies the author, where names may be missing or repeated.
        names: Further personal names from the record, such as the requester, the assignee or a nickname.
        customer: Identifies the conversation's customer. The default is the first author on the user's side.
        is_context: Whether the message must not become a reply, such as one of weight 0.
    """

    text: str
    speaker: str = ""
    role: str = ""
    split: str | None = None
    conversation: str = ""
    time: str = ""
    id: str = ""
    parent: str | None = None
    line: int = 0
    thread: str = ""
    speaker_id: str = ""
    names: tuple[str, ...] = ()
    customer: str = ""
    is_context: bool = False


@lru_cache(maxsize=4096)
def normalize_label(label: str) -> str:
    """Returns `label` in lower case, with single spaces in place of its punctuation."""
    return " ".join(re.split(r"[\s_.:()\[\]-]+", unicodedata.normalize("NFKC", label).casefold())).strip()


@lru_cache(maxsize=4096)
def strip_label_number(label: str) -> str:
    """Normalizes `label` and removes its number, so that "Agent 2" becomes "agent"."""
    return normalize_label(label).rstrip("0123456789 #")


@lru_cache(maxsize=4096)
def get_role_side(role: str) -> Side | None:
    """Returns the side that a role stands for. "Customer support" is the assistant's, and "AI agent" a bot's."""
    words = strip_label_number(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", role)).split()
    sides = {_SIDE_BY_ROLE_WORD.get(word) for word in words}
    return "bot" if words == ["ai", "agent"] else next((side for side in _SPEAKER_WORDS if side in sides), None)


@lru_cache(maxsize=4096)
def get_speaker_side(speaker: str) -> Side | None:
    """Returns the side that a speaker's label states, as "Agent 2" does."""
    words = strip_label_number(speaker).split() or [""]
    if not is_personal_name(speaker):
        return get_role_side(speaker) if any(word in _SIDE_BY_SPEAKER_WORD for word in words) else None
    return _SIDE_BY_SPEAKER_WORD[words[-1]] if words[-1] in _SUFFIX_WORDS else None


def is_system(label: str) -> bool:
    """Returns whether a role or a speaker is software that is no party to the conversation, such as a tool."""
    return strip_label_number(label) in _SYSTEM_LABELS


def is_role(label: str) -> bool:
    return normalize_label(label) in _ROLE_LABELS


@lru_cache(maxsize=4096)
def is_personal_name(label: str) -> bool:
    """Returns whether `label` has a word that is not a role, a number or a single letter."""
    words = strip_label_number(label).split()
    return any(word not in _ROLE_LABELS and (len(word) > 1 or not word.isascii()) for word in words)
