"""Person names in a conversation's metadata and in its raw text."""

import re
from collections.abc import Iterable

from latent_chat.corpus import Conversation
from latent_chat.corpus.speakers import is_role
from latent_chat.privacy.redaction import NAME_SLOT

_STOP_WORDS = frozenset({"the", "of", "and", "from", "at", "care", "desk", "mr", "mrs", "ms", "dr"})
_IDENTIFIER = re.compile(r"[\da-fA-F-]{16,}")
_NAME_PART = re.compile(r"[^\W\d_]{2,}")

_NON_NAME = (
    r"(?i:(?:i|we|you|it|my|the|this|there|again|all|every\w+|guys|folks|sir|madam|yes|no|not|ok|okay|please|sorry"
    r"|sure|thanks?|hi|hello|hey|(?:good)?bye|can|how|what|wrong|incorrect|misspel\w+|right|over|down|same|new|click"
    r"|tap|friends?|buddy|mate|man|dude)\b)"
)
_WORD = rf"(?!{_NON_NAME})[^\W\d_]{{2,}}"
_CAPITALIZED_WORD = rf"(?!{_NON_NAME})(?:[A-Z]['’])?[A-ZÀ-ÖØ-Þ][a-zß-ɏ][^\W\d_]*(?:-[^\W\d_]+)?\b"
_FULL_NAME = rf"{_CAPITALIZED_WORD}(?: (?:(?:van|von|de|der|da|del|bin|[A-Z]\.?) )*{_CAPITALIZED_WORD}){{0,2}}"
_NAME_END = r"(?= ?(?:[.,;!?)\n]|$)| (?:and|from|with|at|here|again|speaking|today|I)\b)"
# Each alternative captures one name.
_NAME_CUE = re.compile(
    rf"\b(?:(?i:this is|i['’]?m|i am|call me|(?:speaking|chatting) (?:with|to)|spoke (?:with|to)|welcome(?: back)?,"
    rf"|name(?: on (?:the|my) \w+)? is|name['’]s|(?:thanks|thank you|sorry) (?:for|about|to) [a-z' ]{{1,40}},)"
    rf" ({_FULL_NAME}){_NAME_END}"
    rf"|(?i:hi|hiya|hello|hey|dear)(?: there)? (?:({_FULL_NAME}(?: and {_FULL_NAME})?)|({_WORD})(?=[,!]))"
    rf"|(?:Morning|(?:Mrs?|Ms|Miss|Dr|Prof)\.?|(?i:(?:first|last|full|customer) |sur)(?i:name):) ({_FULL_NAME})"
    rf"|(?i:my name is) ({_WORD}(?: {_WORD})??){_NAME_END}"
    rf"|(?i:regards|cheers|sincerely|best(?: wishes)?|yours|thanks|thank you)(?:,\s|[!.]?\n)\s*({_FULL_NAME})\W*$)"
    rf"|(?:^|\n)Name: ({_FULL_NAME})|(?:^|(?<=[.,!] ))({_FULL_NAME}) (?:here|speaking)[.,!]"
    rf"|[.!?\n] ?[-–—~] ?({_FULL_NAME})$"
)

_HAN = "[\u3400-\u9fff]"
_SURNAME = (
    "(?:欧阳|司马|[王李张刘陈杨黄赵吴周徐孙马朱胡郭林罗郑梁宋唐许韩冯邓曹彭曾肖田董袁潘蒋蔡余杜叶程苏魏吕丁沈姚卢姜"
    "崔钟谭陆汪范廖贾夏韦傅邹孟熊秦邱江尹薛闫段雷侯史陶黎贺顾毛郝龚邵钱严覃武戴莫孔汤]"
    "|(?<![任如为对由关感多谢])[何于谢](?!谢)|[高金方白石](?=先生|女士|小姐|[^级额卡色天便式]))"
)
_HONORIFIC = "(?:先生|女士|小姐)"
_CHINESE_PAUSE = r"(?=[，,。.！!；;：:\s]|$)"
# Each alternative captures one name. A weak cue, such as "我是", needs a common surname after it.
_CHINESE_NAME_CUE = re.compile(
    rf"^(?:[您你]好[，,]? ?)?(?:尊敬的)?(?![这那请各您你谢好])({_HAN}{{1,3}}){_HONORIFIC}(?:[您你]好|{_CHINESE_PAUSE})"
    rf"|^({_SURNAME}{_HAN}{{1,2}})[，,]?[您你]好|({_SURNAME}){_HONORIFIC}|我姓({_HAN})"
    rf"|(?:(?:我叫|我是|(?:姓名|名字|[收寄]件人|收货人|联系人)[是叫]?)({_SURNAME}{_HAN}{{1,2}})"
    rf"|(?:姓名|[收寄]件人|收货人|联系人)[:：] ?({_HAN}{{2,4}})|(?:客服|我叫)(小{_HAN})){_CHINESE_PAUSE}"
)


def extract_name_parts(speakers: Iterable[str]) -> list[str]:
    """Returns the words of `speakers`, except roles such as "agent" and identifiers such as a UUID."""
    names = " ".join(sorted(name for name in speakers if not _IDENTIFIER.fullmatch(name)))
    return [part for part in _NAME_PART.findall(names) if not is_role(part) and part.lower() not in _STOP_WORDS]


def find_name_candidates(conversation: Conversation) -> list[str]:
    """Returns the words that an introduction, a greeting, a title or a sign-off presents as a name.

    These cues also match other words, as in "this is Premium", so the caller must check each against the corpus.
    """
    names = [name for turn in conversation.turns for name in _find_cued_names(_NAME_CUE, turn.text)]
    return [word for name in names for word in name.split() if extract_name_parts([word])]


def redact_chinese_names(conversation: Conversation, replacement: str = NAME_SLOT) -> list[str]:
    """Returns each turn's text with `replacement` for the Chinese names of speakers and of those greeted or introduced.

    Word segmentation can split a name anywhere, so this runs on raw text. A given name is also redacted on its own.
    """
    texts = [turn.text for turn in conversation.turns]
    names = [part for part in extract_name_parts(conversation.speakers) if re.match(_HAN, part)]
    names += [name for text in texts for name in _find_cued_names(_CHINESE_NAME_CUE, text)]
    if not names:
        return texts
    names = sorted([*names, *(name[-2:] for name in names)], key=len, reverse=True)
    # A surname of one character is also an ordinary word, so it needs its cue.
    patterns = (" ?".join(name) if name[1:] else f"{name}(?={_HONORIFIC})|(?<=姓){name}" for name in names)
    pattern = re.compile("|".join(patterns))
    return [pattern.sub(replacement, text) for text in texts]


def _find_cued_names(cue: re.Pattern[str], text: str) -> list[str]:
    return ["".join(groups) for groups in cue.findall(text)]
