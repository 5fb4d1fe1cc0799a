"""The default corpus: chats between people, from the chitchat-dataset package.

Each person writes a series of messages that often moves on to other topics. Its first message answers the last message
of the previous series, so only those two are kept.
"""

import re
from collections.abc import Iterator
from importlib.metadata import version
from itertools import cycle

import chitchat_dataset

from latent_chat.corpus.conversation import Conversation, Role, Turn

MIN_QUERY_WORD_COUNT = 4
MAX_REPLY_WORD_COUNT = 18

_ROLES: tuple[Role, Role] = ("user", "assistant")
_LAUGHTER = re.compile(r"(?i)[, ]*\b(?:b?a*(?:h+a+){2,}h*|hah|lo+l)\b[,!.]*")
_QUESTION = re.compile(r"(?i)(?:what|how|where|why|who|which|(?:do|did|are|have|would) you)(?:'?s)? (?!a |an )[^.!?,]*")


def get_default_name() -> str:
    """Returns the corpus's name in reports and in the fingerprint. It must change whenever the pairs do."""
    return f"chitchat-dataset {version('chitchat-dataset')}, replies of up to {MAX_REPLY_WORD_COUNT} words"


def read_default_conversations() -> Iterator[Conversation]:
    for chat in chitchat_dataset.Dataset().values():
        turns = list(_build_turns(chat["messages"]))
        if any(turn.is_reply for turn in turns):
            yield Conversation(turns)


def _build_turns(series: list[list[dict[str, str]]]) -> Iterator[Turn]:
    """Both people's turns are replies. Roles tell them apart, because a series may give two turns of one person."""
    has_query = False
    for role, messages in zip(cycle(_ROLES), series):
        texts = [text for message in messages if (text := _normalize_message(message["text"]))]
        if texts:
            query = _build_query(texts)
            is_reply = has_query and len(texts[0].split()) <= MAX_REPLY_WORD_COUNT
            if is_reply:
                yield Turn(texts[0], role, is_reply=True)
            if not is_reply or query != texts[0]:
                yield Turn(query, role)
        has_query = bool(texts)


def _normalize_message(message: str) -> str:
    """Removes laughter, which would be the likeliest reply to everything, and adds final punctuation."""
    text = _LAUGHTER.sub("", message).strip(" ,")
    if not any(map(str.isalnum, text)):
        return ""
    return text + ("?" if _QUESTION.fullmatch(text) else ".") if text[-1].isalnum() else text


def _build_query(messages: list[str]) -> str:
    """Returns the last message, preceded by the one before it if it is under `MIN_QUERY_WORD_COUNT` words."""
    return " ".join(messages[-1:] if len(messages[-1].split()) >= MIN_QUERY_WORD_COUNT else messages[-2:])
