"""The series and axes of the report's charts. The template renders them as SVG."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from latent_chat.errors import InputError
from latent_chat.evaluation.table import Table
from latent_chat.storage.run_directory import RunDirectory

type Point = tuple[float, float]
type Interval = tuple[float, float]


class Series(NamedTuple):
    row_index: int  # In the table. It selects the colour.
    name: str
    points: list[Point]
    error_bars: tuple[Interval, Interval] | None = None  # For x and for y.


@dataclass(frozen=True)
class Axis:
    label: str
    ticks: list[float]

    @classmethod
    def from_values(cls, label: str, values: Sequence[float]) -> "Axis":
        """Returns an axis with at most seven round ticks that enclose `values`."""
        low, high = min(values), max(values)
        high = high if high - low > 1e-9 else low + 1
        magnitude = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor * 5 >= (high - low) * 0.999)
        return cls(label, [step * index for index in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def to_pixel(self, value: float, first_tick_pixel: float, last_tick_pixel: float) -> float:
        fraction = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(first_tick_pixel + (last_tick_pixel - first_tick_pixel) * fraction, 1)


class Chart(NamedTuple):
    title: str
    x: Axis
    y: Axis
    series: list[Series]


def build_charts(table: Table) -> list[Chart]:
    """Returns the charts for which `table` has data."""
    kl_curves, scatter_points = [], []
    for row_index, (system, _, estimates) in enumerate(table.rows):
        if system.kind == "run" and system.path and (points := _read_kl_curve(RunDirectory(system.path))):
            kl_curves.append(Series(row_index, system.name, points))
        if (x := estimates.get("distinct_2")) and (y := estimates.get("ruber_unreferenced")):
            error_bars = (x.interval, y.interval) if x.interval and y.interval else None
            scatter_points.append(Series(row_index, system.name, [(x.value, y.value)], error_bars))
    charts = []
    if kl_curves:
        charts.append(_build_chart("KL during training", "step", "validation KL, nats per reply", kl_curves, (0, 0)))
    if scatter_points:
        charts.append(_build_chart("Relevance against diversity", "distinct-2", "RUBER, unreferenced", scatter_points))
    return charts


def _build_chart(title: str, x_label: str, y_label: str, all_series: list[Series], *extra_points: Point) -> Chart:
    """Returns a chart whose axes enclose the points, their error bars and `extra_points`."""
    points = list(extra_points)
    for series in all_series:
        points += [*series.points, *zip(*series.error_bars or (), strict=True)]
    x_values, y_values = zip(*points, strict=True)
    return Chart(title, Axis.from_values(x_label, x_values), Axis.from_values(y_label, y_values), all_series)


def _read_kl_curve(run: RunDirectory) -> list[Point]:
    """Returns (step, validation KL) points, or none if the run has no latent, no validation or no metrics file."""
    if not run.metrics_file.is_file():
        return []
    try:
        rows = [row for row in map(json.loads, run.metrics_file.read_bytes().splitlines()) if row.get("valid_kl")]
        return [(row["step"], row["valid_kl"]) for row in rows if math.isfinite(row["valid_kl"])]
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{run.metrics_file} is corrupt; delete it to write the report without its KL curve") from None
