"""Each series' figures on two sides, and which of the differences are more than chance."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

import numpy as np

from ciboard.metrics.compare.measures import MEASURES, Measure, MeasureName, Observed, observe
from ciboard.metrics.compare.sides import Mode, Sides, sides_of
from ciboard.metrics.completeness import missing_from
from ciboard.metrics.usage.prices import Price, price_of
from ciboard.rollups.once import once_per_window
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups, cross
from ciboard.stats.two_samples import Sample, largest_accepted
from ingest.base.clock import to_datetime

Verdict = Literal["better", "worse", "unclear", "noise", "too_few"]

_FALSE_SHARE = 0.05
_LEAST_VALUES, _LEAST_RUNS, _LEAST_DAYS = 5, 3, 4


@dataclass(frozen=True)
class Difference:
    """A median or a mean on each side, with the number of values behind it.

    `unclear` would stand out alone, but among so many series some do by luck. `noise` is too small to matter, or could
    well be chance: it does not prove that nothing changed. `too_few` has not been tested.
    """

    before: float | None
    after: float | None
    before_count: int
    after_count: int
    verdict: Verdict


@dataclass(frozen=True)
class ComparedSeries:
    """`differences` has each measure that either side has values for."""

    workflow: str
    job: str
    executions_before: int
    executions_after: int
    gpu_hours_before: float
    gpu_hours_after: float
    differences: dict[MeasureName, Difference]


@dataclass(frozen=True)
class SeriesDifference(Difference):
    """A difference, with its series and measure."""

    workflow: str
    job: str
    measure: MeasureName


@dataclass(frozen=True)
class Side:
    """`missing` says why its totals may be too low."""

    since: date
    until: date
    branch: str | None
    missing: str | None
    executions: int
    gpu_hours: float
    gpu_hours_assumed: float
    price: Price | None


@dataclass(frozen=True)
class Comparison:
    """With branches, `before` is the base. With a `commit`, the sides part at `commit_at`, when it first ran.

    Of the series, `compared` had enough on both sides to test a measure. `changes` are those that are `better`
    or `worse`. They and the `unclear` come with the series of most GPU-hours first.
    """

    mode: Mode
    before: Side
    after: Side
    commit: str | None
    commit_at: datetime | None
    series: int
    compared: int
    changes: list[SeriesDifference]
    unclear: list[SeriesDifference]


class _Figure(NamedTuple):
    value: float | None  # a job's median or mean
    size: int  # its number of values
    is_enough: bool  # to test
    group: int


def comparison(window: Window, **options: Any) -> Comparison:
    sides = sides_of(window, **options)
    return summed_up(sides, series_of(sides))


def compared_series(window: Window, **options: Any) -> list[ComparedSeries]:
    return series_of(sides_of(window, **options))


def summed_up(sides: Sides, rows: list[ComparedSeries]) -> Comparison:
    def side(window: Window) -> Side:
        table, filters = window.executions, window.filters
        hours = table.gpu_hours()
        total, assumed = round(float(hours.sum()), 4), round(float(hours[table["gpus_assumed"]].sum()), 4)
        missing, price = missing_from(window), price_of(window.repository, table)
        return Side(filters.since, filters.until, filters.branch, missing, len(table), total, assumed, price)

    def having(*verdicts: Verdict) -> list[SeriesDifference]:
        return [
            SeriesDifference(**vars(each), workflow=row.workflow, job=row.job, measure=name)
            for row in rows
            for name, each in row.differences.items()
            if each.verdict in verdicts
        ]

    return Comparison(
        mode=sides.mode,
        before=side(sides.before),
        after=side(sides.after),
        commit=sides.commit,
        commit_at=to_datetime(sides.moment) if sides.moment else None,
        series=len(rows),
        compared=sum(any(each.verdict != "too_few" for each in row.differences.values()) for row in rows),
        changes=having("better", "worse"),
        unclear=having("unclear"),
    )


def series_of(sides: Sides) -> list[ComparedSeries]:
    """Most GPU-hours first."""
    before, after = _totals(sides.before), _totals(sides.after)
    found: dict[int, dict[MeasureName, Difference]] = {job: {} for job in before | after}
    for (name, earlier), (_, later) in zip(observe(sides.before), observe(sides.after), strict=True):
        for job, difference in _differences(MEASURES[name], earlier, later).items():
            found.get(job, {})[name] = difference
    names, rows = sides.after.job_names(found), []
    for job, differences in found.items():
        (count, hours), (count_after, hours_after) = before.get(job, (0, 0.0)), after.get(job, (0, 0.0))
        rows.append(ComparedSeries(*names[job], count, count_after, hours, hours_after, differences))

    def rank(row: ComparedSeries) -> tuple[float, int, str, str]:
        hours, executions = row.gpu_hours_before + row.gpu_hours_after, row.executions_before + row.executions_after
        return -hours, -executions, row.workflow, row.job

    return sorted(rows, key=rank)


def _totals(side: Window) -> dict[int, tuple[int, float]]:
    jobs = side.executions.groups("job")
    hours = (round(each, 4) for each in jobs.sum(side.executions.gpu_hours()))
    return dict(zip(jobs.keys, zip(jobs.count(), hours, strict=True), strict=True))


def _differences(measure: Measure, before: Observed, after: Observed) -> dict[int, Difference]:
    """Among many series some differ by luck, so the limit for chance goes by how many were tested."""
    earlier, later = _figures(measure, before), _figures(measure, after)
    found, chances, tested, nothing = {}, {}, 0, _Figure(None, 0, False, 0)
    for job in earlier | later:
        was, now = earlier.get(job, nothing), later.get(job, nothing)
        is_tested = was.is_enough and now.is_enough
        found[job] = Difference(was.value, now.value, was.size, now.size, "noise" if is_tested else "too_few")
        if is_tested and was.value is not None and now.value is not None:
            tested += 1
            if abs(now.value - was.value) >= max(measure.least, measure.least_share * was.value):
                chance = measure.chance(_sample(before, was.group), _sample(after, now.group))
                chances[job] = chance, (now.value > was.value) == measure.higher_is_better
    limit = largest_accepted([chance for chance, _ in chances.values()], tested, _FALSE_SHARE / len(MEASURES))
    for job, (chance, is_better) in chances.items():
        if chance <= limit:
            found[job] = replace(found[job], verdict="better" if is_better else "worse")
        elif chance < _FALSE_SHARE:
            found[job] = replace(found[job], verdict="unclear")
    return found


def _figures(measure: Measure, observed: Observed) -> dict[int, _Figure]:
    """For each job with any values."""
    table, values, where = observed
    jobs = table.groups("job")
    counts = jobs.count(where)
    if measure.is_median:
        (figures,) = jobs.percentiles(values, [0.5], where)
    else:
        totals = jobs.count(values & where) if values.dtype == np.bool_ else jobs.sum(values, where)
        figures = [total / max(count, 1) for total, count in zip(totals, counts, strict=True)]
    days, cells = table.days(), _by_job_and_day(table)
    of_cell = cells.key_column[cells.sizes(where) > 0].astype(np.intp) // max(len(days.keys), 1)
    day_counts = np.bincount(of_cell, minlength=len(counts)).tolist()

    def is_enough(at: int) -> bool:
        if counts[at] < _LEAST_VALUES or day_counts[at] >= _LEAST_DAYS:
            return counts[at] >= _LEAST_VALUES
        rows = table.rows_by("job").of(at)
        return not measure.needs_days and len(np.unique(table["run_id"][rows[where[rows]]])) >= _LEAST_RUNS

    return {
        job: _Figure(round(figure or 0, 6), count, is_enough(at), at)
        for at, (job, figure, count) in enumerate(zip(jobs.keys, figures, counts, strict=True))
        if count
    }


@once_per_window
def _by_job_and_day(table: Table) -> Groups:
    return Groups(cross(table.groups("job"), table.days()))


def _sample(observed: Observed, group: int) -> Sample:
    """Clustered by day or, with too few of those, by run."""
    rows = observed.table.rows_by("job").of(group)
    rows = rows[observed.where[rows]]
    values, days = observed.values[rows].astype(float), observed.table.days().narrow[rows]
    by_day = np.count_nonzero(days[1:] != days[:-1]) + 1 >= _LEAST_DAYS
    return Sample(values, days if by_day else observed.table["run_id"][rows])
