"""How much of a repository's history is here, as of when, and what is known to be missing."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from django.conf import settings
from django.utils.text import capfirst

from ingest.base import clock
from ingest.base.clock import DAY, HOUR
from ingest.github import Need, cannot_reach
from ingest.github.app import reader
from ingest.models import Budget, Kind, LogState, Repository, Stage, SyncState, TaskState
from ingest.sync import sweeps
from ingest.sync.channels import allowance_of
from ingest.sync.follow_ups import STALE_AFTER
from ingest.sync.lease import budget_of
from ingest.sync.outcomes import HANDLERS
from ingest.sync.status import BACKLOG
from ingest.sync.tally import Tally, count
from ingest.work.storage import recent_write_fault

State = Literal["starting", "backfilling", "current", "stalled", "error", "gone"]
ErrorKind = Literal["unreachable", "storage", "access"]

_STALLED_AFTER = HOUR // 2
# A backfill that has stored no answer for this long, and is not waiting for the quota, is not on its way to a finish.
_STANDSTILL = 60
_USUALLY_KEPT = 90 * DAY
_WHAT = {
    Kind.JOBS: ("runs", "the jobs of runs"),
    Kind.ANNOTATIONS: ("annotations", "annotations, so timeouts are inferred and superseded jobs count as cancelled"),
    Kind.LOG: ("logs", "logs, so caches and causes of failure are not measured"),
    Kind.PULLS: ("pull_requests", "pull requests, so runs are grouped by fork and branch, with no state"),
    Kind.LISTING: ("workflow_files", "workflow files, so time limits are unknown"),
    Kind.BLOB: ("workflow_files", "workflow files, so time limits are unknown"),
}


@dataclass(frozen=True)
class Gap:
    kind: str
    count: int
    reason: str


@dataclass(frozen=True)
class Coverage:
    state: State
    as_of: datetime | None  # when GitHub was last asked for new runs
    since: date | None
    complete: bool  # all but the latest news is read and in the figures; `gaps` has what GitHub would not give
    behind: bool  # history is still to be read, whether or not the sync is at work on it
    runs_listed: int
    runs_read: int
    logs_wanted: int
    logs_read: int
    logs_left: int  # those waiting their turn; the rest of the unread are among the `gaps`
    requests_left: int  # an estimate, with those that the unread runs will call for
    requests_made: int  # since nothing was last left
    progress: float | None  # the share of those that are made; unknown until the runs are listed
    expected_finish: datetime | None
    gaps: list[Gap]
    error: str | None
    error_kind: ErrorKind | None


@dataclass(frozen=True)
class Quota:
    limit: int | None
    remaining: int | None
    resets_at: datetime | None
    paused_until: datetime | None


def stale_run_before() -> int:
    """An unfinished run whose `updated_at` is earlier than this is stuck, and no longer followed."""
    return clock.now() - STALE_AFTER


def quota(repository: Repository) -> Quota:
    """That of the token which reads it."""
    row, now = budget_of(repository.full_name), time.time()
    current = row.resets_at > now
    blocked_until = _blocked_until(row, Need.HISTORY)
    return Quota(
        limit=row.limit,
        remaining=row.remaining if current else None,
        resets_at=_moment(row.resets_at) if current else None,
        paused_until=_moment(blocked_until) if blocked_until > now else None,
    )


def coverage_of(repository: Repository) -> Coverage:
    sync, row = SyncState.objects.filter(repository=repository).first(), budget_of(repository.full_name)
    tally = Tally(**sync.tally) if sync and sync.tally else count(repository)
    error_kind, error = (None, None) if repository.is_demo else _error(sync, row, tally)
    state = "current" if repository.is_demo else _state(sync, row, tally, has_error=bool(error))
    left = tally.of(TaskState.PENDING)
    behind = not (sync and sync.is_backfilled) or left > BACKLOG
    listing = sync and sync.stage in (Stage.IDENTIFYING, Stage.POLLING, Stage.FIRST_LOOK)
    to_go, made = left if tally.requests_left is None else tally.requests_left, tally.requests_made
    unread = [TaskState.PENDING, TaskState.FAILED, TaskState.REFUSED]
    logs_open = sum(tally.of(each, Kind.LOG) for each in (*unread, TaskState.WATCHING))
    return Coverage(
        state=state,
        as_of=_moment(sync.polled_at) if sync and sync.polled_at else None,
        since=_since(repository, sync, tally) if sync else None,
        complete=repository.is_demo or not (behind or tally.of(TaskState.FAILED)),
        behind=behind and not repository.is_demo,
        runs_listed=tally.runs,
        runs_read=max(tally.runs - sum(tally.of(each, Kind.JOBS) for each in (*unread, TaskState.GONE)), 0),
        logs_wanted=sum(tally.logs.values()) + logs_open,
        logs_read=tally.logs.get(LogState.READ, 0),
        logs_left=tally.of(TaskState.PENDING, Kind.LOG),
        requests_left=to_go,
        requests_made=made,
        progress=None if listing and behind else round(made / (made + to_go), 3) if to_go else 1.0,
        expected_finish=_expected_finish(row, to_go) if state == "backfilling" and not listing else None,
        gaps=[gap for gap in _gaps(tally) if gap.count],
        error=error,
        error_kind=error_kind,
    )


def _since(repository: Repository, sync: SyncState, tally: Tally) -> date:
    """More is asked for than GitHub usually keeps. Only a run that it gave shows that it kept more."""
    if not sync.is_listed:
        return clock.to_date(sync.since // DAY)
    usual = int(repository.added_at.timestamp()) - _USUALLY_KEPT
    return clock.to_date(max(sync.since, min(usual, tally.oldest_run_at or usual)) // DAY)


def _error(sync: SyncState | None, row: Budget, tally: Tally) -> tuple[ErrorKind, str] | tuple[None, None]:
    if sync and sync.error:
        return "access", sync.error
    # Before the rest, which cannot be brought up to date while it lasts.
    if fault := recent_write_fault():
        return "storage", fault
    if row.error:
        return "access" if row.error_is_lasting else "unreachable", row.error
    if tally.poll_error:
        return "unreachable", cannot_reach(tally.poll_error)
    return None, None


def _state(sync: SyncState | None, row: Budget, tally: Tally, *, has_error: bool) -> State:
    if sync and sync.is_gone:
        return "gone"
    if has_error:
        return "error"
    if sync is None or sync.polled_at is None:
        return "starting"
    # Waiting for the quota is no stall.
    if time.time() - max(sync.polled_at, min(_blocked_until(row, Need.LIVE), time.time())) > _STALLED_AFTER:
        still_at_work = not sync.is_backfilled and time.time() - row.answered_at < HOUR
        if not still_at_work:
            return "stalled"
    return "current" if sync.is_backfilled and tally.of(TaskState.PENDING) <= BACKLOG else "backfilling"


def _blocked_until(row: Budget, need: Need) -> float:
    return allowance_of(row).blocked_until(need, settings.GITHUB_QUOTA_RESERVE_PERCENT)


def _expected_finish(row: Budget, left: int) -> datetime | None:
    """If this repository had the whole budget. With neither pace nor quota to go by there is no telling."""
    if time.time() - max(row.answered_at, _blocked_until(row, Need.HISTORY)) > _STANDSTILL:
        return None
    allowance = allowance_of(row)
    finish = allowance.history_done_at(left, settings.GITHUB_REQUESTS_PER_MINUTE, settings.GITHUB_QUOTA_RESERVE_PERCENT)
    return _moment(finish) if finish else None


def _gaps(tally: Tally) -> Iterator[Gap]:
    failed, refused, gone = TaskState.FAILED, TaskState.REFUSED, TaskState.GONE
    for kind, (name, what) in _WHAT.items():
        remedy = f"Give it the {HANDLERS[kind].permission} permission (read)."
        if kind == Kind.ANNOTATIONS:
            remedy = (
                "It needs the Checks permission, which a fine-grained token cannot have: use a classic one or an App."
            )
        if number := tally.of(refused, kind):  # since `reader` can cost a query
            yield Gap(f"{name}_refused", number, f"{capfirst(reader())} may not read {what}. {remedy}")
    for name, what, kinds in (
        ("lists", "lists of runs, so runs may be missing", sweeps.KINDS),
        ("pull_requests", "the list of pull requests", [Kind.PULLS]),
        ("runs", "the jobs of these runs", [Kind.JOBS, Kind.COUNT]),
        (
            "details",
            "these logs, annotations, files or caches",
            [Kind.LOG, Kind.ANNOTATIONS, Kind.LISTING, Kind.BLOB, Kind.PIN, Kind.CODE_OWNERS, Kind.CACHES],
        ),
    ):
        reason = f"Could not read {what} ({tally.error(failed, *kinds)}). They will be tried again."
        yield Gap(f"{name}_failed", tally.of(failed, *kinds), reason)
    yield Gap("runs_unlisted", tally.of(gone, Kind.WALK), "GitHub's search left runs out, beyond its newest 40,000.")
    yield Gap("runs_deleted", tally.of(gone, Kind.JOBS), "GitHub deleted these runs before their jobs were read.")
    yield Gap("runs_stale", tally.stale_runs, "These runs never finished, and have not changed for a week.")
    yield Gap("annotations_missing", tally.of(gone, Kind.ANNOTATIONS), "GitHub no longer has these jobs' annotations.")
    yield Gap("logs_expired", tally.logs.get(LogState.EXPIRED, 0), "These logs expired before they were read.")
    yield Gap("logs_missing", tally.logs.get(LogState.MISSING, 0), "GitHub has no log for these jobs.")
    yield Gap("logs_not_ready", tally.of(TaskState.WATCHING, Kind.LOG), "GitHub does not have these jobs' logs yet.")
    reason = "The workflow files of these commits are gone, or in a repository that the token cannot read."
    yield Gap("workflow_files_missing", tally.of(gone, Kind.LISTING, Kind.BLOB), reason)
    reason = f"These versions of workflow files cannot be read. One of them: {tally.invalid_example}"
    yield Gap("workflow_files_invalid", tally.invalid_files, reason)


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds), UTC)
