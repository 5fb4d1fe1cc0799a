"""Detects the writing style of a corpus: its language, and the width and spacing of its punctuation."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

SENTENCE_ENDS = frozenset(".!?。")
OPENERS = frozenset("\"'([¿¡")
HAN = re.compile("[\u3400-\u9fff]")

_FULL_WIDTH_FORMS = dict(zip(",!?:;()~", "，！？：；（）～", strict=True)) | {"...": "……"}
_MIN_CHINESE_FRACTION = 0.2


@dataclass(frozen=True)
class WritingStyle:
    language: str
    wide_forms: dict[str, str]
    """The full-width form of each punctuation token that the corpus mostly writes full-width."""
    spaced_punctuation: bool
    """Whether the corpus is pre-tokenized, as in "well , i see ." """


def detect_writing_style(texts: Sequence[str]) -> WritingStyle:
    """Returns the style of `texts`, a sample of raw messages."""
    chinese_texts = [text for text in texts if HAN.search(text)]
    language = "zh" if len(chinese_texts) > _MIN_CHINESE_FRACTION * len(texts) else "en"
    chinese_text, full_text = "\n".join(chinese_texts), "\n".join(texts)
    wide_forms = {
        narrow: wide
        for narrow, wide in _FULL_WIDTH_FORMS.items()
        if chinese_text.count(wide) >= chinese_text.count(narrow)
    }
    spaced_count, unspaced_count = (len(re.findall(pattern, full_text)) for pattern in (r"\w [.,?!]", r"\w[.,?!]"))
    return WritingStyle(language, wide_forms, spaced_count > unspaced_count)
