"""Counting what is stored and what is left. The fetcher keeps the counts, so that a page need not work them out."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

from django.db.models import Count, Max, Min

from ingest.base import clock
from ingest.models import Job, Kind, Repository, Run, Stage, SyncState, Task, TaskState, WorkflowFile
from ingest.store import names
from ingest.sync import queue, status, workload
from ingest.sync.follow_ups import STALE_AFTER

# Counting may take this share of the fetcher's time.
_SHARE = 0.03
_SOONEST = 1.0
_FAILURES_IN_AN_OUTAGE = 2


@dataclass(frozen=True)
class Tally:
    runs: int = 0
    stale_runs: int = 0
    logs: dict[str, int] = field(default_factory=dict)  # by LogState
    tasks: dict[str, int] = field(default_factory=dict)  # by "state kind"
    errors: dict[str, str] = field(default_factory=dict)  # one for each "state kind" that is a gap
    invalid_files: int = 0
    invalid_example: str = ""
    poll_error: str = ""  # while asking for new runs keeps failing
    oldest_run_at: int | None = None
    requests_left: int | None = None  # an estimate; version 0.1.0 made none
    requests_made: int = 0  # since nothing was last left

    def of(self, state: TaskState, *kinds: Kind) -> int:
        return sum(self.tasks.get(f"{state} {kind}", 0) for kind in kinds or Kind)

    def error(self, state: TaskState, *kinds: Kind) -> str:
        return max(self.errors.get(f"{state} {kind}", "") for kind in kinds or Kind)


def count(repository: Repository) -> Tally:
    runs, tasks = Run.objects.filter(repository=repository), Task.objects.filter(repository=repository)
    logs = Job.objects.filter(repository=repository, log_state__gt="").values_list("log_state").annotate(n=Count("*"))
    errors = tasks.filter(state__in=[TaskState.FAILED, TaskState.REFUSED]).values_list("state", "kind")
    invalid = _file_errors(repository)
    counts = Counter(
        {f"{state} {kind}": n for state, kind, n in tasks.values_list("state", "kind").annotate(n=Count("*"))}
    )
    for forgotten in SyncState.objects.filter(repository=repository).values_list("forgotten_gaps", flat=True):
        counts.update({f"{TaskState.GONE} {kind}": n for kind, n in forgotten.items()})
    return Tally(
        **runs.aggregate(runs=Count("*"), oldest_run_at=Min("created_at")),
        stale_runs=sum(at < clock.now() - STALE_AFTER for at in _unfinished_times(repository)),
        logs=dict(logs),
        tasks=dict(counts),
        errors={f"{state} {kind}": error for state, kind, error in errors.annotate(Max("error"))},
        invalid_files=len(invalid),
        invalid_example=max(invalid, default=""),
        poll_error=_poll_error(repository),
        requests_left=workload.requests_left(
            repository, {kind: counts[f"{TaskState.PENDING} {kind}"] for kind in Kind}
        ),
    )


def _poll_error(repository: Repository) -> str:
    kind = Kind.POLL if repository.github_id else Kind.REPOSITORY  # which must be known before the first poll
    failing = Task.objects.filter(repository=repository, kind=kind, key="", tries__gte=_FAILURES_IN_AN_OUTAGE)
    return failing.values_list("error", flat=True).first() or ""


def _file_errors(repository: Repository) -> list[str]:
    """The folder may also hold files that no run can have used, such as a workflow that is commented out."""
    invalid = WorkflowFile.objects.filter(repository=repository).exclude(error="")
    return [
        file.error for file in invalid if b"workflow_call" in bytes(file.content) or names.find(repository, file.path)
    ]


def _unfinished_times(repository: Repository) -> Iterable[int]:
    return Run.objects.filter(repository=repository).exclude(status="completed").values_list("updated_at", flat=True)


def write(repository_id: int, requests: int = 0) -> None:
    """With the requests made since the last time."""
    for state in SyncState.objects.filter(pk=repository_id).select_related("repository"):
        rows = SyncState.objects.filter(pk=repository_id)
        counted, made = count(state.repository), (state.tally or {}).get("requests_made", 0) + requests
        rows.update(tally=asdict(replace(counted, requests_made=made if counted.requests_left else 0)))
        if not state.has_read_recent_runs and status.recent_runs_are_read(state):
            rows.update(has_read_recent_runs=True)
        if not queue.pending(state.repository).exists():
            rows.filter(stage=Stage.IDLE, error="", listed_since__lte=state.since, since=state.since).update(
                is_backfilled=True
            )


class Keeper:
    """Rewrites the tallies of the repositories that have changed, but not too often."""

    def __init__(self) -> None:
        self._changed: dict[int, int] = {}  # with the requests made for each
        self._next_at = 0.0

    def note(self, repository_ids: Iterable[int | None], requests: Mapping[int | None, int] | None = None) -> None:
        for pk in repository_ids:
            if pk is not None:
                self._changed[pk] = self._changed.get(pk, 0) + (requests or {}).get(pk, 0)

    def write(self, *, at_once: bool = False) -> None:
        began = time.monotonic()
        if at_once or began >= self._next_at:
            for pk in sorted(self._changed):
                write(pk, self._changed[pk])
            self._changed.clear()
            self._next_at = began + max((time.monotonic() - began) / _SHARE, _SOONEST)
