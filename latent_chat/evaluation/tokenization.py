"""The tokenization that the metrics apply to every system, whatever tokenizer the system itself uses."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import batched, chain

import numpy as np

from latent_chat.evaluation.metrics.diversity import extract_ngrams
from latent_chat.text.pretokenizer import PreTokenizer
from latent_chat.text.writing import HAN, detect_writing_style

type Tokens = tuple[str, ...]

_BATCH_SIZE = 20_000
_TOKENIZER_VERSION = 1  # Fixed, so that scores stay comparable when the models' tokenizer changes.
_CONTRACTION = re.compile(r"\w+(?:['-]\w+)+")


class WordTokenizer:
    """Splits texts into words and punctuation marks, without redaction. Each distinct text is split once."""

    def __init__(self, language: str, casefold: bool = True) -> None:
        self.language = language
        self._casefold = casefold
        self._pretokenizer = PreTokenizer(language, private=False, version=_TOKENIZER_VERSION)
        self._cache: dict[str, Tokens] = {}

    def __call__(self, texts: Iterable[str]) -> list[Tokens]:
        texts = list(texts)
        new_texts = [text for text in dict.fromkeys(texts) if text not in self._cache]
        for batch in batched(new_texts, _BATCH_SIZE, strict=False):
            forms, indices = self._pretokenizer(np.array([text.encode(errors="ignore") for text in batch], object))
            forms = self._pretokenizer.fold_forms(forms) if self._casefold else forms
            tokens = np.array([form.decode() for form in forms.numpy()], object)[indices.values.numpy()]
            for text, row in zip(batch, np.split(tokens, indices.row_splits.numpy()[1:-1]), strict=True):
                self._cache[text] = tuple(filter(None, row))
        return [self._cache[text] for text in texts]

    def tokenize_lists(self, text_lists: Sequence[Sequence[str]]) -> list[list[Tokens]]:
        self(chain.from_iterable(text_lists))  # Fills the cache in large batches.
        return list(map(self, text_lists))


class SpaceTokenizer:
    """Splits texts at whitespace, after converting them to the convention of tokenized `references`.

    A model writes "I don't know." where a tokenized corpus has "i do n't know .", and split as it is, such a reply
    matches few tokens. If `references` are not tokenized, texts are split unchanged.
    """

    def __init__(self, references: Sequence[str], language: str) -> None:
        self._converts_texts = _is_tokenized(references)
        self._word_tokenizer = WordTokenizer(language, casefold=all(text == text.lower() for text in references))
        self._contractions = _find_split_contractions(references) if self._converts_texts else {}

    def tokenize_lists(self, text_lists: Sequence[Sequence[str]], is_detokenized: bool = False) -> list[list[Tokens]]:
        """Tokenizes all texts of one system. `is_detokenized` skips the test of whether they are tokenized."""
        if self._converts_texts and (is_detokenized or not _is_tokenized(list(chain.from_iterable(text_lists)))):
            token_lists = self._word_tokenizer.tokenize_lists(text_lists)
        else:
            token_lists = [[tuple(text.split()) for text in texts] for texts in text_lists]
        return [list(map(self._split_contractions, texts)) for texts in token_lists]

    def _split_contractions(self, tokens: Tokens) -> Tokens:
        return tuple(part for token in tokens for part in self._contractions.get(token, (token,)))


def _is_tokenized(texts: Sequence[str]) -> bool:
    """Tests whether most Chinese texts contain a space or, in other languages, punctuation is mostly detached."""
    style = detect_writing_style(texts)
    if style.language == "zh":
        return 2 * sum(" " in text for text in texts if HAN.search(text)) > sum(bool(HAN.search(t)) for t in texts)
    return style.spaced_punctuation or not any(re.search(r"\w[.,?!]", text) for text in texts)


def _find_split_contractions(references: Sequence[str]) -> dict[str, Tokens]:
    """Maps each word with an apostrophe or hyphen that `references` only write in parts to its usual parts."""
    token_lists = [reference.split() for reference in references]
    unsplit_tokens = set(chain.from_iterable(token_lists))
    ngrams = Counter(ngram for tokens in token_lists for order in (2, 3) for ngram in extract_ngrams(tokens, order))
    return {
        word: ngram
        for ngram, _ in reversed(ngrams.most_common())
        if _CONTRACTION.fullmatch(word := "".join(ngram)) and word not in unsplit_tokens
    }
