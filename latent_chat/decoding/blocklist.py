"""Words and phrases that no reply may contain: the default offensive terms, and the entries of a `--block` file."""

import re
from collections.abc import Iterable
from pathlib import Path

from glin_profanity import Filter, Language

from latent_chat.files.input_file import InputFile

CREDIT = (
    "The default blocklist is adapted from the word lists of glin-profanity (MIT licence, "
    "https://github.com/GLINCKER/glin-profanity). They include entries of Shutterstock's List of Dirty, Naughty, "
    "Obscene, and Otherwise Bad Words (CC BY 4.0, https://creativecommons.org/licenses/by/4.0/)."
)

# Entries of glin-profanity, or their plurals, that are neutral, mild or ambiguous.
_ALLOWED_ENTRIES = """
    anus, bareback, barely legal, barenaked, bastardized, big black, bondage, bs, butt, cummings, date rape,
    dick, domination, escort, eunuch, fecal, fingering, genitals, girl on, girl on top, grope, hard core, hardcore,
    hoe, how to kill, how to murder, huge fat, incest, intercourse, jelly donut, lolita, make me come, mf, neonazi,
    nipple, nipples, nude, nudity, panties, panty, pegging, penis, playboy, poof, pornography, rape, rapes, raping,
    rapist, rapists, rectum, sadism, santorum, scat, semen, sex, sexy, shota, shrimping, skeet, snatch, snowballing,
    spunk, strap on, suck, sucks, swastika, swinger, tainted love, taste my, tied up, tight white, tit,
    tongue in a, topless, tushy, twinkie, undressing, vagina, xx, xxx,
    13., 13点, 九游, 乳, 乳头, 乳房, 交配, 他奶奶, 你全家, 你奶奶的, 你妈, 你娘, 刚度, 包皮, 十三点, 卵, 卵子, 后庭,
    吹箫, 处女, 奶, 奸, 妈妈的, 妈比, 屁股, 幹, 干七八, 强奸, 性, 成人, 撒尿, 月经, 机八, 激情, 爛, 祖宗, 私服, 笨蛋,
    精子, 老二, 老味, 老母, 肥西, 色情, 花柳, 贝肉, 逼, 野鸡, 阴茎, 阴道, 靠北, 靠母, 靠爸, 靠背, 靠腰, 鸡8, 鸡八,
    鸡吧
"""
_ALLOWLIST = frozenset(entry.strip() for entry in _ALLOWED_ENTRIES.split(","))

# glin-profanity lists few derived forms and omits some slurs, so English words are also matched by their roots.
_OFFENSIVE_WORD_PATTERN = re.compile(
    r"""
    # Roots that are offensive in any position.
      .*(f+u+c+k|phuck|b[i1y]tch|whor(e|ing)|(?<!s)n[i1]gg(er|[au](?!rd))|masturbat|ejaculat|gangbang|god-?d?am).*
    # Roots that also occur inside harmless words ("swanky", "Scunthorpe", "mishit"), as a prefix or a suffix.
    | (shit(?!ake)|[ck]unt(?!z)|twat|wank(?!el)|slut|piss|jizz|skank|douche|scumbag|bollock|fck|fu[kq](?!u)|fagg).*
    | .{3,}(shit(s|t.+)?|cunts?|sluts?)
    # Compounds of roots that are harmless in other words ("assess", "cockpit", "Dickens").
    | (ass|arse|cock|cum|dick|knob)-?(bag|breath|clown|face|head|hole|kiss|lick|shot|stain|suck|wad|weed|wipe).*
    # Whole words, with their plurals.
    | (arse|ballsack|bellend|biatch|boobie|bugger|buttplug|chink|dicks|dyke|fag|fagot|(fat|lard|smart)ass|gook|honky
       |horny|(jack|jerk)-?off|jap|knobend|kys|mofo|negroe|nutsack|pa?edo|pecker|pikey|shat|spastic|turd)
      (s|(?<=[sh])es)?
    """,
    re.VERBOSE,
)


def get_offensive_phrases(language: str, tokens: Iterable[str] = ()) -> list[str]:
    """Returns the default slurs and obscenities, and those of the case-folded `tokens` that have an offensive root.

    The English entries apply to every `language`, because chat in any language borrows them. "zh" adds the Chinese.
    """
    phrases = [form for entry in _load_entries("english") for form in _inflect(entry) if form not in _ALLOWLIST]
    phrases += filter(_OFFENSIVE_WORD_PATTERN.fullmatch, (token.removesuffix("'s") for token in tokens))
    if language == "zh":
        phrases += _load_entries("chinese")
    return list(dict.fromkeys(phrases))


def read_blocklist(path: Path) -> list[str]:
    """Returns the distinct entries of a file with one entry per line. Blank lines and "# " comments are skipped."""
    lines = (line.split() for line in InputFile(path).read_lines())
    return list(dict.fromkeys(" ".join(words) for words in lines if words and words[0] != "#"))


def _load_entries(language: Language) -> list[str]:
    return sorted(Filter({"languages": [language], "normalize_unicode": False}).words - _ALLOWLIST)


def _inflect(entry: str) -> list[str]:
    """Returns `entry` with its plural and possessive. Other suffixes would match words such as "spicy" and "cocked"."""
    if not (entry[-1].isascii() and entry[-1].isalpha()):
        return [entry]
    if entry.endswith(("s", "x", "z", "ch", "sh")):
        plural = entry + "es"
    elif entry.endswith("y") and not entry.endswith(("ay", "ey", "oy")):
        plural = entry[:-1] + "ies"
    else:
        plural = entry + "s"
    return [entry, plural, entry + "'s"]
