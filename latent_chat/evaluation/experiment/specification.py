"""The schema of an experiment's TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, model_validator

from latent_chat.config import Settings
from latent_chat.corpus import ReadOptions
from latent_chat.errors import InputError
from latent_chat.evaluation.columns import COLUMNS
from latent_chat.evaluation.systems import BASELINE_NAMES
from latent_chat.suggestion.replier import MAX_REPLIES

DEFAULT_METRICS = ("match_rate", "bleu_1", "bleu_4", "distinct_1", "distinct_2", "length", "kl", "perplexity")


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    """Resolves `path` against the data directory, which is the validation context."""
    resolved_path = Path(info.context or ".") / path.expanduser()
    if not resolved_path.exists():
        raise ValueError(f"{resolved_path} does not exist; relative paths start at --data, or else beside this file")
    return resolved_path


def _check_metric_name(name: str) -> str:
    if name not in COLUMNS:
        raise ValueError(f"unknown metric {name!r}; choose from {', '.join(COLUMNS)}")
    return name


def _check_system_name(name: str) -> str:
    if name in BASELINE_NAMES or not name.replace("-", "").replace("_", "").isalnum():
        raise ValueError(f"a name consists of letters, digits, - and _, and is none of {', '.join(BASELINE_NAMES)}")
    return name


type InputPath = Annotated[Path, AfterValidator(_resolve_path)]
type MetricName = Annotated[str, AfterValidator(_check_metric_name)]
type SystemName = Annotated[str, AfterValidator(_check_system_name)]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class DataSection(_Section):
    train: InputPath
    valid: InputPath | None = None
    test: InputPath
    format: str | None = None
    columns: tuple[str, ...] | None = None
    encoding: str | None = None
    reply_as: tuple[str, ...] | None = None

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.format, self.columns, self.encoding, self.reply_as)


class TrainingSection(_Section):
    """Arguments of `train`, which are the same for all systems."""

    steps: int | None = Field(default=None, ge=1)
    epochs: float | None = Field(default=None, gt=0)
    vectors: InputPath | None = None


class EvaluationSection(_Section):
    """Arguments of `evaluate`."""

    n: int = Field(default=1, ge=1, le=MAX_REPLIES)
    tokens: Literal["words", "spaces"] = "words"
    limit: int | None = Field(default=None, ge=1)
    vectors: InputPath | None = None


class SystemSection(BaseModel):
    """A model to train, whose settings are the extra keys, or the reply files of a system that was run elsewhere."""

    model_config = ConfigDict(frozen=True, extra="allow")

    replies: list[InputPath] = []  # One file for each run of the system.
    inherit: bool = True  # Whether the experiment's `settings` apply.


class Claim(_Section):
    """The hypothesis that `system` is higher or lower than `factor` times each of `versus` on each of `metrics`."""

    text: str
    system: str
    versus: list[str] = Field(min_length=1)
    metrics: list[MetricName] = Field(min_length=1)
    direction: Literal["higher", "lower"] = "higher"
    factor: float = Field(default=1.0, gt=0)


class Experiment(_Section):
    seeds: list[int] = Field(default=[0], min_length=1)
    metrics: list[MetricName] = Field(default=list(DEFAULT_METRICS), min_length=1)
    data: DataSection
    training: TrainingSection = TrainingSection()
    evaluation: EvaluationSection = EvaluationSection()
    settings: dict[str, Any] = {}
    systems: dict[SystemName, SystemSection] = Field(min_length=1)  # The first is the baseline of paired tests.
    published: dict[str, dict[MetricName, float]] = {}
    claims: list[Claim] = []

    def get_settings(self, name: str, seed: int) -> dict[str, Any]:
        """Returns the settings with which the system `name` is trained for `seed`."""
        system = self.systems[name]
        return (self.settings if system.inherit else {}) | (system.model_extra or {}) | {"seed": seed}

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError(f"seeds has a duplicate: {self.seeds}")
        named_systems = [*self.published, *(name for claim in self.claims for name in (claim.system, *claim.versus))]
        if unknown_names := [name for name in named_systems if name not in (*self.systems, *BASELINE_NAMES)]:
            raise ValueError(f"unknown system {unknown_names[0]!r}; the systems are {', '.join(self.systems)}")
        for name, system in self.systems.items():
            if system.replies and system.model_extra:
                raise ValueError(f"systems.{name}: a system with `replies` is not trained, so it takes no settings")
            if "seed" in self.settings | (system.model_extra or {}):
                raise ValueError("`seed` is not a setting here; list the seeds under `seeds` at the top of the file")
            try:
                for seed in self.seeds:
                    Settings.parse(self.get_settings(name, seed))
            except InputError as error:
                raise ValueError(f"systems.{name}: {error}") from None
        return self


def read_experiment(path: Path, data_directory: Path | None = None, seeds: list[int] | None = None) -> Experiment:
    """Reads and validates the file at `path`.

    Args:
        data_directory: The base of the file's relative paths. By default the file's own directory.
        seeds: Overrides the file's `seeds`.
    """
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    try:
        return Experiment.model_validate(
            content | ({"seeds": seeds} if seeds else {}), context=data_directory or path.parent
        )
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(str(part) for part in first_error["loc"] if part != "[key]")
        is_unknown_key = first_error["type"] == "extra_forbidden"
        reason = "unknown key" if is_unknown_key else first_error["msg"].removeprefix("Value error, ")
        raise InputError(": ".join(filter(None, [str(path), location, reason]))) from None
