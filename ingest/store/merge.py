"""Combining two reports of one run or job so that the order in which they came does not matter."""

import copy
import json
from collections import defaultdict
from collections.abc import Iterable

from ingest.base.clock import DAY
from ingest.models import Job, Repository, Run
from ingest.models.steps import StepState, unpack_steps
from ingest.store.names import intern, texts_of

RUN_FIELDS = [field.attname for field in Run._meta.concrete_fields if not field.primary_key]
# The rest of a job's columns hold what its annotations and log said.
JOB_FIELDS = [
    *("run_id", "attempt", "name_id", "status", "conclusion", "created_at", "started_at", "completed_at", "day"),
    *("labels_id", "group_id", "runner_id", "steps", "is_copy", "node_id"),
]

_PROGRESS = {"requested": 1, "pending": 2, "waiting": 3, "queued": 4, "in_progress": 5, "completed": 6}


def merge_runs(repository: Repository, known: Run, new: Run) -> Run:
    merged = copy.copy(max(known, new, key=_run_progress))
    # An attempt's own object carries that attempt's creation time, not the run's.
    merged.created_at = min(known.created_at, new.created_at)
    merged.attempt_starts = known.attempt_starts | {
        attempt: max(start, known.attempt_starts.get(attempt, 0)) for attempt, start in new.attempt_starts.items()
    }
    merged.workflow_ref = known.workflow_ref or new.workflow_ref
    merged.merge_commit = max(known.merge_commit, new.merge_commit)
    merged.commit_title = max(known.commit_title, new.commit_title)
    merged.committed_at = known.committed_at or new.committed_at
    merged.pull_request = known.pull_request or new.pull_request
    merged.suite_node_id = merged.suite_node_id or known.suite_node_id or new.suite_node_id
    merged.called_id = _merge_calls(repository, known.called_id, new.called_id)
    return merged


def merge_jobs(known: Job, new: Job) -> Job:
    merged = copy.copy(known)
    newer = max(known, new, key=_job_progress)
    for name in JOB_FIELDS:
        setattr(merged, name, getattr(newer, name))
    merged.node_id = known.node_id or new.node_id
    # GitHub drops the steps of old jobs, so steps are kept by their own progress.
    merged.steps = max(bytes(known.steps), bytes(new.steps), key=_step_progress)
    if start := merged.start:
        merged.day = start // DAY
    return merged


def settle_jobs(jobs: Iterable[Job], run: Run | None) -> None:
    """Sets what depends on the rest of a run: which of its jobs are copies, and the day of one with no times."""
    first_attempt: dict[tuple[int, int | None, int | None], int] = defaultdict(lambda: 2**15)
    finished = [job for job in jobs if job.status == "completed"]
    for job in finished:
        key = job.name_id, job.started_at, job.completed_at
        first_attempt[key] = min(first_attempt[key], job.attempt)
    for job in finished:
        timed = job.started_at is not None or job.completed_at is not None
        repeated = timed and first_attempt[job.name_id, job.started_at, job.completed_at] < job.attempt
        job.is_copy = repeated or _ended_before_its_attempt(job, run)
        if run and not (timed or job.created_at):
            job.day = run.created_at // DAY


def _ended_before_its_attempt(job: Job, run: Run | None) -> bool:
    """Tells a copy whose original GitHub did not list."""
    # A list shows only a run's newest attempt. A copy is created when its own attempt begins.
    began = (run.attempt_starts.get(str(job.attempt)) if run else None) or job.created_at
    if job.attempt == 1 or began is None or job.completed_at is None:
        return False
    return bool((job.started_at or 0) <= job.completed_at < began)


def _run_progress(run: Run) -> tuple[object, ...]:
    finished = run.status == "completed"
    return run.attempt, finished, run.updated_at, _PROGRESS.get(run.status, 0), run.conclusion, run.title, run.fork


def _job_progress(job: Job) -> tuple[object, ...]:
    times = job.completed_at or 0, job.started_at or 0, job.created_at or 0
    return _PROGRESS.get(job.status, 0), bool(job.conclusion), bool(job.runner_id), *times, job.conclusion


def _step_progress(packed: bytes) -> tuple[int, ...]:
    steps = unpack_steps(packed)
    finished, begun = steps["state"] > StepState.RUNNING, steps["state"] > StepState.WAITING
    return int(finished.sum()), int(begun.sum()), len(steps), int(steps["completed_at"].sum())


def _merge_calls(repository: Repository, known_id: int, new_id: int) -> int:
    if not (known_id and new_id) or known_id == new_id:
        return known_id or new_id
    texts = texts_of([known_id, new_id])
    known, new = json.loads(texts[known_id]), json.loads(texts[new_id])
    merged = json.dumps({key: known.get(key, {}) | new.get(key, {}) for key in known | new}, sort_keys=True)
    return intern(repository, [merged])[merged]
