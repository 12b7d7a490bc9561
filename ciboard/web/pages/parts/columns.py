"""Columns that several pages have. Rows need only the attributes that each names."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import Any

from django.utils.html import format_html

from ciboard.metrics.durations.main_jobs import jobs_with_assumed_gpus
from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.executions.listing import Execution
from ciboard.text import formats
from ciboard.text.names import shorten
from ciboard.text.paths import Parameter
from ciboard.web.pages.parts import costs, wording
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page
from ciboard.web.tables import Column
from ingest.store.pulls import HEAD_EVENTS

NONE = "–"


def job_columns(page: Page) -> list[Column[Any]]:
    """For rows with `workflow` and `job`: the job, leading to its page, over its workflow."""
    return [
        Column("job", "Job", is_name=True, link=lambda row: page.job_url(row.workflow, row.job), note=workflow_note),
        Column("workflow", "Workflow", hidden=True),
    ]


def step_columns(page: Page) -> list[Column[Any]]:
    """For rows with `workflow`, `job` and `step`: the step, leading to its page, over its job."""
    return [
        Column(
            "step",
            "Step",
            link=lambda row: page.step_url(row.workflow, row.job, row.step),
            note=lambda row: f"{job_label(page.window, row.job)} · {workflow_note(row)}",
        ),
        Column("job", "Job", hidden=True),
        Column("workflow", "Workflow", hidden=True),
    ]


def workflow_note(row: Any) -> str:
    return workflow_label(row.workflow)


def gpu_column() -> Column[Any]:
    """For rows with `gpu`."""
    return Column("gpu", "GPU", text=lambda row: "GPU" if row.gpu else "", badge=lambda row: "info")


def outcome_column(link: Callable[[Any], str] | None = None) -> Column[Any]:
    """For rows with `outcome` and `flake`."""
    return Column(
        "outcome",
        "Outcome",
        text=lambda row: f"{row.outcome}, flake" if row.flake else row.outcome,
        link=link,
        badge=lambda row: "flake" if row.flake else row.outcome,
    )


def count_column(key: str, title: str, link: Callable[[Any], str], hint: str = "") -> Column[Any]:
    """A count that leads to what it counts, unless there is nothing."""
    return Column(key, title, link=lambda row: link(row) if getattr(row, key) else None, numeric=True, hint=hint)


def duration_column(key: str, title: str, **options: Any) -> Column[Any]:
    return Column(key, title, numeric=True, format=formats.duration, **{"count": lambda row: None, **options})


def hours_column(key: str, title: str, **options: Any) -> Column[Any]:
    return Column(key, title, numeric=True, format=formats.hours, **options)


def gpu_hours_column(page: Page, key: str, title: str, **options: Any) -> Column[Any]:
    """For rows with `workflow` and `job`. It gives their cost, and says where the job's GPU count is assumed."""
    assumed, read = jobs_with_assumed_gpus(page.window), options.get("value") or attrgetter(key)

    def note(row: Any) -> str:
        is_assumed = read(row) and (row.workflow, row.job) in assumed
        return wording.notes(costs.of_job(page, row, read(row)), wording.ASSUMED if is_assumed else "")

    return hours_column(key, title, note=note, **options)


def hidden(*keys: str, numeric: bool = False) -> list[Column[Any]]:
    """For the CSV. A table's search reads them too, unless they are `numeric`."""
    return [Column(key, key, numeric=numeric, hidden=True) for key in keys]


def of_job(page: Page, row: Any, **selection: Parameter) -> str:
    """The executions of a row's job."""
    return page.link(
        "executions", **{"gpu": page.window.filters.gpu, "workflow": row.workflow, "job": row.job, **selection}
    )


def short_commit(commit: str | None) -> str:
    return format_html('<span class="mono">{}</span>', commit[:7]) if commit else NONE


def commit_column(page: Page, key: str, title: str, **options: Any) -> Column[Any]:
    """A hash over the commit's date and title. It leads to the commit's page, unless given another `link`."""

    def about(row: Any) -> str | None:
        return commits_of(page.window)[sha].about if (sha := getattr(row, key)) else None

    options.setdefault("link", lambda row: page.commit_url(getattr(row, key)))
    return Column(key, title, format=short_commit, note=about, **options)


def execution_columns(page: Page, *, with_job: bool) -> list[Column[Execution]]:
    named, workflow = job_columns(page)
    return [
        outcome_column(lambda row: page.execution_url(row.id)),
        *([replace(named, text=attrgetter("series")), workflow] if with_job else []),
        Column("started_at", "Started", link=lambda row: page.execution_url(row.id), note=_attempt),
        duration_column("duration_seconds", "Duration"),
        duration_column("wait_seconds", "Wait"),
        Column("failed_step", "Failed step", format=lambda step: step or "", note=lambda row: row.signature),
        Column(
            "branch",
            "Branch",
            text=lambda row: f"#{row.pull_request}" if row.pull_request else shorten(row.branch or row.head, (), 40),
            link=lambda row: (
                page.pull_url(row.pull_request, row.head) if row.pull_request or row.event in HEAD_EVENTS else None
            ),
            note=lambda row: row.event,
        ),
        commit_column(page, "commit", "Run", link=lambda row: page.run_url(row.run_id)),
        *hidden("id", "run_id", "attempt", "event", "flake", "pool", "runner", "gpu_hours", "signature"),
        *hidden("pull_request", "head"),
    ]


def _attempt(row: Execution) -> str | None:
    return f"attempt {row.attempt}" if row.attempt > 1 else None
