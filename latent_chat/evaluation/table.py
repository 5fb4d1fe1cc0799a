"""The result of an evaluation, and its JSON and text forms."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from tabulate import tabulate

from latent_chat.evaluation.bootstrap import CONFIDENCE_LEVEL, MIN_QUERY_COUNT, RESAMPLE_COUNT, Estimate
from latent_chat.evaluation.columns import COLUMN_GROUPS, COLUMNS, Column
from latent_chat.evaluation.metrics.abstention import compute_score_thresholds
from latent_chat.evaluation.metrics.metric import Metric
from latent_chat.evaluation.systems import System
from latent_chat.files.terminal import escape_controls


@dataclass(frozen=True)
class Setup:
    """The conditions of an evaluation. The field names are the keys of `setup` in JSON output."""

    data: str
    queries: int
    references: int
    language: str
    tokens: str
    train: str | None
    vectors: str | None
    n: int
    seed: int

    def format_caption(self) -> list[str]:
        tokens = f"case-folded {'jieba words' if self.language == 'zh' else 'words'} and punctuation marks"
        if self.tokens == "spaces":
            tokens = f"split at spaces, in the references' convention, for BLEU, distinct-n and length; else {tokens}"
        return [
            f"Data: {self.queries:,} queries with {self.references:,} references, from {self.data}.",
            f"Tokens: {tokens}. The suggestion metrics compare words alone. Perplexity and KL use each model's tokens.",
            "Scale: rates, cosines, RUBER, BLEU and distinct-n are at most 1, and ROUGE at most 100. Entropy is in "
            "bits per token, length in tokens, and KL in nats per reply. RUBER's blends are scaled to this table.",
            f"RUBER's scorer, word frequencies and random replies come from {self.train}. "
            f"Word vectors come from {self.vectors or 'the same pairs'}."
            if self.train
            else "The metrics that need training data, and the random baseline, are omitted: pass --train.",
            "The references row is each query's first reference, scored against its other references.",
            f"Intervals are {CONFIDENCE_LEVEL:.0%}, from {RESAMPLE_COUNT:,} resamples of the queries. * marks a "
            f"difference from the first row with p < {1 - CONFIDENCE_LEVEL:.2f} in a paired test."
            if self.queries >= MIN_QUERY_COUNT
            else f"Intervals and tests need {MIN_QUERY_COUNT} queries.",
        ]


class Row(NamedTuple):
    system: System
    metrics: dict[str, Metric]
    estimates: dict[str, Estimate]  # Omits the metrics that are undefined for this system.


class Cell(NamedTuple):
    value: str = ""
    interval: str = ""
    p_value: float | None = None  # Of the difference from the first row.

    @property
    def significance_mark(self) -> str:
        return "*" if self.p_value is not None and self.p_value < 1 - CONFIDENCE_LEVEL else ""


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    setup: Setup

    def iter_records(self) -> Iterator[dict[str, Any]]:
        """Yields one JSON object for each system, with the keys that `docs/evaluation.md` lists."""
        for system, _, estimates in self.rows:
            deviations = {name: estimate.standard_deviation for name, estimate in estimates.items()}
            yield {
                "system": system.name,
                "kind": system.kind,
                "path": system.path and str(system.path),
                **{name: estimates[name].value if name in estimates else None for name in COLUMNS},
                "intervals": {name: estimates[name].interval if name in estimates else None for name in COLUMNS},
                "spread": {name: deviation for name, deviation in deviations.items() if deviation is not None},
                "thresholds": compute_score_thresholds(system.reply_lists),
                "versus": {
                    other.system.name: _compare_estimates(estimates, other.estimates)
                    for other in self.rows
                    if other.system is not system
                },
                "setup": asdict(self.setup),
            }

    def iter_column_groups(self) -> Iterator[tuple[str, list[Column]]]:
        """Yields each group's title and those of its columns in which some row has a value."""
        defined_names = {name for row in self.rows for name in row.estimates}
        for title, columns in COLUMN_GROUPS.items():
            if defined_columns := [column for column in columns if column.name in defined_names]:
                yield title, defined_columns

    def format_caption(self) -> list[str]:
        lines = []
        for row in self.rows:
            thresholds = compute_score_thresholds(row.system.reply_lists)
            parts = [
                f"{percent}% from a score of {score:.3g}" for percent, score in thresholds.items() if percent < 100
            ]
            if parts:
                lines.append(f"{row.system.name} answers {', '.join(parts)}.")
        return [*lines, *self.setup.format_caption()]

    def format_cell(self, row: Row, column: Column) -> Cell:
        estimate, baseline = row.estimates.get(column.name), self.rows[0].estimates.get(column.name)
        if estimate is None:
            return Cell()
        value = column.format_value(estimate.value)
        if column.shows_deviation and estimate.standard_deviation is not None:
            value += f" ± {column.format_value(estimate.standard_deviation)}"
        interval = "–".join(map(column.format_value, estimate.interval or ()))
        return Cell(
            value, interval, None if baseline is None or baseline is estimate else (estimate - baseline).p_value
        )

    def format_text(self) -> str:
        blocks = []
        for title, columns in self.iter_column_groups():
            lines = []
            for row in self.rows:
                cells = (self.format_cell(row, column) for column in columns)
                texts = (f"{cell.value}{cell.significance_mark}\n{cell.interval}" for cell in cells)
                lines.append([escape_controls(row.system.name), *texts])
            blocks.append(tabulate(lines, [title, *(column.heading for column in columns)], disable_numparse=True))
        return "\n\n".join([*blocks, "\n".join(self.format_caption())])


def _compare_estimates(first: dict[str, Estimate], second: dict[str, Estimate]) -> dict[str, dict[str, Any]]:
    differences = {name: first[name] - second[name] for name in first if name in second}
    return {
        name: {"difference": difference.value, "interval": difference.interval, "p": difference.p_value}
        for name, difference in differences.items()
    }
