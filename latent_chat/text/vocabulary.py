"""The tokens that a model knows, their surface forms, and the word pairs that it may generate."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from latent_chat.errors import InputError
from latent_chat.text.tokens import FIRST_WORD, TOKENIZER_VERSION

SPECIAL_TOKENS = ("<pad>", "<unk>", "<s>", "</s>", "<mask>")


class Vocabulary:
    """Ids below `FIRST_WORD` are special tokens, and the rest are sorted by descending training count.

    Args:
        tokens: Every token, case-folded, beginning with `SPECIAL_TOKENS`.
        counts: Occurrences of each token in the training examples, `[V]`.
        surfaces: The usual surface form of each token inside a sentence. Defaults to `tokens`.
        language: `en` or `zh`.
        tight_hyphen: Whether a hyphen token joins its neighbours, as needed if the corpus writes "well - known".
        tokenizer_version: The version of the tokenization rules that produced `tokens`.
        shared_pairs: `previous_id * V + next_id` of each pair of adjacent words that may be generated. Tokens
            for which `is_word` is false do not separate two words. None allows every pair.
        privacy_level: 0 if the corpus was not redacted, and otherwise the `min_conversation_count` that was applied.
    """

    def __init__(
        self,
        tokens: Sequence[str],
        counts: Sequence[int] | np.ndarray,
        surfaces: Sequence[str] | None = None,
        language: str = "en",
        tight_hyphen: bool = False,
        tokenizer_version: int = 1,
        shared_pairs: Sequence[int] | np.ndarray | None = None,
        privacy_level: int = 1,
    ) -> None:
        self.tokens = tuple(tokens)
        self.counts = np.asarray(counts, np.int64)
        self.surfaces = self.tokens if surfaces is None else tuple(surfaces)
        self.language = language
        self.tight_hyphen = tight_hyphen
        self.tokenizer_version = tokenizer_version
        self.shared_pairs = None if shared_pairs is None else np.unique(np.asarray(shared_pairs, np.int64))
        self.privacy_level = privacy_level
        self.is_word = np.array([is_word(token) for token in self.tokens])
        if self.tokens[:FIRST_WORD] != SPECIAL_TOKENS or not len(self) == len(self.counts) == len(self.surfaces):
            raise ValueError(
                "tokens must begin with the special tokens, and tokens, counts and surfaces must have equal lengths"
            )

    def __len__(self) -> int:
        return len(self.tokens)

    @classmethod
    def from_texts(cls, texts: Iterable[str], language: str = "en") -> Self:
        """Builds an unredacted, lower-case vocabulary of all tokens in `texts`. For a corpus, use `prepare`."""
        from latent_chat.text.pretokenizer import PreTokenizer  # Only this method needs TensorFlow.

        pretokenizer = PreTokenizer(language, private=False, version=TOKENIZER_VERSION)
        forms, rows = pretokenizer(np.array(list(texts), object))
        words = Counter(word.decode() for word in pretokenizer.fold_forms(forms).numpy()[rows.values.numpy()] if word)
        ranked = [(token, 0) for token in SPECIAL_TOKENS] + words.most_common()
        tokens, counts = zip(*ranked, strict=True)
        return cls(tokens, counts, language=language, tokenizer_version=TOKENIZER_VERSION, privacy_level=0)

    def to_json(self) -> str:
        """Serializes the vocabulary. Digests of stored runs hash this text, so keys at their defaults are omitted."""
        fields: dict[str, Any] = {
            "language": self.language,
            "tight_hyphen": self.tight_hyphen,
            "tokens": self.tokens,
            "surfaces": self.surfaces,
            "counts": self.counts.tolist(),
        }
        if self.tokenizer_version != 1:
            fields["tokenizer_version"] = self.tokenizer_version
        if self.shared_pairs is not None:
            fields["shared_pairs"] = self.shared_pairs.tolist()
        if self.privacy_level != 1:
            fields["privacy_level"] = self.privacy_level
        return json.dumps(fields, ensure_ascii=False)

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Inverts `to_json`. Raises `TypeError` or `ValueError` if `text` is not a vocabulary."""
        return cls(**json.loads(text))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            return cls.from_json(Path(path).read_bytes())
        except (TypeError, ValueError) as error:
            raise InputError(f"{path} is not a vocabulary: {error}") from error


def is_word(token: str) -> bool:
    """Returns False for punctuation, emoji, emoticons such as ":D", slots and the special tokens."""
    return token[:1].isalnum()
