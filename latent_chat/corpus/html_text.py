"""Conversion of an HTML message body to plain text."""

import re

from selectolax.lexbor import LexborHTMLParser

_BLOCK_TAGS = "p div br hr li ul ol tr table pre blockquote section h1 h2 h3 h4 h5 h6".split()  # noqa: SIM905
_INLINE_TAGS = "a at b i u em strong span font code small sub sup td emoji attachment body html".split()  # noqa: SIM905
# An opening tag alone is no evidence, because a message can mention a tag: "Is <p> a tag?".
_HTML_EVIDENCE = re.compile(
    rf"</(?:{'|'.join(_BLOCK_TAGS + _INLINE_TAGS)})>|<br ?/?>|<img\s[^<>]*src=|^<(?:p|div|html)[\s>](?! )",
    re.IGNORECASE,
)
_BRACKETED_ADDRESS = re.compile(r"<(?=[^<>\s]{1,200}(?:@|://))")
_INVISIBLE = (
    "script, style, title, [hidden], [style*='display:none'], [style*='display: none'], "
    ".gmail_signature, .moz-signature, .front-signature, .signature, #Signature, #signature"
)
_QUOTED = "blockquote, .gmail_quote, .yahoo_quoted, .freshdesk_quote, .zmail_extra"
_LINK_SCHEME = re.compile(r"^(?:https?://|mailto:|tel:)(?:www\.)?")


def is_html(text: str) -> bool:
    """Returns whether `text` is marked up with HTML, as opposed to mentioning a tag."""
    return bool(_HTML_EVIDENCE.search(text))


def extract_html_text(html: str) -> str:
    """Returns the visible text of `html`, with one line for each block element and a ">" line for each quotation."""
    if html.startswith("<"):  # In text that only contains some tags, line breaks are significant.
        html = html.replace("\n", " ")
    tree = LexborHTMLParser(_BRACKETED_ADDRESS.sub("&lt;", html))
    # Reverse document order visits a node before its ancestors, so no node is used after its removal.
    for node in reversed(tree.css(_INVISIBLE)):
        node.remove()
    for node in reversed(tree.css(_QUOTED)):
        node.insert_before("\n>\n")
        node.remove()
    for node in tree.css(", ".join(_BLOCK_TAGS)):
        node.insert_before("\n")
        if node.tag != "br":
            node.insert_after("\n")
    for node in tree.css("td, th"):
        node.insert_after(" ")
    for node in tree.css("emoji[alt]"):  # Teams
        node.insert_before(node.attributes["alt"] or "")
    for node in reversed(tree.css("a[href], at")):
        label = node.text()
        is_mention = node.tag == "at"  # Teams
        node.insert_before(
            "@" + "_".join(label.split()) if is_mention else format_link(label, node.attrs["href"] or "")
        )
        node.remove()
    lines = (tree.body.text() if tree.body else "").split("\n")
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def format_link(label: str, target: str) -> str:
    """Returns a hyperlink as plain text: "label (target)", or one of the two if the other adds nothing."""
    address = _LINK_SCHEME.sub("", target).rstrip("/")
    if not _LINK_SCHEME.match(target) or not label.strip() or address in label:
        return label
    if target.startswith("http"):
        is_abbreviation = address.startswith(_LINK_SCHEME.sub("", label).rstrip(".…")) and "." in label
        return target if is_abbreviation else f"{label} ({target})"
    return label if target.startswith("tel:") and any(map(str.isdigit, label)) else f"{label} ({address})"
