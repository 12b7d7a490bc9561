"""How the newest push of a pull request stands now, or stood at an earlier moment by what was known then."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from django.utils.functional import cached_property

from ciboard.metrics.failures.hindsight import RERUN_DAYS
from ciboard.metrics.failures.precedents import HISTORY_DAYS, Precedents
from ciboard.metrics.failures.verdicts import JobVerdict, job_verdicts, own_fault_now
from ciboard.metrics.failures.widespread import LEAST_OTHER_CHANGES, ended_at, other_failures
from ciboard.metrics.pulls.attempts import Attempt, attempts_of
from ciboard.metrics.pulls.listing import has_list
from ciboard.metrics.pulls.pushes import counted
from ciboard.rollups.changes import head_of
from ciboard.rollups.codes import FAILED, PASSED
from ciboard.rollups.judging.context import JobContext
from ciboard.rollups.table import Row
from ciboard.rollups.window import Filters, Naming, Window
from ingest.base import clock
from ingest.base.clock import DAY, to_date
from ingest.models import Job, Kind, PullRequest, Repository, Run, Task, TaskState
from ingest.store import bulk
from ingest.store.names import texts_of
from ingest.store.pulls import HEAD_EVENTS, pull_requests_of
from ingest.store.records import jobs_of_runs

# Where no logs show that the errors are the same. Three changes in a row often fail a check of titles, each by itself.
_LEAST_UNMATCHED_CHANGES = 5


class Change(NamedTuple):
    """A pull request's number or, where that is unknown, its head."""

    number: int | None
    head: str = ""


@dataclass(frozen=True)
class Failure:
    verdict: JobVerdict
    step: str
    error: str


@dataclass(frozen=True)
class FailedRun:
    """A run whose last finished attempt failed. `failures` lacks summary jobs, and is empty if no job says why.

    While `pending`, something is still to be read. `was_stopped` if a job of a cancelled run had not failed.
    `is_first` if no job ran in an earlier attempt: a run that waited for approval can begin at attempt 2.
    `has_uncounted` if a re-run would take along an ignored job with GPUs, whose hours are in no figure.
    """

    workflow: str
    attempt: Attempt
    failures: list[Failure]
    pending: bool
    was_stopped: bool
    is_being_rerun: bool
    is_first: bool
    has_uncounted: bool

    @property
    def id(self) -> int:
        return self.attempt.run.github_id

    @property
    def rerun_advised(self) -> bool:
        is_ready = bool(self.failures) and not (self.pending or self.is_being_rerun)
        return is_ready and all(each.verdict.rerun_advised for each in self.failures)


@dataclass(frozen=True)
class Standing:
    """By each workflow's newest run on the newest commit. `ended_at` is when the last of them finished, or 0.

    `not_run` has the workflows that last failed on an earlier commit, and have not run on this one.
    `passed` goes by the jobs that are not ignored, and `has_ignored` says whether another did not pass.
    """

    change: Change
    commit: str
    failed: list[FailedRun]
    passed: bool
    has_ignored: bool
    is_running: bool
    ended_at: int
    not_run: list[str]

    @property
    def failures(self) -> list[Failure]:
        return [each for run in self.failed for each in run.failures]


class Standings:
    """Of the pull requests with a run that has changed since a time. Runs of the merge queue are left out."""

    def __init__(self, repository: Repository, since: int) -> None:
        self.repository, self._since = repository, since
        runs = Run.objects.filter(repository=repository, event__in=HEAD_EVENTS).exclude(conclusion="skipped")
        recent = list(runs.filter(created_at__gte=since - RERUN_DAYS * DAY, updated_at__gte=since))
        self._runs = self._by_change(recent)
        commits = {run.commit for run in recent}
        current = [run for runs in self._runs.values() for run in runs if run.commit in commits]
        troubled = [run for run in current if run.attempt > 1 or run.conclusion not in ("", *PASSED)]
        jobs: dict[int, list[Job]] = defaultdict(list)
        for job in jobs_of_runs(repository, [run.github_id for run in troubled]):
            jobs[job.run_id].append(job)
        self._attempts = {run.github_id: attempts_of(run, jobs[run.github_id]) for run in current}
        self._paths = texts_of(run.workflow_id for runs in self._runs.values() for run in runs)
        suspects = {job for attempts in self._attempts.values() for each in attempts for job in each.troubled}
        self._context = JobContext(repository, troubled, [job for own in jobs.values() for job in own])
        self._verdicts = job_verdicts(
            repository, (job.github_id for job in suspects if not self._context.config(job).ignored)
        )
        numbers = bulk.among(change.number for change in self._runs if change.number)
        closed = PullRequest.objects.filter(repository=repository, number__in=numbers, closed_at__isnull=False)
        self._closed_at = dict(closed.values_list("number", "closed_at"))
        unread = Task.objects.filter(
            repository=repository, kind=Kind.JOBS, state__in=[TaskState.PENDING, TaskState.FAILED]
        )
        self._unread = {
            int(key)
            for keys in bulk.batches(str(run.github_id) for run in troubled)
            for key in unread.filter(key__in=keys).values_list("key", flat=True)
        }

    @property
    def changes(self) -> list[Change]:
        return list(self._runs)

    def attempts(self, change: Change) -> list[Attempt]:
        return [each for run in self._runs[change] for each in self._attempts.get(run.github_id, [])]

    def of(self, change: Change, moment: int | None = None) -> Standing | None:
        """Now, unless given a moment. None once it is closed, or if nothing of its newest push has changed lately."""
        at = moment or clock.now()
        runs = [run for run in self._runs[change] if run.created_at <= at]
        if not runs or runs[-1].github_id not in self._attempts:
            return None
        if (self._closed_at.get(change.number or 0) or at + 1) <= at:
            return None
        # A push whose runs were all skipped replaces the one before it too.
        commit, runs = runs[-1].commit, [run for run in runs if run.conclusion != "skipped"]
        newest = {(run.workflow_id, run.event): run for run in runs if run.commit == commit}
        earlier = {(run.workflow_id, run.event): run for run in runs if run.conclusion != "cancelled"}
        failed, results, is_running, last_end = [], [], False, 0
        for run in newest.values():
            begun = [each for each in self._attempts[run.github_id] if each.began_at <= at]
            finished = [each for each in begun if each.ended_at is not None and each.ended_at <= at]
            is_live = not finished or finished[-1] is not begun[-1]
            is_running |= is_live
            if finished:
                results.append(self._result(finished[-1]))
                last_end = max(last_end, finished[-1].ended_at or 0)
                failed.append(self._failed_run(finished[-1], moment, is_being_rerun=is_live))
        not_run = {
            self._paths[run.workflow_id]
            for key, run in earlier.items()
            if key not in newest and run.conclusion in FAILED and run.updated_at <= at
        }
        passed = bool(results) and not is_running and set(results) <= {*PASSED, "ignored"}
        failed_runs = sorted(filter(None, failed), key=lambda each: (each.workflow, each.id))
        return Standing(
            change, commit, failed_runs, passed, "ignored" in results, is_running, last_end, sorted(not_run)
        )

    @cached_property
    def window(self) -> Window:
        """Far enough back to judge every failure."""
        ends = (each.began_at for attempts in self._attempts.values() for each in attempts if each.troubled)
        first = min(self._since, min(ends, default=self._since)) // DAY - HISTORY_DAYS
        return Window(self.repository, Filters(to_date(first), clock.today()), Naming.NEWEST)

    def job_name(self, job: Job) -> tuple[str, str]:
        config = self._context.config(job)
        return config.workflow, config.job

    def _by_change(self, recent: list[Run]) -> dict[Change, list[Run]]:
        """All runs of the changes that those are of, oldest first."""
        found: list[Run] = []
        for branches in bulk.batches({run.branch for run in recent}):
            found += Run.objects.filter(
                repository=self.repository,
                branch__in=branches,
                event__in=HEAD_EVENTS,
                created_at__gte=self._since - RERUN_DAYS * DAY,
            )
        runs = sorted(counted(self.repository, found), key=lambda run: (run.created_at, run.github_id))
        numbers, with_heads = pull_requests_of(self.repository, runs), not has_list(self.repository)
        by_change = defaultdict(list)
        for run in runs:
            if number := numbers.get(run.github_id):
                by_change[Change(number)].append(run)
            elif with_heads:
                by_change[Change(None, head_of(run))].append(run)
        return {change: runs for change, runs in by_change.items() if max(r.updated_at for r in runs) >= self._since}

    def _result(self, attempt: Attempt) -> str:
        is_ignored = attempt.troubled and all(self._context.config(job).ignored for job in attempt.troubled)
        return "ignored" if is_ignored else attempt.conclusion

    def _failed_run(self, attempt: Attempt, moment: int | None, *, is_being_rerun: bool) -> FailedRun | None:
        verdicts = [self._verdicts[job.github_id] for job in attempt.troubled if job.github_id in self._verdicts]
        failures = [self._failure(each, moment) for each in verdicts if each.verdict and not each.mirror]
        if not failures and (attempt.troubled or attempt.conclusion not in FAILED):
            return None
        lacks_jobs = attempt.run.github_id in self._unread and not is_being_rerun and moment is None
        earlier = [each for each in self._attempts[attempt.run.github_id] if each.number < attempt.number]
        return FailedRun(
            self._paths[attempt.run.workflow_id],
            attempt,
            sorted(failures, key=lambda each: (each.verdict.job or "", each.verdict.id)),
            pending=lacks_jobs or any(each.pending for each in verdicts),
            was_stopped=attempt.conclusion == "cancelled" and any(not each.verdict for each in verdicts),
            is_being_rerun=is_being_rerun,
            is_first=not any(job.is_execution for each in earlier for job in each.jobs),
            has_uncounted=any(
                each.ignored and each.gpu.present for each in map(self._context.config, attempt.troubled)
            ),
        )

    def _failure(self, verdict: JobVerdict, moment: int | None) -> Failure:
        if (row := self._rows.get(verdict.id)) is None:
            return Failure(verdict, "", "")
        if moment and (verdict.since or verdict.widespread):
            # Only in these two ways does a verdict look past its failure's end.
            then = self._precedents.judge(row, moment)
            verdict = replace(verdict, rerun_advised=then.rerun_advised, evidence=then.evidence, since=None)
        others = verdict.failed_elsewhere
        if verdict.since and own_fault_now(verdict) is not verdict.own_fault:
            verdict = replace(verdict, own_fault=None, evidence=[f"It looked like a flake. {verdict.since.sentence}"])
        elif verdict.own_fault:
            verdict = self._doubted(verdict, row, moment or clock.now())
        elif verdict.verdict == "unknown" and len(others) < _LEAST_UNMATCHED_CHANGES:
            is_matched = sum(bool(each.same_error) for each in others) >= LEAST_OTHER_CHANGES
            verdict = verdict if is_matched else replace(verdict, own_fault=None)
        texts = self.window.texts([row["failed_step"], row["signature"]])
        return Failure(verdict, texts[row["failed_step"]], texts[row["signature"]])

    def _doubted(self, verdict: JobVerdict, row: Row, now: int) -> JobVerdict:
        """The first changes to meet a break are blamed for it. Others with the same error, even later, clear them."""
        results, ended = self._precedents.results(row["job"]), ended_at(row)
        passes = results.ends[results.passed & (results.ends > ended)]
        until = min(now, ended + DAY // 2, int(passes.min(initial=now + 1)) - 1)
        since = other_failures(self.window, results, row | {"start": until, "duration": 0})
        others = {each.change: each for each in (*verdict.failed_elsewhere[::-1], *since[::-1]) if each.same_error}
        if not (first := list(others.values())[:LEAST_OTHER_CHANGES]):
            return verdict
        if len(first) < LEAST_OTHER_CHANGES:
            said = "The job passed before, but this is not the only change on which it fails with this error."
            return replace(verdict, own_fault=None, evidence=[said], failed_elsewhere=first)
        said = "The job has since failed with the same error on other changes, with no pass in between."
        return replace(verdict, own_fault=False, widespread=True, evidence=[said], failed_elsewhere=first)

    @cached_property
    def _rows(self) -> dict[int, Row]:
        table = self.window.executions
        rows = table.rows(np.flatnonzero(np.isin(table["id"], list(self._verdicts)) & table["red"]))
        self.window.texts(row[column] for row in rows for column in ("failed_step", "signature"))
        return {row["id"]: row for row in rows}

    @cached_property
    def _precedents(self) -> Precedents:
        return Precedents(self.window, [row["job"] for row in self._rows.values()])
