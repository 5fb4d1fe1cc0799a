"""Connects the stages from conversations to the files of a prepared corpus. The text itself is read once."""

import copy
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import numpy as np

from latent_chat.config import TextSettings
from latent_chat.corpus import Corpus
from latent_chat.errors import InputError
from latent_chat.text.preprocessing.base_vocabulary import inherit_tokens
from latent_chat.text.preprocessing.corpus_files import CorpusSummary, open_turns, save_corpus
from latent_chat.text.preprocessing.lengths import choose_context_length, choose_length_limits
from latent_chat.text.preprocessing.name_detection import build_name_detector
from latent_chat.text.preprocessing.output import WrittenTurns, write_turns
from latent_chat.text.preprocessing.redacted_text import sample_conversations
from latent_chat.text.preprocessing.redactor import Redactor, build_redactor, find_company_facts
from latent_chat.text.preprocessing.report import LengthReport, Report
from latent_chat.text.preprocessing.scanning import SPLITS, ScannedCorpus, TurnBatch, TurnTable, scan_corpora
from latent_chat.text.preprocessing.sharing import get_privacy_level, mark_counted_turns
from latent_chat.text.preprocessing.splitting import Split, filter_validation, split_examples
from latent_chat.text.preprocessing.spool import Spool
from latent_chat.text.preprocessing.vocabulary_builder import (
    TurnUsage,
    choose_candidate_tokens,
    count_forms,
    finalize_vocabulary,
)
from latent_chat.text.sequences import Examples, LengthLimits
from latent_chat.text.tokens import TOKENIZER_VERSION
from latent_chat.text.vocabulary import Vocabulary
from latent_chat.text.writing import WritingStyle, detect_writing_style

_LANGUAGE_SAMPLE_CONVERSATIONS = 100


def write_prepared_corpus(
    directory: Path,
    corpora: list[Corpus],
    settings: TextSettings,
    base_vocabulary: Vocabulary | None,
    fixed_vocabulary: Vocabulary | None,
) -> None:
    """Prepares `corpora`, the main corpus and optionally a validation corpus, in the empty `directory`."""
    given_vocabulary = fixed_vocabulary or base_vocabulary
    language = given_vocabulary.language if given_vocabulary else settings.language
    version = fixed_vocabulary.tokenizer_version if fixed_vocabulary else TOKENIZER_VERSION
    with _open_scan(directory, corpora, language, settings.private, version) as (scan, style):
        if not given_vocabulary and scan.turns.positions[scan.turns.corpora == 0].max() == 1:  # bare pairs
            settings = settings.model_copy(update={"context_turns": 1})
        split = split_examples(scan, settings)
        for corpus in corpora:
            split.drop_counts.update(corpus.skipped)
        if not split.train.any():
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in split.drop_counts.items() if count)
            raise InputError(f"no pair is left to train on ({reasons}) in {' | '.join(corpora[0].describe()[:3])}")
        query_lengths, reply_lengths = _get_example_values(scan.turns.lengths, split.full_train)
        limits = choose_length_limits(query_lengths, reply_lengths, split.is_small, settings, version)
        if fixed_vocabulary:
            names = build_name_detector(scan) if settings.private else None
            vocabulary, redactor = fixed_vocabulary, build_redactor(scan.lexicon, names, set(fixed_vocabulary.tokens))
        else:
            vocabulary, redactor = _build_vocabulary(scan, split, limits, style, settings, base_vocabulary)
        written = write_turns(directory, scan, split, redactor, vocabulary, limits)
        samples = sample_conversations(scan, redactor)

    split = filter_validation(split, scan.turns, written.lengths >= limits.reply, settings.context_turns)
    masks = {"train": split.train, "valid": split.valid} | (
        {"full_train": split.full_train} if split.is_retrained else {}
    )
    reply_indices = {name: np.flatnonzero(mask[written.is_stored]).astype(np.int32) for name, mask in masks.items()}
    context_length = choose_context_length(Examples(open_turns(directory), reply_indices["train"], limits), settings)
    resolved = {
        "language": style.language,
        "max_query_length": limits.query,
        "max_reply_length": limits.reply,
        "max_context_length": context_length,
    }
    summary = CorpusSummary(
        settings=settings.model_copy(update=resolved),
        limits=copy.replace(limits, context=context_length),
        report=_build_report(scan.turns, split, written, vocabulary, limits, settings),
        samples=samples,
    )
    save_corpus(directory, summary, vocabulary, reply_indices)


@contextmanager
def _open_scan(
    directory: Path, corpora: list[Corpus], language: str, private: bool, tokenizer_version: int
) -> Iterator[tuple[ScannedCorpus, WritingStyle]]:
    """Scans `corpora`. If `language` is "auto" and the first conversations are not representative, scans them twice."""
    is_detected = language == "auto"
    if is_detected:
        first_conversations = islice(corpora[0], _LANGUAGE_SAMPLE_CONVERSATIONS)
        language = detect_writing_style([reply for item in first_conversations for _, reply in item.pairs]).language
    with closing(Spool[TurnBatch](directory)) as spool:
        scan = scan_corpora(corpora, spool, language, private, tokenizer_version)
        style = detect_writing_style(scan.text_sample)
        if not is_detected or style.language == language:
            yield scan, copy.replace(style, language=language)
            return
    del scan
    with _open_scan(directory, corpora, style.language, private, tokenizer_version) as result:
        yield result


def _build_vocabulary(
    scan: ScannedCorpus,
    split: Split,
    limits: LengthLimits,
    style: WritingStyle,
    settings: TextSettings,
    base_vocabulary: Vocabulary | None,
) -> tuple[Vocabulary, Redactor]:
    """Finds the names and the company facts of the training data, and chooses the vocabulary of what remains."""
    is_reply = split.full_train
    is_input = np.roll(is_reply, -1)
    if settings.context_turns > 1:
        is_input |= split.is_training_turn & ~scan.turns.is_reply & _mark_conversations(scan.turns, is_reply)
    usage = TurnUsage(is_input, is_reply, mark_counted_turns(scan.turns, split.is_training_turn))
    names = build_name_detector(scan) if settings.private else None
    inherited = inherit_tokens(base_vocabulary, get_privacy_level(settings), names)
    facts = find_company_facts(scan, usage.is_counted, settings.min_conversation_count)
    redactor = build_redactor(scan.lexicon, names, facts | inherited.surfaces.keys())
    statistics = count_forms(scan, redactor, usage, settings)
    if base_vocabulary:
        style = copy.replace(style, spaced_punctuation=base_vocabulary.tight_hyphen)
    candidates = choose_candidate_tokens(scan.lexicon, statistics, style, inherited, settings.vocabulary_size)
    return finalize_vocabulary(candidates, scan, redactor, usage, limits, inherited, settings), redactor


def _mark_conversations(turns: TurnTable, mask: np.ndarray) -> np.ndarray:
    """Marks every turn of each conversation in which `mask` is true somewhere."""
    return (np.bincount(turns.conversations[mask], minlength=turns.conversations[-1] + 1) > 0)[turns.conversations]


def _get_example_values(values: np.ndarray, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the per-turn `values` of the queries and of the replies of `examples`."""
    return values[np.roll(examples, -1)], values[examples]


def _build_report(
    turns: TurnTable,
    split: Split,
    written: WrittenTurns,
    vocabulary: Vocabulary,
    limits: LengthLimits,
    settings: TextSettings,
) -> Report:
    def compute_unknown_fraction(examples: np.ndarray) -> float:
        unknown_count, token_count = (
            int(np.sum(_get_example_values(values, examples))) for values in (written.unknown_counts, written.lengths)
        )
        return unknown_count / max(token_count, 1)

    def describe_lengths(lengths: np.ndarray, limit: int, is_truncated: np.ndarray) -> LengthReport:
        median, percentile_90 = np.percentile(lengths, [50, 90], method="lower").tolist()
        return LengthReport(median, percentile_90, limit, int(is_truncated.sum()))

    notes = []
    if (split_name := SPLITS[turns.splits[np.argmax(split.train)]]) in ("valid", "test"):
        notes.append(f"No data is named train, so the pairs named {split_name} are the corpus.")
    if split.is_retrained:
        notes.append("The validation pairs only choose the number of steps. The final model trains on them too.")
    elif not split.valid.any():
        notes.append("No pairs are held out for validation, so there is no validation figure and no early stopping.")
    query_lengths, reply_lengths = _get_example_values(written.lengths, split.full_train)
    return Report(
        train_count=int((split.full_train & ~split.valid).sum()),
        valid_count=int(split.valid.sum()),
        drop_counts=split.drop_counts,
        queries=describe_lengths(query_lengths, limits.query, query_lengths > limits.query),
        replies=describe_lengths(reply_lengths, limits.reply, reply_lengths >= limits.reply),
        language=vocabulary.language,
        vocabulary_size=len(vocabulary),
        train_unknown_fraction=compute_unknown_fraction(split.full_train),
        valid_unknown_fraction=compute_unknown_fraction(split.valid),
        privacy_level=get_privacy_level(settings),
        privacy=written.privacy,
        notes=notes,
    )
