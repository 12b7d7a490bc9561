"""How pushes ended, and how long they took."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import FAILED, Outcome
from ciboard.rollups.table import Table
from ciboard.stats.groups import Groups, pair
from ingest.models import Repository, Run
from ingest.store.active_rules import rules_for
from ingest.store.names import texts_of
from ingest.sync.coverage import stale_run_before

Result = Literal["passed", "failed", "running", "cancelled"]

_PASSED = {"success", "neutral"}


@dataclass(frozen=True)
class Ending:
    """`failing` has the ids of the red executions that no later one of their series has replaced.

    `unexplained` has those of the runs that failed with no job that says why, as with a broken workflow file.
    """

    result: Result | None
    wait_seconds: int | None
    failing: list[int]
    unexplained: list[int]


def counted(repository: Repository, runs: Iterable[Run]) -> list[Run]:
    """Without those of ignored workflows."""
    runs, rules = list(runs), rules_for(repository)
    paths = texts_of(run.workflow_id for run in runs)
    return [run for run in runs if not rules.ignores_workflow(paths[run.workflow_id])]


def is_live(run: Run) -> bool:
    return run.status != "completed" and run.updated_at >= stale_run_before()


def endings(pushes: Sequence[Sequence[Run]], table: Table) -> list[Ending]:
    """Each push is a list of runs. The table may hold other runs' executions too, and names jobs by series.

    The wait is that of the longest first attempt, so a run that a label starts hours later does not stretch it.
    """
    table, places = of_pushes(pushes, table)
    last = Groups(pair(places, table["job"])).last_row(table["red"] | (table["outcome"] == Outcome.SUCCESS))
    last = last[last >= 0]
    # A run passes in spite of a job that may fail.
    last = last[~np.isin(table["run_id"][last], [id_ for runs in pushes for id_ in _of_passed_workflows(runs)])]
    explained = set(table["run_id"][table["red"] & ~table["mirror"]].tolist())
    failing: list[list[int]] = [[] for _ in pushes]
    for row in last[table["red"][last]].tolist():
        failing[places[row]].append(int(table["id"][row]))
    waits, first = np.full(len(pushes), -1), table["attempt"] == 1
    np.maximum.at(waits, places[first], (table.ends() - table["run_created"])[first])
    found = []
    for runs, reds, wait in zip(pushes, failing, waits.tolist(), strict=True):
        result = _result(runs)
        is_timed = result in ("passed", "failed") and wait >= 0 and not any(map(is_live, runs))
        failed = {run.github_id for run in _newest(runs) if run.conclusion in FAILED}
        # A timeout leaves its run cancelled.
        found.append(Ending("failed" if reds else result, wait if is_timed else None, reds, sorted(failed - explained)))
    return found


def of_pushes(pushes: Sequence[Sequence[Run]], table: Table) -> tuple[Table, Column]:
    """Their executions, and the position of each one's push."""
    push_of_run = {run.github_id: at for at, runs in enumerate(pushes) for run in runs}
    table = table.where(np.isin(table["run_id"], list(push_of_run)))
    runs = table.groups("run_id")
    return table, runs.spread(np.array([push_of_run[id_] for id_ in runs.keys], np.int64))


def _newest(runs: Sequence[Run]) -> list[Run]:
    """Each workflow's newest run that was not skipped."""
    ran = sorted((run for run in runs if run.conclusion != "skipped"), key=lambda run: (run.created_at, run.github_id))
    return list({(run.workflow_id, run.event): run for run in ran}.values())


def _of_passed_workflows(runs: Sequence[Run]) -> list[int]:
    passed = {(run.workflow_id, run.event) for run in _newest(runs) if run.conclusion in _PASSED}
    return [run.github_id for run in runs if (run.workflow_id, run.event) in passed]


def _result(runs: Sequence[Run]) -> Result | None:
    """None while a run waits for an approval, or none ran."""
    newest = _newest(runs)
    conclusions = {run.conclusion for run in newest}
    if conclusions.intersection(FAILED):
        return "failed"
    if any(map(is_live, newest)):
        return "running"
    if "cancelled" in conclusions:
        return "cancelled"
    return "passed" if conclusions and conclusions <= _PASSED else None
