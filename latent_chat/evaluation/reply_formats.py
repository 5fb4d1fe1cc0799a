"""Parses the output formats of other systems into records. `docs/evaluation.md` lists the formats."""

import contextlib
import json
import logging
import math
import re
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from latent_chat.corpus.messages import parse_messages
from latent_chat.errors import InputError
from latent_chat.evaluation.cases import get_query
from latent_chat.files.encoding import normalize_text
from latent_chat.files.input_file import InputFile
from latent_chat.suggestion.replier import Reply
from latent_chat.text.writing import HAN

logger = logging.getLogger(__name__)

REPLY_KEYS = ("replies", "reply", "hypotheses", "hypothesis", "prediction", "output", "response", "responses")
MAX_MEAN_CHINESE_TOKEN_LENGTH = 2.5  # Characters. Words average under 2, and unsegmented replies far more.

_JSON_START = re.compile(r'\s*(?:\{\s*"[^"]*"\s*:|\[\s*(?:["{\[]|\]?\s*$))')
_FIELD_SEPARATOR = re.compile(r"\t| ?\|\|\| ?")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d*)?(?:e[-+]?\d+)?", re.IGNORECASE)
_FAIRSEQ_HYPOTHESIS = re.compile(r"([HD])-(\d+)\t([^\t]*)\t(.*)")
_START_TOKENS = re.compile(r"^(?:\s*(?:<s>|<[bs]os>|<pad>|\[CLS\]))+", re.IGNORECASE)
_END_TOKENS = re.compile(r"(?:</s>|<eos>|<pad>|<\|endoftext\|>|\[SEP\]).*", re.IGNORECASE | re.DOTALL)


class Record(NamedTuple):
    """The replies of one line, with the line's query or zero-based position in the data if it gives one."""

    replies: list[Reply]
    query: str | None = None
    position: int | None = None


def parse_records(source: InputFile, is_query: Callable[[str], bool]) -> list[Record]:
    """Detects the format of `source` and parses it. `is_query` tests whether a text is a query of the data."""
    lines = list(source.read_lines())
    nonblank_lines = [line for line in lines if line.strip()]
    if nonblank_lines and _JSON_START.match(nonblank_lines[0]):
        return _parse_json(lines, source, is_query)
    if matches := list(filter(None, map(_FAIRSEQ_HYPOTHESIS.fullmatch, lines))):
        prefix = min(match[1] for match in matches)  # D lines repeat the H lines, detokenized.
        return [Record(_build_replies([m[4]], m[3]), position=int(m[2])) for m in matches if m[1] == prefix]
    if 2 * sum(bool(_FIELD_SEPARATOR.search(line)) for line in nonblank_lines) <= len(nonblank_lines):
        return [Record(_build_replies([line])) for line in lines]
    rows = [[field.strip() for field in _FIELD_SEPARATOR.split(line)] for line in nonblank_lines]
    if 2 * sum(is_query(row[0]) for row in rows) > len(rows):
        return [_parse_fields(fields)._replace(query=query) for query, *fields in rows]
    if all(row[0].isdecimal() for row in rows):
        first_index = min(min(int(row[0]) for row in rows), 1)
        # Moses and Marian write "index ||| reply ||| feature scores ||| total score".
        return [
            _parse_fields([field for column, field in enumerate(fields) if not (column and "=" in field)])._replace(
                position=int(index) - first_index
            )
            for index, *fields in rows
        ]
    records = [_parse_fields(_FIELD_SEPARATOR.split(line)) for line in lines]
    if any(len(record.replies) > 1 for record in records):
        logger.warning(
            f"{source.name}: the first column is not the data's queries, so every column is read as a reply."
        )
    return records


def _parse_fields(fields: Sequence[str]) -> Record:
    """Reads delimited fields as replies. A number beside a single text is that reply's score."""
    texts = [field for field in fields if not _NUMBER.fullmatch(field.strip())]
    if len(fields) == 2 and len(texts) == 1:
        return Record(_build_replies(texts, fields[1 - fields.index(texts[0])]))
    return Record(_build_replies(fields))


def _parse_json(lines: Sequence[str], source: InputFile, is_query: Callable[[str], bool]) -> list[Record]:
    values = _decode_json(lines, source)
    arrays = [value for _, value in values if isinstance(value, list) and len(value) > 1 and isinstance(value[0], str)]
    if len(arrays) == len(values) and 2 * sum(is_query(array[0]) for array in arrays) > len(arrays):
        values = [(line_number, {"query": query, "replies": replies}) for line_number, (query, *replies) in values]
    is_tokenized = _holds_token_arrays([value for _, value in values])
    if is_tokenized:
        logger.info(f"{source.name}: each array is read as the tokens of one reply.")
    records = []
    for line_number, value in values:
        try:
            records.append(_parse_json_value(" ".join(value) if is_tokenized else value))
        except (TypeError, KeyError, AttributeError, IndexError, InputError):
            raise source.build_error(
                line_number,
                f"expected an array of replies, or an object with the replies under one of {', '.join(REPLY_KEYS)}; "
                'a reply is a string or an object with "text"',
            ) from None
    return records


def _decode_json(lines: Sequence[str], source: InputFile) -> list[tuple[int, Any]]:
    """Returns each line's number and value. A file that is a single array gives one value for each element."""
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(document := json.loads("\n".join(lines)), list):
            source.unit = "element"
            return list(enumerate(document, 1))
    values = []
    for line_number, line in enumerate(lines, 1):
        try:
            values += [(line_number, json.loads(line, strict=False))] if line.strip() else []
        except (ValueError, RecursionError):
            raise source.build_error(line_number, "expected one JSON value on each line") from None
    return values


def _holds_token_arrays(values: Sequence[Any]) -> bool:
    """Tests whether each value is an array of one reply's tokens, as opposed to an n-best list."""
    if not all(isinstance(value, list) for value in values):
        return False
    elements = [element for value in values for element in value]
    if not all(isinstance(element, str) and " " not in element for element in elements):
        return False
    return fmean([len(element) for element in elements if HAN.search(element)] or [0]) <= MAX_MEAN_CHINESE_TOKEN_LENGTH


def _parse_json_value(value: Any) -> Record:
    if not isinstance(value, dict):
        return Record(_build_replies(value if isinstance(value, list) else [value]))
    replies = value[next((key for key in REPLY_KEYS if key in value), "text")]
    query = get_query(parse_messages(value["messages"])) if "messages" in value else value.get("query")
    if not isinstance(query, str | None):
        raise TypeError
    return Record(_build_replies(replies if isinstance(replies, list) else [replies], value.get("score")), query)


def _build_replies(values: Sequence[Any], default_score: Any = None) -> list[Reply]:
    """Converts strings and {"text", "keyword", "score"} objects, drops special tokens, and omits empty replies."""
    replies = []
    for value in values:
        fields = value if isinstance(value, dict) else {"text": value}
        if text := normalize_text(_END_TOKENS.sub("", _START_TOKENS.sub("", fields["text"]))):
            score = _parse_score(fields.get("score", default_score))
            replies.append(Reply(text, normalize_text(fields.get("keyword") or ""), score))
    return replies


def _parse_score(value: Any) -> float:
    """Returns a score on any scale, or 0 if `value` is missing or not a finite number."""
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if math.isfinite(score := float(value)):
            return score
    return 0.0
