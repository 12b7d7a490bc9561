import numpy as np
import pytest

from ciboard.stats.two_samples import Sample, chance_of_means, chance_of_rates, chance_of_shift, largest_accepted


def apart(values):
    return Sample(np.array(values, float), np.arange(len(values)))


def test_known_values():
    # Student's t of 2.306 with 8 degrees of freedom, and Fisher's test of 9 in 10 against 1 in 10.
    spread = np.array([-2, -1, 0, 1, 2]) * 10.0
    assert chance_of_means(apart(spread), apart(spread + 23.06)) >= 0.05
    assert chance_of_rates(apart([1] * 9 + [0]), apart([1] + [0] * 9)) == pytest.approx(0.001093, rel=0.01)
    assert chance_of_shift(apart([5] * 6), apart([5] * 6)) == 1


@pytest.mark.parametrize("chance", [chance_of_shift, chance_of_means, chance_of_rates])
def test_days_that_differ_are_not_taken_for_a_change(chance):
    random = np.random.default_rng(1)

    def side():
        days = np.repeat(np.arange(7), random.integers(3, 60, 7))
        values = random.normal(size=7)[days] + random.normal(size=len(days))
        return Sample((values > 1).astype(float) if chance is chance_of_rates else values, days)

    assert sum(chance(side(), side()) < 0.05 for _ in range(400)) <= 26


def test_the_limit_for_chance_falls_with_the_number_of_tests():
    assert [largest_accepted([0.001, 0.02, 0.5], tests, 0.05) for tests in (3, 10, 100)] == [0.02, 0.001, -1]
