"""Writes an experiment's results as Markdown, LaTeX and CSV, and the score of each query."""

import csv
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from latent_chat.evaluation.bootstrap import CONFIDENCE_LEVEL, Estimate
from latent_chat.evaluation.columns import COLUMNS
from latent_chat.evaluation.experiment.specification import Experiment
from latent_chat.evaluation.experiment.summary import Summaries, evaluate_claim, summarize_runs
from latent_chat.evaluation.table import Table

type _Grid = list[list[str]]  # The first row has the headings.

_LATEX_ESCAPES = str.maketrans({"_": r"\_", "%": r"\%", "±": r"$\pm$"})


def write_results(experiment: Experiment, table: Table, directory: Path) -> str:
    """Writes results.md, results.tex, results.csv and scores.csv into `directory`, and returns the Markdown."""
    summaries, baseline_name = summarize_runs(table), next(iter(experiment.systems))
    means, differences = _format_means(experiment, summaries), _format_differences(experiment, summaries)
    seeds = ", ".join(map(str, experiment.seeds))
    sections = [
        f"Mean ± standard deviation over runs (seeds: {seeds})."
        + (" Published values are in parentheses." if experiment.published else ""),
        _format_markdown(means),
        f"Difference from {baseline_name}, with its paired {CONFIDENCE_LEVEL:.0%} interval over the queries.",
        _format_markdown(differences),
    ]
    if experiment.claims:
        verdicts = [[claim.text, evaluate_claim(claim, summaries)] for claim in experiment.claims]
        sections.append(_format_markdown([["Claim", "Verdict"], *verdicts]))
    sections.append("\n".join(f"- {line}" for line in table.setup.format_caption()[:-1]))
    markdown = "\n\n".join(sections)
    (directory / "results.md").write_text(markdown + "\n", encoding="utf-8")
    (directory / "results.tex").write_text(
        f"{_format_latex(means)}\n\n{_format_latex(differences)}\n", encoding="utf-8"
    )
    _write_csv(directory / "results.csv", _iter_result_rows(experiment, summaries))
    _write_csv(directory / "scores.csv", _iter_score_rows(table))
    return markdown


def _compute_difference(summaries: Summaries, name: str, metric: str) -> Estimate | None:
    """Returns the mean of system `name` minus that of the first system, if both have `metric`."""
    baseline_name = next(iter(summaries))
    summary, baseline = summaries[name].get(metric), summaries[baseline_name].get(metric)
    return summary.mean - baseline.mean if summary and baseline and name != baseline_name else None


def _format_means(experiment: Experiment, summaries: Summaries) -> _Grid:
    def format_cell(name: str, metric: str) -> str:
        parts, format_value = [], COLUMNS[metric].format_value
        if summary := summaries[name].get(metric):
            parts.append(format_value(summary.mean.value))
            if summary.standard_deviation is not None:
                parts.append(f"± {format_value(summary.standard_deviation)}")
        if metric in experiment.published.get(name, {}):
            parts.append(f"({experiment.published[name][metric]:g})")
        return " ".join(parts)

    rows = [[name, *(format_cell(name, metric) for metric in experiment.metrics)] for name in summaries]
    return [_get_headings(experiment), *rows]


def _format_differences(experiment: Experiment, summaries: Summaries) -> _Grid:
    def format_cell(name: str, metric: str) -> str:
        if not (difference := _compute_difference(summaries, name, metric)):
            return ""
        value, *bounds = map(COLUMNS[metric].format_value, (difference.value, *(difference.interval or ())))
        return f"{value} [{', '.join(bounds)}]" if bounds else value

    rows = [[name, *(format_cell(name, metric) for metric in experiment.metrics)] for name in list(summaries)[1:]]
    return [_get_headings(experiment), *rows]


def _get_headings(experiment: Experiment) -> list[str]:
    return ["System", *(COLUMNS[metric].heading for metric in experiment.metrics)]


def _format_markdown(grid: _Grid) -> str:
    return tabulate(grid, "firstrow", "github", disable_numparse=True)


def _format_latex(grid: _Grid) -> str:
    escaped_grid = [[cell.translate(_LATEX_ESCAPES) for cell in row] for row in grid]
    return tabulate(escaped_grid, "firstrow", "latex_raw", disable_numparse=True)


def _iter_result_rows(experiment: Experiment, summaries: Summaries) -> Iterator[Sequence[object]]:
    """Yields a header, then a row for each system and each metric that it has."""
    yield [
        *("system", "metric", "runs", "mean", "standard_deviation", "low", "high"),
        *("difference", "difference_low", "difference_high", "p", "published"),
    ]
    no_interval = (None, None)
    for name, system_summaries in summaries.items():
        for metric in filter(system_summaries.__contains__, COLUMNS):
            summary, difference = system_summaries[metric], _compute_difference(summaries, name, metric)
            yield [
                *(name, metric, len(summary.estimates), summary.mean.value, summary.standard_deviation),
                *(summary.mean.interval or no_interval),
                *(
                    [difference.value, *(difference.interval or no_interval), difference.p_value]
                    if difference
                    else [None] * 4
                ),
                experiment.published.get(name, {}).get(metric),
            ]


def _iter_score_rows(table: Table) -> Iterator[Sequence[object]]:
    """Yields a header, then a row for each run and query. Queries are identified by index, so no text is written."""
    metric_names = [name for name, column in COLUMNS.items() if not column.is_corpus_level]
    yield ["system", "run", "query", *metric_names]
    for system, metrics, _ in table.rows:
        name, _separator, run = system.name.partition("/")
        scores = {
            key: metric.compute_values(metric.statistics) for key, metric in metrics.items() if key in metric_names
        }
        for index in range(table.setup.queries):
            values = (float(scores[key][index]) if key in scores else math.nan for key in metric_names)
            yield [name, run, index, *(None if math.isnan(value) else f"{value:.6g}" for value in values)]


def _write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
