"""The tables of the page on pools and runners."""

from typing import Any

from ciboard.metrics.fleet.capacity import CapacitySource
from ciboard.metrics.runners.live import StuckJob, WaitingJob
from ciboard.metrics.runners.never_started import NeverStarted
from ciboard.metrics.runners.pools import Pool
from ciboard.metrics.runners.schedules import SilentSchedule
from ciboard.metrics.runners.suspects import Runner
from ciboard.text import formats
from ciboard.text.formats import class_words
from ciboard.web.pages.parts.columns import NONE, count_column, duration_column, hidden, job_columns, workflow_note
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page
from ciboard.web.tables import Column, HtmlTable

_ROWS = 10
_STATE_TONES = {"no runner": "danger", "backed up": "warning", "queue": "info"}
_STUCK_REASONS = {
    "past_limit": "Running past its time limit",
    "past_usual": "Running far longer than usual",
    "queued": "Queued for over a day",
    "waiting": "Held for an approval or a concurrency group",
    "stale_run": "Never finished, and unchanged for a week",
}


def pool_name(pool: str) -> str:
    return pool or "(no labels)"


def capacity_words(capacity: int | None, source: CapacitySource | None) -> str:
    if capacity is None:
        return formats.NOT_MEASURED
    return f"{formats.plural(capacity, 'runner')} ({'declared' if source == 'declared' else 'inferred'})"


def pools(page: Page, rows: list[Pool]) -> HtmlTable[Pool]:
    def filtered(row: Pool, anchor: str = "") -> str:
        return page.link("pools", pool=row.pool) + anchor

    def forecast(row: Pool) -> str:
        return page.link("pool", pool=row.pool) if row.executions else filtered(row)

    columns: list[Column[Pool]] = [
        Column("pool", "Pool", format=pool_name, link=forecast, note=_machines),
        Column("state", "Now", _state, badge=lambda row: _STATE_TONES.get(_state(row))),
        Column(
            "waiting_now",
            "Waiting",
            link=lambda row: filtered(row, "#waiting") if row.waiting_now else None,
            numeric=True,
            note=lambda row: f"oldest {formats.duration(row.oldest_queued_seconds)}" if row.waiting_now else None,
        ),
        count_column("executions", "Executions", lambda row: row.pool and page.executions_url(pool=row.pool)),
        count_column("never_started", "Never started", lambda row: filtered(row, "#unstarted")),
        duration_column("wait_p50_seconds", "Median wait"),
        duration_column("wait_p95_seconds", "p95 wait", bar=True),
        Column(
            "another_runner_helps",
            "Another runner",
            format=lambda helps: (
                formats.NOT_MEASURED if helps is None else "would help" if helps else "saves little per job"
            ),
            note=_capacity_note,
            hint="By replaying the pool's jobs with one more runner",
        ),
        *hidden("gpu", "running_now", "capacity", "busy_share", "wait_hours", "wait_hours_with_one_more", numeric=True),
        *hidden("capacity_source", "doubt"),
    ]
    description = (
        "A pool is a runner group and its labels. A job with no runner yet counts in each that has its labels."
    )
    return HtmlTable("pools", columns, rows, page.request, title="Pools", description=description, page_size=_ROWS)


def _state(pool: Pool) -> str:
    return "no runner" if pool.dead else "backed up" if pool.backed_up else "queue" if pool.waiting_now else ""


def _machines(pool: Pool) -> str:
    runners = f"{capacity_words(pool.capacity, pool.capacity_source)}, {formats.percent(pool.busy_share)} busy"
    parts = "GPU" * pool.gpu, runners if pool.capacity else "", f"{pool.running_now:,} running" * bool(pool.running_now)
    return " · ".join(filter(None, parts))


def _capacity_note(pool: Pool) -> str:
    if pool.another_runner_helps is not None:
        return f"{formats.hours(pool.wait_hours)} of waiting → {formats.hours(pool.wait_hours_with_one_more)}"
    if pool.doubt:
        return "a replay does not match the real waits"
    return "too few executions" if pool.capacity or not pool.executions else "capacity unknown"


def runners(page: Page, rows: list[Runner]) -> HtmlTable[Runner]:
    def executions(row: Runner) -> str:
        return page.executions_url(runner=row.runner)

    columns: list[Column[Runner]] = [
        Column("runner", "Runner", link=executions, note=lambda row: row.pool),
        Column(
            "suspect",
            "Finding",
            text=_finding,
            badge=lambda row: "danger" if row.suspect else None,
            note=_finding_note,
        ),
        Column(
            "failures",
            "Failures",
            text=lambda row: formats.rate(row.failures, row.executions),
            link=lambda row: page.executions_url(runner=row.runner, failed=True) if row.failures else None,
            numeric=True,
            hint="Timeouts included",
        ),
        Column(
            "expected_failures",
            "Expected",
            format=lambda count: NONE if count is None else formats.count(count),
            numeric=True,
            hint="At the other runners' rate on the same jobs",
        ),
        Column("main_cause", "Main cause", format=lambda name: class_words(name) if name else NONE),
        Column(
            "slowness",
            "Relative duration",
            format=lambda ratio: NONE if ratio is None else f"{ratio:.2f}×",
            numeric=True,
            hint="Its successes, compared with other runners on the same jobs",
        ),
        Column("last_seen_at", "Last seen"),
        Column("pool", "Pool", hidden=True),
        *hidden("executions", "p_value", "busy_hours", numeric=True),
    ]
    return HtmlTable(
        "runners",
        columns,
        rows,
        page.request,
        empty="No runner ran more than one job, so none can be compared.",
        title="Runners",
        description="Those that ran more than one job. Suspects come first.",
        page_size=_ROWS,
    )


def _finding(runner: Runner) -> str:
    return "suspect" if runner.suspect else formats.NOT_MEASURED if runner.p_value is None else "normal"


def _finding_note(runner: Runner) -> str | None:
    if runner.since:
        return f"since {formats.day(runner.since)}"
    if runner.p_value is None:
        return "a new machine each time" if runner.hosted else "too little to compare"
    return None


def waiting(page: Page, rows: list[WaitingJob]) -> HtmlTable[WaitingJob]:
    columns: list[Column[WaitingJob]] = [
        *job_columns(page),
        Column("pool", "Labels", format=pool_name),
        duration_column("wait_seconds", "Waiting for", bar=True),
        _run_column(page, "run_id"),
    ]
    return HtmlTable("waiting", columns, rows, page.request, title="Waiting now", page_size=_ROWS)


def stuck(page: Page, rows: list[StuckJob]) -> HtmlTable[StuckJob]:
    columns: list[Column[StuckJob]] = [
        Column("job", "Job", is_name=True, format=lambda job: job or "The whole run", note=workflow_note),
        Column("workflow", "Workflow", hidden=True),
        Column("reason", "Why", format=_STUCK_REASONS.__getitem__, note=_stuck_note),
        duration_column("age_seconds", "For"),
        Column("pool", "Pool", format=lambda pool: pool or NONE, note=lambda row: row.runner),
        _run_column(page, "run_id"),
    ]
    return HtmlTable("stuck", columns, rows, page.request, title="Stuck", page_size=_ROWS)


def _stuck_note(job: StuckJob) -> str | None:
    if job.reason == "past_limit" and job.limit_minutes:
        return f"The limit is {formats.duration(60 * job.limit_minutes)}"
    return f"95% of passes take {formats.duration(job.usual_seconds)} or less" if job.usual_seconds else None


def silent(page: Page, rows: list[SilentSchedule]) -> HtmlTable[SilentSchedule]:
    columns: list[Column[SilentSchedule]] = [
        Column("workflow", "Workflow", format=workflow_label, note=lambda row: "; ".join(row.crons or ())),
        duration_column("usual_gap_seconds", "Usually every"),
        duration_column("silent_seconds", "No run for"),
        _run_column(page, "last_run_id", "Last run"),
    ]
    description = "GitHub switches a schedule off after 60 days without activity in a public repository."
    return HtmlTable(
        "silent", columns, rows, page.request, title="Schedules that stopped running", description=description
    )


def unstarted(page: Page, rows: list[NeverStarted]) -> HtmlTable[NeverStarted]:
    columns: list[Column[NeverStarted]] = [
        Column("job", "Job", is_name=True, note=workflow_note),
        Column("workflow", "Workflow", hidden=True),
        Column("pool", "Labels", format=pool_name),
        Column("times", "Times", numeric=True),
        duration_column("longest_wait_seconds", "Longest wait"),
        Column("last_at", "Last", link=lambda row: page.run_url(row.last_run_id)),
    ]
    description = "Jobs that ended without getting a runner. They are not counted in wait times."
    return HtmlTable(
        "unstarted", columns, rows, page.request, title="Never started", description=description, page_size=_ROWS
    )


def _run_column(page: Page, key: str, title: str = "Run") -> Column[Any]:
    return Column(key, title, format=str, link=lambda row: page.run_url(getattr(row, key)))
