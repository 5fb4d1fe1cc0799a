"""Aggregates the runs of each system over seeds, and tests the experiment's claims."""

import itertools
import statistics
from collections import defaultdict
from typing import NamedTuple

from latent_chat.evaluation.bootstrap import Estimate, average_estimates
from latent_chat.evaluation.experiment.specification import Claim
from latent_chat.evaluation.table import Table


class Summary(NamedTuple):
    """One system's estimates of one metric, one for each run."""

    estimates: list[Estimate]

    @property
    def mean(self) -> Estimate:
        return average_estimates(self.estimates)

    @property
    def standard_deviation(self) -> float | None:
        """The sample standard deviation over runs, or None for a single run."""
        return statistics.stdev(estimate.value for estimate in self.estimates) if len(self.estimates) > 1 else None


type Summaries = dict[str, dict[str, Summary]]  # By system, then by metric.


def summarize_runs(table: Table) -> Summaries:
    """Groups the rows named `SYSTEM/RUN` by system. A metric is omitted unless every run of the system has it."""
    runs_by_system = defaultdict(list)
    for row in table.rows:
        runs_by_system[row.system.name.partition("/")[0]].append(row.estimates)
    return {
        name: {metric: Summary([run[metric] for run in runs]) for metric in set(runs[0]).intersection(*runs)}
        for name, runs in runs_by_system.items()
    }


def evaluate_claim(claim: Claim, summaries: Summaries) -> str:
    """Returns "held" if every comparison supports `claim`, "failed ..." if any contradicts it, else "inconclusive"."""
    outcomes = {
        (opponent, metric): _compare_systems(
            claim, summaries[claim.system].get(metric), summaries[opponent].get(metric)
        )
        for opponent in claim.versus
        for metric in claim.metrics
    }
    if winners := [opponent for (opponent, _), outcome in outcomes.items() if outcome < 0]:
        return f"failed in {len(winners)} of {len(outcomes)} comparisons, against {', '.join(dict.fromkeys(winners))}"
    return "held" if all(outcomes.values()) else "inconclusive"


def _compare_systems(claim: Claim, summary: Summary | None, opponent: Summary | None) -> int:
    """Returns 1 if every run's paired interval lies on the claimed side of 0, -1 if on the other side, and else 0.

    Runs are paired by seed. If the systems have different numbers of runs, all pairs of runs are compared.
    """
    if summary is None or opponent is None:
        return 0
    pair_runs = zip if len(summary.estimates) == len(opponent.estimates) else itertools.product
    signs = set()
    for first, second in pair_runs(summary.estimates, opponent.estimates):
        low, high = (first - second * claim.factor).interval or (0, 0)
        signs.add((low > 0) - (high < 0))
    sign = signs.pop() if len(signs) == 1 else 0
    return sign if claim.direction == "higher" else -sign
