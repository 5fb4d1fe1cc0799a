"""The systems under evaluation: models, reply files, and three baselines that give their scores a scale."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from latent_chat.api import load
from latent_chat.errors import InputError
from latent_chat.evaluation.cases import EvaluationSet, Pair
from latent_chat.evaluation.reply_files import read_reply_file
from latent_chat.migrations import LATER_SETTINGS
from latent_chat.storage.model_card import ModelCard
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.suggestion.replier import Reply, check_options

logger = logging.getLogger(__name__)

type SystemKind = Literal["run", "export", "file", "references", "random", "canned"]

BASELINE_NAMES = ("references", "random", "canned")
CANNED_REPLIES = {"en": "I don't know.", "zh": "我不知道"}


@dataclass(frozen=True)
class System:
    name: str
    kind: SystemKind
    reply_lists: Sequence[Sequence[Reply]]  # One list for each case, best reply first.
    path: Path | None = None  # None for a baseline.
    privacy_level: int = 0  # A private model's `min_conversation_count`, and otherwise 0.

    @property
    def text_lists(self) -> list[list[str]]:
        return [[reply.text for reply in replies] for replies in self.reply_lists]

    @property
    def top_replies(self) -> list[str]:
        """The first reply to each case, or "" where there is none."""
        return [replies[0].text if replies else "" for replies in self.reply_lists]


@dataclass(frozen=True)
class SystemSpecs:
    """The models and reply files to compare, and the arguments for the models. They are validated on construction."""

    model_paths: Sequence[Path]
    file_paths: Sequence[Path]
    reply_count: int = 1
    temperature: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_options(self.reply_count, self.temperature, self.seed)
        if not self.paths:
            raise InputError("give a model, or --replies FILE")
        for index, path in enumerate(self.paths):
            if not path.exists():
                raise InputError(f"{path}: no such file or directory")
            if any(map(path.samefile, self.paths[:index])):
                raise InputError(f"{path} is given twice")
            if path in self.model_paths and path.is_file():
                raise InputError(f"{path} is a file, not a model directory; give a file of replies with --replies")

    @property
    def paths(self) -> list[Path]:
        return [*self.model_paths, *self.file_paths]

    def collect_replies(self, evaluation_set: EvaluationSet) -> list[System]:
        """Returns the models, then the files. Files are read first, so that an invalid one is reported early."""
        names = _assign_names(self.paths)
        file_systems = [read_system(names[path], path, evaluation_set, self.reply_count) for path in self.file_paths]
        model_systems = [
            run_model(names[path], path, evaluation_set, self.reply_count, self.temperature, self.seed)
            for path in self.model_paths
        ]
        systems = model_systems + file_systems
        for system in systems:
            if missing_count := system.top_replies.count(""):
                logger.warning(
                    f"{system.name} has no reply to {missing_count:,} of {len(system.reply_lists):,} queries."
                )
        return systems


def read_system(name: str, path: Path, evaluation_set: EvaluationSet, reply_count: int) -> System:
    return System(name, "file", [replies[:reply_count] for replies in read_reply_file(path, evaluation_set)], path)


def run_model(
    name: str, path: Path, evaluation_set: EvaluationSet, reply_count: int, temperature: float | None, seed: int
) -> System:
    """Loads the run or export at `path` and collects its replies to each conversation."""
    replier = load(path)
    conversations = [case.messages for case in evaluation_set.cases]
    logger.info(f"Generating the replies of {name} to {len(conversations):,} queries.")
    reply_lists = replier.reply_batch(conversations, reply_count, temperature=temperature, seed=seed)
    card = replier.traits if isinstance(replier.traits, ModelCard) else None
    settings = LATER_SETTINGS | card.settings if card else RunDirectory(path).manifest.settings.model_dump()
    privacy_level = settings["min_conversation_count"] if settings["private"] else 0
    return System(name, "export" if card else "run", reply_lists, path, privacy_level)


def build_baselines(
    evaluation_set: EvaluationSet, training_pairs: Sequence[Pair], reply_count: int, seed: int
) -> list[System]:
    """Returns the references, random training replies (omitted without `training_pairs`) and one constant reply."""
    cases, rng = evaluation_set.cases, random.Random(seed)
    sample_size = min(reply_count, len(training_pairs))
    text_lists: dict[SystemKind, list[list[str]]] = {
        "references": [case.references[:reply_count] for case in cases],
        "random": [[reply for _, reply in rng.sample(training_pairs, sample_size)] for _ in cases],
        "canned": [[CANNED_REPLIES[evaluation_set.language]]] * len(cases),
    }
    return [
        System(kind, kind, [[Reply(text, "", 0.0) for text in texts] for texts in lists])
        for kind, lists in text_lists.items()
        if any(lists)
    ]


def _assign_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Names each system by the last component of its path where that is unambiguous, and otherwise by the path."""
    short_names = {path: path.stem if path.is_file() else path.resolve().name for path in paths}
    used_names = [*short_names.values(), *BASELINE_NAMES, "saved_model"]
    names = {}
    for path, short_name in short_names.items():
        if used_names.count(short_name) == 1 and not short_name.isdigit():
            names[path] = short_name
        else:
            names[path] = f"./{path}" if str(path) in BASELINE_NAMES else str(path)
    return names
