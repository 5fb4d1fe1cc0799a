"""Writes one HTML page with the table, the charts and sample replies. It has no script and loads no resource."""

from dataclasses import replace
from pathlib import Path

import jinja2
import numpy as np

from latent_chat.evaluation.cases import EvaluationSet
from latent_chat.evaluation.redaction import SampleRedactor
from latent_chat.evaluation.report.charts import build_charts
from latent_chat.evaluation.table import Table

SAMPLE_COUNT = 40


def write_report(table: Table, evaluation_set: EvaluationSet, redactor: SampleRedactor | None, directory: Path) -> Path:
    """Writes `directory`/index.html and returns its path. Without `redactor`, the samples are quoted verbatim."""
    indices = np.unique(np.linspace(0, len(evaluation_set.cases) - 1, SAMPLE_COUNT, dtype=int)).tolist()
    cases = [evaluation_set.cases[index] for index in indices]
    systems = [
        replace(row.system, reply_lists=[row.system.reply_lists[index] for index in indices])
        for row in table.rows
        if row.system.path
    ]
    if redactor:
        cases, systems = redactor.redact_samples(cases, systems)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("template.html").render(
        table=table,
        caption=[
            *table.format_caption(),
            "The sample texts are redacted." if redactor else "The samples are verbatim.",
        ],
        charts=build_charts(table),
        cases=cases,
        systems=systems,
    )
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / "index.html"
    path.write_text(page, encoding="utf-8", errors="replace")
    return path
