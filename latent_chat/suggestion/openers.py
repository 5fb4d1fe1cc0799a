"""Stock words that begin a reply. Word vectors cannot classify them: "no" is as close to "yes" as "sure" is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# A word after "|" has this meaning only if no word follows it directly, unlike in "no problem" and "of course not".
_YES = (
    "yes yeah yea yep yup ok okay alright 是的 是啊 是呀 是滴 对啊 对呀 对的 嗯 嗯嗯 恩 恩恩 好的 好啊 好呀 好吧 好滴"
    " | sure certainly absolutely definitely course 是 对 好 可以 行 当然"
)
_NO = "nope nah 木有 | no 不 不是 不会 不行 不要 没 没有"
_NEUTRAL_GROUPS = (
    "thanks thank thx 谢谢 多谢 感谢 谢啦",
    "hi hello hey howdy 你好 您好 嗨",
    "bye goodbye bye-bye 再见 拜拜",
    "haha hahaha hahah ha lol 哈 哈哈 哈哈哈 哈哈哈哈",
)
_FILLERS = "oh ah well um uh hmm of 哦 噢 啊 呃 额 唉"


class Openers(NamedTuple):
    """The role of each token at the start of a reply, [V] each."""

    synonym_ids: np.ndarray  # the most frequent token with the same meaning
    stances: np.ndarray  # 1 for agreement, -1 for denial, otherwise 0
    must_stand_alone: np.ndarray  # whether the meaning holds only if no word follows directly
    is_filler: np.ndarray  # as "well" is in "Well, no"


def find_openers(tokens: Sequence[str]) -> Openers:
    """Looks up the stock words in `tokens`, which are sorted by descending frequency."""
    synonym_ids, stances = np.arange(len(tokens), dtype=np.int32), np.zeros(len(tokens), np.float32)
    for words, stance in (_YES, 1), (_NO, -1), *((words, 0) for words in _NEUTRAL_GROUPS):
        ids = np.flatnonzero(np.isin(tokens, words.replace("|", "").split()))
        synonym_ids[ids], stances[ids] = ids[:1], stance
    standalone_words = [word for words in (_YES, _NO) for word in words.partition("|")[2].split()]
    return Openers(synonym_ids, stances, np.isin(tokens, standalone_words), np.isin(tokens, _FILLERS.split()))
