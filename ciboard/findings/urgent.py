"""What cannot wait a week: a job that fails for everybody, a sick runner, a backed-up pool, a stalled sync."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal

import numpy as np

from ciboard.findings.ids import finding_id
from ciboard.findings.standing import pool_id, red_id, runner_id, set_aside, split_red
from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.health import RedJob, deciding_executions, health
from ciboard.metrics.failures.outages import outages
from ciboard.metrics.flakiness.rates import flakiness
from ciboard.metrics.runners.live import known_until
from ciboard.metrics.runners.pools import pool_queues
from ciboard.metrics.runners.suspects import Runner, fleet, runners
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.coverage import Coverage, coverage, failed_days, is_being_built
from ciboard.rollups.series.catalog import Series
from ciboard.rollups.window import Filters, JobName, Naming, Window
from ciboard.stats.groups import Groups
from ciboard.text import formats
from ciboard.text.names import shorten
from ciboard.text.paths import page_path
from ciboard.text.untrusted import one_line
from ingest.base import clock
from ingest.base.clock import DAY, HOUR, to_datetime
from ingest.models import Repository, SyncState
from ingest.sync.status import recent_runs_are_read

ConditionKind = Literal["red_job", "widespread_failure", "sick_runner", "backed_up_pool", "stalled_sync"]
# A kind, a workflow (or nothing) and a name; for a job, its series' key, which outlasts a change of name.
Key = tuple[ConditionKind, str, str]

_DAYS = 8
_STALLED_AFTER = HOUR // 2
_CLEAN_PASSES = 20
# Well short of what makes a pool backed up, so that a borderline pool's alert does not flap.
_SHORT_WAIT, _SHORT_QUEUE = HOUR // 4, 1


@dataclass(frozen=True)
class Condition:
    """`name` is the job's, runner's or pool's, and empty for the sync. `last_at` dates the newest evidence for it.

    A job has its newest name, and `series` its name for people. `id` stays the same when those change.
    """

    kind: ConditionKind
    workflow: str | None
    name: str
    sentence: str
    last_at: datetime
    page: str
    id: str
    series: str | None = None


@dataclass
class Survey:
    """`well` has what was seen to be in order, and when. Of anything in neither, nothing is known."""

    holding: dict[Key, Condition] = field(default_factory=dict)
    well: dict[Key, int] = field(default_factory=dict)
    aside: set[str] = field(default_factory=set)  # the ids of findings that call for no alert

    def holds(self, kind: ConditionKind, name: str, sentence: str, last_at: datetime, page: str) -> None:
        """For a condition that is of no job."""
        self.holding[kind, "", name] = Condition(kind, None, name, sentence, last_at, page, finding_id(kind, name))


def urgent(repository: Repository) -> list[Condition]:
    """The conditions that hold now. Until the newest week is read and in the figures, only a stalled sync can."""
    return list(survey(repository).holding.values())


def survey(repository: Repository) -> Survey:
    found, known = Survey(aside=set_aside(repository)), coverage(repository)
    # Every condition rests on the last 24 hours, whose figures may then hide a recovery.
    failed = [day for day in (failed_days(repository) if known.days_failed else ()) if (clock.today() - day).days <= 1]
    _look_at_sync(found, repository, known, failed)
    window = Window(repository, Filters.last(_DAYS), Naming.SERIES)
    is_read = all(map(recent_runs_are_read, SyncState.objects.filter(repository=repository)))
    if known.state in ("current", "backfilling") and is_read and not failed and not is_being_built(window):
        _look_at_branch(found, window)
        _look_at_changes(found, window)
        _look_at_runners(found, window)
        _look_at_pools(found, window)
    return found


def green_jobs(window: Window, red: list[RedJob]) -> dict[JobName, int]:
    """The jobs that ran on the default branch and are not among its `red` ones, with when each last ended."""
    table = deciding_executions(window)
    ends = _latest_by(table["job"], table.ends())
    names, are_red = window.job_names(ends), {(each.workflow, each.job) for each in red}
    return {names[job]: end for job, end in ends.items() if names[job] not in are_red and not window.is_retired(job)}


def red_sentence(window: Window, job: RedJob) -> str:
    runs = f"{'at least ' if job.open_ended else ''}{formats.plural(job.streak, 'run')}"
    step = f", in “{one_line(job.step)}”" if job.step else ""
    commit = "" if job.open_ended else f", since commit {commits_of(window)[job.first_bad_commit]}"
    branch = one_line(window.repository.default_branch)
    last = f"It last ran on {formats.day(job.last_red_at)} at {job.last_red_at:%H:%M} UTC."
    return f"{job_label(window, job.job)} has been red on {branch} for {runs}{step}{commit}. {last}"


def runner_sentence(runner: Runner) -> str:
    return (
        f"Runner {one_line(runner.runner)} failed {runner.failures:,} of {runner.executions:,} executions, where "
        f"other runners would fail about {runner.expected_failures or 0:,.1f}{cause_clause(runner.main_cause)}."
    )


def cause_clause(failure_class: str | None) -> str:
    return "" if failure_class in (None, "other") else f" (main cause: {formats.class_words(failure_class)})"


def stall_sentence(known: Coverage) -> str:
    last = f"was last read on {known.as_of:%Y-%m-%d at %H:%M} UTC" if known.as_of else "has not been read yet"
    remedy = one_line(known.error, 300) if known.error else "Run “ciboard doctor” to find out why."
    return f"The sync has stalled: GitHub {last}, and nothing later is known. {remedy}"


def _look_at_sync(found: Survey, repository: Repository, known: Coverage, failed: list[date]) -> None:
    last_at, page = known.as_of or repository.added_at, page_path(repository.full_name, "data")
    if failed:
        cause = f"The figures of {failed[0]} could not be calculated, so nothing is judged."
        found.holds("stalled_sync", "", f"{cause} ciboard's log has the cause.", last_at, page)
    elif known.state in ("current", "backfilling"):
        found.well["stalled_sync", "", ""] = int(last_at.timestamp())
    elif clock.now() - last_at.timestamp() > _STALLED_AFTER:
        found.holds("stalled_sync", "", stall_sentence(known), last_at, page)


def _look_at_branch(found: Survey, window: Window) -> None:
    red, repository = health(window), window.repository
    found.well |= {_red_key(window.series_called(name)): end for name, end in green_jobs(window, red).items()}
    loud = split_red(window, red)[0]
    recent = [each for each in loud if not each.mirror and each.last_red_at.timestamp() > clock.now() - DAY]
    flaky = _flaky_steps(window, {JobName(each.workflow, each.job) for each in recent if each.streak <= 1})
    commits_of(window).load(each.first_bad_commit for each in recent if not each.open_ended)
    for each in recent:
        if each.streak > 1 or (each.workflow, each.job, each.step) not in flaky:
            sentence = red_sentence(window, each)
            page = page_path(repository.full_name, "execution", each.execution_id)
            series = window.series_called(JobName(each.workflow, each.job))
            id_ = red_id(series)
            found.holding[_red_key(series)] = Condition(
                "red_job", each.workflow, series.newest_name, sentence, each.last_red_at, page, id_, series.name
            )


def _flaky_steps(window: Window, jobs: set[JobName]) -> set[tuple[str, str, str]]:
    if not jobs:
        return set()
    table = window.executions
    ids = [id_ for id_, name in window.job_names(table.groups("job").keys).items() if name in jobs]
    steps = flakiness(window.narrowed(np.isin(table["job"], ids)))
    return {(each.workflow, each.job, each.step) for each in steps if each.flakes}


def _red_key(series: Series) -> Key:
    return "red_job", series.workflow, series.key


def _look_at_changes(found: Survey, window: Window) -> None:
    table = window.executions
    passed = table.where(table["outcome"] == Outcome.SUCCESS)
    for job, end in _latest_by(passed["job"], passed.ends()).items():
        if series := window.catalog.of_job.get(job):
            found.well["widespread_failure", series.workflow, series.key] = end
    for each in outages(window):
        series = window.series_called(JobName(each.workflow, each.job))
        if _red_key(series) in found.holding or red_id(series) in found.aside:
            continue
        sentence = (
            f"{job_label(window, each.job)} has failed in “{one_line(each.step)}” on {each.changes:,} different "
            f"changes within a day, with no pass in between. It last failed on {formats.day(each.last_failed_at)} at "
            f"{each.last_failed_at:%H:%M} UTC."
        )
        found.holding["widespread_failure", series.workflow, series.key] = Condition(
            "widespread_failure",
            each.workflow,
            series.newest_name,
            sentence,
            each.last_failed_at,
            page_path(window.repository.full_name, "execution", each.execution_id),
            finding_id("widespread_failure", each.workflow, series.key, None),
            series.name,
        )


def _look_at_runners(found: Survey, window: Window) -> None:
    table, machines = window.executions, fleet(window)
    groups, outcome = machines.groups, table["outcome"]
    last_failure = groups.last_row((outcome == Outcome.FAILURE) | (outcome == Outcome.TIMEOUT))
    clean = groups.count((outcome == Outcome.SUCCESS) & (np.arange(len(table)) > last_failure[groups.of_row]))
    passes, ends = dict(zip(map(machines.names.get, groups.keys), clean, strict=True)), table.ends()
    failed_at = dict(zip(map(machines.names.get, groups.keys), ends[last_failure].tolist(), strict=True))
    period = {"since": window.filters.since, "until": window.filters.until}
    for each in runners(window):
        if passes[each.runner] >= _CLEAN_PASSES:
            found.well["sick_runner", "", each.runner] = int(each.last_seen_at.timestamp())
        elif runner_id(each.runner) in found.aside:
            continue
        elif each.suspect and failed_at[each.runner] > clock.now() - DAY:
            page = page_path(window.repository.full_name, "executions", runner=each.runner, failed=True, **period)
            last_at = to_datetime(failed_at[each.runner])
            found.holds("sick_runner", each.runner, runner_sentence(each), last_at, page)


def _look_at_pools(found: Survey, window: Window) -> None:
    table, as_of = window.executions, known_until(window.repository)
    # A pool with no recent execution has no runner group in its name, so look it up by its labels too.
    starts = _latest_by(table["labels"], table["start"]) | _latest_by(table["pool"], table["start"])
    names = window.texts(starts)
    picked_up = {names[id_]: start for id_, start in starts.items()}
    every = pool_queues(window)
    for each in every:
        if each.running_now:
            picked_up[each.pool] = as_of
        if each.waiting_now > _SHORT_QUEUE and (each.oldest_queued_seconds or 0) >= _SHORT_WAIT:
            picked_up.pop(each.pool, None)
        if each.backed_up and pool_id(each.pool) not in found.aside:
            name = shorten(each.pool, (other.pool for other in every))
            sentence = (
                f"Pool {name} is backed up: {formats.plural(each.waiting_now, 'job')} waiting, the "
                f"oldest for {formats.duration(each.oldest_queued_seconds)}, and {each.running_now:,} running."
            )
            page = page_path(window.repository.full_name, "pools")
            found.holds("backed_up_pool", each.pool, sentence, to_datetime(as_of), page)
    # A queue also empties when GitHub gives up on its jobs, so only a job that started shows that a pool has recovered.
    found.well |= {("backed_up_pool", "", pool): start for pool, start in picked_up.items()}


def _latest_by(ids: Column, moments: Column) -> dict[int, int]:
    groups = Groups(ids)
    latest = np.zeros(len(groups.keys), np.int64)
    np.maximum.at(latest, groups.of_row, moments.astype(np.int64))
    return dict(zip(groups.keys, latest.tolist(), strict=True))
