"""One pull request: whose fault its failures are, what it still waits for, and every push."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from django.http import HttpResponse

from ciboard.metrics.failures.verdicts import JobVerdict, own_fault_now
from ciboard.metrics.pulls.detail import PullDetail, Push, head_detail, pull_detail
from ciboard.metrics.pulls.outlook import JobOutlook
from ciboard.metrics.usage.prices import cost_words
from ciboard.text import formats
from ciboard.text.paths import page_path
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts import columns, wording
from ciboard.web.pages.parts.badges import Badge
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.verdict import further_evidence, not_here
from ciboard.web.pages.pulls import list_trouble, result_badge, selection_of
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable
from ingest.store.names import clean

_FAULTS = {
    True: Badge("this change", "failure"),
    False: Badge("not this change", "warning"),
    None: Badge("cannot tell", "cancelled"),
}


class _Failure(NamedTuple):
    push: Push
    verdict: JobVerdict


@repository_page("pull", "Pull request", filters=(), needs_executions=False)
def show(page: Page, number: int) -> HttpResponse:
    pull = pull_detail(page.repository, number) if number < 2**31 else None
    return _render(page, pull) if pull else not_here(page, f"pull request {number}")


@repository_page("pull-by-head", "Pull request", filters=(), needs_executions=False)
def show_by_head(page: Page) -> HttpResponse:
    head = clean(page.request.GET.get("head", ""))
    pull = head_detail(page.repository, head)
    return (
        _render(page, pull)
        if pull
        else not_here(page, f"pull request of unknown number from {one_line(head) or 'that branch'}")
    )


def _render(page: Page, pull: PullDetail) -> HttpResponse:
    failures = [_Failure(push, each) for push in pull.pushes for each in push.failures if not each.mirror]
    now, earlier = (
        [each for each in failures if (each.push is pull.pushes[0]) == is_newest] for is_newest in (True, False)
    )
    tables: list[HtmlTable[Any]] = [
        _failures_table(page, "failures", "Failures of the newest push", now),
        _unfinished_table(page, pull.unfinished),
        _pushes_table(page, pull),
        _failures_table(page, "earlier", "Failures of earlier pushes", earlier),
    ]
    return page.render(
        "pages/pull.html",
        heading=one_line(pull.title or "(no title)", 200),
        above=" · ".join(
            filter(None, [f"#{pull.number}" if pull.number else "", pull.state, pull.author, one_line(pull.head, 100)])
        ),
        answer=" ".join(filter(None, [_result(pull), _rest(pull.unfinished), list_trouble(page.repository)])),
        action="Open on GitHub",
        action_url=pull.html_url,
        stats=_stats(page, pull),
        tables=[table for table in tables if table.rows],
    )


def _result(pull: PullDetail) -> str:
    if not pull.pushes:
        return "No run of it has been read."
    push = pull.pushes[0]
    subject = "Its run in the merge queue" if push.merge_queue else "The newest push"
    if not (failures := [each for each in push.failures if not each.mirror] or push.failures):
        endings = {
            "passed": "passed",
            "running": "has no failure so far",
            "cancelled": "was cancelled",
            "failed": "failed, but no job is known that says why",
        }
        return f"{subject} {endings.get(push.result or '', 'has no result')}."
    words = {True: "caused by this change", False: "not caused by it", None: "of unknown cause"}
    if not any(each.own_fault for each in failures):
        words[False] = "not caused by this change"
    counts = Counter(words[own_fault_now(each)] for each in failures)
    causes = ": " + ", ".join(f"{counts[text]:,} {text}" for text in words.values() if counts[text])
    if len(counts) == 1:
        causes = f", {'all ' * (len(failures) > 1)}{words[own_fault_now(failures[0])]}"
    advice = " A re-run is advised." if all(each.rerun_advised for each in failures) and not pull.unfinished else ""
    # Where only summary jobs failed, they are the failures that were counted.
    if push.unexplained_run_ids and not failures[0].mirror:
        runs = f"Run{'s' * (len(push.unexplained_run_ids) > 1)} {', '.join(map(str, push.unexplained_run_ids))}"
        advice = f" {runs} failed too, but no job is known that says why."
    return f"{subject} has {formats.plural(len(failures), 'failed job')}{causes}.{advice}"


def _rest(jobs: Sequence[JobOutlook]) -> str:
    if not jobs:
        return ""
    said = f"{formats.plural(len(jobs), 'job')} {'is' if len(jobs) == 1 else 'are'} still queued or running"
    ends = [job.expected_end for job in jobs if job.expected_end]
    return f"{said}, and should end by about {_clock(max(ends))}." if len(ends) == len(jobs) else f"{said}."


def _clock(moment: datetime | None) -> str:
    return f"{moment:%H:%M} UTC on {formats.day(moment)}" if moment else "cannot tell"


def _executions_url(page: Page, pull: PullDetail, commit: str | None = None) -> str:
    days = {"since": pull.first_day, "until": pull.last_day}
    return page_path(page.repository.full_name, "executions", **days, **selection_of(pull), commit=commit)


def _stats(page: Page, pull: PullDetail) -> list[Stat]:
    def total(seconds: list[int | None]) -> str:
        known = [each for each in seconds if each is not None]
        return formats.duration(sum(known) if known else None)

    assumed = f"{formats.hours(pull.gpu_hours_assumed)} assuming 1 GPU" if pull.gpu_hours_assumed else ""
    cost = cost_words(pull.price, pull.gpu_hours, whole=True)
    return [
        Stat("Pushes", formats.count(sum(not push.merge_queue for push in pull.pushes))),
        Stat("Executions", formats.count(pull.executions), url=_executions_url(page, pull), count=pull.executions),
        Stat("GPU-hours", formats.hours(pull.gpu_hours), wording.notes(cost, assumed)),
        Stat("Queued", total([push.queued_seconds for push in pull.pushes]), "over all finished jobs"),
        Stat("Running", total([push.running_seconds for push in pull.pushes]), "over all finished jobs"),
    ]


def _failures_table(page: Page, id_: str, title: str, rows: Sequence[_Failure]) -> HtmlTable[_Failure]:
    shown: list[Column[_Failure]] = [
        Column(
            "job",
            "Job",
            lambda row: row.verdict.job,
            is_name=True,
            format=lambda job: job or "(unnamed)",
            link=lambda row: page.execution_url(row.verdict.id),
            note=lambda row: f"{workflow_label(row.verdict.workflow or '')} at {row.push.commit[:7]}",
        ),
        Column(
            "cause",
            "Caused by",
            lambda row: _FAULTS[own_fault_now(row.verdict)].text,
            badge=lambda row: _FAULTS[own_fault_now(row.verdict)].tone,
        ),
        Column(
            "evidence", "Why", lambda row: row.verdict.evidence[0], note=lambda row: further_evidence(page, row.verdict)
        ),
        Column("rerun_advised", "Re-run?", lambda row: row.verdict.rerun_advised, hidden=id_ != "failures"),
        Column("commit", "Commit", lambda row: row.push.commit, hidden=True),
    ]
    return HtmlTable(id_, shown, rows, page.request, title=title, page_size=10)


def _unfinished_table(page: Page, jobs: Sequence[JobOutlook]) -> HtmlTable[JobOutlook]:
    def if_queued(text: str, job: JobOutlook) -> str:
        return text if job.status == "queued" else columns.NONE

    shown: list[Column[JobOutlook]] = [
        Column("job", "Job", is_name=True, link=lambda job: page.run_url(job.run_id), note=lambda job: job.pool),
        Column("status", "Status", badge=lambda job: "info" if job.status == "running" else "wait"),
        Column("since", "Since"),
        Column(
            "jobs_ahead", "Jobs ahead", numeric=True, text=lambda job: if_queued(formats.count(job.jobs_ahead), job)
        ),
        columns.duration_column("usual_seconds", "Usually takes"),
        Column("expected_start", "Should start", text=lambda job: if_queued(_clock(job.expected_start), job)),
        Column("expected_end", "Should end", text=lambda job: _clock(job.expected_end)),
    ]
    about = "By the median durations of the jobs ahead. Jobs that need these have not been created yet, and come after."
    return HtmlTable("unfinished", shown, jobs, page.request, title="Still to finish", description=about, page_size=10)


def _pushes_table(page: Page, pull: PullDetail) -> HtmlTable[Push]:
    def badge(push: Push) -> Badge:
        return result_badge(push.result, push.own_fault)

    # One scale for both bars, or seconds in the queue would look as long as hours of running.
    longest = max((max(push.queued_seconds or 0, push.running_seconds or 0) for push in pull.pushes), default=0)
    commit = columns.commit_column(page, "commit", "Commit")
    shown: list[Column[Push]] = [
        replace(commit, note=lambda push: "merge queue" if push.merge_queue else one_line(push.title)),
        Column("pushed_at", "Pushed"),
        Column("result", "Result", text=lambda push: badge(push).text, badge=lambda push: badge(push).tone),
        columns.duration_column(
            "wait_seconds",
            "Wait",
            text=lambda push: columns.NONE if push.wait_seconds is None else formats.duration(push.wait_seconds),
            hint="Its longest run, from its creation to its first result",
        ),
        columns.duration_column(
            "queued_seconds", "Queued", bar="wait", whole=longest, hint="Summed over its finished jobs"
        ),
        columns.duration_column(
            "running_seconds", "Running", bar=True, whole=longest, hint="Summed over its finished jobs"
        ),
        columns.count_column("executions", "Executions", lambda push: _executions_url(page, pull, push.commit)),
        columns.hours_column("gpu_hours", "GPU-hours", note=lambda push: cost_words(pull.price, push.gpu_hours)),
    ]
    return HtmlTable("pushes", shown, pull.pushes, page.request, title="Pushes")
