"""The queries to score with their references, and the pairs on which the learned metrics are trained."""

import logging
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from latent_chat.config import MAX_TURNS
from latent_chat.corpus import Conversation, Corpus
from latent_chat.corpus.conversation import Turn
from latent_chat.errors import InputError
from latent_chat.text.writing import detect_writing_style

logger = logging.getLogger(__name__)

MAX_TRAINING_PAIRS = 200_000

type Pair = tuple[str, str]


@dataclass(frozen=True)
class Case:
    """A conversation so far, and the replies that people wrote to it."""

    turns: tuple[Turn, ...]  # Oldest first. The side that replies has the role "assistant".
    references: list[str]
    index: int  # Among all cases of the data.
    row_index: int  # Of its first row, among all rows of the data.
    speakers: frozenset[str] = frozenset()

    @property
    def query(self) -> str:
        return get_query(self.turns)

    @property
    def messages(self) -> list[dict[str, str]]:
        """The conversation in the form that `Replier` takes."""
        return [{"role": str(turn.role), "content": turn.text} for turn in self.turns]


@dataclass(frozen=True)
class EvaluationSet:
    """The cases to score. Reply files are aligned with `all_cases` and `row_count`, which describe the whole split."""

    cases: list[Case]
    all_cases: list[Case]
    row_count: int
    split: str | None

    @property
    def language(self) -> str:
        return detect_writing_style([reference for case in self.cases for reference in case.references]).language

    def sample_cases(self, case_count: int, seed: int) -> "EvaluationSet":
        """Selects at most `case_count` cases at random, in their original order."""
        indices = random.Random(seed).sample(range(len(self.cases)), min(case_count, len(self.cases)))
        return replace(self, cases=[self.cases[index] for index in sorted(indices)])


class TrainingPairs(NamedTuple):
    pairs: list[Pair]
    description: str  # Their origin, for the table's caption.


def get_query(turns: Sequence[Turn]) -> str:
    """Returns the user's last message, or "" if there is none."""
    return next((turn.text for turn in reversed(turns) if turn.role == "user"), "")


def read_evaluation_set(corpus: Corpus, limit: int | None = None) -> EvaluationSet:
    """Reads the first `limit` cases of the test split, or else of the validation split, or else of the whole corpus.

    Each reply turn is a row. Adjacent single-reference rows with the same context merge into one case.
    """
    splits = {conversation.split for conversation in corpus}
    split = next((name for name in ("test", "valid") if name in splits), None)
    rows = [row for conversation in corpus if split in (None, conversation.split) for row in _iter_rows(conversation)]
    cases: list[Case] = []
    for row_index, row in enumerate(rows):
        references = list(filter(None, row.replies))
        if not (get_query(row.context) and references):
            continue
        first_row = rows[cases[-1].row_index] if cases else None
        if first_row and first_row.context == row.context and len(first_row.replies) == len(row.replies) == 1:
            cases[-1].references.extend(references)
        else:
            cases.append(Case(row.context, references, len(cases), row_index, row.speakers))
    if not cases:
        raise InputError(f"no query has a reference in {' | '.join(corpus.describe()[:3])}")
    return EvaluationSet(cases[:limit], cases, len(rows), split)


def read_training_pairs(evaluation_set: EvaluationSet, data: Corpus, train: Corpus | None) -> TrainingPairs | None:
    """Returns the pairs of `train`, or else of the train split of `data`, or else None.

    There is no fallback to the scored data: metrics trained on the references would overrate them.
    """
    if train is not None:
        name = ", ".join(map(str, train.paths))
        if not (pairs := sample_training_pairs(train) or sample_pairs(train)):
            raise InputError(f"{name}: every training pair has an empty side")
        scored_pairs = {(case.query, reference) for case in evaluation_set.cases for reference in case.references}
        if 2 * len(scored_pairs.intersection(pairs)) > len(scored_pairs):
            logger.warning(f"{name} contains most of the scored pairs, so the learned metrics overrate the references.")
        return TrainingPairs(pairs, name)
    if evaluation_set.split and (pairs := sample_training_pairs(data)):
        logger.info("Without --train, the learned metrics are trained on the train split of --data.")
        return TrainingPairs(pairs, "the train split of the data")
    logger.warning(
        "Without --train, RUBER, entropy and the random baseline are omitted, and the embedding metrics need "
        "--vectors. Give the models' training corpus with --train."
    )
    return None


def sample_training_pairs(corpus: Corpus) -> list[Pair]:
    """Samples the pairs that are in neither a validation nor a test split. The result may be empty."""
    return sample_pairs(conversation for conversation in corpus if conversation.split in (None, "train"))


def sample_pairs(conversations: Iterable[Conversation]) -> list[Pair]:
    """Returns a deterministic reservoir sample of at most `MAX_TRAINING_PAIRS` pairs without an empty side."""
    rng, reservoir = random.Random(0), list[Pair]()
    for index, pair in enumerate(pair for conversation in conversations for pair in conversation.pairs if all(pair)):
        if index < MAX_TRAINING_PAIRS:
            reservoir.append(pair)
        elif (replaced_index := rng.randrange(index + 1)) < MAX_TRAINING_PAIRS:
            reservoir[replaced_index] = pair
    return reservoir


class _Row(NamedTuple):
    context: tuple[Turn, ...]
    replies: list[str]
    speakers: frozenset[str]


def _iter_rows(conversation: Conversation) -> Iterator[_Row]:
    turns = conversation.turns
    for index, turn in enumerate(turns):
        if turn.is_reply:
            alternatives = conversation.alternatives if index == len(turns) - 1 else ()
            context = _assign_roles(turns[max(index - MAX_TURNS, 0) : index], turn)
            yield _Row(context, [turn.text, *alternatives], conversation.speakers)


def _assign_roles(context: list[Turn], reply: Turn) -> tuple[Turn, ...]:
    """Makes the author of `reply` the assistant. Where the corpus gives no roles, speakers alternate."""
    turns = []
    for index, turn in enumerate(context):
        is_same_side = turn.role == reply.role if turn.role and reply.role else (len(context) - index) % 2 == 0
        turns.append(Turn(turn.text, "assistant" if is_same_side else "user", is_reply=False))
    return tuple(turns)
