"""A finding's course: each piece of work that it could strike, in order, and what it did there."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ciboard.findings.flaky_tests import claimed_by_known_tests, claimed_by_tests
from ciboard.findings.ids import FixKind
from ciboard.findings.models import FindingState
from ciboard.metrics.judged import of_timeouts
from ciboard.metrics.parameters import BadParameterError
from ciboard.metrics.testcases.failing import mentions
from ciboard.metrics.what_if.forecast import Trial
from ciboard.metrics.what_if.policies import Policy
from ciboard.metrics.what_if.recorded import WorkflowReplay, is_event
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, Outcome, RestoreResult, StepResult
from ciboard.rollups.series.names import shape
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups
from ingest.base.clock import DAY
from ingest.store import names

_DAYS_OF_BASELINE = 14


@dataclass(frozen=True)
class Losses:
    """For each execution that the problem cost anything: its piece of work, the GPU-hours, and the price of one."""

    id: Column
    piece: Column
    hours: Column
    price: Column


@dataclass(frozen=True)
class Course:
    """A piece of work is a job in one run, re-runs included; for a policy, all that a workflow ran on one commit.

    `signal` is how much of the problem shows in each, and NaN where that is unknown. `unsure` is how much more there
    may be, in failures whose cause could not be read. A fix is measured by the fall in its `losses`. `forecast` is what
    a replay says that the policy would have saved there.
    """

    at: Column  # when its run was created, which fixed the code that it ran
    commit: Column
    on_default_branch: Column
    signal: Column
    unsure: Column
    losses: Losses
    forecast: Column | None

    @property
    def hours(self) -> Column:
        return np.bincount(self.losses.piece, self.losses.hours, len(self.at))

    @property
    def cost(self) -> Column | None:
        each = self.losses.hours * self.losses.price
        return None if np.isnan(each).all() else np.bincount(self.losses.piece, np.nan_to_num(each), len(self.at))


def course_of(window: Window, finding: FindingState) -> Course | None:
    """None without any work. The window is of series, and unfiltered."""
    try:
        return _policy(window, finding) if finding.policy else _BY_KIND[finding.topic.kind](window, finding)
    except BadParameterError:  # The policy's workflow or job is no longer known.
        return None


def _flaky_step(window: Window, finding: FindingState) -> Course | None:
    """A failure that nobody re-ran may be the flake too, unless its log shows another error."""
    table = _results(_of_jobs(window, finding))
    table = _where_step_ran(table, lambda steps: _has_shape(window, steps, finding.topic.subject))
    failed = table["red"] & _has_shape(window, table["failed_step"], finding.topic.subject)
    flaked = failed & table["flake"] & (table["outcome"] != Outcome.TIMEOUT)
    alike = failed & np.isin(table["signature"], [0, *table["signature"][flaked].tolist()])
    # A test that is a finding of its own is credited with its flakes.
    claimed = np.isin(table["id"], window.executions["id"][claimed_by_known_tests(window) > 0])
    unsure = alike & ~claimed & ~table["flake"] & (table["signature"] == 0)
    return _by_run(table, alike & ~claimed & ~unsure, table.gpu_hours() * (flaked & ~claimed), unsure)


def _flaky_test(window: Window, finding: FindingState) -> Course | None:
    """Its work is that of the steps in which it has flaked. A failure there whose log is unread may be its own."""
    named, ids = mentions(window), names.find(window.repository, finding.topic.subject)
    is_it = np.isin(named.test, ids)
    flaked = is_it & named.is_own_flake
    table, its_steps = _results(_up_to_date(window)), np.unique(named["failed_step"][flaked])
    table = table.where(np.isin(table["job"], named["job"][flaked]))
    table = _where_step_ran(table, lambda steps: np.isin(steps, its_steps))
    alike = np.isin(table["id"], named["id"][is_it & np.isin(named["signature"], named["signature"][flaked])])
    unread = table["red"] & ~table["log_read"] & np.isin(table["failed_step"], its_steps)
    claims = claimed_by_known_tests(window) if finding.pk else claimed_by_tests(window)
    charged = np.isin(table["id"], window.executions["id"][np.isin(claims, ids)])
    return _by_run(table, alike, table.gpu_hours() * charged, unread)


def _time_limit(window: Window, finding: FindingState) -> Course | None:
    """By the time lost, since a lower limit leaves the hangs and still returns most of their hours."""
    table = _of_jobs(window, finding)
    table = table.where(_has_result(table) | _may_be_timeout(table))
    timed_out, seconds = table["outcome"] == Outcome.TIMEOUT, np.maximum(table["duration"], 1)
    return _by_run(table, seconds * timed_out, table.gpu_hours() * timed_out, seconds * _may_be_timeout(table))


def _may_be_timeout(table: Table) -> Column:
    evidence = of_timeouts(table)
    return evidence.candidates & ~evidence.present


def _red(window: Window, finding: FindingState) -> Course | None:
    table = _results(_of_jobs(window, finding))
    table = table.where(table["on_default_branch"] & table["latest"] & ~table["mirror"])
    # A run in which only a red job's siblings got to a result shows nothing.
    created, is_open = table["run_created"], np.zeros(len(table), bool)
    for job in np.unique(table["job"][table["red"]]).tolist():
        own = np.flatnonzero(table["job"] == job)
        own = own[np.argsort(created[own], kind="stable")]
        last = np.searchsorted(created[own], created, "right") - 1
        is_gone = window.is_retired(job) & (last == len(own) - 1)
        is_open |= (last >= 0) & table["red"][own[last]] & ~is_gone
    table = table.where(~is_open | np.isin(table["run_id"], table["run_id"][table["red"]]))
    return _course(table, table["run_id"], table["red"], table.gpu_hours() * table["red"])


def _infrastructure(window: Window, finding: FindingState) -> Course | None:
    table, signatures = _results(_up_to_date(window)), names.find(window.repository, finding.topic.subject)
    table = table.where(np.isin(table["job"], table["job"][np.isin(table["signature"], signatures)]))
    struck = np.isin(table["signature"], signatures)
    unread = table["red"] & ~table["mirror"] & ~table["log_read"] & (table["signature"] == 0)
    return _by_run(table, struck, table.gpu_hours() * struck, unread)


def _lost_runners(window: Window, finding: FindingState) -> Course | None:
    table = _results(_on_pool(window, finding))
    lost = table["failure_class"] == CLASS_NAMES.index("runner_lost")
    return _by_run(table, lost, table.gpu_hours() * (lost & table["retry_passed"]))


def _sick_runner(window: Window, finding: FindingState) -> Course | None:
    """Among the work of its pools, since the usual fix takes it out of them. Its peers' failure rate is no loss."""
    table, ids = _results(window.executions), names.find(window.repository, finding.topic.subject)
    table = table.where(np.isin(table["pool"], table["pool"][np.isin(table["runner"], ids)]))
    here, failed = np.isin(table["runner"], ids), table["red"] & ~table["mirror"]
    usual = failed[~here].mean() if not here.all() else 0
    return _by_run(table, here & failed, table.gpu_hours() * here * (failed - usual))


def _slowdown(window: Window, finding: FindingState) -> Course | None:
    table, began = _passes(window, finding), finding.began_at.timestamp() if finding.began_at else 0
    before = (table["start"] < began) & (table["start"] >= began - _DAYS_OF_BASELINE * DAY)
    extra = table["duration"] - _usual(table, before)
    table, extra = table.where(slow := (table["start"] >= began) & ~np.isnan(extra)), extra[slow]
    # By run, so that work that only moved between shards evens out.
    return _course(table, table["run_id"], extra, extra * table["gpus"] / 3600)


def _cache_misses(window: Window, finding: FindingState) -> Course | None:
    """Only sampled logs tell of misses, but every pass tells of the time that they cost."""
    table, restores = _passes(window, finding), window.restores
    restores = restores.where(np.isin(restores["id"], table["id"]))
    named_by = np.where(restores["step"] > 0, restores["step"], restores["tool"])
    restores = restores.where(_has_shape(window, named_by, finding.topic.subject))
    missed = np.isin(table["id"], restores["id"][restores["result"] >= RestoreResult.MISS])
    restored = np.isin(table["id"], restores["id"])
    extra = np.nan_to_num(table["duration"] - _usual(table, restored & ~missed))
    return _by_run(table, np.where(restored, missed, np.nan), extra * table["gpus"] / 3600)


def _preparation(window: Window, finding: FindingState) -> Course | None:
    table = _passes(window, finding)
    table = table.where(table["steps_timed"])
    hours = (table["setup_seconds"] + table["build_seconds"]) * table["gpus"] / 3600
    return _by_run(table, hours, hours)


def _pool_waits(window: Window, finding: FindingState) -> Course | None:
    table = _on_pool(window, finding)
    table = table.where(table["wait"] >= 0)
    return _by_run(table, table["wait"], np.zeros(len(table)))


def _policy(window: Window, finding: FindingState) -> Course | None:
    """It is in force once a replay finds little left to save. What it returned is read from the hours really spent."""
    policy = Policy(**finding.policy or {})
    trial = Trial(replay := WorkflowReplay(window, policy.workflow), [policy], queues=False)
    saved, net = replay.by_execution(trial.saved), replay.by_execution(trial.saved + trial.besides - trial.added)
    own = np.isin(window.executions["workflow"], replay.ids)
    table = replay.executions
    course = _course(table, table["commit"], saved[own], table.gpu_hours(), forecast=net[own])
    # No policy acts on the default branch, so its commits show nothing. Their hours count: a moved job runs there.
    return course and replace(course, signal=np.where(course.on_default_branch, np.nan, course.signal))


_BY_KIND: dict[FixKind, Callable[[Window, FindingState], Course | None]] = {
    "flaky_step": _flaky_step,
    "flaky_test": _flaky_test,
    "time_limit": _time_limit,
    "red_default_branch": _red,
    "infrastructure": _infrastructure,
    "lost_runners": _lost_runners,
    "sick_runner": _sick_runner,
    "slowdown": _slowdown,
    "cache_misses": _cache_misses,
    "preparation": _preparation,
    "pool_waits": _pool_waits,
}


def _up_to_date(window: Window) -> Table:
    """A pull request runs on its merge with the base, and so gets a fix at once. Another branch may never get it."""
    table = window.executions
    return table.where(table["on_default_branch"] | ~is_event(window, table["event"], "push"))


def _of_jobs(window: Window, finding: FindingState) -> Table:
    table, topic = _up_to_date(window), finding.topic
    jobs = [job for job in np.unique(table["job"]).tolist() if topic.covers(window.series_of(job))]
    return table.where(np.isin(table["job"], jobs))


def _on_pool(window: Window, finding: FindingState) -> Table:
    table = window.executions
    return table.where(np.isin(table["pool"], names.find(window.repository, finding.topic.subject)))


def _results(table: Table) -> Table:
    return table.where(_has_result(table))


def _has_result(table: Table) -> Column:
    """One that was cancelled might have gone either way."""
    found: Column = table["red"] | (table["outcome"] == Outcome.SUCCESS)
    return found


def _where_step_ran(table: Table, is_wanted: Callable[[Column], Column]) -> Table:
    """A step that was renamed, or never reached, shows nothing."""
    steps = table.steps("step", "result")
    ran = is_wanted(steps["step"]) & (steps["result"] <= StepResult.FLAKED)
    return table.where(np.isin(np.arange(len(table)), table.step_owners()[ran]))


def _passes(window: Window, finding: FindingState) -> Table:
    table = _of_jobs(window, finding)
    return table.where((table["outcome"] == Outcome.SUCCESS) & (table["duration"] >= 0))


def _has_shape(window: Window, ids: Column, wanted: str) -> Column:
    texts = window.texts(np.unique(ids[ids > 0]).tolist())
    return np.isin(ids, [id_ for id_, text in texts.items() if shape(text) == wanted])


def _usual(table: Table, among: Column) -> Column:
    """For each execution, its job's median duration among some; NaN without any."""
    jobs = table.groups("job")
    known = (table["duration"][among & (jobs.of_row == at)] for at in range(len(jobs.keys)))
    return np.array([np.median(each) if len(each) else np.nan for each in known])[jobs.of_row]


def _by_run(table: Table, signal: Column, hours: Column, unsure: Column | None = None) -> Course | None:
    runs = np.unique(table["run_id"], return_inverse=True)[1]
    return _course(table, runs.astype(np.int64) << 32 | table["job"], signal, hours, unsure)


def _course(
    table: Table,
    keys: Column,
    signal: Column,
    hours: Column,
    unsure: Column | None = None,
    forecast: Column | None = None,
) -> Course | None:
    """Executions that share a key are one piece of work."""
    if not len(table):
        return None
    pieces = Groups(keys)
    first = pieces.first_row()
    first = first[order := np.argsort(table["run_created"][first], kind="stable")]

    def total(values: Column) -> Column:
        return np.bincount(pieces.of_row, values.astype(float))[order]

    piece, price = np.argsort(order)[pieces.of_row], table["price"] / np.maximum(table["gpus"], 1)
    return Course(
        at=table["run_created"][first].astype(np.int64),
        commit=table["commit"][first],
        on_default_branch=total(table["on_default_branch"]) > 0,
        signal=np.maximum(total(signal), 0),
        unsure=np.zeros(len(first)) if unsure is None else total(unsure),
        losses=Losses(*(column[hours != 0] for column in (table["id"], piece, hours, price))),
        forecast=None if forecast is None else total(forecast),
    )
