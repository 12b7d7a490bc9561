import numpy as np
import pytest

from ciboard.stats.pauses import Pause, has_ended, may_have_ended

RUNS_A_DAY = 30


def flakes_by_day(seed, rate, bursts):
    """`bursts` is the variance of a daily factor on the rate."""
    random = np.random.default_rng(seed)
    return random.binomial(RUNS_A_DAY, np.minimum(rate * random.gamma(1 / bursts, bursts, 90), 1))


def ended(flakes):
    seen = np.flatnonzero(flakes)
    days = Pause(len(seen), int(seen[-1]) + 1, len(flakes) - int(seen[-1]) - 1)
    executions = Pause(int(flakes.sum()), days.before * RUNS_A_DAY, days.clean * RUNS_A_DAY)
    return may_have_ended(executions, days.clean) and has_ended(days)


@pytest.mark.parametrize(("rate", "bursts"), [(0.03, 0.01), (0.1, 0.5), (0.1, 2)])
def test_a_flake_that_goes_on_has_ended_in_under_one_week_in_a_thousand(rate, bursts):
    histories = [flakes_by_day(seed, rate, bursts) for seed in range(400)]

    assert np.mean([ended(flakes[end - 28 : end]) for flakes in histories for end in range(28, 90, 7)]) < 0.001


def test_one_that_stops_has_ended_ten_days_later():
    histories = [np.append(flakes_by_day(seed, 0.1, 0.01)[:18], [0] * 10) for seed in range(40)]

    assert all(map(ended, histories))
