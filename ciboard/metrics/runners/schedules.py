"""Scheduled workflows that have stopped running. GitHub switches them off after 60 idle days, among other ways."""

from dataclasses import dataclass
from datetime import datetime
from statistics import median

import numpy as np

from ciboard.metrics.runners.live import known_until
from ciboard.rollups.coverage import is_backfilling
from ciboard.rollups.spans import at_least, end_of
from ciboard.rollups.window import Window
from ingest.base import clock
from ingest.base.clock import DAY, HOUR, to_datetime
from ingest.models import Repository, Run, WorkflowFile
from ingest.store import bulk
from ingest.store.definitions import Definitions, FileRef
from ingest.workflows import WorkflowError, parse_workflow

_HISTORY_DAYS = 60
_LEAST_RUNS = 3
# Long enough to have seen the pause of a schedule that skips nights, and of one that may skip days.
_LEAST_SPAN = 36 * HOUR
_LEAST_SPAN_BY_DAY = 7 * DAY
_GRACE = 2 * HOUR
_BEHIND_AFTER = 6 * HOUR


@dataclass(frozen=True)
class SilentSchedule:
    """`usual_gap_seconds` is the median time between its `runs`. `crons` is null where its file could not be read."""

    workflow: str
    runs: int
    last_run_at: datetime
    last_run_id: int
    usual_gap_seconds: int
    silent_seconds: int
    crons: list[str] | None


def silent_schedules(window: Window) -> list[SilentSchedule]:
    """Those silent for twice their longest gap and two hours, as of the window's end. Longest silence first."""
    repository, end = window.repository, min(end_of(window), clock.now())
    as_of = min(known_until(repository), end)
    if end - as_of > _BEHIND_AFTER or is_backfilling(repository):
        return []
    history = at_least(window, _HISTORY_DAYS)
    # A run counts even if none of its jobs passes the filters.
    runs = history.changed(gpu=None, job=None, series=None, pool=None).runs
    scheduled = runs.where(np.isin(runs["event"], window.ids_of("schedule")))
    workflows = scheduled.groups("workflow")
    order = np.lexsort((scheduled["run_created"], workflows.of_row))
    times, ids, paths = scheduled["run_created"][order], scheduled["run_id"][order], window.texts(workflows.keys)
    overdue = []
    for workflow, count, stop in zip(workflows.keys, workflows.count(), np.cumsum(workflows.count()), strict=True):
        gaps, last = np.diff(times[stop - count : stop].astype(np.int64)), int(times[stop - 1])
        if count < _LEAST_RUNS or gaps.sum() < _LEAST_SPAN or as_of - last <= 2 * gaps.max() + _GRACE:
            continue
        if workflow in history.runs["workflow"]:
            overdue.append((paths[workflow], count, last, int(ids[stop - 1]), gaps.tolist()))
    if not overdue:
        return []

    newest = _newest_run_id(history)
    files = _Files(repository, [newest, *(run_id for *_, run_id, _ in overdue)])
    rows = []
    for path, count, last, run_id, gaps in overdue:
        then, now = files.crons(run_id, path), files.crons(newest, path)
        if sum(gaps) < _LEAST_SPAN_BY_DAY and not (then and all(cron.endswith(" * * *") for cron in then)):
            continue
        # Skip a schedule that was removed, or that was changed, since its new usual gap is not known yet.
        if now is None or (now and then in (None, now)):
            rows.append(SilentSchedule(path, count, to_datetime(last), run_id, int(median(gaps)), as_of - last, now))
    return sorted(rows, key=lambda row: (-row.silent_seconds, row.workflow))


def _newest_run_id(window: Window) -> int:
    """Of the default branch, or 0."""
    runs = window.unfiltered().runs
    runs = runs.where(runs["on_default_branch"])
    return int(runs["run_id"][runs["run_created"].argmax()]) if len(runs) else 0


class _Files:
    def __init__(self, repository: Repository, run_ids: list[int]) -> None:
        runs = list(Run.objects.filter(repository=repository, github_id__in=bulk.among(run_ids)))
        self._repository, self._definitions = repository, Definitions(repository, runs)
        self._refs = {run.github_id: run.workflow_ref for run in runs}

    def crons(self, run_id: int, path: str) -> list[str] | None:
        """Those of a workflow at a run's commit: none if the file is gone, None if it cannot be read."""
        file = FileRef("", self._refs.get(run_id, ""), path)
        if not self._definitions.is_listed(file):
            return None
        if (sha := self._definitions.sha_of(file)) is None:
            return []
        stored = WorkflowFile.objects.filter(repository=self._repository, sha=sha).first()
        try:
            return list(parse_workflow(bytes(stored.content), path).crons) if stored else None
        except WorkflowError:
            return None
