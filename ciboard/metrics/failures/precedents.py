"""Whose fault a failure is, judged only by what was known when it ended."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.failures.causes import INFRASTRUCTURE_CLASSES
from ciboard.metrics.failures.health import run_by_run
from ciboard.metrics.failures.widespread import (
    LEAST_OTHER_CHANGES,
    OtherFailure,
    Results,
    elsewhere_sentences,
    ended_at,
    other_failures,
    rerun_outlook,
)
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, Outcome
from ciboard.rollups.table import Row, Table
from ciboard.rollups.window import Window
from ciboard.text.formats import class_words
from ingest.base.clock import DAY

VerdictName = Literal["new", "broken_on_default_branch", "known_flaky", "infrastructure", "timeout", "unknown"]

HISTORY_DAYS = 28
_LEAST_PASSES = 3
_LATELY = 3 * DAY
# How many re-runs of similar failures it takes to overrule the class of a failure.
_TELLING_RERUNS = 4
_OWN_FAULT = {"new": True, "infrastructure": False, "known_flaky": False, "broken_on_default_branch": False}


@dataclass(frozen=True)
class Opinion:
    verdict: VerdictName | None
    evidence: list[str]
    rerun_advised: bool = False
    reruns: int = 0
    reruns_passed: int = 0
    pending: bool = False
    own_fault: bool | None = None
    widespread: bool | None = None
    failed_elsewhere: list[OtherFailure] = field(default_factory=list)


class _Branch(NamedTuple):
    """The newest run of a job on the default branch, and how many in a row failed like the one being judged."""

    commit: int
    red: bool
    alike: int


class Precedents:
    """For judging failures of some jobs. The window must reach `HISTORY_DAYS` back from each."""

    def __init__(self, window: Window, jobs: list[int]) -> None:
        table = window.executions
        self._window = window
        self._red = table.where(table["red"] & ~table["mirror"])
        self._red_ends = self._red.ends()
        self._table = table.where(np.isin(table["job"], jobs))
        self._of_job: dict[int, Results] = {}
        # In one query, rather than one for each failure that names other changes.
        window.texts(np.unique(self._table["head"][self._table["red"]]).tolist())

    def judge(self, row: Row, now: int) -> Opinion:
        """`row` is a red execution's. Only the advice on a widespread failure looks past its end, as far as `now`."""
        if row["mirror"]:
            return Opinion("unknown", ["It only reports that another job failed: see the run's verdict."])
        red, ended = self._red, ended_at(row)
        earlier = (self._red_ends <= ended) & (self._red_ends > ended - HISTORY_DAYS * DAY) & (red["id"] != row["id"])
        failure_class = CLASS_NAMES[row["failure_class"]]
        like = earlier & self._like(row)
        retried = like & _by(red["retried_at"], ended)
        reruns, passed = int(retried.sum()), int((retried & red["retry_passed"]).sum())
        flakes = int((like & red["flake"] & _by(red["flake_known_at"], ended)).sum())
        repeated = bool((like & (red["run_id"] == row["run_id"]) & (red["job"] == row["job"])).any())
        branch = self._default_branch(row, ended)
        is_flaky = flakes >= (1 if row["signature"] else 2) and 2 * max(flakes, passed) >= reruns
        results = self.results(row["job"])
        others = other_failures(self._window, results, row)
        widespread, elsewhere = len(others) >= LEAST_OTHER_CHANGES, elsewhere_sentences(others)

        verdict: VerdictName
        advised = False
        if failure_class in INFRASTRUCTURE_CLASSES:
            verdict, advised = "infrastructure", reruns < _TELLING_RERUNS or 3 * passed >= reruns
            reason = f"The kind of failure is {class_words(failure_class)}, which the code under test rarely causes."
        elif branch and branch.alike >= (2 if is_flaky or failure_class == "timeout" else 1):
            verdict, runs = "broken_on_default_branch", f"{branch.alike} runs" if branch.alike > 1 else "run"
            reason = f"The default branch's last {runs} failed in the same way, most recently {self._commit(branch)}."
        elif failure_class == "timeout":
            hung = self._looks_hung(row, ended)
            verdict, advised = "timeout", 2 * passed >= reruns if reruns else hung
            how = ", at over twice the job's usual time" if hung else ""
            reason = f"It ran past {'a step' if row['step_breach'] else 'the job'}'s time limit{how}."
        elif is_flaky:
            verdict, advised = "known_flaky", True
            times = "once" if flakes == 1 else f"{flakes} times"
            reason = f"The same failure later passed on unchanged code {times} in the {HISTORY_DAYS} days before."
        elif widespread:
            verdict, advised, reason = "unknown", True, elsewhere.pop(0)
        else:
            verdict, reason = self._new_or_unknown(row, ended, branch, like)
        evidence = [reason, *elsewhere, *self._description(row)]
        if reruns:
            evidence.append(f"After similar failures, {passed} of {reruns} re-runs passed.")
        if repeated:
            evidence.append("An earlier attempt of this run failed in the same way.")
        if widespread:
            may_help, outlook = rerun_outlook(results, row, now, needs_proof=verdict == "unknown")
            advised &= may_help
            evidence.append(outlook)
        return Opinion(
            verdict,
            evidence,
            advised and not repeated,
            reruns,
            passed,
            own_fault=False if widespread else _OWN_FAULT.get(verdict),
            widespread=widespread,
            failed_elsewhere=others,
        )

    def results(self, job: int) -> Results:
        if job not in self._of_job:
            self._of_job[job] = Results(self._table.where(self._table["job"] == job))
        return self._of_job[job]

    def _like(self, row: Row) -> Column:
        red, failure_class = self._red, CLASS_NAMES[row["failure_class"]]
        same_step = (red["job"] == row["job"]) & (red["failed_step"] == row["failed_step"])
        like: Column = (red["failure_class"] == row["failure_class"]) & (red["signature"] == row["signature"])
        if failure_class != "timeout" and not row["signature"]:
            like = same_step
        # Any job can meet a fault of the machines. A test that flakes in one job may be really broken in another.
        elif failure_class not in INFRASTRUCTURE_CLASSES:
            like &= same_step
        return like

    def _before(self, row: Row, ended: int) -> Table:
        """The job's executions in other runs that had ended by then."""
        results = self.results(row["job"])
        table, ends = results.table, results.ends
        return table.where((ends <= ended) & (ends > ended - HISTORY_DAYS * DAY) & (table["run_id"] != row["run_id"]))

    def _default_branch(self, row: Row, ended: int) -> _Branch | None:
        table = self._before(row, ended)
        stands = (table["red"] & ~_by(table["retried_at"], ended)) | (table["outcome"] == Outcome.SUCCESS)
        if row["on_default_branch"]:
            stands &= table["run_created"] <= row["run_created"]
        table = table.where(table["on_default_branch"] & stands)
        if not len(order := run_by_run(table)[::-1]):
            return None
        signatures = table["signature"][order]
        alike = table["red"][order] & (table["failed_step"][order] == row["failed_step"])
        alike &= (signatures == row["signature"]) | (signatures == 0) | (row["signature"] == 0)
        streak = len(order) if alike.all() else int(alike.argmin())
        return _Branch(int(table["commit"][order[0]]), bool(table["red"][order[0]]), streak)

    def _looks_hung(self, row: Row, ended: int) -> bool:
        """A job that is merely slow would run out of time again."""
        table = self._before(row, ended)
        passes = table["duration"][(table["outcome"] == Outcome.SUCCESS) & (table["duration"] >= 0)]
        return len(passes) >= _LEAST_PASSES and bool(row["duration"] > 2 * np.median(passes))

    def _new_or_unknown(self, row: Row, ended: int, branch: _Branch | None, like: Column) -> tuple[VerdictName, str]:
        red = self._red
        if not row["failure_class"]:
            return "unknown", "There is no log that says why it failed."
        lately = like & (self._red_ends > ended - _LATELY) & (red["job"] == row["job"]) & red["on_default_branch"]
        if not row["on_default_branch"] and lately.any():
            return "unknown", "The default branch failed in the same way recently, so this branch may lack the fix."
        if branch and branch.red:
            return "new", f"The default branch is red in this job at {self._commit(branch)}, but in another way."
        if branch:
            return "new", f"The job passed on the default branch at {self._commit(branch)}."
        table = self._before(row, ended)
        passes = int(((table["outcome"] == Outcome.SUCCESS) & (table["commit"] != row["commit"])).sum())
        if passes >= _LEAST_PASSES:
            return "new", f"The job passed {passes} times on other commits."
        return "unknown", "The job has too little history to compare with."

    def _description(self, row: Row) -> list[str]:
        texts = self._window.texts([row["failed_step"], row["signature"]])
        facts = ("The failing step is", texts[row["failed_step"]]), ("The error is", texts[row["signature"]])
        return [f'{lead} "{text}".' for lead, text in facts if text]

    def _commit(self, branch: _Branch) -> str:
        return str(commits_of(self._window)[self._window.texts([branch.commit])[branch.commit]])


def _by(times: Column, moment: int) -> Column:
    """Which of these had happened by then; 0 is never."""
    known: Column = (times > 0) & (times.astype(np.int64) <= moment)
    return known
