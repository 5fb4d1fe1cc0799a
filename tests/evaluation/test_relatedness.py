import numpy as np
import pytest

from latent_chat.evaluation.metrics import relatedness
from latent_chat.text.sequences import Pairs, Sequences


@pytest.mark.slow
def test_scorer_learns_which_replies_belong_to_a_query(monkeypatch):
    """The reply to word k is word k + 10, so word overlap carries no signal."""
    for name, value in {"MAX_LENGTH": 3, "ENCODER_SIZE": 8, "BATCH_SIZE": 32}.items():
        monkeypatch.setattr(relatedness, name, value)
    rng = np.random.default_rng(0)

    def add_noise_word(ids):
        return Sequences(np.c_[ids, rng.integers(21, 30, len(ids))].ravel(), np.full(len(ids), 2))

    words = rng.integers(1, 11, 1500)
    scorer = relatedness.RelatednessScorer(rng.normal(size=(30, 16)).astype(np.float32) / 4)
    scorer.fit_pairs(Pairs(add_noise_word(words), add_noise_word(words + 10)))
    true_scores, false_scores = (
        scorer.score_pairs(Pairs(add_noise_word(words[:600]), add_noise_word(replies[:600])))
        for replies in (words + 10, words % 10 + 11)
    )
    assert (true_scores > false_scores).mean() > 0.95
    assert true_scores.mean() - false_scores.mean() > 0.3
