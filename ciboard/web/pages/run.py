"""One run: whose fault its failure is, and where the time of each attempt went."""

from datetime import UTC, datetime
from typing import NamedTuple

from django.http import HttpResponse

from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.executions.detail import JobStep
from ciboard.metrics.executions.run_detail import Attempt, PathJob, RunDetail, RunJob, run_detail
from ciboard.metrics.failures.verdicts import Verdict, run_verdict
from ciboard.metrics.usage.prices import cost_words
from ciboard.text import formats
from ciboard.text.names import shorten
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts.badges import Badge, status_badge
from ciboard.web.pages.parts.columns import NONE, hidden
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.verdict import failures_context, not_here, verdict_sentences
from ciboard.web.pages.parts.waterfall import Stretch, step_stretch, timeline_column
from ciboard.web.pages.parts.wording import beside_hours
from ciboard.web.tables import Column, HtmlTable

_JOBS_PER_PAGE = 40


class _Section(NamedTuple):
    attempt: Attempt
    path: list[tuple[PathJob, str, str | None]]
    copies: int
    table: HtmlTable[RunJob]


@repository_page("run", "Run", filters=(), needs_executions=False)
def show(page: Page, run_id: int) -> HttpResponse:
    run = run_detail(page.repository, run_id)
    if run is None or (verdict := run_verdict(page.repository, run_id)) is None:
        return not_here(page, f"run {run_id}")
    sections = [_section(page, run, attempt) for attempt in reversed(run.attempts)]
    return page.render(
        "pages/run.html",
        heading=one_line(run.title, 200) or f"Run {run.id}",
        above=workflow_label(run.workflow) + (f" #{run.number}" if run.number else ""),
        answer=_answer(run, verdict),
        action="Open on GitHub",
        action_url=run.html_url,
        run=run,
        status=status_badge(run.status, run.conclusion),
        beside_hours=beside_hours(
            run.gpu_hours, run.gpu_hours_assumed, cost_words(run.price, run.gpu_hours, whole=True)
        ),
        commit=commits_of(page.window)[run.commit],
        commit_url=page.commit_url(run.commit),
        sections=sections,
        tables=[section.table for section in sections],
        **failures_context(page, verdict),
    )


def _answer(run: RunDetail, verdict: Verdict) -> str:
    last = run.attempts[-1]
    if verdict.verdict:
        failed = sum(not job.mirror for job in verdict.jobs)
        return f"{formats.plural(failed, 'job') if failed else 'The run'} failed. {verdict_sentences(verdict)}"
    if run.status != "completed":
        done = sum(job.status == "completed" for job in last.jobs)
        return f"It has not finished: {done:,} of {formats.plural(len(last.jobs), 'job')} so far have ended."
    ending = (
        "It passed" if run.conclusion == "success" else f"It ended as {status_badge(run.status, run.conclusion)[0]}"
    )
    ending += f" on attempt {last.attempt}" if last.attempt > 1 else ""
    if not last.critical_path or last.duration_seconds is None:
        return f"{ending}."
    longest = max(last.critical_path, key=lambda job: job.exclusive_seconds)
    name = shorten(longest.job, (job.job for job in last.jobs))
    if len(last.critical_path) == 1:
        return f"{ending}, after {formats.duration(last.duration_seconds)}, when “{name}” ended."
    return (
        f"{ending}, after {formats.duration(last.duration_seconds)}. The largest part of that, "
        f"{formats.duration(longest.exclusive_seconds)}, was spent on “{name}”."
    )


def _section(page: Page, run: RunDetail, attempt: Attempt) -> _Section:
    jobs = [job for job in attempt.jobs if not job.copy]
    is_long = len(jobs) > _JOBS_PER_PAGE

    def rank(job: RunJob) -> tuple[bool, bool, bool]:
        is_red = job.outcome in ("failure", "timeout")
        return job.conclusion == "skipped", is_long and not job.critical, is_long and not is_red

    urls = {job.id: page.execution_url(job.id) if job.outcome else job.html_url for job in jobs}
    end = datetime.now(UTC) if run.status != "completed" and attempt is run.attempts[-1] else attempt.ended_at
    order = "The critical path and failures come first. " if is_long else ""
    table = HtmlTable(
        f"jobs-{attempt.attempt}",
        _columns(urls, attempt.started_at, end),
        sorted(jobs, key=rank),
        page.request,
        empty="No job of this attempt is known.",
        title=f"Attempt {attempt.attempt}" if len(run.attempts) > 1 else "Jobs",
        description=f"{order}A bar is the job's wait, in grey, then its steps. A solid step failed or was cancelled.",
        page_size=_JOBS_PER_PAGE,
    )
    names = [job.job for job in jobs]
    path = [(job, shorten(job.job, names), urls[job.id]) for job in attempt.critical_path]
    return _Section(attempt, path, len(attempt.jobs) - len(jobs), table)


def _columns(urls: dict[int, str | None], start: datetime | None, end: datetime | None) -> list[Column[RunJob]]:
    def seconds(key: str, title: str) -> Column[RunJob]:
        return Column(key, title, format=lambda value: NONE if value is None else formats.duration(value), numeric=True)

    return [
        Column("job", "Job", is_name=True, link=lambda job: urls[job.id], note=_note),
        Column("outcome", "Outcome", lambda job: _badge(job).text, badge=lambda job: _badge(job).tone),
        timeline_column("started_at", lambda job: _stretches(job, end), start, end),
        seconds("wait_seconds", "Wait"),
        seconds("duration_seconds", "Duration"),
        *hidden("id", "pool", "runner"),
        *hidden("critical", "gpu", "gpu_hours", numeric=True),
    ]


def _note(job: RunJob) -> str:
    ended = [
        f"{'timed out' if step.timed_out else 'failed'} in “{one_line(step.step)}”" for step in job.steps if step.caused
    ]
    return " · ".join(filter(None, ["◆ critical path" * job.critical, *ended]))


def _badge(job: RunJob) -> Badge:
    if job.outcome:
        return Badge(job.outcome, job.outcome)
    if job.conclusion == "cancelled":
        return Badge("never started", "cancelled")
    return status_badge(job.status, job.conclusion)


def _stretches(job: RunJob, end: datetime | None) -> list[Stretch]:
    if job.conclusion == "skipped":
        return []
    until, badge = job.ended_at if job.status == "completed" else end, _badge(job)
    waited = "" if job.wait_seconds is None else f": {formats.duration(job.wait_seconds)}"

    def drawn(step: JobStep) -> Stretch:
        stretch = step_stretch(step, job.outcome, until)
        has_ended_it = step.result in ("failure", "cancelled")
        return stretch if has_ended_it else stretch._replace(tone=badge.tone, caption=step.step[:60])

    return [
        Stretch(job.created_at, job.started_at or until, "wait", f"Wait{waited}"),
        Stretch(job.started_at, until, badge.tone, badge.text, caption=""),
        *(drawn(step) for step in job.steps),
    ]
