"""Converts a product's message records to messages, as its `ProductFormat` describes."""

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.functions import Functions, signature

from latent_chat.corpus.column_checks import check_columns
from latent_chat.corpus.columns import normalize_name, parse_column_request
from latent_chat.corpus.corpus_file import CorpusFile
from latent_chat.corpus.fields import build_message
from latent_chat.corpus.formats.products.chat_apps import CHAT_APP_FORMATS
from latent_chat.corpus.formats.products.help_desks import HELP_DESK_FORMATS
from latent_chat.corpus.formats.products.product_format import ProductFormat
from latent_chat.corpus.formats.record_layout import MalformedRecordError, RecordLayout, convert_to_label, find_layout
from latent_chat.corpus.formats.rich_text import extract_text
from latent_chat.corpus.formats.scope import Scope, parse_person
from latent_chat.corpus.speakers import Message

_SIGNATURES = [
    (frozenset(keys.split()), product)
    for product in (*HELP_DESK_FORMATS, *CHAT_APP_FORMATS)
    for keys in product.signatures
]
# The fields that are also recognized by their names, since a script that exports records may add its own keys
_ADDED_FIELDS = {"conversation", "customer", "split", "public", "private", "visibility", "draft"}


class _PatternFunctions(Functions):
    """The regular expression functions that JMESPath lacks."""

    @signature({"types": []}, {"types": ["string"]})
    def _func_extract(self, text: Any, pattern: str) -> str | None:
        match = re.search(pattern, text) if isinstance(text, str) else None
        return match and match[1]

    @signature({"types": []}, {"types": ["string"]})
    def _func_find_all(self, text: Any, pattern: str) -> list[dict[str, Any]]:
        return [match.groupdict() for match in re.finditer(pattern, text)] if isinstance(text, str) else []


_OPTIONS = jmespath.Options(custom_functions=_PatternFunctions())
_compile_expression = cache(jmespath.compile)


@lru_cache(maxsize=1024)
def find_product(keys: tuple[str, ...]) -> ProductFormat | None:
    """Returns the product whose message records have these keys."""
    return next((product for required_keys, product in _SIGNATURES if required_keys.issubset(keys)), None)


class ProductReader:
    """Reads the records of one product in one file."""

    def __init__(self, product: ProductFormat, source: CorpusFile) -> None:
        self._product, self._source = product, source
        self._layouts: dict[tuple[str, ...], RecordLayout | None] = {}
        request = parse_column_request(source.options.columns)
        overridden = request.ignored.union(map(normalize_name, request.names.values()))
        self._described_keys = {key for key in product.get_described_keys() if normalize_name(key) not in overridden}
        self._visibility_keys = [key for key in product.visibility_keys if key in self._described_keys]
        source.add_fact(product.name)

    def read_messages(self, records: list[Any], scope: Scope, list_id: str, line: int) -> list[Message]:
        """Returns the visible messages of one list. `list_id` is the conversation of those that name none."""
        product = self._product
        contexts = [self._build_context(record, scope.outer) for record in records]
        if customer := _evaluate_path(product.customer, contexts[0]):
            scope = scope.add_people([customer], "customer")
        messages = [message for context in contexts for message in self._read_record(context, scope, list_id, line)]
        opening = _evaluate_path(product.opening, contexts[0])
        if messages and opening and _evaluate_path(product.text, opening):
            fields, names = self._read_fields(opening, list_id)
            fields |= {"conversation": messages[0].conversation, "time": messages[0].time and "0"}
            messages[:0] = filter(None, [build_message(fields, line, scope.split, self._source, names)])
        customer_ids = _evaluate_path(product.other_customers, contexts[0])
        return scope.complete_messages(messages, customer_ids if isinstance(customer_ids, list) else ())

    def _build_context(self, record: Any, outer: ChainMap[str, Any]) -> dict[str, Any]:
        """Returns the value that expressions apply to. Parquet's numbers become strings, as JSON's are."""
        if not isinstance(record, dict):
            raise MalformedRecordError(f"expected a {self._product.name} message, but found a {type(record).__name__}")
        return {key: str(value) if type(value) is int else value for key, value in record.items()} | {"outer": outer}

    def _read_record(self, context: dict[str, Any], scope: Scope, list_id: str, line: int) -> Iterator[Message]:
        product, source = self._product, self._source
        reasons = (
            reason for reason, condition in product.exclude.items() if _is_true(_evaluate_path(condition, context))
        )
        if reason := next(reasons, None):
            source.report.removed[reason] += 1
        else:
            added_fields = self._read_added_fields(context, line)
            fields, names = self._read_fields(context, added_fields.pop("conversation", "") or list_id)
            yield from filter(None, [build_message(fields | added_fields, line, scope.split, source, names)])
        children = _evaluate_path(product.children, context)
        for child in children if isinstance(children, list) else ():
            child_context = self._build_context(child, scope.outer.new_child(context))
            yield from self._read_record(child_context, scope, list_id, line)

    def _read_fields(self, context: dict[str, Any], default_conversation: str) -> tuple[dict[str, str], list[str]]:
        """Returns the fields that the format describes, and the author's names."""

        def evaluate_label(expression: str) -> str:
            return convert_to_label(_evaluate_path(expression, context) or None)

        product = self._product
        text, author = _evaluate_path(product.text, context), parse_person(_evaluate_path(product.author, context))
        conversation = evaluate_label(product.conversation) or default_conversation
        fields = {
            "text": extract_text(product.convert_text(text) if isinstance(text, str) else text, separator=""),
            "speaker": product.convert_text(author.name),
            "speaker_id": author.id,
            "role": product.roles.get(str(_evaluate_path(product.role, context)).lower(), ""),
            "time": evaluate_label(product.time),
            "conversation": conversation,
        }
        # Ids may be unique only within their conversation.
        for field, expression in (("id", product.id), ("parent", product.parent)):
            if identifier := evaluate_label(expression):
                fields[field] = f"{conversation}/{identifier}"
        return fields, list(map(product.convert_text, author.names))

    def _read_added_fields(self, context: dict[str, Any], line: int) -> dict[str, str]:
        """Reads the visibility and the keys that the format does not describe. Stops at one that may mark notes."""
        keys = tuple(
            key
            for key, value in context.items()
            if key not in self._described_keys and not isinstance(value, list | None)
        )
        if keys not in self._layouts:
            # The format itself supplies the text, the speaker and the thread.
            if layout := find_layout(("text", "speaker", "thread", *keys), self._source.options.columns):
                check_columns(layout.names, layout.columns, self._source, line)
                layout = layout._replace(keys={name: layout.keys[name] for name in _ADDED_FIELDS & layout.keys.keys()})
            self._layouts[keys] = layout
        layout = self._layouts[keys]
        fields = layout.read_fields(context) if layout else {}
        for key in self._visibility_keys:
            if context.get(key) is not None:
                self._source.column_names["visibility"] = key
                fields.setdefault("visibility", convert_to_label(context[key]))
        return fields


def _evaluate_path(expression: str, context: Mapping[str, Any]) -> Any:
    if not expression:
        return None
    try:
        return _compile_expression(expression).search(context, _OPTIONS)
    except (JMESPathError, TypeError):
        raise MalformedRecordError(f"a value has an unexpected type in {expression}") from None


def _is_true(value: Any) -> bool:
    return bool(value) and value not in ("0", "false", "False")
