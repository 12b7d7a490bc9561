"""What the pages of a run, a commit and an execution share."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from ciboard.metrics.verdicts import JobVerdict, Verdict
from ciboard.web.pages.frame import Page
from ciboard.web.pages.phrases import Badge, verdict_badge
from ciboard.web.tables import Column, Table


def verdict_context(verdict: Verdict | JobVerdict) -> dict[str, Any]:
    """For pages/parts/verdict.html."""
    return {"verdict": verdict, "verdict_badge": verdict_badge(verdict)}


def failures_context(page: Page, verdict: Verdict) -> dict[str, Any]:
    """For pages/parts/failures.html."""
    columns: list[Column[JobVerdict]] = [
        Column("job", "Job", format=lambda job: job or "(unnamed)", link=lambda job: page.execution_url(job.id)),
        Column("verdict", "Verdict", text=lambda job: _badge(job).text, badge=lambda job: _badge(job).tone),
        Column("evidence", "Why", lambda job: job.evidence[0], note=lambda job: " ".join(job.evidence[1:])),
        Column("rerun_advised", "Re-run?"),
    ]
    table = Table("failures", columns, verdict.jobs, page.request, title="Failed jobs", page_size=10)
    first = page.execution_url(verdict.jobs[0].id) if verdict.jobs else None
    return {"failures": table, "failed_url": first, **verdict_context(verdict)}


def _badge(job: JobVerdict) -> Badge:
    return Badge("follows another", "wait") if job.mirror else verdict_badge(job) or Badge("", "")


def not_here(page: Page, what: str) -> HttpResponse:
    return render(page.request, "pages/not_here.html", {"page": page, "what": what}, status=404)
