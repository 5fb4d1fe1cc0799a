"""Recognizes the names of the train, valid and test splits."""

import re
from functools import lru_cache

SPLITS = {
    **dict.fromkeys(["train", "training", "trainset", "训练", "训练集"], "train"),
    **dict.fromkeys(["valid", "validation", "val", "dev", "eval", "validset", "devset", "验证", "验证集"], "valid"),
    **dict.fromkeys(["test", "testing", "testset", "holdout", "heldout", "测试", "测试集"], "test"),
}


@lru_cache(maxsize=256)
def find_split(name: str) -> str | None:
    """Returns the split if the words of `name` give exactly one: `dialogues_test.txt` does, `latest.csv` does not."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    splits = {SPLITS[word] for word in words if word in SPLITS}
    return splits.pop() if len(splits) == 1 else None
