"""Applies the models' privacy setting to the conversations and replies that a report or a rating sheet quotes."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice

from latent_chat.config import TextSettings
from latent_chat.corpus import Conversation, Corpus
from latent_chat.corpus.conversation import Turn
from latent_chat.evaluation.cases import Case
from latent_chat.evaluation.systems import System
from latent_chat.startup import import_tensorflow
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.suggestion.replier import Reply
from latent_chat.text.vocabulary import Vocabulary

logger = logging.getLogger(__name__)

MAX_TRAINING_CONVERSATIONS = 50_000  # Counted for the sharing rule. Ignoring the others can only hide more.


@dataclass(frozen=True)
class SampleRedactor:
    """Redacts details and names, and hides wording that fewer than `min_conversation_count` conversations share."""

    min_conversation_count: int
    vocabularies: list[Vocabulary]  # Of the private runs.
    data: Corpus
    train: Corpus | None
    language: str

    def redact_samples(self, cases: Sequence[Case], systems: Sequence[System]) -> tuple[list[Case], list[System]]:
        """Returns redacted copies of `cases` and of `systems`, whose reply lists correspond to `cases`."""
        import_tensorflow()
        from latent_chat.evaluation.shared_wording import SharedWording
        from latent_chat.text.preprocessing.redacted_text import redact_conversations

        # A reply may copy a name from its conversation, so both are redacted together.
        reply_texts = zip(*(system.text_lists for system in systems), strict=True)
        conversations = redact_conversations(
            [_build_conversation(case, list(chain(*texts))) for case, texts in zip(cases, reply_texts, strict=True)],
            self.language,
            facts={token for vocabulary in self.vocabularies for token in vocabulary.tokens},
        )
        text_lists = [[*(turn.text for turn in each.turns), *each.alternatives] for each in conversations]
        training_conversations = islice(self.train or (), MAX_TRAINING_CONVERSATIONS)
        shared_wording = SharedWording(chain(*text_lists), self.language, self.min_conversation_count)
        shared_wording.count_evidence(chain(self.data, training_conversations), self.vocabularies)

        redacted_cases, reply_lists = [], [list[list[Reply]]() for _ in systems]
        for index, (case, texts) in enumerate(zip(cases, map(iter, text_lists), strict=True)):
            turns = tuple(turn._replace(text=shared_wording.hide_rare_words(next(texts))) for turn in case.turns)
            references = [shared_wording.hide_rare_words(next(texts)) for _ in case.references]
            redacted_cases.append(replace(case, turns=turns, references=references, speakers=frozenset()))
            for system, lists in zip(systems, reply_lists, strict=True):
                is_private_model = system.privacy_level >= self.min_conversation_count
                lists.append(
                    [
                        _replace_text(reply, shared_wording.hide_rare_words(next(texts), is_private_model))
                        for reply in system.reply_lists[index]
                    ]
                )
        return redacted_cases, [replace(s, reply_lists=lists) for s, lists in zip(systems, reply_lists, strict=True)]


def create_redactor(
    systems: Sequence[System], data: Corpus, train: Corpus | None, language: str, private: bool | None = None
) -> SampleRedactor | None:
    """Returns a redactor for the strictest privacy setting among `systems`, or None if none is private.

    `private` overrides that decision. If it is true and no system is private, the default setting applies.
    """
    privacy_level = max(system.privacy_level for system in systems)
    if not (privacy_level if private is None else private):
        return None
    logger.info("The quoted texts are redacted as in private training.")
    vocabularies = [
        RunDirectory(system.path).vocabulary
        for system in systems
        if system.kind == "run" and system.path and system.privacy_level
    ]
    return SampleRedactor(privacy_level or TextSettings().min_conversation_count, vocabularies, data, train, language)


def _build_conversation(case: Case, replies: Sequence[str]) -> Conversation:
    first_reference, *alternatives = [*case.references, *replies]
    turns = [*case.turns, Turn(first_reference, "assistant", is_reply=True)]
    return Conversation(turns, speakers=case.speakers, alternatives=tuple(alternatives))


def _replace_text(reply: Reply, text: str) -> Reply:
    """Drops the keyword unless it is still visible in `text`."""
    return replace(reply, text=text, keyword=reply.keyword if reply.keyword.casefold() in text.casefold() else "")
