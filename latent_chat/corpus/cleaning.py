"""Removal of everything in a message body that its author did not write to the recipient."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

import ftfy
from ftfy.fixes import unescape_html

from latent_chat.corpus.html_text import extract_html_text, format_link, is_html
from latent_chat.corpus.mail_text import CODE_PATTERN, remove_quoted_mail, remove_signature

# A stripped ASCII text without any of these substrings is unchanged by cleaning, so a caller can screen texts in bulk.
NOISE_MARKERS = (*"\n<&@^/*~[{", ". -", "! -", "? -", "--", "wrote:", "egards,", "erely,")

# Mojibake contains letters or symbols of a single-byte code page, which Chinese text and emoji do not.
_POSSIBLE_MOJIBAKE = re.compile(r"[\x80-\u052f]")
_CODE = re.compile(f"({CODE_PATTERN})")
_REASONING_TAG = "(?:think|thinking|thought|reasoning|tool_call|tool_response)"
_REASONING = re.compile(
    rf"({CODE_PATTERN})|(?:\A|(?<=[\n>]))\s?<({_REASONING_TAG})>(?s:.*?)(?:</\2>|\Z)|\A(?:(?!<think>|`)(?s:.))*?</think>"
)
# Reasoning between special tokens, and the tokens around the answer that follows it
_TOKENIZED_REASONING = re.compile(
    r"(?s)\A(?:\[THINK\].*?(?:\[/THINK\]|\Z)|<\|begin_of_thought\|>.*?(?:<\|end_of_thought\|>|\Z)"
    r"|<\|channel\|>.*?(?:(?<=\|>)final<\|message\|>|\Z))|<\|(?:(?:begin|end)_of_solution|return)\|>"
)
_ANSWER = re.compile(r"(?s)\A\s*<answer>(.*)</answer>\Z")

_URL = r"(?:https?://|mailto:|tel:)[^\s<>|\[\]]{1,2000}"
_POSSIBLE_MARKUP = re.compile(r"[<\[{*]|!\w")
_MARKUP: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # Slack, Discord, Jira and Chatwoot mentions become ordinary handles.
        (r"<@[!&]?(\w+)(?:\|[^<>]*)?>", r"@\1"),
        (r"<!(here|channel|everyone)(?:\|[^<>]*)?>", r"@\1"),
        (r"\[~(?:accountid:)?([\w:.@-]+)\]", lambda match: "@" + re.sub(r"\W", "_", match[1])),
        (r"\[@([^\[\]]+)\]\(mention://[^\s()]+\)", lambda match: "@" + match[1].replace(" ", "_")),
        (r"<#\w+\|([^<>]+)>", r"#\1"),
        # Custom emoji, inline images, and Jira and ServiceNow formatting
        (r"<a?:\w+:\d+> ?|!\[[^\[\]]*\]\([^\s()]+\)|\[(?:cid|image): ?[^\[\]]+\]|\[/?code\]", ""),
        (r"\{(?:color(?::#?\w+)?|noformat|panel)\}|![\w-]+\.(?:png|jpe?g|gif)(?:\|[^!\n]{1,200})?!", ""),
        # Slack, Jira, Markdown and mail links
        (rf"<({_URL})\|([^<>]+)>", lambda match: format_link(match[2], match[1])),
        (rf"\[([^\[\]|]+)\|({_URL})(?:\|smart-link)?\]", lambda match: format_link(match[1], match[2])),
        (rf"\[([^\[\]]+)\]\(({_URL}?)\)", lambda match: format_link(match[1], match[2])),
        (r"<mailto:[^\s<>]+>", ""),
        (rf"(?<=\w)<({_URL})>", r" (\1)"),
        (rf"<({_URL})>", r"\1"),
        (r"(?<![\w*])\*\*(?=\w)([^*\n]+)(?<=\S)\*\*(?![\w*])", r"\1"),
    )
]
_EMPHASIS = re.compile(r"(?<!\S)([*_~])(?=\w)([^*_~\n]+)(?<=\S)\1(?![\w*_~])")

_LEADING_HANDLES = re.compile(r"^\.?(?:@\w+(?:[.-]\w+)*[,:]?(?:[ \u2005]+|$))+(?:\d: )?")
# Initials end the message, except for links and a part number such as "1/2".
_AFTER_INITIALS = r"(?=(?: +(?:https?://\S+|\(?\d/\d\)?)){0,3}$)"
# Elsewhere than in a tweet or after a complete sentence, "/F" and "^C" can be an option and a key.
_INITIALS = re.compile(
    rf"\s(?:[/^][A-Z]{{2}}|\^[A-Z][A-Za-z]{{2,11}}){_AFTER_INITIALS}"
    rf"|(?<=[.!?])\s[*~-][A-Z]{{2,3}}$|(?<=[.!?])\s[/^][A-Z]{{1,3}}{_AFTER_INITIALS}"
)
_POSSIBLE_INITIALS = re.compile(r"[/^*~-][A-Z]")
_TWEET_INITIALS = re.compile(
    rf"(?:(?:\s[/^][A-Z]{{2}}){{2}}|\s(?:[/^*~-][A-Z]{{1,3}}|\^ ?[A-Za-z]{{2,12}})"
    rf"|(?<=[.!?])\s?(?:\^|[~–—-] ?)[A-Z][A-Za-z]{{1,11}}){_AFTER_INITIALS}"
)


def clean_message(text: str, change_counts: Counter[str] | None = None) -> str:
    """Returns `text` without markup, reasoning blocks, quoted mail, signature, leading handles and initials.

    Mojibake is repaired. Code in backticks is kept as written. If `change_counts` is given, the description of each
    step that changed the text is counted in it.
    """
    text = text.strip()
    if not text.isascii() and _POSSIBLE_MOJIBAKE.search(text):
        text = _apply_step(ftfy.fix_encoding, "messages with garbled characters repaired", text, change_counts)
    return _remove_noise(text, change_counts) if any(map(text.__contains__, NOISE_MARKERS)) else text


def remove_emphasis(text: str) -> str:
    """Removes Slack's and WhatsApp's *bold*, _italic_ and ~struck~ markers. Elsewhere "*sighs*" is not markup."""
    return _apply_outside_code(lambda prose: _EMPHASIS.sub(r"\2", prose), text)


def _remove_noise(text: str, change_counts: Counter[str] | None) -> str:
    apply_step = partial(_apply_step, change_counts=change_counts)
    if "<" in text or text.startswith("[THINK]"):
        text = apply_step(_remove_reasoning, "reasoning blocks and tool calls removed", text)
    if _POSSIBLE_MARKUP.search(text):
        text = apply_step(_remove_platform_markup, "messages with chat markup removed", text)
    has_html = "<" in text and is_html(text if text.startswith("<") else _CODE.sub("", text))
    if has_html:
        text = apply_step(extract_html_text, "messages with HTML removed", text)
    elif "&" in text:
        text = apply_step(_decode_entities, "messages with HTML entities decoded", text)
    if "\n" in text or "wrote:" in text or "---" in text:
        text = apply_step(remove_quoted_mail, "quoted earlier messages removed", text)
    if "\n" in text or "egards," in text or "erely," in text:
        text = apply_step(remove_signature, "signatures removed", text)
    if _LEADING_HANDLES.match(text):
        text = apply_step(partial(_LEADING_HANDLES.sub, "", count=1), "leading @handles removed", text)
        text = apply_step(partial(_TWEET_INITIALS.sub, ""), "agents' initials removed", text)
    elif _POSSIBLE_INITIALS.search(text):
        text = apply_step(partial(_INITIALS.sub, ""), "agents' initials removed", text)
    return text.replace("\n", " ") if has_html else text


def _apply_step(step: Callable[[str], str], description: str, text: str, change_counts: Counter[str] | None) -> str:
    result = step(text).strip()
    if result != text and change_counts is not None:
        change_counts[description] += 1
    return result


def _remove_reasoning(text: str) -> str:
    text = _REASONING.sub(lambda match: match[1] or "", _TOKENIZED_REASONING.sub("", text))
    return _ANSWER.sub(r"\1", text)


def _remove_platform_markup(text: str) -> str:
    def replace_markup(prose: str) -> str:
        for pattern, replacement in _MARKUP:
            prose = pattern.sub(replacement, prose)
        return prose

    return _apply_outside_code(replace_markup, text)


def _decode_entities(text: str) -> str:
    """Decodes only entities that end in a semicolon, so that "?a=1&copy=2" in a link is kept."""
    return _apply_outside_code(lambda prose: unescape_html(prose.replace("&nbsp;", " ")), text)


def _apply_outside_code(function: Callable[[str], str], text: str) -> str:
    return "".join(part if index % 2 else function(part) for index, part in enumerate(_CODE.split(text)))
