import math

import pytest

from latent_chat import InputError
from latent_chat.config import TrainingSettings
from latent_chat.training.schedule import DEFAULT_TOKEN_BUDGET, Budget, Schedule, plan_default_steps


@pytest.mark.parametrize("budget", [Budget(steps=100), Budget(epochs=2.5), Budget(minutes=1), Budget()])
def test_learning_rate_warms_up_and_decays_for_every_kind_of_budget(budget):
    schedule = budget.create_schedule(steps_per_epoch=40, default_steps=100)
    settings = TrainingSettings(learning_rate=2, warmup_steps=10, learning_rate_decay=True)
    rates = [schedule.compute_learning_rate(settings, step, 0.6 * step) for step in (0, 4, 9, 50, 75, 100, 200)]
    assert rates == pytest.approx([0.2, 1, 2, 2, 1, 0, 0])
    assert schedule.compute_progress(99, 59.4) < schedule.compute_progress(100, 60) == 1


def test_default_length_ignores_the_clock():
    assert Budget().create_schedule(1000, default_steps=3000) == Schedule(3000, math.inf)


def test_run_from_before_format_3_keeps_its_default_length():
    assert Budget().create_schedule(1000, default_steps=None) == Schedule(8000, 270)


def test_default_steps_are_limited_by_epochs_and_by_tokens():
    tokens_per_step = DEFAULT_TOKEN_BUDGET / 4000
    assert plan_default_steps(10, tokens_per_step, 0) == 800
    assert plan_default_steps(200, tokens_per_step, 0) == 1600
    assert plan_default_steps(100_000, tokens_per_step, 0) == 4000
    assert plan_default_steps(100_000, 0, tokens_per_step) == 2000


@pytest.mark.parametrize("length", [{"steps": 0}, {"epochs": math.nan}, {"minutes": -1}, {"steps": 1, "epochs": 1}])
def test_invalid_length_is_named(length):
    with pytest.raises(InputError, match=next(iter(length))):
        Budget(**length)
