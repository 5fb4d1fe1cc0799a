"""RUBER's two blends of its referenced and unreferenced scores (Tao et al., 2018)."""

import numpy as np


def blend_scores(referenced: np.ndarray, unreferenced: np.ndarray, has_reply: np.ndarray) -> dict[str, np.ndarray]:
    """Blends the scores of all systems, `[systems, Q]`, after min-max scaling each score over all of them.

    Where `has_reply` is false, the blend is 0 and the scores are excluded from the range.
    """
    referenced, unreferenced = (_scale_scores(scores, has_reply) for scores in (referenced, unreferenced))
    return {"ruber_geometric": np.sqrt(referenced * unreferenced), "ruber_arithmetic": (referenced + unreferenced) / 2}


def _scale_scores(scores: np.ndarray, has_reply: np.ndarray) -> np.ndarray:
    """Returns (score - min) / (max - min), or 0.5 if all scores are equal. NaN is preserved."""
    valid_scores = scores[has_reply & ~np.isnan(scores)]
    if not (len(valid_scores) and np.ptp(valid_scores)):
        return has_reply * np.where(np.isnan(scores), np.nan, 0.5)
    return has_reply * (scores - valid_scores.min()) / np.ptp(valid_scores)
