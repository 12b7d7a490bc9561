"""A week's findings, each marked as new, continuing or fixed."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np
from pydantic import TypeAdapter

from ciboard.findings import prepared
from ciboard.findings.fix_first import executions_set_aside
from ciboard.findings.ids import Topic, finding_id
from ciboard.findings.standing import limit_ids, red_id, runner_id, set_aside, stops_by
from ciboard.findings.urgent import cause_clause, green_jobs, red_sentence, runner_sentence
from ciboard.metrics.caches.costs import CacheDrop, cache_drops
from ciboard.metrics.durations.regressions import Regression, regressions, speedups
from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.causes import in_outage
from ciboard.metrics.failures.health import health
from ciboard.metrics.flakiness.ranking import flake_ranking
from ciboard.metrics.runners.suspects import suspects
from ciboard.metrics.timeouts.advice import timeout_advice
from ciboard.metrics.timeouts.breaches import timeouts
from ciboard.rollups.coverage import has_holes
from ciboard.rollups.series.names import shape
from ciboard.rollups.spans import with_previous
from ciboard.rollups.window import JobName, StepName, Window
from ciboard.text import formats
from ciboard.text.paths import Parameter, page_path
from ciboard.text.untrusted import one_line
from ingest.base import clock

Status = Literal["new", "continuing", "fixed"]
Kind = Literal["red_job", "sick_runner", "timeouts", "flake", "slowdown", "speedup", "cache_drop", "nearing_limit"]
KIND_LABELS: dict[Kind, str] = {
    "red_job": "Branch",
    "sick_runner": "Runner",
    "timeouts": "Timeouts",
    "flake": "Flaky",
    "slowdown": "Slower",
    "speedup": "Faster",
    "cache_drop": "Cache",
    "nearing_limit": "Time limit",
}

_Change = TypeVar("_Change", Regression, CacheDrop)


@dataclass(frozen=True)
class Finding:
    """`continuing` is whatever is not known to be new. `page` is a path on the dashboard.

    `flakes` counts a flaky step's.
    `id` stays the same from week to week, and when the job's name changes. `job` is the newest name of `series`.
    """

    kind: Kind
    status: Status
    sentence: str
    page: str
    workflow: str | None = None
    job: str | None = None
    step: str | None = None
    runner: str | None = None
    flakes: int | None = None
    series: str | None = None
    id: str = ""


AS_JSON = TypeAdapter(list[Finding])


def findings(week: Window, before: Window | None) -> list[Finding]:
    """The most serious kinds first. `before` is the week before, if the two can be compared. Both are of series."""
    text = prepared.news_of(week, before)
    return AS_JSON.validate_json(text) if text else work_out(week, before)


def work_out(week: Window, before: Window | None) -> list[Finding]:
    found = [
        *_red_jobs(week, before),
        *_sick_runners(week, before),
        *_timeouts(week, before),
        *_flakes(week),
        *_changes_of_speed(week),
        *_cache_drops(week),
        *_nearing_limits(week),
    ]
    aside = set_aside(week.repository)
    return [each for each in _of_living_series(week, found) if not aside or aside.isdisjoint(_fix_ids(week, each))]


def _fix_ids(week: Window, news: Finding) -> list[str]:
    """Those under which Fix first may list the same problem."""
    if news.workflow is None or news.job is None:
        return [runner_id(news.runner or "")]
    series, step = week.series_called(JobName(news.workflow, news.job)), shape(news.step or "")
    same: dict[Kind, list[str]] = {
        "red_job": [red_id(series)],
        "timeouts": limit_ids(series),
        "nearing_limit": limit_ids(series),
        "flake": [Topic.of_series("flaky_step", series, step).id],
        "slowdown": [Topic.of_series("slowdown", series).id],
        "cache_drop": [Topic.of_series("cache_misses", series, step).id],
    }
    return same.get(news.kind, [])


def _of_living_series(week: Window, found: list[Finding]) -> Iterator[Finding]:
    seen = Counter[str]()
    for each in found:
        if each.workflow is None or each.job is None:
            yield replace(each, id=finding_id(each.kind, each.runner))
        elif not (series := week.series_called(JobName(each.workflow, each.job))).retired:
            step = shape(each.step or "") if each.kind in ("flake", "cache_drop") else None
            id_ = finding_id(each.kind, each.workflow, series.key, step)
            seen[id_] += 1  # A job can slow down twice.
            id_ = finding_id(id_, seen[id_]) if seen[id_] > 1 else id_
            yield replace(each, job=series.newest_name, series=series.name, id=id_)


def _page(days: Window, route: str, **parameters: Parameter) -> str:
    """For the days that a finding rests on, or the page would give other figures than its sentence."""
    return page_path(days.repository.full_name, route, since=days.filters.since, until=days.filters.until, **parameters)


def _of_job(days: Window, kind: Kind, status: Status, name: JobName, sentence: str, step: str | None = None) -> Finding:
    page = _page(days, "job", workflow=name.workflow, job=name.job)
    return Finding(kind, status, sentence, page, *name, step)


def _place(week: Window, job: str, step: str | None) -> str:
    return f"“{one_line(step)}” in {job_label(week, job)}" if step else job_label(week, job)


def _cost(gpu_hours: float) -> str:
    return f", which cost {formats.hours(gpu_hours)} of GPU time" if gpu_hours else ""


def _red_jobs(week: Window, before: Window | None) -> Iterator[Finding]:
    """As of now, not of the week's end: a job fixed this morning is left out, and one broken this morning is in."""
    until_now, branch = week.changed(until=clock.today()), week.repository.default_branch
    red = health(until_now)
    for each in red:
        if not each.mirror:
            is_new = each.since.date() >= week.filters.since and not each.open_ended
            name, sentence = JobName(each.workflow, each.job), red_sentence(until_now, each)
            yield _of_job(until_now, "red_job", "new" if is_new else "continuing", name, sentence, each.step)
    if was_red := [JobName(each.workflow, each.job) for each in (health(before) if before else ()) if not each.mirror]:
        green = green_jobs(until_now, red)
        for name in filter(green.__contains__, was_red):
            sentence = f"{job_label(until_now, name.job)} is green again on {one_line(branch)}."
            yield _of_job(until_now, "red_job", "fixed", name, sentence)


def _sick_runners(week: Window, before: Window | None) -> Iterator[Finding]:
    sick = suspects(week)
    earlier = {each.runner for each in suspects(before)} if before and sick else None
    for each in sick:
        page = _page(week, "executions", runner=each.runner, failed=True)
        status: Status = "new" if earlier is not None and each.runner not in earlier else "continuing"
        yield Finding("sick_runner", status, runner_sentence(each), page, runner=each.runner)


def _timeouts(week: Window, before: Window | None) -> Iterator[Finding]:
    earlier = {(each.workflow, each.job): each for each in (timeouts(before) if before else ())}
    # After an older stop, such as a lower limit, a few timeouts go on, and a week without any is chance.
    stops, began = stops_by(week.repository, clock.to_datetime(clock.now())), week.previous().filters.since
    stopped = {id_ for id_, at in stops.items() if began <= at.date() <= week.filters.until}
    for each in timeouts(week):
        name, count = JobName(each.workflow, each.job), each.breaches + each.step_breaches
        then = earlier.get(name)
        count_before = then.breaches + then.step_breaches if then else 0
        job, executions = job_label(week, each.job), formats.plural(each.executions, "execution")
        if count:
            sentence = f"{job} timed out in {count:,} of {executions}{_cost(each.gpu_hours_lost)}."
            is_new = before and not count_before and (then is None or then.timeouts_judged.is_enough)
            yield _of_job(week, "timeouts", "new" if is_new else "continuing", name, sentence)
        elif (
            count_before
            and each.timeouts_judged.is_enough
            and not stopped.isdisjoint(limit_ids(week.series_called(name)))
        ):
            sentence = f"{job} had no timeout in {executions}, after {count_before:,} the week before."
            yield _of_job(week, "timeouts", "fixed", name, sentence)


def _flakes(week: Window) -> Iterator[Finding]:
    outages = set(week.executions["id"][in_outage(week)].tolist())
    excused = _steps_set_aside(week)
    for each in flake_ranking(week):
        if (each.workflow, each.job, each.step) in excused:
            continue
        if each.status == "fixed":
            what = f"has passed {formats.plural(each.clean_executions, 'time')} since its last flake"
        elif not each.flakes:
            continue  # It is quiet, which may be a pause.
        elif each.failed_execution_id in outages and each.status == "new":
            continue  # An outage fails many steps at once, and makes none of them flaky.
        else:
            what = f"flaked in {formats.count(each.flakes)} of {formats.plural(each.executions, 'execution')}"
            what += _cost(each.gpu_hours_lost) + cause_clause(each.failure_class)
        names = {"workflow": each.workflow, "job": each.job, "step": each.step}
        page = _page(week, "step", **names)
        yield Finding(
            "flake", each.status, f"{_place(week, each.job, each.step)} {what}.", page, **names, flakes=each.flakes
        )


def _steps_set_aside(week: Window) -> set[StepName]:
    """Those whose every flake belongs to a finding that is set aside, such as a test's or a runner's."""
    flakes = week.executions.where(week.executions["flake"])
    steps, is_aside = flakes["failed_step"], np.isin(flakes["id"], executions_set_aside(week))
    return set(week.step_names(np.setdiff1d(steps[is_aside], np.append(steps[~is_aside], 0)).tolist()).values())


def _recent_changes(metric: Callable[[Window], list[_Change]], week: Window) -> Iterator[tuple[_Change, bool]]:
    """Changes of the last two weeks, and whether each is new. One late in a week is only detected in the next."""
    before = week.previous()
    changes = metric(with_previous(week))
    told = {(each.workflow, each.job) for each in (metric(before) if changes else ())}
    can_tell = bool(changes) and not has_holes(with_previous(week))
    for each in changes:
        began = each.day if isinstance(each, Regression) else each.since.date()
        yield each, can_tell and (began >= week.filters.since or (each.workflow, each.job) not in told)


def _changes_of_speed(week: Window) -> Iterator[Finding]:
    for each, is_new in _recent_changes(regressions, week):
        name, sentence = JobName(each.workflow, each.job), _speed_sentence(week, each, "slowed")
        yield _of_job(with_previous(week), "slowdown", "new" if is_new else "continuing", name, sentence, each.step)
    for each, is_new in _recent_changes(speedups, week):
        if is_new:
            name, sentence = JobName(each.workflow, each.job), _speed_sentence(week, each, "sped up")
            yield _of_job(with_previous(week), "speedup", "fixed", name, sentence, each.step)


def _speed_sentence(week: Window, change: Regression, verb: str) -> str:
    subject = job_label(week, change.job) + (", with its other shards," if change.shards > 1 else "")
    return (
        f"{subject} {verb} from {formats.duration(change.before_seconds)} to "
        f"{formats.duration(change.after_seconds)} on {formats.day(change.day)}"
        + (f", most of all in “{one_line(change.step)}”" if change.step else "")
        + (f", from commit {commits_of(week)[change.commit]}." if change.commit else ".")
    )


def _cache_drops(week: Window) -> Iterator[Finding]:
    for each, is_new in _recent_changes(cache_drops, week):
        sentence = (
            f"The {each.measure.replace('_', ' ')} of {_place(week, each.job, each.step)} fell from "
            f"{formats.percent(each.rate_before)} to {formats.percent(each.rate_after)} on {formats.day(each.since)}."
        )
        page = _page(with_previous(week), "caches", workflow=each.workflow, job=each.job)
        yield Finding(
            "cache_drop", "new" if is_new else "continuing", sentence, page, each.workflow, each.job, each.step
        )


def _nearing_limits(week: Window) -> Iterator[Finding]:
    for each in timeout_advice(week):
        if day := each.reaches_limit_on:
            sentence = (
                f"{job_label(week, each.job)} gets {formats.duration(each.growth_seconds_per_day)} slower each day, "
                f"and will start to reach its time limit by {formats.day(day)}."
            )
            yield _of_job(week, "nearing_limit", "continuing", JobName(each.workflow, each.job), sentence)
