"""The sharing rule for quoted text: a word is shown only if it, and its pair with the word before, are shared."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, groupby, pairwise

import numpy as np

from latent_chat.corpus import Conversation
from latent_chat.text.pretokenizer import PreTokenizer
from latent_chat.text.vocabulary import Vocabulary, is_word

HIDDEN_TEXT = "[…]"

type _NGram = tuple[str, ...]  # One word, or two adjacent words.

_BATCH_SIZE = 2000  # Conversations.


class SharedWording:
    """Decides which words of `texts` at least `min_conversation_count` conversations share.

    Only the n-grams of `texts` are counted, so memory does not depend on the size of the corpus.
    """

    def __init__(self, texts: Iterable[str], language: str, min_conversation_count: int) -> None:
        self._pretokenizer = PreTokenizer(language, private=False)
        self._min_count = min_conversation_count
        distinct_texts = list(set(texts)) if min_conversation_count > 1 else []
        self._tokens_by_text = dict(zip(distinct_texts, self._split_texts(distinct_texts), strict=True))
        self._conversation_keys: dict[_NGram, set[str]] = {
            ngram: set() for tokens in self._tokens_by_text.values() for ngram in _extract_words_and_pairs(tokens)
        }
        self._vocabulary_ngrams: set[_NGram] = set()

    def count_evidence(self, conversations: Iterable[Conversation], vocabularies: Sequence[Vocabulary]) -> None:
        """Counts `conversations`, and accepts the wording of `vocabularies` that were built under as strict a rule.

        Conversations with the same customer or first message count once, because the rows of a test set are often
        prefixes of one conversation.
        """
        if not self._conversation_keys:
            return
        for vocabulary in vocabularies:
            if vocabulary.privacy_level >= self._min_count and vocabulary.shared_pairs is not None:
                tokens, pair_ids = vocabulary.tokens, np.column_stack(divmod(vocabulary.shared_pairs, len(vocabulary)))
                self._vocabulary_ngrams.update(zip(tokens), ((tokens[i], tokens[j]) for i, j in pair_ids.tolist()))
        for batch in batched(conversations, _BATCH_SIZE, strict=False):
            keyed_texts = [
                (conversation.customer or conversation.turns[0].text, text)
                for conversation in batch
                for text in (*(turn.text for turn in conversation.turns), *conversation.alternatives)
            ]
            token_lists = self._split_texts([text for _, text in keyed_texts])
            for (key, _), text_tokens in zip(keyed_texts, token_lists, strict=True):
                for ngram in self._conversation_keys.keys() & _extract_words_and_pairs(text_tokens):
                    if len(self._conversation_keys[ngram]) < self._min_count:
                        self._conversation_keys[ngram].add(key)

    def hide_rare_words(self, text: str, is_generated: bool = False) -> str:
        """Replaces each run of unshared words in `text`, which is one of the constructor's, with `HIDDEN_TEXT`.

        A private model generates only shared wording, or copies it from the conversation. So with `is_generated`,
        wording that occurs in no counted conversation is shown.
        """
        if self._min_count == 1:
            return text

        def is_shared(ngram: _NGram) -> bool:
            count = len(self._conversation_keys[ngram])
            return count >= self._min_count or ngram in self._vocabulary_ngrams or (is_generated and count == 0)

        flagged_forms, previous_word = [], None
        for token, form in self._tokens_by_text[text]:
            is_shown = True
            if is_word(token):
                is_shown = is_shared((token,)) and (previous_word is None or is_shared((previous_word, token)))
                previous_word = token
            flagged_forms.append((is_shown, form))
        parts = []
        for is_shown, group in groupby(flagged_forms, key=lambda pair: pair[0]):
            span = "".join(form for _, form in group)
            parts.append(span if is_shown else span.removesuffix(span.lstrip()) + HIDDEN_TEXT)
        return "".join(parts)

    def _split_texts(self, texts: Sequence[str]) -> Iterator[list[tuple[str, str]]]:
        """Yields the tokens of each text, each with its verbatim form, which includes the whitespace before it."""
        if not texts:
            return
        forms, indices, verbatim_forms = self._pretokenizer.split_verbatim(np.array(texts, object))
        tokens = self._pretokenizer.fold_forms(forms).numpy()
        pairs = [(token.decode(), form.decode()) for token, form in zip(tokens, verbatim_forms.numpy(), strict=True)]
        for row in indices.to_list():
            yield [pairs[index] for index in row]


def _extract_words_and_pairs(tokens: Sequence[tuple[str, str]]) -> list[_NGram]:
    words = [token for token, _ in tokens if is_word(token)]
    return [*zip(words), *pairwise(words)]
