"""A week's findings, each told as new, continuing or fixed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ciboard import formats
from ciboard.metrics.cache_costs import cache_drops
from ciboard.metrics.flake_ranking import flake_ranking
from ciboard.metrics.health import health
from ciboard.metrics.regressions import regressions, speedups
from ciboard.metrics.runners import Runner, runners
from ciboard.metrics.stats.proportions import rate_drop_p_value
from ciboard.metrics.timeout_advice import timeout_advice
from ciboard.metrics.timeouts import timeouts
from ciboard.metrics.urgent import green_jobs, red_sentence, runner_sentence
from ciboard.metrics.window import JobName, Window
from ciboard.paths import page_path
from ciboard.untrusted import one_line
from ingest import clock

Status = Literal["new", "continuing", "fixed"]
Kind = Literal["red_job", "sick_runner", "timeouts", "flake", "slowdown", "speedup", "cache_drop", "nearing_limit"]

_FIXED_BELOW = 0.02


@dataclass(frozen=True)
class Finding:
    """`continuing` is whatever is not known to be new. `page` is a path on the dashboard."""

    kind: Kind
    status: Status
    sentence: str
    page: str
    workflow: str | None = None
    job: str | None = None
    step: str | None = None
    runner: str | None = None


def findings(week: Window, before: Window | None) -> list[Finding]:
    """The gravest kinds first. `before` is the week before, if the two can be compared."""
    return [
        *_red_jobs(week, before),
        *_sick_runners(week, before),
        *_timeouts(week, before),
        *_flakes(week),
        *_changes_of_speed(week),
        *_cache_drops(week),
        *_nearing_limits(week),
    ]


def _of_job(week: Window, kind: Kind, status: Status, name: JobName, sentence: str, step: str | None = None) -> Finding:
    page = page_path(week.repository.full_name, "job", workflow=name.workflow, job=name.job)
    return Finding(kind, status, sentence, page, *name, step)


def _place(job: str, step: str | None) -> str:
    return f"“{one_line(step)}” in {one_line(job)}" if step else one_line(job)


def _red_jobs(week: Window, before: Window | None) -> Iterator[Finding]:
    """As of now: a break that was mended this morning is no news, and one from this morning is."""
    until_now, branch = week.changed(until=clock.today()), week.repository.default_branch
    red = health(until_now)
    for each in red:
        if not each.mirror:
            is_new = each.since.date() >= week.filters.since and not each.open_ended
            name, sentence = JobName(each.workflow, each.job), red_sentence(each, branch)
            yield _of_job(week, "red_job", "new" if is_new else "continuing", name, sentence, each.step)
    if was_red := [JobName(each.workflow, each.job) for each in (health(before) if before else ()) if not each.mirror]:
        green = green_jobs(until_now, red)
        for name in filter(green.__contains__, was_red):
            yield _of_job(week, "red_job", "fixed", name, f"{one_line(name.job)} is green again on {one_line(branch)}.")


def _sick_runners(week: Window, before: Window | None) -> Iterator[Finding]:
    suspects = _suspects(week)
    earlier = {each.runner for each in _suspects(before)} if before and suspects else None
    for each in suspects:
        page = page_path(week.repository.full_name, "executions", runner=each.runner)
        status: Status = "new" if earlier is not None and each.runner not in earlier else "continuing"
        yield Finding("sick_runner", status, runner_sentence(each), page, runner=each.runner)


def _suspects(window: Window) -> list[Runner]:
    return [each for each in runners(window) if each.suspect]


def _timeouts(week: Window, before: Window | None) -> Iterator[Finding]:
    earlier = {(each.workflow, each.job): each for each in (timeouts(before) if before else ())}
    for each in timeouts(week):
        name, count = JobName(each.workflow, each.job), each.breaches + each.step_breaches
        then = earlier.get(name)
        count_before = then.breaches + then.step_breaches if then else 0
        executions = formats.plural(each.executions, "execution")
        if count:
            cost = f", which cost {formats.hours(each.gpu_hours_lost)} of GPU time" if each.gpu_hours_lost else ""
            sentence = f"{one_line(each.job)} timed out in {formats.count(count)} of {executions}{cost}."
            yield _of_job(week, "timeouts", "new" if before and not count_before else "continuing", name, sentence)
        elif (
            then
            and count_before
            and rate_drop_p_value(count_before, then.executions, 0, each.executions) < _FIXED_BELOW
        ):
            sentence = f"{one_line(each.job)} had no timeout in {executions}, after {count_before:,} the week before."
            yield _of_job(week, "timeouts", "fixed", name, sentence)


def _flakes(week: Window) -> Iterator[Finding]:
    for each in flake_ranking(week):
        if each.status == "fixed":
            what = f"has passed {formats.plural(each.clean_executions, 'time')} since its last flake"
        else:
            cost = f", which cost {formats.hours(each.gpu_hours_lost)} of GPU time" if each.gpu_hours_lost else ""
            what = f"flaked in {formats.count(each.flakes)} of {formats.plural(each.executions, 'execution')}{cost}"
        names = {"workflow": each.workflow, "job": each.job, "step": each.step}
        page = page_path(week.repository.full_name, "step", **names)
        yield Finding("flake", each.status, f"{_place(each.job, each.step)} {what}.", page, **names)


def _changes_of_speed(week: Window) -> Iterator[Finding]:
    for each in (*regressions(week), *speedups(week)):
        slower = each.after_seconds > each.before_seconds
        sentence = (
            f"{one_line(each.job)} {'slowed' if slower else 'sped up'} from {formats.duration(each.before_seconds)} "
            f"to {formats.duration(each.after_seconds)} on {each.day:%A}"
            + (f", most of all in “{one_line(each.step)}”" if each.step else "")
            + (f", from commit {each.commit[:7]}." if each.commit else ".")
        )
        name = JobName(each.workflow, each.job)
        yield _of_job(
            week, "slowdown" if slower else "speedup", "new" if slower else "fixed", name, sentence, each.step
        )


def _cache_drops(week: Window) -> Iterator[Finding]:
    for each in cache_drops(week):
        sentence = (
            f"The {each.measure.replace('_', ' ')} of {_place(each.job, each.step)} fell from "
            f"{formats.percent(each.rate_before)} to {formats.percent(each.rate_after)} on {each.since:%A}."
        )
        page = page_path(week.repository.full_name, "caches", workflow=each.workflow, job=each.job)
        yield Finding("cache_drop", "new", sentence, page, each.workflow, each.job, each.step)


def _nearing_limits(week: Window) -> Iterator[Finding]:
    for each in timeout_advice(week):
        if day := each.reaches_limit_on:
            sentence = (
                f"{one_line(each.job)} grows by {formats.duration(each.growth_seconds_per_day)} a day, and its slower "
                f"passes reach its time limit by {day.day} {day:%B}."
            )
            yield _of_job(week, "nearing_limit", "continuing", JobName(each.workflow, each.job), sentence)
