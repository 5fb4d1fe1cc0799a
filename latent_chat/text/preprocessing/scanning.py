"""The single pass of a corpus through the tokenizer's graph. Later stages read the spooled form ids."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from latent_chat.config import MAX_TURNS
from latent_chat.corpus.conversation import Conversation, Role, convert_to_context
from latent_chat.privacy.person_names import extract_name_parts, find_name_candidates, redact_chinese_names
from latent_chat.privacy.redaction import NAME_SLOT
from latent_chat.text.preprocessing.fingerprints import hash_prefixes, hash_rows, mix_bits
from latent_chat.text.preprocessing.lexicon import Lexicon, LexiconBuilder
from latent_chat.text.preprocessing.spool import Spool
from latent_chat.text.sequences import Sequences

SPLITS = (None, "train", "valid", "test")
ROLES: tuple[Role | None, ...] = (None, "user", "assistant")

_BATCH_TURNS = 20_000
_BATCH_CHARACTERS = 2_000_000
_SAMPLES_PER_BATCH = 200
_SAMPLE_CHARACTERS = 200


class TurnTable(NamedTuple):
    """One row for each of the T turns of a corpus, empty turns included."""

    corpora: np.ndarray
    """0 for the main corpus, and 1 for a separate validation corpus."""
    conversations: np.ndarray
    """The index of the conversation. Its continuations have the same index."""
    positions: np.ndarray
    """The number of earlier turns in the same `Conversation` object, capped at `MAX_TURNS`."""
    splits: np.ndarray
    """An index into `SPLITS`."""
    roles: np.ndarray
    """An index into `ROLES`."""
    is_reply: np.ndarray
    lengths: np.ndarray
    """The number of forms."""
    hashes: np.ndarray
    """Equal for turns with the same tokens."""
    prefix_hashes: np.ndarray
    """Equal for turns of the same customer with the same tokens and history. A first turn includes the second."""


class TurnBatch(NamedTuple):
    """The turns of consecutive `Conversation` objects."""

    rows: slice
    """The rows of the `TurnTable`."""
    texts: Sequences
    """The form ids of each turn."""
    turn_counts: np.ndarray
    """The number of turns in each conversation."""
    speaker_names: Sequences
    """The form ids of the speakers' names in each conversation."""
    name_candidates: Sequences
    """The form ids of the words that the text of each conversation presents as names."""


@dataclass(frozen=True, eq=False)
class ScannedCorpus:
    """A corpus whose secrets are redacted, and whose names and contact details are not yet.

    Attributes:
        documents: The unit that the sharing rule counts for each conversation: its customer if known, else itself.
        text_sample: Raw replies from all parts of the corpus.
    """

    batches: Spool[TurnBatch]
    turns: TurnTable
    documents: np.ndarray
    lexicon: Lexicon
    text_sample: list[str]

    def get_documents(self, batch: TurnBatch) -> np.ndarray:
        """Returns the document of each turn in `batch`."""
        return self.documents[self.turns.conversations[batch.rows]]


def scan_corpora(
    corpora: Iterable[Iterable[Conversation]],
    spool: Spool[TurnBatch],
    language: str,
    private: bool,
    tokenizer_version: int,
) -> ScannedCorpus:
    """Tokenizes the conversations of each of `corpora` into the empty `spool`, with one lexicon."""
    builder = LexiconBuilder(language, private, tokenizer_version)
    name_slot = NAME_SLOT if tokenizer_version > 1 else " @name "  # Version 1 has no slots, and redacts a handle.
    tables, customer_hashes, text_sample = [], [], []
    turn_count = conversation_count = 0
    batches = ((index, batch) for index, corpus in enumerate(corpora) for batch in _batch_conversations(corpus))
    with tqdm(desc="Reading", unit=" turns", unit_scale=True, disable=None, leave=False, delay=2) as progress:
        for corpus_index, batch in batches:
            if private and language == "zh":
                texts = builder.encode(text for item in batch for text in redact_chinese_names(item, name_slot))
            else:
                texts = builder.encode(turn.text for item in batch for turn in item.turns)
            names = builder.encode(
                " ".join(extract_name_parts(item.speakers)) if item.speakers else "" for item in batch
            )
            candidates = builder.encode(" ".join(find_name_candidates(item)) if private else "" for item in batch)
            turn_counts = np.array([len(item.turns) for item in batch], np.int32)
            spool.append(TurnBatch(slice(turn_count, turn_count + len(texts)), texts, turn_counts, names, candidates))
            tables.append(_tabulate_turns(batch, texts.translate(builder.token_ids), corpus_index, conversation_count))
            customer_hashes.append(_hash_customers([item for item in batch if not item.is_continuation]))
            replies = [turn.text for item in batch for turn in item.turns if turn.is_reply]
            text_sample += [text[:_SAMPLE_CHARACTERS] for text in replies[:: 1 + len(replies) // _SAMPLES_PER_BATCH]]
            turn_count, conversation_count = turn_count + len(texts), conversation_count + len(customer_hashes[-1])
            progress.update(len(texts))
    turns = TurnTable(*map(np.concatenate, zip(*tables, strict=True)))
    return ScannedCorpus(spool, turns, _assign_documents(np.concatenate(customer_hashes)), builder.build(), text_sample)


def expand_alternatives(conversation: Conversation) -> Iterator[Conversation]:
    """Yields `conversation`, and then a continuation for each alternative to its last turn."""
    yield conversation
    for text in conversation.alternatives:
        *context, reply = conversation.turns
        yield conversation._replace(
            turns=[*convert_to_context(context), reply._replace(text=text)], is_continuation=True
        )


def _batch_conversations(conversations: Iterable[Conversation]) -> Iterator[list[Conversation]]:
    batch: list[Conversation] = []
    turn_count = character_count = 0
    for conversation in chain.from_iterable(map(expand_alternatives, conversations)):
        batch.append(conversation)
        turn_count += len(conversation.turns)
        character_count += sum(len(turn.text) for turn in conversation.turns)
        if turn_count >= _BATCH_TURNS or character_count >= _BATCH_CHARACTERS:
            yield batch
            batch, turn_count, character_count = [], 0, 0
    if batch:
        yield batch


def _tabulate_turns(
    batch: list[Conversation], tokens: Sequences, corpus_index: int, first_conversation: int
) -> TurnTable:
    turns = [turn for conversation in batch for turn in conversation.turns]
    hashes = Sequences(hash_rows(tokens), np.array([len(conversation.turns) for conversation in batch]))
    prefix_hashes = hash_prefixes(hashes) + hashes.spread(_hash_customers(batch))
    conversations = first_conversation - 1 + np.cumsum([not conversation.is_continuation for conversation in batch])
    return TurnTable(
        corpora=np.full(len(turns), corpus_index, np.int8),
        conversations=hashes.spread(conversations.astype(np.int32)),
        positions=np.minimum(hashes.positions, MAX_TURNS).astype(np.int8),
        splits=hashes.spread(np.array([SPLITS.index(conversation.split) for conversation in batch], np.int8)),
        roles=np.array([ROLES.index(turn.role) for turn in turns], np.int8),
        is_reply=np.array([turn.is_reply for turn in turns]),
        lengths=tokens.lengths.astype(np.int16),
        hashes=hashes.ids,
        prefix_hashes=np.where(hashes.positions == 0, mix_bits(hashes.shift(prefix_hashes, -1)), prefix_hashes),
    )


def _hash_customers(conversations: list[Conversation]) -> np.ndarray:
    """Returns 0 for an unknown customer. A collision merges two customers, which errs towards privacy."""
    customers = [(conversation.customer or "").encode(errors="ignore") for conversation in conversations]
    return np.array(list(map(zlib.crc32, customers)), np.uint32)


def _assign_documents(customer_hashes: np.ndarray) -> np.ndarray:
    """Maps each conversation to the first conversation of its customer, or to itself if the customer is unknown."""
    _, first_conversations, customers = np.unique(customer_hashes, return_index=True, return_inverse=True)
    return np.where(customer_hashes > 0, first_conversations[customers], np.arange(len(customers))).astype(np.int32)
