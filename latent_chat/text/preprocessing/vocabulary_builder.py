"""Chooses the vocabulary of a redacted corpus, and the word pairs that it may generate."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from latent_chat.config import TextSettings
from latent_chat.privacy.document_frequency import DocumentFrequencyCounter
from latent_chat.privacy.redaction import SLOTS
from latent_chat.text.preprocessing.base_vocabulary import InheritedTokens
from latent_chat.text.preprocessing.encoding import build_encoding_table
from latent_chat.text.preprocessing.lexicon import Lexicon
from latent_chat.text.preprocessing.redactor import Redactor
from latent_chat.text.preprocessing.scanning import ScannedCorpus
from latent_chat.text.preprocessing.sharing import extract_word_pairs, get_privacy_level
from latent_chat.text.sequences import LengthLimits
from latent_chat.text.tokens import FIRST_WORD, TOKENIZER_VERSION, UNKNOWN
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from latent_chat.text.writing import HAN, WritingStyle

_CHARACTER_ITERATIONS = 3


class TurnUsage(NamedTuple):
    """How training uses each turn. The masks are bool[T]."""

    is_input: np.ndarray
    is_reply: np.ndarray
    is_counted: np.ndarray
    """Whether the turn counts for the sharing rule."""


class FormStatistics(NamedTuple):
    counts: np.ndarray
    """The occurrences of each form in the turns that training uses, `[F]`."""
    inside_sentence_counts: np.ndarray
    """The number of occurrences whose position does not require a capital letter, `[F]`."""
    rare_words: set[str]
    """The words of those turns that fail the sharing rule."""


def count_forms(scan: ScannedCorpus, redactor: Redactor, usage: TurnUsage, settings: TextSettings) -> FormStatistics:
    lexicon, min_count = scan.lexicon, max(get_privacy_level(settings), 1)
    counts, inside_sentence_counts = np.zeros((2, len(lexicon.surfaces)), np.int64)
    counter = DocumentFrequencyCounter(len(scan.documents), min_count)
    for batch in scan.batches:
        texts = redactor.redact(batch.texts).texts
        is_used = texts.spread(usage.is_input[batch.rows] | usage.is_reply[batch.rows])
        counts += np.bincount(texts.ids[is_used], minlength=len(counts))
        inside_sentence_counts += np.bincount(
            texts.ids[is_used & lexicon.mark_inside_sentence(texts)], minlength=len(counts)
        )
        is_counted = texts.spread(usage.is_counted[batch.rows])
        counter.add(lexicon.token_ids[texts.ids[is_counted]], texts.spread(scan.get_documents(batch))[is_counted])
    is_rare = (lexicon.sum_by_token(counts) > 0) & (min_count > 1)
    is_rare[counter.get_frequent_keys()] = False
    rare_tokens = {lexicon.tokens[index] for index in np.flatnonzero(is_rare)} - SLOTS
    rare_words = {token for token in rare_tokens if any(map(str.isalnum, token))}
    return FormStatistics(counts, inside_sentence_counts, rare_words)


def choose_candidate_tokens(
    lexicon: Lexicon, statistics: FormStatistics, style: WritingStyle, inherited: InheritedTokens, size: int
) -> Vocabulary:
    """Returns the `size` most frequent tokens that are not rare words, and the inherited ones. The counts are zero."""
    counts = +Counter(dict(zip(lexicon.tokens, lexicon.sum_by_token(statistics.counts).tolist(), strict=True)))
    # A character that is rare as a word may be common within words. `finalize_vocabulary` checks it.
    excluded = {word for word in statistics.rare_words if not (style.language == "zh" and HAN.fullmatch(word))}

    def choose_most_frequent(counts: Counter[str]) -> list[str]:
        return [token for token, _ in counts.most_common() if token and token not in excluded][: size - FIRST_WORD]

    tokens, surfaces = choose_most_frequent(counts), _choose_surfaces(lexicon, statistics)
    if style.language == "zh":
        surfaces |= style.wide_forms
        # The characters of the omitted words compete for entries, which in turn omits more words.
        for _ in range(_CHARACTER_ITERATIONS):
            tokens = choose_most_frequent(counts | _count_characters(counts, {*tokens, *inherited.surfaces}))
    entries = {token: surfaces.get(token, token) for token in tokens} | inherited.surfaces
    # Tokens of equal count keep this order. In order of occurrence, they would spell out sentences of the corpus.
    entries = dict(zip(SPECIAL_TOKENS, SPECIAL_TOKENS, strict=True)) | dict(sorted(entries.items()))
    return Vocabulary(
        list(entries),
        [0] * len(entries),
        list(entries.values()),
        style.language,
        style.spaced_punctuation,
        TOKENIZER_VERSION,
    )


def finalize_vocabulary(
    candidates: Vocabulary,
    scan: ScannedCorpus,
    redactor: Redactor,
    usage: TurnUsage,
    limits: LengthLimits,
    inherited: InheritedTokens,
    settings: TextSettings,
) -> Vocabulary:
    """Counts `candidates` as training sees them, removes the unused and the unshared, and sorts the rest by count.

    The sharing rule is applied to the ids, so it covers the characters that spell out a Chinese word.
    """
    size, min_count = len(candidates), get_privacy_level(settings)
    table = build_encoding_table(scan.lexicon, candidates)
    counts = np.zeros(size, np.int64)
    word_counter, pair_counter = (DocumentFrequencyCounter(len(scan.documents), min_count) for _ in range(2))
    for batch in scan.batches:
        texts = redactor.redact(batch.texts).texts.expand(table)
        inputs = texts.select(usage.is_input[batch.rows]).truncate(limits.query_head, limits.query_tail)
        replies = texts.select(usage.is_reply[batch.rows]).truncate(limits.reply)
        counts += np.bincount(np.concatenate([inputs.ids, replies.ids]), minlength=size)
        if min_count > 1:
            is_counted = usage.is_counted[batch.rows]
            pairs = extract_word_pairs(texts.select(is_counted), candidates)
            documents = pairs.spread(scan.get_documents(batch)[is_counted])
            word_counter.add(pairs.ids % size, documents)
            pair_counter.add(pairs.ids, documents)

    is_kept = counts > 0
    if min_count > 1:
        is_kept &= ~candidates.is_word | np.isin(np.arange(size), word_counter.get_frequent_keys())
    is_kept |= [token in inherited.surfaces for token in candidates.tokens]
    counts[UNKNOWN] += counts[FIRST_WORD:][~is_kept[FIRST_WORD:]].sum()
    ranking = FIRST_WORD + np.argsort(-counts[FIRST_WORD:], kind="stable")
    order = np.concatenate([np.arange(FIRST_WORD), ranking[is_kept[ranking]]])
    tokens = [candidates.tokens[index] for index in order]
    shared_pairs = None
    if min_count > 1:
        shared_pairs = _translate_pairs(pair_counter.get_frequent_keys(), candidates.tokens, tokens)
        shared_pairs = np.concatenate([shared_pairs, _translate_pairs(inherited.pairs, inherited.base_tokens, tokens)])
    surfaces = [candidates.surfaces[index] for index in order]
    return Vocabulary(
        tokens,
        counts[order],
        surfaces,
        candidates.language,
        candidates.tight_hyphen,
        TOKENIZER_VERSION,
        shared_pairs,
        min_count,
    )


def _translate_pairs(pairs: np.ndarray, old_tokens: Sequence[str], new_tokens: Sequence[str]) -> np.ndarray:
    """Re-encodes word pairs for another vocabulary, and drops those with a special token or one that it lacks."""
    new_ids = {token: index for index, token in enumerate(new_tokens)}
    table = np.array([new_ids.get(token, UNKNOWN) for token in old_tokens], np.int64)
    previous_ids, next_ids = table[pairs // len(old_tokens)], table[pairs % len(old_tokens)]
    return (previous_ids * len(new_tokens) + next_ids)[np.minimum(previous_ids, next_ids) >= FIRST_WORD]


def _choose_surfaces(lexicon: Lexicon, statistics: FormStatistics) -> dict[str, str]:
    """Returns each token's most frequent surface inside a sentence. One that only starts sentences is lower-cased."""
    counts: Counter[tuple[str, str, bool]] = Counter()
    inside_sentence_counts = counts.copy()
    for form in np.flatnonzero(statistics.counts).tolist():  # Forms that differ in whitespace have one surface.
        key = lexicon.tokens[lexicon.token_ids[form]], lexicon.surfaces[form], bool(lexicon.is_capitalized[form])
        counts[key] += statistics.counts[form]
        inside_sentence_counts[key] += statistics.inside_sentence_counts[form]
    surfaces = {}
    for key in sorted(counts, key=lambda key: (inside_sentence_counts[key], not key[2], counts[key])):
        token, surface, is_capitalized = key
        surfaces[token] = surface.lower() if is_capitalized and not inside_sentence_counts[key] else surface
    return surfaces


def _count_characters(counts: Counter[str], whole_words: set[str]) -> Counter[str]:
    """Counts the Chinese characters when every word except `whole_words` is spelled out."""
    character_counts: Counter[str] = Counter()
    for word, count in counts.items():
        if len(word) == 1 or word not in whole_words:
            for character in HAN.findall(word):
                character_counts[character] += count
    return character_counts
