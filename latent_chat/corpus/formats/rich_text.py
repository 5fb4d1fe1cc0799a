"""Conversion of a nested value to plain text: content parts, Telegram's entities and Atlassian's documents."""

import re
from typing import Any

from latent_chat.corpus.html_text import format_link
from latent_chat.files.encoding import normalize_text

_TEXT_KEYS = ("text", "content", "parts", "body", "plain", "plain_text", "html", "value", "message")
_HIDDEN_TYPE = re.compile(r"think|thought|reason|tool|function|image|audio|video|file|media|blockquote")
_LINE_TYPES = ("paragraph", "heading", "hardBreak", "codeBlock", "rule")


def extract_text(value: Any, separator: str = " ") -> str:
    """Returns the text in `value` without reasoning, tool output and media. `separator` joins the items of a list."""
    return normalize_text(value if isinstance(value, str) else _render_node(value, separator))


def _render_node(node: Any, separator: str) -> str:
    if isinstance(node, list):
        return separator.join(filter(None, (_render_node(child, separator) for child in node)))
    if not isinstance(node, dict):
        return "" if node is None or isinstance(node, bytes) else str(node)
    node_type = str(node.get("type") or node.get("content_type"))
    if _HIDDEN_TYPE.search(node_type) or node.get("thought"):
        return ""
    if node_type == "doc":  # The text nodes of a paragraph carry their own spaces.
        separator = ""
    text = _render_node(next(filter(None, map(node.get, _TEXT_KEYS)), None), separator)
    if isinstance(attributes := node.get("attrs"), dict) and not text:  # a mention, an emoji or a link card
        text = str(attributes.get("text") or attributes.get("url") or "").replace(" ", "_")
    if target := _find_link_target(node):
        text = format_link(text, target)
    return text + "\n" if node_type in _LINE_TYPES else text


def _find_link_target(node: dict[str, Any]) -> str | None:
    match node:
        case {"href": str(target)}:
            return target
        case {"marks": list(marks)}:
            for mark in marks:
                match mark:
                    case {"attrs": {"href": str(target)}}:
                        return target
    return None
