"""One execution: its verdict, and all the evidence that was kept."""

from dataclasses import replace
from urllib.parse import quote

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect

from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.executions.detail import LARGEST_ID, ExecutionDetail, JobStep, execution_detail
from ciboard.metrics.executions.listing import CacheRestore, Execution
from ciboard.metrics.failures.verdicts import JobVerdict, job_verdict
from ciboard.metrics.usage.prices import cost_words
from ciboard.text import formats
from ciboard.text.formats import class_words
from ciboard.text.names import shorten
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts.columns import NONE
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.verdict import not_here, rerun_advice, verdict_context, verdict_sentences
from ciboard.web.pages.parts.waterfall import step_stretch, timeline_column
from ciboard.web.tables import Column, HtmlTable

_APPROXIMATE = "; approximate, as GitHub ran the pull request's merge with its base"
_LIMIT_SOURCES = {
    None: "the workflow file, or the value in it, could not be read",
    "annotation": "as the timeout's annotation states",
    "workflow": "from timeout-minutes",
    "default": "GitHub's default, as the job sets none",
    "runner_ceiling": "the most that its runner allows",
    "workflow_approximate": f"from timeout-minutes{_APPROXIMATE}",
    "default_approximate": f"GitHub's default{_APPROXIMATE}",
}
# GitHub leaves steps as they were when their runner was lost, though the job has ended.
_LEFT_OPEN = {"running": "never finished", "waiting": "never started"}
_ENDINGS = {
    "success": "It passed",
    "failure": "It failed",
    "timeout": "It timed out",
    "superseded": "A newer run superseded it",
    "cancelled": "It was cancelled",
}


@repository_page("execution", "Execution", filters=(), needs_executions=False)
def show(page: Page, execution_id: int) -> HttpResponse:
    verdict = job_verdict(page.repository, execution_id) if execution_id <= LARGEST_ID else None
    if verdict is None:
        return not_here(page, f"job {execution_id}")
    if verdict.id != execution_id:  # A copy that a re-run of failed jobs listed.
        return redirect(page.execution_url(verdict.id))
    if (detail := execution_detail(page.repository, execution_id)) is None:
        messages.info(page.request, f"Job {execution_id} did not run, or has no figures yet. This is its run.")
        return redirect(page.run_url(verdict.run_id))
    row = detail.execution
    if not page.window.filters.since <= row.started_at.date() <= page.window.filters.until:
        # Link to a period that includes this execution.
        page = replace(page, given={"until": str(row.started_at.date())})
    return page.render(
        "pages/execution.html",
        heading=shorten(row.job, most=200) or f"Job {row.id}",
        above=workflow_label(row.workflow),
        answer=_answer(detail, verdict),
        action="Open on GitHub",
        action_url=row.html_url,
        detail=detail,
        execution=row,
        cost=cost_words(detail.price, row.gpu_hours),
        tests=[(test, page.link("test", test=test)) for test in detail.failed_tests],
        commit=commits_of(page.window)[row.commit],
        cause=class_words(row.failure_class) if row.failure_class else "",
        limit=formats.duration(row.limit_minutes and 60 * row.limit_minutes),
        step_limit=formats.duration(detail.step_limit_minutes and 60 * detail.step_limit_minutes),
        limit_source=_LIMIT_SOURCES.get(row.limit_source, row.limit_source),
        urls={
            "run": f"{page.run_url(row.run_id)}#attempt-{row.attempt}",
            "job": page.job_url(row.workflow, row.job),
            "commit": page.commit_url(row.commit),
            "pool": page.link("pools", pool=row.pool),
            "runner": page.executions_url(runner=row.runner),
            "alike": page.executions_url(failure_class=row.failure_class, signature=row.signature),
            "passed": row.passed_in and page.execution_url(row.passed_in),
            "file": _file_url(page, detail, detail.line),
            "step_limit": _file_url(page, detail, detail.step_limit_line),
        },
        steps=_steps_table(page, detail),
        caches=_caches_table(page, row, detail),
        **verdict_context(verdict),
    )


def _answer(detail: ExecutionDetail, verdict: JobVerdict) -> str:
    row = detail.execution
    after = "" if row.duration_seconds is None else f" after {formats.duration(row.duration_seconds)}"
    struck = next((step.step for step in detail.steps if step.timed_out), None)
    ended_in = struck if row.outcome == "timeout" else row.failed_step
    step = f", in “{one_line(ended_in)}”" if ended_in else ""
    said = [f"{'It seems to have timed out' if row.timeout_inferred else _ENDINGS[row.outcome]}{after}{step}."]
    if row.failed_step and row.failed_step != ended_in:
        said.append(f"“{one_line(row.failed_step)}” had failed before that.")
    if row.near_miss:
        said.append("That is 90% of its time limit or more.")
    if row.flake:
        said.append("It is a flake: the same step later passed on the same code.")
    elif verdict.mirror:
        said.append("It only reports that another job of its run failed.")
    else:
        said.append(rerun_advice(verdict) if verdict.verdict == "timeout" else verdict_sentences(verdict))
    return " ".join(said).strip()


def _file_url(page: Page, detail: ExecutionDetail, line: int | None) -> str | None:
    """Only for the repository's own files, as a reusable workflow may be another's."""
    site, file = page.repository.html_url, detail.file or ""
    if not site or not file.startswith(".github/") or "@" in file:
        return None
    return f"{site}/blob/{quote(detail.file_ref)}/{quote(file)}#L{line}"


def _steps_table(page: Page, detail: ExecutionDetail) -> HtmlTable[JobStep]:
    row, timed = detail.execution, [step for step in detail.steps if step.duration_seconds is not None]
    start = min((step.started_at for step in timed if step.started_at), default=None)
    end = max((step.ended_at for step in timed if step.ended_at), default=None)

    def tone(step: JobStep) -> str:
        if step.step in detail.flaky_steps and not step.timed_out:
            return "flake"
        return "wait" if step.result == "skipped" else step_stretch(step, row.outcome).tone

    def result(step: JobStep) -> str:
        return tone(step) if tone(step) in ("flake", "timeout") else _LEFT_OPEN.get(step.result, step.result)

    def note(step: JobStep) -> str | None:
        if step.timed_out and step.step in detail.flaky_steps:
            return "a flake"
        follows = step.result == "failure" and not step.caused and row.failed_step
        return "after an earlier failure" if follows else None

    columns: list[Column[JobStep]] = [
        Column("step", "Step", link=lambda step: page.step_url(row.workflow, row.job, step.step)),
        Column(
            "result",
            "Result",
            text=result,
            link=lambda step: row.html_url and f"{row.html_url}#step:{step.number}:1",
            badge=tone,
            note=note,
        ),
        timeline_column(
            "started_at", lambda step: [step_stretch(step, row.outcome)._replace(tone=tone(step))], start, end
        ),
        Column(
            "duration_seconds",
            "Duration",
            text=lambda step: NONE if step.result == "skipped" else formats.duration(step.duration_seconds),
            numeric=True,
        ),
    ]
    return HtmlTable(
        "steps", columns, detail.steps, page.request, empty="GitHub listed no steps.", title="Steps", page_size=100
    )


def _caches_table(page: Page, row: Execution, detail: ExecutionDetail) -> HtmlTable[CacheRestore]:
    columns: list[Column[CacheRestore]] = [
        Column("key", "Key", format=lambda key: key or "not shown in the log", note=lambda restore: restore.tool),
        Column("tool", "Tool", hidden=True),
        Column("result", "Result", badge=lambda restore: restore.result),
        Column("size_bytes", "Size", format=lambda size: NONE if size is None else formats.size(size), numeric=True),
    ]
    empty = f"Not measured. {detail.log_reason}" if row.caches is None else "The log shows no restore."
    return HtmlTable("caches", columns, row.caches or [], page.request, empty=empty, title="Cache restores")
