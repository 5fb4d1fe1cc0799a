"""The statistics of a study. A t-test's unit is the query, because ratings of one reply are not independent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from latent_chat.evaluation.rating.agreement import compute_fleiss_kappa, compute_krippendorff_alpha
from latent_chat.evaluation.rating.study import Study

type Record = dict[str, Any]


class Rating(NamedTuple):
    rater: int
    item_index: int
    case_index: int
    value: int  # Points on the scale, or 1, 0 and -1 for a win, a tie and a loss of the first system.


def compute_results(study: Study, answers: Mapping[str, int]) -> list[Record]:
    """Returns a record for each rated system (scale), or for each opponent of the first system (pairwise)."""
    ratings: dict[str, list[Rating]] = {name: [] for name in study.systems}
    for row_id, value in sorted(answers.items()):
        assignment = study.slots[row_id]
        item = study.items[assignment.item]
        for name in item.systems:
            ratings[name].append(
                Rating(assignment.rater, assignment.item, item.case, -value if assignment.swapped else value)
            )
    first_name = study.systems[0]
    rated_names = [name for name in study.systems if ratings[name]]
    if study.kind == "scale":
        return [{"system": name} | _summarize_scale(ratings[name], ratings[first_name]) for name in rated_names]
    return [{"system": first_name, "versus": name} | _summarize_pairwise(ratings[name]) for name in rated_names[1:]]


def _summarize_pairwise(ratings: Sequence[Rating]) -> Record:
    values = np.array([rating.value for rating in ratings])
    fractions = {name: float(np.mean(values == value)) for name, value in {"win": 1, "lose": -1, "tie": 0}.items()}
    t_test = _run_t_test(list(_average_by_case(ratings).values()))
    return fractions | t_test | _summarize_agreement(ratings, is_interval=False)


def _summarize_scale(ratings: Sequence[Rating], baseline_ratings: Sequence[Rating]) -> Record:
    points = np.array([rating.value for rating in ratings])
    summary = {
        "quality": float(points.mean()),
        "spread": float(points.std()),
        "acceptable": float(np.mean(points >= 2)),
        "good": float(np.mean(points == 3)),
    }
    means, baseline_means = _average_by_case(ratings), _average_by_case(baseline_ratings)
    t_test = _run_t_test([mean - baseline_means[index] for index, mean in means.items() if index in baseline_means])
    return summary | t_test | _summarize_agreement(ratings, is_interval=True)


def _summarize_agreement(ratings: Sequence[Rating], is_interval: bool) -> Record:
    """Computes kappa over the items that every rater answered, and alpha over those with two or more answers."""
    rater_count = len({rating.rater for rating in ratings})
    values_by_item = defaultdict(list)
    for rating in ratings:
        values_by_item[rating.item_index].append(rating.value)
    return {
        "kappa": compute_fleiss_kappa([values for values in values_by_item.values() if len(values) == rater_count]),
        "alpha": compute_krippendorff_alpha(list(values_by_item.values()), is_interval),
        "raters": rater_count,
        "ratings": len(ratings),
    }


def _average_by_case(ratings: Sequence[Rating]) -> dict[int, float]:
    values_by_case = defaultdict(list)
    for rating in ratings:
        values_by_case[rating.case_index].append(rating.value)
    return {index: float(np.mean(values)) for index, values in values_by_case.items()}


def _run_t_test(differences: Sequence[float]) -> Record:
    """Runs a two-sided test against a mean of 0. It is undefined if all `differences` are equal."""
    if len(set(np.round(differences, 9))) < 2:
        return {"t": None, "p": None}
    result = stats.ttest_1samp(differences, 0)
    return {"t": float(result.statistic), "p": float(result.pvalue)}
