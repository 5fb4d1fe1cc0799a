"""Removal of quoted history and signatures from the plain text of an e-mail."""

import re

import quotequail

CODE_PATTERN = r"```(?s:.*?)```|`[^`\n]+`"

# An attribution in any language is a line with a year or a clock time that ends in a colon. It may be wrapped once.
_DATE = r"(?:\d:\d\d|\b20\d\d)"
_ATTRIBUTION = (
    rf"^(?=.{{0,200}}{_DATE})(?:.{{1,300}}[:：]|(?:On|Am|Le|El|Il|Op|Em|Den) .{{1,200}}\n.{{1,200}}:)[ \t]*\n\s{{0,9}}"
)
_QUOTED_LINES = re.compile(rf"({CODE_PATTERN})|{_ATTRIBUTION}(?:^>.*\n?)+|^>(?: |$).*\n?(?:^>.*\n?)*", re.MULTILINE)
# Separators that quotequail does not detect. The first also matches in a body whose line breaks were removed.
_HISTORY_SEPARATOR = re.compile(
    rf"\bOn [A-Z\d].{{0,40}}{_DATE}.{{0,160}}\bwrote:"
    r"|-{3,9} ?(?:Original Message|原始邮件|Message d'origine|Messaggio originale) ?-{3}"
    rf"|^.{{0,80}}{_DATE}.{{0,160}}(?:写道|ha scritto|napisał\S*|のメール|작성) ?[:：]$"
    r"|^(?:发件人|寄件者|差出人|Da|Od) ?[:：].*\n(?:发送时间|寄件日期|送信日時|Inviato|Wysłano) ?[:：]"
    r"|^.{0,40}(?i:(?:reply|write) above this line)",
    re.MULTILINE,
)
_POSSIBLE_SEPARATOR = re.compile(r"(?::|---|___|>)[ \t]*$", re.MULTILINE)
_POSSIBLE_HEADERS = re.compile(r"^\*?[\w ]{2,12}:.*\n\*?[\w ]{2,12}:", re.MULTILINE)

_FORMAL_CLOSING = (
    r"(?i:(?:with )?(?:(?:best|kind|kindest|warm|warmest|thanks (?:and|&)) )?regards|(?:yours )?sincerely(?: yours)?"
    r"|yours (?:faithfully|truly)|(?:mit )?(?:freundlichen?|besten?|viele|liebe) grü(?:ß|ss)en?|(?:bien )?cordialement"
    r"|saludos(?: cordiales)?|un saludo|atentamente|atenciosamente|cordiali saluti|met vriendelijke groet(?:en)?"
    r"|med vänliga? hälsning(?:ar)?|с уважением|pozdrawiam|此致|祝好|顺祝商祺)"
)
_INFORMAL_CLOSING = (
    r"(?i:(?:many )?thanks(?: again)?|thank you|(?:all the )?best(?: wishes)?|cheers|warmly|take care|talk soon|br)"
)
_NAME = r"(?:The )?[A-ZÀ-Þ][\w'’-]*(?: (?:[A-ZÀ-Þ][\w'’-]*|[A-Z]\.|from|at|team|support)){0,4}"
_JOB_TITLE = "(?:Support|Service|Success|Care|Team|Manager|Specialist|Engineer|Advis[eo]r|Agent|Representative)"
_SIGNATURE_START = re.compile(
    rf"\n-- ?\n|\n{_FORMAL_CLOSING}[,.!，]?[ \t]*(?:\n|\Z)"
    rf"|\n{_INFORMAL_CLOSING}(?:,[ \t]*\n\s{{0,9}}{_NAME} *(?:[\n|,]|\Z)|[.!]?[ \t]*\n\s{{0,9}}{_NAME}\Z)"
    rf"|(?:\n|(?<=[.!?] )){_FORMAL_CLOSING}, {_NAME}\.?(?:\n|\Z)"
    rf"|(?<=[.!?\n])\n(?:[–—~] ?|--? ?){_NAME}\Z"
    rf"|(?<=[.!?]\n)\n{_NAME}\n(?:[A-Z][\w&]* ){{0,3}}{_JOB_TITLE}(?: *[|,].*| at .*)?(?:\n.{{1,80}}){{0,4}}\Z"
    r"|\n(?:Sent from (?:my|Mail for|Outlook|Yahoo) |Get Outlook for |Von meinem .{1,20} gesendet|Envoyé de mon "
    r"|Enviado desde mi |发自我的).{0,60}(?:\n|\Z)"
)
_POSTSCRIPT = re.compile(r"^P\.? ?S[.:].*", re.MULTILINE)


def remove_quoted_mail(text: str) -> str:
    """Returns `text` without the earlier messages that it quotes. Answers between quoted lines are kept."""
    if "\n" in text and ">" in text:
        text = _QUOTED_LINES.sub(lambda match: match[1] or "", text)
    if match := _HISTORY_SEPARATOR.search(text):
        text = text[: match.start()]
    if "\n" in text and _POSSIBLE_SEPARATOR.search(text):
        (_, reply), *history = quotequail.quote(text, limit=len(text) + 2, quote_intro_line=True)
        # The date or rule distinguishes a mail client's line from a sentence such as "On the form I wrote:".
        if history and re.match(r"[-_]|.*\n?.*\d|.*(?i:forwarded)", history[0][1].lstrip()):
            text = reply
    if _POSSIBLE_HEADERS.search(text):
        parts = quotequail.unwrap(text) or {}
        if "from" in parts and ("subject" in parts or "@" in parts["from"]):  # "From: Oslo\nTo: Rome" is no mail.
            text = parts.get("text_top", "")
    return text


def remove_signature(text: str) -> str:
    """Returns `text` without its closing formula and the name and contact lines after it. A postscript is kept."""
    match = _SIGNATURE_START.search(text)
    if not match or text.count("```", 0, match.start()) % 2:
        return text
    return "\n".join([text[: match.start()].rstrip(), *_POSTSCRIPT.findall(text, match.start())])
