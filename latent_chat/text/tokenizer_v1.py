"""Tokenizer version 1: the rules of every `vocabulary.json` that has no `tokenizer_version`.

These RE2 patterns are a stored format. Weights trained with them depend on the exact ids, so do not change them.
"""

from collections.abc import Callable

import tensorflow as tf

from latent_chat.text.normalization import normalize_text
from latent_chat.text.string_ops import apply_replacements, get_value_indices, merge_rows, split_strings

REDACTION_MARKER = "\x01"
"""The form of a redacted span, whose id is `tokens.REDACTED`."""

_THOUSANDS = (r"(\d)(?:, |，)(\d{3})\b", r"\1,\2")
NUMBER_REPAIRS = ((r"(\d)[:：] ?(\d\d)\b", r"\1:\2"), (r"(\d)\. (\d)", r"\1.\2"), _THOUSANDS, _THOUSANDS)
"""Rejoins numbers in decoded text. Matches cannot overlap, so digit groups take two passes."""

_MAX_BYTES = 4096
_NEVER_SPACED = r"[\p{Han}\pP\pS]"
_LETTERS = r"(?:[^\PL\p{Han}]|[\pN\pM\x{200c}\x{200d}])+"
_EMOTICON = r"[:;=]['-]?[()]|[:;]-?[DPpO]\b|:[/|]$|<3\b|\^_*\^|-_+-"
_EMOJI_PARTS = r"(?:[\pM\x{1f3fb}-\x{1f3ff}]|\x{200d}\pS)*"
_TOKEN = (
    rf"(?:[A-Za-z]\.){{2,}}\B|{_LETTERS}(?:['-]{_LETTERS})*|{_EMOTICON}|\.\.\.|--"
    rf"|[\x{{1f1e6}}-\x{{1f1ff}}]{{2}}|.{_EMOJI_PARTS}"
)
_CHINESE_WORD = r"[A-Za-z\d]*\p{Han}[\p{Han}A-Za-z\d]*"

_RESPELLINGS = (
    (r"(?i)(?: ' ?|' )(s|t|m|d|ll|re|ve|clock)($|[ -&(-/:-@])", r"'\1\2"),  # don ' t
    (r"(?i) (n't)\b|\b(ma) (') (am)\b", r"\1\2\3\4"),
    (r"\.{2,}|。{2,}", "..."),
    (r"(!)!+|(\?)\?+|(~)~+|(,),+|(--)-+|(—)—+", r"\1\2\3\4\5\6"),
)

_DOMAINS = (
    "com|org|net|edu|gov|info|biz|io|ai|co|cc|tv|ly|gg|app|dev|xyz|example"
    "|cn|hk|tw|jp|uk|eu|de|fr|nl|es|ch|pl|cz|se|dk|fi|ru|ca|br|au|nz"
)
_PATH = r"(?:[/?:#][!-~]*[\w/])?"
_LETTER = r"\w\x{c0}-\x{52f}"  # Latin, Greek and Cyrillic
_EMAIL = (
    rf"[{_LETTER}.%+'-]+@[{_LETTER}-]+(?:\.[{_LETTER}-]+)*"
    r"|(?:\w+ [._-] )*[\w.+-]+ ?(?:@|\(at\)|\[at\]) ?[\w-]+(?:(?: \. |\.| ?[(\[]dot[)\]] ?)[a-z]{2,})+"
    rf"|[\w.]+ at \w+ dot (?:{_DOMAINS})\b"
    r"|@\w{2,}"
)
_URL = (
    r"\b(?:[a-z]+://|www\.)[!-~]*[\w/]"
    r"|\b(?:https? : / / |www \. )\w+(?: [./-] \w+)*"
    rf"|(?:[a-z\d-]+\.)+(?:{_DOMAINS})\b{_PATH}"
    r"|(?:[a-z\d-]+\.)+[a-z]{2,}/[!-~]*[\w/]"
    r"|\w+ \. (?:com|org)\b"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}\b"
)
_NUMBER = (
    r"\b[a-z]{2}\d\d(?: ?[a-z]{4})?(?: ?\d{4}){2,}(?: ?\d{1,3})?"  # IBAN
    r"|(?:\+ ?)?(?:\( ?)?\w*\p{Nd}(?:[ ()./_\p{Pd}]{0,3}\p{Nd}){6,}\w*"  # seven digits, however grouped
    r"|\b\d\d-\d\d-\d\d\b|(?:\b[a-z]+-|#)\d{4,}\w*|\w*\d{6}\w*"
    r"|[零〇一幺二三四五六七八九]{7,}"
)
_CODE = r"\w*(?:[a-z]\d{4}|\d{4}[a-z]{3}|[a-z]\d+[a-z]+\d|\d[a-z]{2,}\d|[a-z]{3}[!#$%&*]+\d\d)(?:[!-~]*\w)?"
_STREETS = "street|avenue|road|boulevard|lane|terrace|crescent|parkway|highway|alley|plaza"
_AMBIGUOUS_STREETS = "Drive|Dr|Court|Ct|Way|Place|Close|Square|Circle|Row|Gardens|Grove|Walk|Trail|Hill|Park|Loop|Mews"
_ADDRESS = (
    rf"\b\d{{1,5}}[a-z]?,? (?:[{_LETTER}'.-]+ ){{1,3}}(?:(?:st|ave|rd|blvd|ln)\b(?: ?\.)?|(?:{_STREETS})\b)"
    rf"|\b\d{{1,5}}[a-z]?,? (?-i:(?:[A-Z][{_LETTER}'.-]* ){{1,3}}(?:{_AMBIGUOUS_STREETS}))\b"
    r"|\b\d{2,5} [a-z]{3,} (?:drive|court|way|place|square)\b"
    r"|\bp\.? ?o\.? box \d+|\b(?:apt|apartment|suite|flat)\.? #?\d+[a-z]?\b|\b[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}\b"
    r"|[一-鿿]+(?:路|街|道|巷|弄|胡同|小区)(?:\d+|[一二三四五六七八九十百]+)(?:号|弄|栋|幢)(?:\d+[一-鿿]{0,2})*"
    r"|[一-鿿]*\d+(?:栋|幢|号楼|单元)(?:\d+[一-鿿]{0,2})+"
    rf"|[{_LETTER}-]+(?:stra(?:ß|ss)e|str\.|weg|gasse|platz|allee|straat|laan) \d{{1,4}}[a-z]?\b"
    rf"|\b\d{{1,4}},? (?:rue|impasse|chemin)(?: (?:de|du|des|la))* [{_LETTER}'-]+"
    r"|, (?-i:[A-Z]{2}) \d{5}\b"
)
_PII = f"(?i){_EMAIL}|{_URL}|{_ADDRESS}|{_NUMBER}|{_CODE}"

_SECRETS = (
    r"pass(?:word|code|phrase)|passwd|pwd|pw|pin|cvv|cvc|otp|user ?name|api key"
    r"|(?:security|verification|access|door|gate|zip|post|postal) ?code|(?:card|account|order|phone) (?:number|no)"
)
_IS = (
    r"(?: (?:is|was|has been|will be)(?: now)? (?:set|reset|changed) to"
    r"|(?:, it)? (?:is|was|will be)(?: now| still)?)"
)
_CUE = rf"\b(?:{_SECRETS})(?:(?: (?:for|to|on|of)(?: [\w'-]+){{1,3}})?{_IS}|(?:, it)?'s| to| -)"
_ORDINARY = (
    "a|an|the|not|no|my|your|our|too|being|been|be|in|on|at|now|still|just|wrong|incorrect|invalid|expired"
    "|locked|required|sent|case|working|something|it|that|log|sign|get|access|continue|make|see|us|me"
)
_RESET = r"(?:reset|changed)(?:$|[.,!?]| [^t]| t[^o]| to\w)"  # but not "reset to"
# RE2 has no lookahead, so a tab after the cue keeps `_ANNOUNCED` from matching "my password is wrong".
_EXEMPT = rf"(?i)({_CUE}) ((?:{_ORDINARY})(?:[.,!?]*$|[.,!?]* [^\d])|{_RESET})"
_IS_CHINESE = "(?:就?是|为|已?经?(?:修?改|重置|设置?)[为成])"
_ANNOUNCED = (
    rf"(?i)((?:{_CUE} |(?:{_CUE}|\b(?:{_SECRETS})) ?[:=] ?)"
    rf"|(?:密码|口令|验证码|账号|帐号|卡号|尾号|微信号?|qq号?){_IS_CHINESE}?:?)"
    rf"""(?:"[^"]{{1,60}}"|'[^']{{1,60}}'|["']?[{_LETTER}#$%&*@^](?:[!-~{_LETTER}]*[{_LETTER}#$%&*@"'])?)"""
)
_CUED_DIGITS = rf"(?i)(\b(?:{_SECRETS}|ending (?:in|with)) )[a-z]*\d\w*"
_CUED_NUMBER = r"(?i)(\b(?:account|code|ending|digits)(?: is| are)?[ #:]+)\d{4,}\w*"
_CHINESE_SECRET = rf"((?:密码|口令)(?:{_IS_CHINESE}:?|:))[^\P{{Han}}什多啥几哪怎不否错对的了你我]\p{{Han}}*"
_REDACTIONS = (
    (_PII, f" {REDACTION_MARKER} "),
    *((pattern, rf"\1 {REDACTION_MARKER} ") for pattern in (_CUED_DIGITS, _CUED_NUMBER, _CHINESE_SECRET)),
    (_EXEMPT, "\\1\t\\2"),
    (_ANNOUNCED, rf"\1 {REDACTION_MARKER} "),
    ("\t", " "),
)


def split_texts(
    texts: tf.Tensor, segmenter: Callable[[tf.Tensor], tf.Tensor] | None, private: bool
) -> tuple[tf.Tensor, tf.RaggedTensor]:
    """Splits the last `_MAX_BYTES` of `texts` as `PreTokenizer.__call__` describes. Chinese has a `segmenter`."""
    offsets = tf.maximum(tf.strings.length(texts) - _MAX_BYTES, 0)
    texts = normalize_text(tf.strings.substr(texts, offsets, tf.fill(tf.shape(texts), -1)))
    if segmenter is not None:
        texts = apply_replacements(texts, [(f" ({_NEVER_SPACED})", r"\1"), (f"({_NEVER_SPACED}) ", r"\1")])
    chunks = split_strings(apply_replacements(texts, _RESPELLINGS + (_REDACTIONS if private else ())), " ")
    distinct_chunks, chunk_indices = tf.unique(chunks.values)
    pattern = _TOKEN
    if segmenter is not None:
        distinct_chunks, pattern = segmenter(distinct_chunks), f"{_CHINESE_WORD}|{_TOKEN}"
    forms = split_strings(tf.strings.regex_replace(distinct_chunks, pattern, r"\0 "), " ")
    return forms.values, merge_rows(chunks, get_value_indices(forms, chunk_indices))
