"""Redacts what only the whole corpus can reveal: names, and the details that are not company facts."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from latent_chat.privacy.document_frequency import DocumentFrequencyCounter
from latent_chat.privacy.redaction import CONTACT_SLOTS
from latent_chat.text.preprocessing.lexicon import Lexicon
from latent_chat.text.preprocessing.name_detection import NameDetector
from latent_chat.text.preprocessing.scanning import ROLES, ScannedCorpus
from latent_chat.text.sequences import Sequences

MIN_FACT_CONVERSATIONS = 3
_IMPERSONAL_SLOTS = frozenset({"[price]", "[time]", "[amount]"})


class Redaction(NamedTuple):
    texts: Sequences
    """The form ids after redaction."""
    is_after_vocative: np.ndarray
    """For each form of `texts`, whether a name that addressed someone was removed before it."""
    vocative_count: int


@dataclass(frozen=True, eq=False)
class Redactor:
    """Replaces names and details with slots, and removes the names that only address someone.

    Attributes:
        names: None if names are kept.
        replacement_ids: The form that stands for each form that is not a name, `[F]`.
    """

    lexicon: Lexicon
    names: NameDetector | None
    replacement_ids: np.ndarray

    def redact(self, texts: Sequences) -> Redaction:
        """Redacts rows of form ids. No row becomes empty."""
        if self.names is None or not (is_name := self.names.mark_names(texts)).any():
            return Redaction(texts.translate(self.replacement_ids), np.zeros(len(texts.ids), bool), 0)
        ids = np.where(is_name, self.lexicon.name_slot_ids[texts.ids], self.replacement_ids[texts.ids])
        is_kept = ~(is_name & texts.shift(is_name, 1))  # A full name takes one slot.
        texts, is_name = Sequences(ids, texts.lengths).keep(is_kept), is_name[is_kept]
        is_vocative = self.names.parser.mark_vocatives(texts, is_name)
        vocative_count = int((is_vocative & is_name).sum())
        return Redaction(texts.keep(~is_vocative), texts.shift(is_vocative, 1)[~is_vocative], vocative_count)

    def render(self, redaction: Redaction, is_rendered: np.ndarray) -> Sequences:
        """Returns the UTF-8 bytes of each redacted text as it was written, and empty rows where not `is_rendered`."""
        texts, lexicon = redaction.texts, self.lexicon
        is_selected = texts.spread(is_rendered)
        starts_sentence = (redaction.is_after_vocative & ~lexicon.mark_inside_sentence(texts))[is_selected]
        texts = texts.keep(is_selected)
        forms = lexicon.utf8.select(texts.ids)  # one row of bytes per form
        indents = lexicon.indents[texts.ids]
        initials = (forms.starts + indents)[starts_sentence]
        forms.ids[initials] = np.frombuffer(forms.ids[initials].astype(np.uint8).tobytes().upper(), np.uint8)
        forms = forms.keep(forms.positions >= forms.spread(indents * (texts.positions == 0)))
        return Sequences(forms.ids.astype(np.uint8), texts.reduce(forms.lengths))


def build_redactor(lexicon: Lexicon, names: NameDetector | None, facts: Collection[str]) -> Redactor:
    """Returns a redactor that keeps the details whose tokens are in the set `facts`."""
    form_ids = np.arange(len(lexicon.slot_ids), dtype=np.int32)
    return Redactor(lexicon, names, np.where(lexicon.mark_forms(facts.__contains__), form_ids, lexicon.slot_ids))


def find_company_facts(scan: ScannedCorpus, is_counted: np.ndarray, min_conversation_count: int) -> set[str]:
    """Returns the links, prices, contact details and other details that agents gave in enough conversations.

    A contact detail counts only in a turn that is known to be the assistant's, and any other detail in any reply too.
    A detail that could identify a person needs `MIN_FACT_CONVERSATIONS` even if `min_conversation_count` is lower.

    Args:
        scan: The corpus.
        is_counted: The turns that count for the sharing rule, bool[T].
        min_conversation_count: The setting of that name.
    """
    lexicon = scan.lexicon
    counter = DocumentFrequencyCounter(len(scan.documents), max(min_conversation_count, MIN_FACT_CONVERSATIONS))
    is_contact = lexicon.mark_forms(CONTACT_SLOTS.__contains__)[lexicon.slot_ids]
    for batch in scan.batches:
        details = batch.texts.keep(lexicon.has_slot[batch.texts.ids] & batch.texts.spread(is_counted[batch.rows]))
        is_from_agent = details.spread(scan.turns.roles[batch.rows] == ROLES.index("assistant"))
        details = details.keep(
            is_from_agent | (details.spread(scan.turns.is_reply[batch.rows]) & ~is_contact[details.ids])
        )
        counter.add(lexicon.token_ids[details.ids], details.spread(scan.get_documents(batch)))
    impersonal_ids = lexicon.token_ids[lexicon.mark_forms(_IMPERSONAL_SLOTS.__contains__)[lexicon.slot_ids]]
    impersonal_facts = np.intersect1d(counter.get_frequent_keys(min_conversation_count), impersonal_ids)
    return {lexicon.tokens[index] for index in np.union1d(counter.get_frequent_keys(), impersonal_facts)}
