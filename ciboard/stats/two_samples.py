"""Whether two samples differ by more than chance, where values of one day or one run are alike."""

import math
from typing import NamedTuple

import numpy as np

from ciboard.stats.groups import Column
from ciboard.stats.proportions import rate_drop_p_value

# A first p-value above this is given as it is: the second could only raise it, and takes far longer.
_PLAINLY_CHANCE = 0.1


class Sample(NamedTuple):
    """Values with the same `cluster` may share their luck. It needs two clusters at least."""

    values: Column
    cluster: Column


def chance_of_shift(one: Sample, other: Sample) -> float:
    """The two-sided p-value of their ranks, so that one hang moves nothing."""
    _, place, counts = np.unique(np.concatenate([one.values, other.values]), return_inverse=True, return_counts=True)
    ranks, split = (np.cumsum(counts) - (counts - 1) / 2)[place], len(one.values)
    return chance_of_means(Sample(ranks[:split], one.cluster), Sample(ranks[split:], other.cluster))


def chance_of_means(one: Sample, other: Sample) -> float:
    """The larger of two p-values: with the values taken as independent, and by their clusters."""
    spread = np.concatenate([one.values, other.values]).var(ddof=1) * (1 / len(one.values) + 1 / len(other.values))
    gap = abs(one.values.mean() - other.values.mean())
    return _or_by_clusters(_two_sided(gap / math.sqrt(spread)), one, other) if spread else 1.0


def chance_of_rates(one: Sample, other: Sample) -> float:
    """Likewise for values of 0 and 1, with Fisher's exact test as the first."""
    counts = ((int(np.count_nonzero(each.values)), len(each.values)) for each in (one, other))
    low, high = sorted(counts, key=lambda each: each[0] / each[1])
    return min(_or_by_clusters(2 * rate_drop_p_value(*high, *low), one, other), 1.0)


def largest_accepted(chances: list[float], tests: int, false_share: float) -> float:
    """Benjamini and Hochberg's limit for p-values, or -1. Those of the `tests` that are left out count as 1."""
    passing = (chance for rank, chance in enumerate(sorted(chances), 1) if chance <= false_share * rank / tests)
    return max(passing, default=-1.0)


def _or_by_clusters(chance: float, one: Sample, other: Sample) -> float:
    return chance if chance > _PLAINLY_CHANCE else max(chance, _by_clusters(one, other))


def _by_clusters(one: Sample, other: Sample) -> float:
    """Welch's test, with each mean's variance taken from how far whole clusters stray."""
    (first, first_freedom), (second, second_freedom) = _variance_of_mean(one), _variance_of_mean(other)
    gap = abs(one.values.mean() - other.values.mean())
    if not first + second:
        return 0.0 if gap else 1.0
    freedom = (first + second) ** 2 / (first**2 / first_freedom + second**2 / second_freedom)
    # Wallace's approximation of Student's t by a normal. With few clusters it errs towards chance.
    return _two_sided(math.sqrt((freedom - 0.5) * math.log1p(gap**2 / (first + second) / freedom)))


def _variance_of_mean(sample: Sample) -> tuple[float, float]:
    """With its degrees of freedom. One large cluster among small ones counts for few."""
    of_row = np.unique(sample.cluster, return_inverse=True)[1]
    shares = np.bincount(of_row) / len(of_row)
    strays = np.bincount(of_row, sample.values - sample.values.mean()) / len(of_row)
    # A large cluster pulls the mean towards itself, and so hides how far it strays.
    return float((strays**2 / (1 - shares)).sum()), max(float(1 / (shares**2).sum()) - 1, 1)


def _two_sided(z: float) -> float:
    return math.erfc(z / math.sqrt(2))
