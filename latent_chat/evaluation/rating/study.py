"""The rating studies of the two papers, and the key that maps each row of a sheet to its systems."""

import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from latent_chat.errors import InputError
from latent_chat.evaluation.cases import Case
from latent_chat.evaluation.systems import System

KEY_FILE_NAME = "key.json"
ID_HEADING, ANSWER_HEADING = "id", "answer"

type StudyKind = Literal["pairwise", "scale"]


class Form(NamedTuple):
    """The text of a sheet and its valid answers."""

    instructions: str
    headings: tuple[str, ...]  # Of the columns between the id and the answer.
    choices: tuple[str, ...]
    answer_values: dict[str, int]  # By lower-case spelling.


FORMS = {
    "pairwise": Form(
        "Which reply to the message is better, for grammar, coherence and relevance? Answer A, B or tie. "
        "The reference shows one good reply; others can be as good.",
        ("message", "reference", "reply A", "reply B"),
        ("A", "B", "tie"),
        {"a": 1, "b": -1} | dict.fromkeys(["tie", "t", "=", "draw", "same", "equal", "平", "平局"], 0),
    ),
    "scale": Form(
        "Rate each reply. 3, good: grammatical, relevant to the message, and informative or interesting. "
        "2, acceptable: grammatical and relevant, but trivial or generic. 1, failed: ungrammatical or irrelevant.",
        ("message", "reply"),
        ("1", "2", "3"),
        {"1": 1, "2": 2, "3": 3, "failed": 1, "acceptable": 2, "good": 3},
    ),
}


class Item(BaseModel):
    """The unit of rating: the replies of two systems (pairwise), or one reply and all systems that gave it (scale)."""

    case: int  # The index of the query among those of the study.
    context: list[str]  # The conversation, and in a pairwise study the reference.
    replies: list[str]
    systems: list[str]


class Assignment(BaseModel):
    """One row of one rater's sheet."""

    rater: int
    item: int  # An index into `Study.items`.
    swapped: bool  # Reply A is the item's second reply.


class Study(BaseModel):
    """The content of key.json. `slots` maps the row ids of the sheets to assignments, in sheet order."""

    kind: StudyKind
    systems: list[str]
    items: list[Item]
    slots: dict[str, Assignment]

    @property
    def form(self) -> Form:
        return FORMS[self.kind]


def design_study(
    kind: StudyKind, systems: Sequence[System], cases: Sequence[Case], rater_count: int, seed: int
) -> Study:
    """Assigns every item to every rater, in a separate random order. Each system is reply A in half of its pairs."""
    items = (_build_pairwise_items if kind == "pairwise" else _build_scale_items)(systems, cases)
    # The items are part of the seed, so that a sheet of another study has unknown row ids and is rejected.
    rng = random.Random(repr((seed, items)))
    row_ids = (f"R{number}" for number in rng.sample(range(10**7, 10**8), rater_count * len(items)))
    assignments = {}
    for rater in range(1, rater_count + 1):
        order = rng.sample(range(len(items)), len(items))
        grouped_by_systems = sorted(rng.sample(order, len(order)), key=lambda index: items[index].systems)
        swapped_indices = set(grouped_by_systems[rng.randrange(2) :: 2]) if kind == "pairwise" else set()
        for index in order:
            assignments[next(row_ids)] = Assignment(rater=rater, item=index, swapped=index in swapped_indices)
    return Study(kind=kind, systems=[system.name for system in systems], items=items, slots=assignments)


def read_study(directory: Path) -> Study:
    key_path = directory / KEY_FILE_NAME
    if not key_path.is_file():
        raise InputError(f"{directory} has no {KEY_FILE_NAME}; expected the --out directory of `rate write`")
    try:
        return Study.model_validate_json(key_path.read_bytes())
    except ValidationError:
        raise InputError(
            f"{key_path} is corrupt; restore it from a backup, or repeat the same `rate write` with another --out"
        ) from None


def _build_pairwise_items(systems: Sequence[System], cases: Sequence[Case]) -> list[Item]:
    first, *others = systems
    return [
        Item(
            case=index,
            context=[_format_conversation(case), case.references[0]],
            replies=replies,
            systems=[first.name, other.name],
        )
        for other in others
        for index, (case, *replies) in enumerate(zip(cases, first.top_replies, other.top_replies, strict=True))
    ]


def _build_scale_items(systems: Sequence[System], cases: Sequence[Case]) -> list[Item]:
    system_names = defaultdict(list)
    for system in systems:
        for index, reply in enumerate(system.top_replies):
            system_names[index, reply].append(system.name)
    return [
        Item(case=index, context=[_format_conversation(cases[index])], replies=[reply], systems=names)
        for (index, reply), names in system_names.items()
    ]


def _format_conversation(case: Case) -> str:
    if len(case.turns) == 1:
        return case.query
    return "\n".join(f"{turn.role}: {turn.text}" for turn in case.turns)
