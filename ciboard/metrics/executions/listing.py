"""The executions behind every other number."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

import numpy as np

from ciboard.metrics.caches.rates import whole_restores
from ciboard.metrics.timeouts.breaches import minutes, source_word
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, UNKNOWN, Outcome, OutcomeName, RestoreName, RestoreResult, StepResult
from ciboard.rollups.table import Row, Table
from ciboard.rollups.window import Window
from ingest.base.clock import to_datetime
from ingest.logs import LogFindings
from ingest.models import Job
from ingest.store import bulk, names
from ingest.store.pulls import HEAD_EVENTS

# In a selection, the class of failures whose log was not read.
UNREAD = "unread"
# The column that a fix adds to the table of its executions.
CHARGED = "gpu_hours_charged"
_NAMED = ("event", "branch", "head", "commit", "pool", "runner", "gpu_model", "failed_step", "signature")


@dataclass(frozen=True)
class CacheRestore:
    tool: str
    key: str | None
    result: str
    size_bytes: int | None


@dataclass(frozen=True)
class CompilerCounts:
    tool: str
    hits: int
    misses: int


@dataclass(frozen=True)
class Execution:
    """`id` is GitHub's job id. `branch` is null for a fork's. Both lists of caches are null where no log was read.

    `head` is the branch, after `OWNER/REPO:` for a fork's.
    `gpu_hours_charged` is the part of its hours that a fix counts, and null unless the list is that of a fix.
    """

    id: int
    run_id: int
    attempt: int
    workflow: str
    job: str
    series: str
    event: str
    branch: str | None
    head: str
    pull_request: int | None
    commit: str
    started_at: datetime
    outcome: OutcomeName
    timeout_inferred: bool
    duration_seconds: int | None
    wait_seconds: int | None
    pool: str
    runner: str | None
    gpu: bool
    gpu_model: str | None
    gpu_count: int | None
    gpu_hours: float | None
    gpu_hours_charged: float | None
    limit_minutes: float | None
    limit_source: str | None
    breach: bool
    step_breach: bool
    near_miss: bool
    failed_step: str | None
    failure_class: str | None
    signature: str | None
    flake: bool
    passed_in: int | None
    caches: list[CacheRestore] | None
    compiler_caches: list[CompilerCounts] | None
    html_url: str | None


@dataclass(frozen=True)
class Selection:
    """Narrows a window's executions to those behind one number. `step` keeps those in which that step failed."""

    outcome: OutcomeName | None = None
    failed: bool | None = None
    step: str | None = None
    flake: bool | None = None
    near_miss: bool | None = None
    mirror: bool | None = None
    cache_result: RestoreName | None = None
    cache_step: str | None = None
    cache_tool: str | None = None
    sampled: bool | None = None
    failure_class: str | None = None
    signature: str | None = None
    has_signature: bool | None = None
    ended_since: datetime | None = None
    ended_until: datetime | None = None
    runner: str | None = None
    commit: str | None = None
    run_id: int | None = None
    ran_as: str | None = None
    pull_request: int | None = None
    head: str | None = None
    test: str | None = None


def select(window: Window, selection: Selection) -> Table:
    table = window.executions
    if selection.outcome is not None:
        table = table.where(table["outcome"] == Outcome[selection.outcome.upper()])
    if selection.failed is not None:
        table = table.where(table.failed() == selection.failed)
    if (restores := select_restores(window, selection)) is not None:
        table = table.where(np.isin(table["id"], restores["id"]))
    if selection.has_signature is not None:
        table = table.where((table["signature"] > 0) == selection.has_signature)
    if selection.ended_since is not None:
        table = table.where(table.ends() >= selection.ended_since.timestamp())
    if selection.ended_until is not None:
        table = table.where(table.ends() <= selection.ended_until.timestamp())
    if selection.failure_class == UNREAD:
        table = table.where(table.failed() & (table["failure_class"] == 0))
    elif selection.failure_class is not None:
        codes = [code for code, name in enumerate(CLASS_NAMES) if name == selection.failure_class]
        table = table.where(np.isin(table["failure_class"], codes))
    for column in (
        "flake",
        "near_miss",
        "mirror",
        "sampled",
        "run_id",
        "pull_request",
        "signature",
        "runner",
        "commit",
    ):
        if (wanted := getattr(selection, column)) is not None:
            named = column in _NAMED
            table = table.where(np.isin(table[column], window.ids_of(wanted)) if named else table[column] == wanted)
    if selection.head is not None:
        table = table.where(lacks_number(window, table) & np.isin(table["head"], window.ids_of(selection.head)))
    if selection.ran_as is not None:
        workflows = table.groups("workflow").keys
        table = table.where(np.isin(table["ran_as"], names.find(window.repository, selection.ran_as, workflows)))
    if selection.test is not None:
        tests = window.failed_tests
        its = np.isin(tests["test"], window.ids_of(selection.test))
        table = table.where(np.isin(table["id"], tests["id"][its]))
    if selection.step is not None:
        table = table.where(table["red"])
        steps = table.steps("step", "result")
        failed = np.isin(steps["step"], window.step_ids(selection.step))
        failed &= np.isin(steps["result"], (StepResult.FAILED, StepResult.FLAKED))
        table = table.where(np.bincount(table.step_owners()[failed], minlength=len(table)) > 0)
    return table


def select_restores(window: Window, selection: Selection) -> Table | None:
    """None if the selection says nothing of restores."""
    if not (selection.cache_result or selection.cache_step or selection.cache_tool):
        return None
    table = window.restores if selection.cache_tool else whole_restores(window)
    if selection.cache_result:
        table = table.where(table["result"] == RestoreResult[selection.cache_result.upper()])
    for column, wanted in (("step", selection.cache_step), ("tool", selection.cache_tool)):
        if wanted:
            ids = [id_ for id_, text in window.texts(table.groups(column).keys).items() if text == wanted]
            table = table.where(np.isin(table[column], ids))
    return table


def lacks_number(window: Window, table: Table) -> Column:
    """The rows that are of a pull request whose number is not known."""
    events = [id_ for event in HEAD_EVENTS for id_ in window.ids_of(event)]
    found: Column = np.isin(table["event"], events) & (table["pull_request"] == 0)
    return found


def newest(window: Window, table: Table, limit: int, before: tuple[int, int] | None = None) -> list[Execution]:
    """Newest first. `before` is the start, in seconds, and the id of the last one already seen."""
    end = len(table)
    if before is not None:
        start, id_ = before
        end = int(np.count_nonzero((table["start"] < start) | ((table["start"] == start) & (table["id"] < id_))))
    return describe(window, table, np.arange(end - 1, max(end - limit, 0) - 1, -1))


def describe(window: Window, table: Table, positions: Column) -> list[Execution]:
    """The executions at some positions of a table, in that order."""
    rows = table.rows(positions)
    if (charged := table.added(CHARGED)) is not None:
        rows = [row | {CHARGED: round(hours, 4)} for row, hours in zip(rows, charged[positions].tolist(), strict=True)]
    texts = window.texts(row[column] for row in rows for column in _NAMED)
    own = [row["ran_as"] for row in rows]
    jobs = window.own_names(own)
    with_logs = bulk.among(row["id"] for row in rows if row["log_read"])
    logs = dict(
        Job.objects.filter(repository=window.repository, github_id__in=with_logs).values_list("github_id", "log")
    )
    site = window.repository.html_url
    return [
        _execution(row, jobs[job], window.series_of(job).name, texts, logs.get(row["id"]), site)
        for row, job in zip(rows, own, strict=True)
    ]


def _execution(
    row: Row, job: tuple[str, str], series: str, texts: dict[int, str], log: dict[str, Any] | None, site: str
) -> Execution:
    findings = None if log is None else LogFindings.from_json(log)
    duration = None if row["duration"] == UNKNOWN else row["duration"]
    return Execution(
        id=row["id"],
        run_id=row["run_id"],
        attempt=row["attempt"],
        workflow=job[0],
        job=job[1],
        series=series,
        event=texts[row["event"]],
        branch=texts[row["branch"]] or None,
        head=texts[row["head"]],
        pull_request=row["pull_request"] or None,
        commit=texts[row["commit"]],
        started_at=to_datetime(row["start"]),
        outcome=cast(OutcomeName, Outcome(row["outcome"]).word),
        timeout_inferred=row["inferred"],
        duration_seconds=duration,
        wait_seconds=None if row["wait"] == UNKNOWN else row["wait"],
        pool=texts[row["pool"]],
        runner=texts[row["runner"]] or None,
        gpu=row["gpus"] > 0,
        gpu_model=texts[row["gpu_model"]] or None,
        gpu_count=row["gpus"] if row["gpus"] and not row["gpus_assumed"] else None,
        gpu_hours=None if duration is None else round(duration * row["gpus"] / 3600, 4),
        gpu_hours_charged=row.get(CHARGED),
        limit_minutes=minutes(row["limit"]),
        limit_source=source_word(row["limit_source"]),
        breach=row["breach"],
        step_breach=row["step_breach"],
        near_miss=row["near_miss"],
        failed_step=texts[row["failed_step"]] or None,
        failure_class=CLASS_NAMES[row["failure_class"]],
        signature=texts[row["signature"]] or None,
        flake=row["flake"],
        passed_in=row["flake_passed_id"] or None,
        caches=None
        if findings is None
        else [CacheRestore(each.tool, each.key, each.result, each.size) for each in findings.restores],
        compiler_caches=None
        if findings is None
        else [CompilerCounts(each.tool, each.hits, each.misses) for each in findings.counters],
        html_url=f"{site}/actions/runs/{row['run_id']}/job/{row['id']}" if site else None,
    )
