"""When each finding stopped, and what each piece of work has saved since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np

from ciboard.findings.fixed.courses import Course, course_of
from ciboard.findings.ids import OF_FAILURES, FixKind, Topic
from ciboard.findings.models import FindingState, Respite
from ciboard.rollups.spans import WEEK
from ciboard.rollups.window import Window
from ciboard.stats.lulls import Lull, fall_of_mean, find_lulls
from ingest.base.clock import DAY, to_datetime

DAYS_COUNTED = 90
_DAYS_BEFORE = 60
# How much may be left of a problem that is fixed. A failure must all but vanish, while set-up never does.
_SHARE_LEFT: dict[FixKind, float] = {
    "flaky_step": 0.1,
    "flaky_test": 0.1,
    "infrastructure": 0.1,
    "lost_runners": 0.1,
    "preparation": 0.5,
}
_USUAL_SHARE_LEFT = 0.25
_RUNS_IN_A_ROW = 2
_LEAST_WORK = 10


@dataclass(frozen=True)
class _Stop:
    finding: FindingState
    course: Course
    lull: Lull  # in the course's positions

    @property
    def at(self) -> int:
        return int(self.course.at[self.lull.stop])


def find_stops(window: Window, findings: Sequence[FindingState]) -> dict[int, list[Respite]]:
    """Each time that a finding stopped, unsaved, by its `pk`. One that cannot be measured is left out.

    The window is of series, and unfiltered.
    """
    courses = [(each, course) for each in findings if (course := course_of(window, each))]
    # Findings that are measured by the same hours share one course, which goes to the one that was listed last.
    apart = {_measured_as(each): (each, course) for each, course in sorted(courses, key=_last_listed)}
    stops = [_Stop(each, course, lull) for each, course in apart.values() for lull in _lulls(each, course)]
    return {each.pk: [_measured(window, stop, stops) for stop in stops if stop.finding == each] for each, _ in courses}


def _measured_as(finding: FindingState) -> Topic:
    topic = finding.topic
    return replace(topic, subject="") if topic.kind in ("time_limit", "preparation") else topic


def _last_listed(pair: tuple[FindingState, Course]) -> tuple[date, int]:
    return pair[0].last_listed_on or date.min, pair[0].pk


def _lulls(finding: FindingState, course: Course) -> Iterator[Lull]:
    if finding.topic.kind == "red_default_branch":
        yield from _green_spans(course.signal > 0)
        return
    # Failures of unknown cause can put a fix off, but their end is none: that may only be where the logs begin.
    known = np.flatnonzero(~np.isnan(course.signal) & np.logical_or.accumulate(course.signal > 0))
    sure = course.signal[known]
    share = _SHARE_LEFT.get(finding.topic.kind, _USUAL_SHARE_LEFT)
    places = [*known.tolist(), len(course.at)]
    for lull in find_lulls(course.at[known] // DAY, sure + course.unsure[known], share):
        has_fallen = sure[lull.stop : lull.end].mean() < _USUAL_SHARE_LEFT * sure[lull.begin : lull.stop].mean()
        if has_fallen or not course.unsure.any():
            yield Lull(*(places[position] for position in vars(lull).values()))


def _green_spans(red: np.ndarray) -> Iterator[Lull]:
    """Two red runs in a row are a break, and two green ones end it."""
    begin: int | None = None
    stop: int | None = None
    for at in range(len(red) - _RUNS_IN_A_ROW + 1):
        if red[at : at + _RUNS_IN_A_ROW].all() and (begin is None or stop is not None):
            if begin is not None and stop is not None:
                yield Lull(begin, stop, at, stop, stop)
            begin, stop = at, None
        elif not red[at : at + _RUNS_IN_A_ROW].any() and begin is not None and stop is None:
            stop = at
    if begin is not None and stop is not None:
        yield Lull(begin, stop, len(red), stop, stop)


def _measured(window: Window, stop: _Stop, everyone: Sequence[_Stop]) -> Respite:
    course, lull = _credited_once(stop, everyone), stop.lull
    counted = min(lull.end, int(np.searchsorted(course.at, stop.at + DAYS_COUNTED * DAY)))
    if stop.finding.topic.kind == "red_default_branch":  # Nobody would have left it red for ever.
        counted = min(counted, 2 * lull.stop - lull.begin)
    others = _in_same_workflow(stop, everyone)
    span = _span(stop, counted, [each.at for each in others if abs(each.at - stop.at) > WEEK])
    days, split = course.at[span] // DAY, lull.stop - span.start
    hours, margin = fall_of_mean(days, course.hours[span], split)
    # Policies that came in together each see the whole fall, so they share it as their forecasts do.
    together = [each for each in others if each.finding.policy and abs(each.at - stop.at) <= WEEK]
    share = _forecast(stop) / sum(map(_forecast, [stop, *together])) if together else 1
    on_default = lull.stop + np.flatnonzero(course.on_default_branch[lull.stop : lull.end])
    commits = window.texts(course.commit[on_default[:1]].tolist())
    return Respite(
        finding=stop.finding,
        stopped_at=to_datetime(stop.at),
        earliest_at=to_datetime(int(course.at[lull.earliest - 1])),
        latest_at=to_datetime(int(course.at[lull.latest])),
        commit=next(iter(commits.values()), ""),
        back_at=to_datetime(int(course.at[lull.end])) if lull.end < len(course.at) else None,
        gpu_hours=share * hours,
        gpu_hours_margin=share * margin,
        forecast_gpu_hours=_forecast(stop) if stop.finding.policy else None,
        cost=None if course.cost is None else share * fall_of_mean(days, course.cost[span], split)[0],
        work=np.transpose(np.unique(course.at[lull.stop : counted] // DAY, return_counts=True)).tolist(),
    )


def _credited_once(stop: _Stop, everyone: Sequence[_Stop]) -> Course:
    """Without the hours that another fix is credited with."""
    kind, losses = stop.finding.topic.kind, stop.course.losses
    if stop.finding.policy:
        # `_span` ends at its own workflow's fixes of other weeks, but not at those of a test, a runner or a pool.
        near = (each for each in everyone if abs(each.at - stop.at) <= WEEK or each.finding.topic.workflow is None)
        rivals = [each for each in near if not each.finding.policy and each.finding.topic.kind != "red_default_branch"]
    else:
        ahead = OF_FAILURES[: OF_FAILURES.index(kind)] if kind in OF_FAILURES else ()
        rivals = [each for each in everyone if each.finding.topic.kind in ahead]
    taken = np.zeros(len(losses.id))
    for theirs in {each.finding.pk: each.course.losses for each in rivals}.values():
        _, here, there = np.intersect1d(losses.id, theirs.id, return_indices=True)
        taken[here] = np.where(taken[here], taken[here], theirs.hours[there])
    return replace(stop.course, losses=replace(losses, hours=losses.hours - taken))


def _in_same_workflow(stop: _Stop, everyone: Sequence[_Stop]) -> list[_Stop]:
    """A policy is measured by its workflow's whole hours, which their fixes move too."""
    topic = stop.finding.topic
    others = [each for each in everyone if each is not stop and each.finding.topic.workflow == topic.workflow]
    return [each for each in others if stop.finding.policy and each.finding.topic.kind != "red_default_branch"]


def _span(stop: _Stop, counted: int, other_fixes: Sequence[int]) -> slice:
    """The work that is compared. It ends at other fixes, where enough is left."""
    at, split = stop.course.at, stop.lull.stop
    limits = np.searchsorted(at, [stop.at - _DAYS_BEFORE * DAY, *other_fixes]).tolist()
    first = max([stop.lull.begin, *(each for each in limits if each <= split - _LEAST_WORK)])
    return slice(first, min([counted, *(each for each in limits if each >= split + _LEAST_WORK)]))


def _forecast(stop: _Stop) -> float:
    """For each piece of work, from the time before. Above 0, so that it can be a share."""
    assert stop.course.forecast is not None
    return max(float(stop.course.forecast[_span(stop, stop.lull.end, ()).start : stop.lull.stop].mean()), 1e-9)
