"""What has happened since a failure, and so whether a re-run can still help."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, NamedTuple

import numpy as np

from ciboard.metrics.failures.precedents import Opinion
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.judging.context import JobContext
from ciboard.rollups.table import Row, Table
from ciboard.rollups.window import Window
from ciboard.text.formats import plural
from ingest.base import clock
from ingest.base.clock import DAY
from ingest.models import Job, PullRequest, Run
from ingest.store import bulk
from ingest.store.records import jobs_of_runs

# GitHub refuses to re-run an older run.
RERUN_DAYS = 30
_ORDER = ("run_created", "run_id", "attempt")

Development = Literal["passed", "stayed_red", "rerun", "superseded", "closed", "too_old"]


@dataclass(frozen=True)
class Since:
    """What has happened since a failure that makes a re-run pointless."""

    kind: Development
    sentence: str


class _Result(NamedTuple):
    """A flake in the failure's step counts as passed."""

    place: tuple[int, ...]
    passed: bool
    alike: bool


class Hindsight:
    """For failures of some jobs. The window must reach `RERUN_DAYS` on from each, or to today."""

    def __init__(self, window: Window, context: JobContext, jobs: list[int]) -> None:
        self._window, self._runs = window, context.runs
        self._table = window.executions.where(np.isin(window.executions["job"], jobs))
        pulls = PullRequest.objects.filter(repository=window.repository, closed_at__isnull=False)
        numbers = bulk.among(np.unique(self._table["pull_request"]).tolist())
        self._closed = set(pulls.filter(number__in=numbers).values_list("number", flat=True))
        # From the records, not the rollups: a re-run counts from the moment that it is queued.
        self._attempts: dict[tuple[int, int], int] = {}
        for job in jobs_of_runs(window.repository, {id_ for id_, run in self._runs.items() if run.attempt > 1}):
            if not job.is_copy:
                key = job.run_id, job.name_id
                self._attempts[key] = max(job.attempt, self._attempts.get(key, 0))

    def review(self, job: Job, row: Row, opinion: Opinion) -> tuple[Opinion, Since | None]:
        """The opinion of the time, with advice that holds now."""
        if (since := self._since(job, row, opinion)) is None:
            return opinion, None
        return replace(opinion, rerun_advised=False, evidence=[*opinion.evidence, since.sentence]), since

    def _since(self, job: Job, row: Row, opinion: Opinion) -> Since | None:
        run, (before, later) = self._runs[job.run_id], self._around(row)
        if row["retry_passed"]:
            return Since("passed", "It has since been re-run, and passed.")
        if row["flake"]:
            return Since("passed", "The same step has since passed on the same code.")
        matters = opinion.verdict == "known_flaky" or (opinion.rerun_advised and not row["retried_at"])
        if matters and (reds := _stayed_red(before, later)):
            times = "once more" if reds == 1 else f"{plural(reds, 'more time')} in a row"
            return Since("stayed_red", f"The job has since failed in the same way {times}.")
        if row["retried_at"]:
            return Since("rerun", "It has since been re-run, and failed again.")
        if self._attempts.get((job.run_id, job.name_id), 0) > job.attempt:
            return Since("rerun", "It has already been re-run.")
        if run.attempt > job.attempt and run.status != "completed":
            return Since("rerun", "Its run is being re-run now.")
        return self._overtaken(run, row, later) if opinion.rerun_advised else None

    def _overtaken(self, run: Run, row: Row, later: list[_Result]) -> Since | None:
        if row["pull_request"] in self._closed:
            return Since("closed", "Its pull request has since been merged or closed.")
        if later:
            return Since("superseded", "The job has since run again on this branch, in a newer run.")
        # On the default branch a newer commit is not enough: it may never run this job.
        if row["head"] and not row["on_default_branch"]:
            runs = self._window.runs
            newer = (runs["run_created"] > row["run_created"]) & (runs["commit"] != row["commit"])
            if (
                newer & (runs["head"] == row["head"]) & (runs["event"] == row["event"]) & ~_other_pull(runs, row)
            ).any():
                return Since("superseded", "Its branch has since moved on to a newer commit.")
        if clock.now() - run.created_at > RERUN_DAYS * DAY:
            return Since("too_old", f"GitHub does not re-run a run after {RERUN_DAYS} days.")
        return None

    def _around(self, row: Row) -> tuple[list[_Result], list[_Result]]:
        """The job's results on the same branch before this failure and after it, by run and then attempt."""
        table = self._table.where(self._table["job"] == row["job"])
        branch = (table["head"] == row["head"]) & (table["on_default_branch"] == row["on_default_branch"])
        table = table.where(branch & ~_other_pull(table, row) & (table["red"] | (table["outcome"] == Outcome.SUCCESS)))
        same_step, signatures = table["failed_step"] == row["failed_step"], table["signature"]
        alike = same_step & ((signatures == row["signature"]) | (signatures == 0) | (row["signature"] == 0))
        passed = ~table["red"] | (same_step & table["flake"])
        places = zip(*(table[column].tolist() for column in _ORDER), strict=True)
        results = sorted(map(_Result, places, passed.tolist(), alike.tolist()))
        own = tuple(row[column] for column in _ORDER)
        return [each for each in results if each.place < own], [each for each in results if each.place > own]


def _other_pull(table: Table, row: Row) -> Column:
    """One branch can have several pull requests, and deleted forks cannot be told apart by name."""
    other: Column = (table["pull_request"] != row["pull_request"]) & (table["pull_request"] > 0)
    other &= row["pull_request"] > 0
    return other


def _stayed_red(before: list[_Result], later: list[_Result]) -> int:
    """How often it failed in the same way before its next pass. 0 for two reds and then a pass, as a flake may give."""
    earlier, reds = (
        sum(each.alike for each in takewhile(lambda each: not each.passed, side)) for side in (before[::-1], later)
    )
    return 0 if earlier + reds < 2 and any(each.passed for each in later) else reds
