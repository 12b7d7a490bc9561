"""How often a comparison calls noise a change, and finds a planted one: 40 series, with whole days alike."""

import argparse

import numpy as np

from ciboard.stats.two_samples import Sample, chance_of_rates, chance_of_shift, largest_accepted

_SERIES, _RUNS_A_DAY = 40, 10
_ALONE, _FALSE_SHARE = 0.05, 0.05 / 8
# Days on each side, the planted rise in duration, and the failure rate that 10% becomes.
_CASES = [(7, 0.1, 0.3), (7, 0.3, 0.6), (30, 0.1, 0.3), (30, 0.3, 0.6)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    seeds = parser.parse_args().seeds
    print("| Days a side | Planted | Found | Or unclear | Comparisons with a false change |\n|--:|---|--:|--:|--:|")
    for days, rise, rate in _CASES:
        for words, change, is_rate in (
            (f"{rise:.0%} slower", rise, False),
            (f"Failures 10% to {rate:.0%}", rate, True),
        ):
            found, unclear, false = np.mean([_try(seed, days, change, is_rate) for seed in range(seeds)], axis=0)
            print(f"| {days} | {words} | {found:.0%} | {unclear:.0%} | {false:.1%} |")


def _try(seed: int, length: int, change: float, is_rate: bool) -> tuple[bool, bool, bool]:
    """The first series has the change."""
    random, days = np.random.default_rng(seed), np.repeat(np.arange(length), _RUNS_A_DAY)

    def side(is_changed: bool) -> Sample:
        if is_rate:
            rates = (change if is_changed else 0.1) * random.gamma(4, 1 / 4, length)[days]
            return Sample((random.random(len(days)) < rates).astype(float), days)
        luck = random.normal(0, 0.03, length)[days] + random.normal(0, 0.05, len(days))
        return Sample(np.exp(luck) * (1 + change * is_changed), days)

    test = chance_of_rates if is_rate else chance_of_shift
    chances = [test(side(False), side(at == 0)) for at in range(_SERIES)]
    limit = largest_accepted(chances, _SERIES, _FALSE_SHARE)
    return chances[0] <= limit, chances[0] < _ALONE, min(chances[1:]) <= limit


if __name__ == "__main__":
    main()
