"""Maps the columns of a table, or the keys of a record, to fields."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from latent_chat.errors import InputError

type Columns = dict[str, int]  # from a field to the index of its column

COLUMNS_ADVICE = "name the columns with --columns QUERY,REPLY or --columns CONVERSATION,SPEAKER,TEXT[,TIME]"

_CUSTOMER = "(?:customer|user|client|visitor|human|客户|用户|顾客|访客|kunde|cliente|klant|klient|клиент)"
_AGENT = "(?:agent|assistant|bot|chatbot|ai|gpt|support|operator|客服|助手|berater|agente|оператор)"
_TEXT = "(?:text|message|msg|content|body|utterance|says|内容|內容|消息|訊息)"
_PERSON = (
    "(?:speaker|author|sender|from|user|participant|character|actor|person|who|creator|"
    "sentby|postedby|(?:sys)?createdby)"
)
_ITEM = "(?:(?:case|ticket)?comment|message|msg|note|email|post|part|entry|event|tweet|status)"
_ID = "(?:id|uuid|no|nr|num|number|ref|key|idx|index|编号|号)"
_REQUESTER = "(?:customer|requester|reporter|client|visitor|contact|caller|requestedfor|客户|访客)"
_QUESTION = (
    "fragen?|preguntas?|perguntas?|domand[ae]|vraag|pytanie|otázka|fråga|spørs?g?mål|kysymys|kérdés|întrebare|soru|"
    "pitanje|ερώτηση|вопросы?|питання|запитання|въпрос|問題|提問|質問|질문|سؤال|السؤال|שאלה|प्रश्न|คำถาม|câuhỏi|pertanyaan"
)
_ANSWER = (
    "antwort(?:en)?|r[ée]ponses?|respuestas?|respostas?|rispost[ae]|antwoord|odpowiedź|odpověď|svar|vastaus|válasz|"
    "răspuns|cevap|yanıt|odgovor|απάντηση|ответы?|відповідь|отговор|回覆|答覆|返信|답변|جواب|الجواب|الإجابة|תשובה|"
    "उत्तर|คำตอบ|(?:câu)?trảlời|jawaban"
)

# For each field, patterns for its normalized column name, in order of preference. A "fallback" field is used only
# where the field that it stands in for is missing.
_NAME_PATTERNS = {
    "query": [
        f"{_CUSTOMER}?(?:query|queries|questions?|prompts?|instruction|request|inquiry|问题|提问|问|问句){_TEXT}?",
        unicodedata.normalize("NFKC", _QUESTION).casefold(),
        f"{_CUSTOMER}?(?:inputs?|post|context|source|src|ask|q|输入|上文){_TEXT}?|{_CUSTOMER}{_TEXT}",
        f"{_TEXT}|{_CUSTOMER}",
    ],
    "reply": [
        f"{_AGENT}?(?:reply|response|answer|completion|回答|回复|答案|答|答句){_TEXT}?",
        unicodedata.normalize("NFKC", _ANSWER).casefold(),
        f"{_AGENT}?(?:output|target|tgt|trg|a|输出|下文){_TEXT}?|{_AGENT}{_TEXT}",
    ],
    "fallback reply": [f"replies|responses|answers|outputs|comment|{_AGENT}"],
    "text": [
        f"(?:{_ITEM}|chat|plain|text|full|utterance|消息|聊天)?{_TEXT}(?:text|plain)?|文本|正文",
        "nachricht|inhalt|mensaje|mensagem|messaggio|bericht|texte|texto|contenu|сообщение|текст",
        f"value|(?:case)?comments?|tweet|line|sentence|dialogue|extract|html{_TEXT}|{_TEXT}html",
        "(?:message)?parts|contents|preview",
    ],
    "speaker": [
        f"{_ITEM}?{_PERSON}(?:display|full|screen)?name|发送人|发送者|发送方|发言人|说话人|昵称|姓名",
        f"{_ITEM}?{_PERSON}|用户|autor|absender|auteur|expéditeur|remitente|автор",
    ],
    "speaker_id": [f"{_ITEM}?{_PERSON}(?:user)?(?:{_ID}|email|address|handle)"],
    "fallback speaker": ["name"],
    "role": [
        f"{_ITEM}?(?:{_PERSON}?role|{_PERSON}(?:user)?type|direction)|side|rolle|rol|rôle|роль|角色|身份",
        "is(?:sender|send|self)|(?:is)?fromme",
    ],
    "is_customer": ["(?:is)?(?:inbound|incoming)|(?:is|from|by|isfrom)(?:customer|enduser|client|visitor|requester)"],
    "is_agent": ["(?:is)?(?:outbound|outgoing)|(?:is|from|by|isfrom)(?:agent|staff|admin|support|operator)"],
    "is_bot": [f"(?:{_PERSON}?is|from)?(?:bot|auto(?:mated|matic)?(?:message|reply|response)?)"],
    "customer": [f"{_REQUESTER}(?:{_ID}|email|name)", "requester|reporter"],
    "fallback customer": [f"(?!client){_REQUESTER}"],  # A client may be an application.
    "agent": [f"(?:agent|operator|客服)(?:{_ID}|email|name)?"],
    "recipient": [f"(?:to|recipient|receiver)(?:{_ID}|name|email|address)?"],
    "conversation": [
        f"(?:conversation|conv|convo|dialogue|dialog|ticket|chat|session|case|incident|会话|对话|工单){_ID}?|root",
        "elementid|csid",
    ],
    "fallback conversation": [f"(?:channel|room|call|interaction|issue|scene|transcript|request){_ID}", "channel|room"],
    "thread": [f"thread(?:{_ID}|ts)?"],
    "time": [
        "(?:message|msg|sent|send)?(?:timestamp|datetime|time|ts)(?:utc|ms|local)?|sent(?:at|on)?|(?:发送|消息)?时间",
        f"{_ITEM}(?:created|sent|posted|timestamp|time)(?:at|on|date|time)?(?:utc)?",
        "(?:(?:sys)?created?|creation|posted|received)(?:at|on|time|date)?(?:utc)?|datecreated|when|时间戳|创建时间",
        "(?:origin|original|server|client)?(?:arrival|server|compose|sent|created?|received?|absolute|commented)"
        "(?:date)?(?:time|timestamp|ts)(?:utc|ms)?",
        "date(?:and|&)time|zeit|uhrzeit|zeitstempel|heure|hora|время|時間",
    ],
    "fallback time": ["(?:last)?(?:updated?|modified)(?:at|on)?|更新时间"],
    "date": [f"(?:{_ITEM}|sent)?date(?:sent|utc)?|日期|datum|fecha|дата"],
    "order": [f"(?:turn|seq|sequence|order|position){_ID}?(?<!orderid)(?<!orderno)(?<!ordernumber)|序号"],
    "public": [
        f"{_ITEM}?(?:is)?(?:public|published|(?:externally|customer)?visible(?:tocustomer)?){_ITEM}?",
        "jsdpublic|publiccasecommented|öffentlich|(?:是否)?公开",
    ],
    "private": [f"{_ITEM}?(?:is)?(?:private|internal|hidden){_ITEM}?|isnote|privat|intern|(?:是否)?内部"],
    "visibility": [f"{_ITEM}?visibility|sichtbarkeit|visibilité|visibilidad"],
    "draft": ["(?:is)?draft"],
    "deleted": ["(?:is)?deleted"],
    "message_type": ["(?:comment|note|reply|thread|message|msg|part)(?:type|kind)|element"],
    "kind": ["(?:event|entry|activity)(?:type|kind)|消息类型", "type|kind|类型"],
    "id": [f"(?:{_ITEM}|utterance){_ID}", "(?:sys)?id|uuid"],
    "parent": [f"(?:(?:in)?(?:reply|response|replied|replies)to|parent)(?:{_ITEM}?{_ID}|{_ITEM})?"],
    "split": ["split|set|subset|partition|datasplit"],
}
_PATTERNS = {field: [re.compile(pattern) for pattern in patterns] for field, patterns in _NAME_PATTERNS.items()}

FIELDS = tuple(field for field in _NAME_PATTERNS if not field.startswith("fallback"))
GROUPING_FIELDS = frozenset({"conversation", "parent", "thread"})
_PAIR_FIELDS = (
    *("query", "reply", "conversation", "customer", "split"),
    *("public", "private", "visibility", "draft", "deleted", "message_type"),
)
_LOG_FIELDS = tuple(field for field in FIELDS if field not in ("query", "reply"))
_AUTHOR_FIELDS = {"speaker", "role", "is_customer", "is_agent"}
_FIELDS_BY_COUNT = {
    2: ("query", "reply"),
    3: ("conversation", "speaker", "text"),
    4: ("conversation", "speaker", "text", "time"),
}
_NAME_COLUMN = re.compile(
    f"(?:{_CUSTOMER}|{_AGENT}|{_PERSON}|requester|assignee|contact|owner|recipient|to)?"
    "(?:(?:first|last|full|nick|display)name|姓名|昵称)|"
    f"(?:{_CUSTOMER}|{_AGENT}|requester|assignee|contact|owner|recipient|to)name|"
    "agent|customer|requester|assignee|assignedto|reporter|submitter|caller|(?:case|ticket)?owner"
)


class ColumnRequest(NamedTuple):
    """The parsed value of `--columns`.

    Attributes:
        names: The column name or number for each field. An empty name disables the field.
        values: For `public` and `private`, the cell values, in lower case, that mean true.
        ignored: The normalized names of the columns to ignore.
    """

    names: dict[str, str]
    values: dict[str, frozenset[str]]
    ignored: frozenset[str]

    @property
    def is_complete(self) -> bool:
        """Whether the request names the columns that hold the texts."""
        return bool(self.names.get("text") or (self.names.get("query") and self.names.get("reply")))


@lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """Returns a column's name without case, separators or a trailing remark in parentheses."""
    return re.sub(r"\(.*\)$|__c$|[\s_\-./:#*?]", "", unicodedata.normalize("NFKC", name[:100]).casefold().strip())


def recognize_columns(names: Sequence[str]) -> Columns:
    """Returns the best column for every field that one of `names` could stand for."""
    normalized = list(map(normalize_name, names))
    columns = {}
    for field, patterns in _PATTERNS.items():
        matches = (index for pattern in patterns for index, name in enumerate(normalized) if pattern.fullmatch(name))
        if (index := next(matches, None)) is not None:
            columns[field] = index
    return columns


def find_columns(
    names: Sequence[str], requested: tuple[str, ...] | None = None, defaults: Columns | None = None
) -> Columns | None:
    """Returns the columns of pairs or of a chat log, or None if `names` is the header of neither.

    `requested` is `ReadOptions.columns`. The fields that it leaves out come from `defaults`, or else are
    recognized by their names.
    """
    request = parse_column_request(requested)
    normalized = list(map(normalize_name, names))
    chosen = {field: _find_index(name, normalized) for field, name in request.names.items() if name}
    if -1 in chosen.values():
        return None
    recognized = recognize_columns(["" if name in request.ignored else name for name in normalized])
    if defaults:
        recognized = {field: index for field, index in recognized.items() if index not in defaults.values()} | defaults
    columns = {
        field: index
        for field, index in recognized.items()
        if field not in request.names and (field == "id" or index not in chosen.values())
    } | chosen
    if "text" not in chosen and "query" in columns and "reply" in columns:
        return _select_fields(columns, _PAIR_FIELDS)
    log_columns = _select_fields(_apply_fallbacks(columns, request), _LOG_FIELDS)
    if "text" in chosen or ("text" in columns and log_columns.keys() & {*_AUTHOR_FIELDS, "parent"}):
        return log_columns
    if "query" in columns and "fallback reply" in columns and columns.get("text") in (None, columns["fallback reply"]):
        return _select_fields(columns | {"reply": columns["fallback reply"]}, _PAIR_FIELDS)
    return None


@lru_cache(maxsize=16)
def parse_column_request(requested: tuple[str, ...] | None) -> ColumnRequest:
    """Parses `ReadOptions.columns`: column names in a fixed order, then any FIELD=NAME items."""
    positional = [item for item in requested or () if "=" not in item]
    names, values, ignored = _assign_positional_names(positional), {}, set()
    for item in requested or ():
        field, separator, name = (part.strip() for part in item.partition("="))
        if separator and field == "ignore":
            ignored.add(normalize_name(name))
        elif separator and field in ("public", "private") and "=" in name:
            names[field], _, true_values = name.partition("=")
            values[field] = frozenset(value.strip().casefold() for value in true_values.split("|"))
        elif separator:
            names[field] = name
    if (positional and not names) or not names.keys() <= set(_LOG_FIELDS if "text" in names else FIELDS):
        raise InputError(
            f"--columns {','.join(requested or ())}: expected QUERY,REPLY or CONVERSATION,SPEAKER,TEXT[,TIME], or "
            f"FIELD=NAME, where FIELD is ignore or one of {', '.join(FIELDS)}"
        )
    return ColumnRequest(names, values, frozenset(ignored))


def find_name_columns(names: Sequence[str], columns: Columns) -> list[int]:
    """Returns the indices of the columns that give personal names, such as the requester's and the assignee's."""
    text_indices = {columns.get(field) for field in ("query", "reply", "text")}
    return [
        index
        for index, name in enumerate(names)
        if index not in text_indices and _NAME_COLUMN.fullmatch(normalize_name(name))
    ]


def is_customer_column(name: str) -> bool:
    """Returns whether a column gives the customer's name or id."""
    return not recognize_columns([name]).keys().isdisjoint(("customer", "fallback customer"))


def is_agent_column(name: str) -> bool:
    """Returns whether a reply column's name says that an agent or an assistant wrote it."""
    return bool(re.match(_AGENT, normalize_name(name)))


def describe_columns(names: Sequence[str], columns: Columns) -> str:
    return " ".join(f"{field}={repr(names[index]) if names else index + 1}" for field, index in columns.items())


def _assign_positional_names(names: list[str]) -> dict[str, str]:
    if not (names and all(names)):
        return {}
    columns = find_columns(names) or {}
    if "text" in columns and len(set(columns.values())) == len(names):  # A log's usual names may be in any order.
        return {field: names[index] for field, index in columns.items()}
    return dict(zip(_FIELDS_BY_COUNT.get(len(names), ()), names, strict=False))


def _apply_fallbacks(columns: Columns, request: ColumnRequest) -> Columns:
    fallbacks = {
        "speaker": columns.get("fallback speaker", columns.get("speaker_id")),
        "conversation": columns.get("fallback conversation"),
        "customer": columns.get("fallback customer"),
        "time": None if columns.keys() & {"date", "order"} else columns.get("fallback time"),
    }
    columns = columns | {
        field: index
        for field, index in fallbacks.items()
        if index is not None and field not in columns and field not in request.names
    }
    if "speaker_id" not in request.names and columns.get("speaker_id") == columns.get("speaker"):
        columns.pop("speaker_id", None)
    if "speaker" not in columns or (columns.keys() | request.names.keys()) & GROUPING_FIELDS:
        columns.pop("recipient", None)
    return columns


def _select_fields(columns: Columns, fields: Sequence[str]) -> Columns:
    return {field: columns[field] for field in fields if field in columns}


def _find_index(name: str, normalized_names: list[str]) -> int:
    """Returns the index of the column with this name, or with this number from 1, or -1 if there is none."""
    if name.isdecimal():
        return int(name) - 1 if int(name) <= len(normalized_names) else -1
    return normalized_names.index(normalize_name(name)) if normalize_name(name) in normalized_names else -1
