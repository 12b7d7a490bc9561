"""What the pages of a run, a commit and an execution share."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.html import format_html, format_html_join

from ciboard.metrics.failures.verdicts import JobVerdict, Verdict, own_fault_now
from ciboard.text.names import shorten
from ciboard.web.pages.parts.badges import Badge
from ciboard.web.pages.parts.frame import Page
from ciboard.web.pages.parts.wording import link, sentences
from ciboard.web.tables import Column, HtmlTable

_MOST_LINKS = 3
_VERDICTS = {
    "new": ("new failure", "failure", "The failure is new, so this change probably caused it."),
    "broken_on_default_branch": ("already broken", "warning", "The default branch was already broken in this way."),
    "known_flaky": ("known flake", "flake", "The failure is a known flake."),
    "infrastructure": ("infrastructure", "info", "The infrastructure failed, not the code."),
    "timeout": ("timeout", "timeout", "It ran out of time."),
    "unknown": ("unknown", "cancelled", "There is too little evidence to say whose fault it is."),
}
# A verdict that says nothing of whose fault it is, where other changes show that it is not this one's.
_EXCUSED = {
    "unknown": (
        "widespread",
        "warning",
        "Other changes failed in the same step, so this one is probably not at fault.",
    ),
    "timeout": ("widespread timeout", "timeout", "It ran out of time in a step where other changes failed too."),
}
# Verdicts of the time that what came later has shown to be wrong.
_REFUTED: dict[tuple[object, object], tuple[str, str, str]] = {
    ("known_flaky", "stayed_red"): ("stayed red", "failure", "It looked like a flake at first."),
    ("new", "passed"): ("new failure", "flake", "The failure was new."),
}
_OWN_FAULT = {True: "probably", False: "no", None: "unknown"}


def _verdict_badge(verdict: Verdict | JobVerdict) -> Badge | None:
    return Badge(*_wording(verdict)[:2]) if verdict.verdict else None


def _wording(verdict: Verdict | JobVerdict) -> tuple[str, str, str]:
    if verdict.own_fault is False and verdict.verdict in _EXCUSED:
        return _EXCUSED[verdict.verdict]
    return _REFUTED.get(
        (verdict.verdict, verdict.since and verdict.since.kind), _VERDICTS[verdict.verdict or "unknown"]
    )


def verdict_sentences(verdict: Verdict | JobVerdict) -> str:
    """Whose fault it is, and whether to re-run; nothing where nothing failed."""
    if verdict.verdict is None:
        return ""
    jobs = [job for job in verdict.jobs if not job.mirror] if isinstance(verdict, Verdict) else []
    is_one_of_several = len(jobs) > 1 and jobs[0].verdict == verdict.verdict and not _is_unexplained(jobs[0])
    names = [job.job or "" for job in jobs]
    which = f"Look first at “{shorten(names[0], names)}”." if is_one_of_several else ""
    return f"{which} {_wording(verdict)[2]} {rerun_advice(verdict)}".strip()


def rerun_advice(verdict: Verdict | JobVerdict) -> str:
    if verdict.pending:
        return "This may change, as some jobs have not finished or their logs are not read yet."
    advice = f"A re-run is {'' if verdict.rerun_advised else 'not '}advised."
    if verdict.since:
        return verdict.since.sentence + ("" if verdict.since.kind in ("passed", "rerun") else f" {advice}")
    return "" if _is_unexplained(verdict) else advice


def _is_unexplained(verdict: Verdict | JobVerdict) -> bool:
    return verdict.verdict == "unknown" and verdict.own_fault is None


def verdict_context(verdict: Verdict | JobVerdict) -> dict[str, Any]:
    """For pages/parts/verdict.html."""
    return {"verdict": verdict, "verdict_badge": _verdict_badge(verdict), "own_fault": own_fault_now(verdict)}


def failures_context(page: Page, verdict: Verdict) -> dict[str, Any]:
    """For pages/parts/failures.html."""
    columns: list[Column[JobVerdict]] = [
        Column(
            "job",
            "Job",
            is_name=True,
            format=lambda job: job or "(unnamed)",
            link=lambda job: page.execution_url(job.id),
        ),
        Column("verdict", "Verdict", text=lambda job: _badge(job).text, badge=lambda job: _badge(job).tone),
        Column("own_fault", "Own fault?", own_fault_now, format=_OWN_FAULT.__getitem__),
        Column("evidence", "Why", lambda job: job.evidence[0], note=lambda job: further_evidence(page, job)),
        Column("rerun_advised", "Re-run?"),
        Column("widespread", "Widespread", hidden=True),
    ]
    table = HtmlTable("failures", columns, verdict.jobs, page.request, title="Failed jobs", page_size=10)
    first = page.execution_url(verdict.jobs[0].id) if verdict.jobs else None
    return {"failures": table, "failed_url": first, **verdict_context(verdict)}


def further_evidence(page: Page, job: JobVerdict) -> str:
    """All but its first line, and links to the other changes' failures. Safe HTML."""
    return sentences([*job.evidence[1:], _other_failures(page, job)])


def _other_failures(page: Page, job: JobVerdict) -> str:
    if not job.failed_elsewhere:
        return ""
    shown, rest = job.failed_elsewhere[:_MOST_LINKS], len(job.failed_elsewhere) - _MOST_LINKS
    links = format_html_join(", ", "{}", ((link(each.change, page.execution_url(each.id)),) for each in shown))
    more = format_html(" and {}", link(f"{rest:,} more", f"{page.execution_url(job.id)}#verdict")) if rest > 0 else ""
    return format_html("Also failed on {}{}.", links, more)


def _badge(job: JobVerdict) -> Badge:
    return Badge("another job failed", "wait") if job.mirror else _verdict_badge(job) or Badge("", "")


def not_here(page: Page, what: str) -> HttpResponse:
    return render(page.request, "pages/not_here.html", {"page": page, "what": what}, status=404)
