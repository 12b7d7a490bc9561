"""A lower limit for each job, fitted on the earlier executions of a window and tested on the later."""

import math
from dataclasses import dataclass
from datetime import date

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups
from ciboard.stats.tallies import most_by
from ingest.base.clock import DAY, to_date

LEAST_FITTED, LEAST_TESTED = 10, 5

_FITTED_SHARE = 2 / 3
HEADROOM = 1.3
_ROUND_MINUTES = 5
# A later pass this close to the limit would have been a near miss, so the limit fails its test.
_TOO_CLOSE = 0.9
# A smaller cut is not worth an edit.
_MOST_KEPT = 0.8


@dataclass(frozen=True)
class Backtest:
    """The limit was fitted on earlier passes, then tried on what ran from `tested_since` on.

    Passes are those of all matrix jobs that share the limit; `gpu_hours_saved` is this job's alone.
    """

    passes_fitted: int
    passes_tested: int
    tested_since: date
    gpu_hours_saved: float
    passes_killed: int


@dataclass(frozen=True)
class Fit:
    """`lower_minutes` and `backtest` are None unless a lower limit passed its test."""

    family: int
    legs: int
    enough_data: bool
    longest_pass_seconds: int
    lower_minutes: int | None
    backtest: Backtest | None


def roomy_minutes(seconds: float) -> int:
    """A limit with room above a duration."""
    return _ROUND_MINUTES * math.ceil(round(max(HEADROOM * seconds / 60, seconds / 60 + 5) / _ROUND_MINUTES, 6))


def fit_limits(window: Window) -> dict[int, Fit]:
    """By job id. Ignores all filters but the days: a limit applies to every leg, branch and pool alike."""
    table = window.unfiltered().executions
    jobs, duration, start = table.groups("job"), table["duration"], table["start"]
    definitions = table.once("definition")
    newest, defined = jobs.last_row(), jobs.last_row(definitions > 0)
    limits = table["limit"][newest]
    # One line sets the limit of all jobs of a definition, so they are fitted as a family.
    families = Groups(np.where(defined >= 0, definitions[defined], jobs.keys))
    family, count = families.of_row, len(families.keys)

    def most(positions: Column, values: Column, least: int = 0) -> Column:
        found = np.full(count, least, np.int64)
        np.maximum.at(found, positions, values.astype(np.int64))
        return found

    first, last = -most(family, -start[jobs.first_row()].astype(np.int64), least=-(2**40)), most(family, start[newest])
    split = first + (_FITTED_SHARE * (last - first)).astype(np.int64)
    tested = start > jobs.spread(split[family].astype(start.dtype))
    passed = (table["outcome"] == Outcome.SUCCESS) & (duration >= 0)
    # Two columns: the passes that a family is fitted on, and those that it is tested on.
    sides = passed & ~tested, passed & tested
    passes = np.column_stack([np.bincount(family, jobs.sizes(side), count) for side in sides]).astype(int)
    longest = np.column_stack([most(family, most_by(jobs.narrow, len(family), duration, side)) for side in sides])
    fitted = np.array([roomy_minutes(each) for each in longest[:, 0].tolist()], int)
    # If later passes come too close to that limit, try double: it may still be well under the default six hours.
    fitted = np.where(longest[:, 1] < _TOO_CLOSE * 60 * fitted, fitted, 2 * fitted)
    enough = (passes[:, 0] >= LEAST_FITTED) & (passes[:, 1] >= LEAST_TESTED)
    holds = enough & (longest[:, 1] < _TOO_CLOSE * 60 * fitted)
    advised = holds[family] & (fitted[family] <= _MOST_KEPT * limits)

    over = np.flatnonzero(tested & (duration > jobs.spread((60 * fitted)[family])))
    owners = jobs.narrow[over]
    hours = hours_cut(duration[over], table["gpus"][over], fitted[family[owners]], limits[owners])
    saved = np.bincount(owners, hours, len(jobs.keys)).astype(float).tolist()
    killed = np.bincount(family[owners[passed[over]]], minlength=count).tolist()

    legs, longest_passes = np.bincount(family).tolist(), longest.max(axis=1).tolist()
    minutes, counts, days = fitted.tolist(), passes.tolist(), (split // DAY).tolist()
    fits = {}
    for job, at, lower, gain in zip(jobs.keys, family.tolist(), advised.tolist(), saved, strict=True):
        test = Backtest(counts[at][0], counts[at][1], to_date(days[at]), round(gain, 4), killed[at]) if lower else None
        fits[job] = Fit(at, legs[at], bool(enough[at]), longest_passes[at], minutes[at] if lower else None, test)
    return fits


def hours_cut(seconds: Column, gpus: Column, lower_minutes: Column, present_minutes: Column) -> Column:
    """What a lower limit takes off executions, less what the limit now in force already would."""
    hours: Column = (np.minimum(seconds, 60 * present_minutes.astype(float)) - 60 * lower_minutes).clip(0) * gpus / 3600
    return hours
