"""The last pass over a scanned corpus, which redacts, encodes and stores its turns and measures the result."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from latent_chat.config import MAX_TURNS
from latent_chat.text.preprocessing.corpus_files import append_turns
from latent_chat.text.preprocessing.encoding import build_encoding_table
from latent_chat.text.preprocessing.lexicon import Lexicon
from latent_chat.text.preprocessing.redactor import Redaction, Redactor
from latent_chat.text.preprocessing.report import PrivacyReport
from latent_chat.text.preprocessing.scanning import ROLES, ScannedCorpus, TurnBatch
from latent_chat.text.preprocessing.sharing import count_sayable_words
from latent_chat.text.preprocessing.splitting import Split
from latent_chat.text.sequences import LengthLimits, Sequences, Turns
from latent_chat.text.tokens import UNKNOWN
from latent_chat.text.vocabulary import Vocabulary


class WrittenTurns(NamedTuple):
    """The arrays have one row for each of the T scanned turns, and are measured before truncation."""

    is_stored: np.ndarray
    lengths: np.ndarray
    unknown_counts: np.ndarray
    privacy: PrivacyReport


def write_turns(
    directory: Path, scan: ScannedCorpus, split: Split, redactor: Redactor, vocabulary: Vocabulary, limits: LengthLimits
) -> WrittenTurns:
    """Stores each non-empty turn of the conversations in `split`, without the middle that no limit reaches."""
    table, privacy = build_encoding_table(scan.lexicon, vocabulary), PrivacyReport()
    is_example, is_training_example = split.train | split.valid, split.full_train
    is_stored = np.zeros_like(is_example)
    lengths, unknown_counts = np.zeros((2, len(is_example)), np.int16)
    for batch in scan.batches:
        rows, redaction = batch.rows, redactor.redact(batch.texts)
        tokens = redaction.texts.expand(table)
        lengths[rows], unknown_counts[rows] = tokens.lengths, tokens.reduce(tokens.ids == UNKNOWN)
        _measure_redaction(privacy, scan.lexicon, batch, redaction, is_training_example[rows])
        _measure_sharing(privacy, tokens.select(is_training_example[rows]), vocabulary)

        conversations = Sequences(np.arange(len(tokens)), batch.turn_counts)
        is_stored[rows] = conversations.spread(conversations.reduce(is_example[rows]) > 0) & (tokens.lengths > 0)
        stored = conversations.keep(is_stored[rows])
        turns = Turns(
            tokens=tokens.select(stored.ids).truncate(max(limits.query_head, limits.reply), limits.query_tail),
            texts=redactor.render(redaction, is_example[rows]).select(stored.ids),
            sides=_assign_sides(scan.turns.roles[rows])[stored.ids],
            history_lengths=np.minimum(stored.positions, MAX_TURNS),
        )
        append_turns(directory, turns)
    return WrittenTurns(is_stored, lengths, unknown_counts, privacy)


def _assign_sides(roles: np.ndarray) -> np.ndarray:
    """Returns 0 or 1 for each turn. The side changes with the role, and at every turn whose role is unknown."""
    return np.cumsum((roles != np.roll(roles, 1)) | (roles == ROLES.index(None))) % 2


def _measure_redaction(
    report: PrivacyReport, lexicon: Lexicon, batch: TurnBatch, redaction: Redaction, is_reply: np.ndarray
) -> None:
    """Adds to `report` the slots in all turns of `batch`, and the words in the turns marked by `is_reply`."""
    written_ids, kept_ids = (texts.take(is_reply)[0] for texts in (batch.texts, redaction.texts))
    is_content = lexicon.is_word | lexicon.has_slot
    report.written_word_count += int((is_content | lexicon.is_slot)[written_ids].sum())
    report.kept_word_count += int(is_content[kept_ids].sum())
    report.fact_count += int(lexicon.has_slot[redaction.texts.ids].sum())
    report.vocative_count += redaction.vocative_count
    slot_ids = lexicon.token_ids[redaction.texts.ids[lexicon.is_slot[redaction.texts.ids]]]
    report.slot_counts += Counter(lexicon.tokens[index] for index in slot_ids.tolist())


def _measure_sharing(report: PrivacyReport, replies: Sequences, vocabulary: Vocabulary) -> None:
    sayable_counts, word_counts = count_sayable_words(replies, vocabulary)
    report.reply_count += len(replies)
    report.shared_reply_count += int((sayable_counts == word_counts).sum())
    report.word_token_count += int(word_counts.sum())
    report.sayable_token_count += int(sayable_counts.sum())
