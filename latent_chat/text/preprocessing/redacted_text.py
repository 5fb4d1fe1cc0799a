"""Conversations as redacted text, for output that quotes a corpus."""

from collections.abc import Collection, Sequence
from contextlib import closing

import numpy as np

from latent_chat.corpus.conversation import Conversation, Turn
from latent_chat.text.preprocessing.name_detection import build_name_detector
from latent_chat.text.preprocessing.redactor import Redactor, build_redactor
from latent_chat.text.preprocessing.scanning import ROLES, ScannedCorpus, TurnBatch, expand_alternatives, scan_corpora
from latent_chat.text.preprocessing.spool import Spool
from latent_chat.text.sequences import Sequences
from latent_chat.text.tokens import TOKENIZER_VERSION

SAMPLE_CONVERSATIONS = 10


def redact_conversations(
    conversations: Sequence[Conversation], language: str, facts: Collection[str] = frozenset()
) -> list[Conversation]:
    """Returns `conversations` with a slot for each secret, name and detail, and without their metadata about people.

    The sharing rule is not applied. The tokens in the set `facts`, such as those of a vocabulary, are not redacted.
    """
    if not conversations:
        return []
    with closing(Spool[TurnBatch](None)) as spool:
        scan = scan_corpora([conversations], spool, language, private=True, tokenizer_version=TOKENIZER_VERSION)
        redactor = build_redactor(scan.lexicon, build_name_detector(scan), facts)
        texts = (text for batch in scan.batches for text in _render_texts(batch.texts, redactor))
        results = []
        for conversation in conversations:
            redacted, *branches = (
                [turn._replace(text=next(texts)) for turn in part.turns] for part in expand_alternatives(conversation)
            )
            alternatives = tuple(turns[-1].text for turns in branches)
            results.append(
                conversation._replace(turns=redacted, alternatives=alternatives, speakers=frozenset(), customer=None)
            )
        return results


def sample_conversations(scan: ScannedCorpus, redactor: Redactor) -> list[list[Turn]]:
    """Returns the redacted turns of up to `SAMPLE_CONVERSATIONS` evenly spaced conversations of the main corpus."""
    positions = scan.turns.positions[scan.turns.corpora == 0]
    starts = np.append(np.flatnonzero(positions == 0), len(positions))
    chosen = np.unique(np.linspace(0, len(starts) - 2, SAMPLE_CONVERSATIONS).round().astype(int))
    samples = []
    for batch in scan.batches:
        for index in chosen[(starts[chosen] >= batch.rows.start) & (starts[chosen] < batch.rows.stop)]:
            rows = np.arange(starts[index], starts[index + 1])
            texts = _render_texts(batch.texts.select(rows - batch.rows.start), redactor)
            roles = [ROLES[role] for role in scan.turns.roles[rows]]
            samples.append(list(map(Turn, texts, roles, scan.turns.is_reply[rows].tolist())))
    return samples


def _render_texts(texts: Sequences, redactor: Redactor) -> list[str]:
    encoded = redactor.render(redactor.redact(texts), np.ones(len(texts), bool))
    return [encoded.get_row(row).tobytes().decode() for row in range(len(texts))]
