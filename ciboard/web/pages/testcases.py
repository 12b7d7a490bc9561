"""The tests that logs name: those that fail, the slowest, and one test across its jobs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from ciboard.access.guards import signed_in
from ciboard.access.visibility import may_triage
from ciboard.findings import deciding
from ciboard.findings.flaky_tests import finding_of_test
from ciboard.findings.remembering import remember_test
from ciboard.metrics.executions.listing import Selection, select
from ciboard.metrics.testcases.failing import DAYS_SEEN, FailedTest, FailedTestDetail, failed_test, failed_tests
from ciboard.metrics.testcases.owners import Owners
from ciboard.metrics.testcases.slowest import LOGS_OF_A_JOB, SlowTest, slow_tests
from ciboard.metrics.usage.prices import cost_words
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.charts import Chart
from ciboard.web.pages.flakiness import flakiness_chips
from ciboard.web.pages.parts import columns, wording
from ciboard.web.pages.parts.execution_list import ExecutionList
from ciboard.web.pages.parts.figures import Count, daily_bars
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.unjudged import none_in_logs
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable
from ingest.store.names import clean

_NO_PASSES = (
    "Logs name a test when it fails, not when it passes: there is no failure rate, and a quiet test may be gone."
)
_TONES = {"failing": "failure", "flaky": "flake", "failed": "warning", "quiet": "cancelled"}
_STATUS = {
    "failing": "It is failing on the default branch.",
    "flaky": "It is flaky.",
    "failed": "It has failed, and is not proven flaky.",
    "quiet": "No log has named it in the period's last 7 days.",
}


@repository_page("tests", "Tests")
def show(page: Page) -> HttpResponse:
    rows = failed_tests(page.window)
    tables = [_failed_table(page, rows), _slow_table(page, slow_tests(page.window))]
    return page.render(
        "pages/flakiness.html", answer=_answer(page, rows), chips=flakiness_chips(page, "tests"), tables=tables
    )


@repository_page("test", "Test", needs_executions=False)
def show_one(page: Page) -> HttpResponse:
    name, request = clean(page.request.GET.get("test", "")), page.request
    heading = {"heading": one_line(name, 200) or "Test", "above": wording.link("Tests", page.link("tests"))}
    can_decide = may_triage(request.user, page.repository)
    if request.method == "POST":
        if not can_decide:
            raise PermissionDenied
        if state := remember_test(page.window, name):
            deciding.assign(state, signed_in(request), signed_in(request))
            return redirect(page.link("finding", state.key))
    if (test := failed_test(page.window, name)) is None:
        return page.render("pages/test.html", **heading)
    counts = [
        Count("flakes", "Flake", "flake", {"flake": True}),
        Count("other_failures", "Other failure", "failure", {"flake": False}),
    ]
    bars = daily_bars(page, test.by_day, counts, lambda day: day.flakes + day.other_failures, test=name)
    finding, has_flaked = finding_of_test(page.window, name)
    return page.render(
        "pages/test.html",
        **heading,
        answer=f"{_STATUS[test.status]} {_owned_by(test.owners)}",
        action="Its finding",
        action_url=page.link("finding", finding) if finding else "",
        can_take=can_decide and has_flaked and not finding,
        stats=_stats(page, test),
        chart=Chart("failures", "Failures by day", bars, _NO_PASSES),
        jobs=_jobs_table(page, test),
        executions=ExecutionList(page, select(page.window, Selection(test=name)), title="Executions that name it"),
    )


def _answer(page: Page, rows: Sequence[FailedTest]) -> str:
    table = page.window.executions
    read, failed = int((table["red"] & table["log_read"]).sum()), int(table["red"].sum())
    unread = f"The logs of {formats.count(failed - read)} of {formats.plural(failed, 'failure')} are not read."
    if not rows:
        return unread if read < failed else f"No log names a failed test {page.scope}."
    statuses = Counter(row.status for row in rows)
    said = (
        f"Logs name {formats.plural(len(rows), 'failed test')}: {statuses['failing']:,} failing on the default branch, "
        f"and {statuses['flaky']:,} flaky."
    )
    costliest = format_html("{} lost most GPU-hours.", wording.link(rows[0].test, _url(page, rows[0].test)))
    stands_out = rows[0].failures > 1 and rows[0].gpu_hours_lost
    return wording.sentences([said, costliest if stands_out else "", unread if read < failed else ""])


def _url(page: Page, test: str) -> str:
    return page.link("test", test=test)


def _owned_by(owners: Owners | None) -> str:
    if owners is None:
        return "Its owner is unknown, as CODEOWNERS has not been read."
    if not owners.names:
        return "CODEOWNERS gives it no owner."
    return f"It belongs to {', '.join(owners.names)}, by {owners.rule}."


def _owners_column() -> Column[Any]:
    return Column(
        "owners",
        "Owner",
        value=lambda row: row.owners and " ".join(row.owners.names),
        format=lambda names: "unknown" if names is None else names or columns.NONE,
        hint="From CODEOWNERS on the default branch",
    )


def _beside_hours(row: FailedTest) -> str:
    cost = cost_words(row.price, row.gpu_hours_lost, whole=True)
    return wording.beside_hours(row.gpu_hours_lost, row.gpu_hours_assumed, cost)


def _not_its_own(row: FailedTest) -> str:
    return f"{row.infrastructure_failures:,} by infrastructure" if row.infrastructure_failures else ""


def _failed_table(page: Page, rows: Sequence[FailedTest]) -> HtmlTable[FailedTest]:
    shown: list[Column[FailedTest]] = [
        Column(
            "test",
            "Test",
            is_name=True,
            link=lambda row: _url(page, row.test),
            note=lambda row: f"{formats.plural(row.jobs, 'job')}, {formats.plural(row.commits, 'commit')}",
        ),
        Column("status", "Status", badge=lambda row: _TONES[row.status]),
        Column(
            "failures", "Failures", link=lambda row: page.executions_url(test=row.test), numeric=True, note=_not_its_own
        ),
        columns.count_column(
            "flakes",
            "Flakes",
            lambda row: page.executions_url(test=row.test, flake=True),
            "Its step later passed on the same code",
        ),
        columns.hours_column(
            "gpu_hours_lost",
            "GPU-hours lost",
            bar=True,
            note=_beside_hours,
            hint="Each failed execution's hours, shared by the tests that it names",
        ),
        Column("first_seen_at", "First seen", hint=f"Within {DAYS_SEEN} days, or a longer period"),
        Column("last_failed_at", "Latest", link=lambda row: page.execution_url(row.execution_id)),
        _owners_column(),
        *columns.hidden("jobs", "commits", "infrastructure_failures"),
    ]
    empty = none_in_logs(page.window, page.window.executions["red"])
    return HtmlTable(
        "tests", shown, rows, page.request, empty=empty, title="Failed tests", description=_NO_PASSES, page_size=15
    )


def _slow_table(page: Page, rows: Sequence[SlowTest]) -> HtmlTable[SlowTest]:
    shown: list[Column[SlowTest]] = [
        Column("test", "Test", is_name=True, note=lambda row: None if row.phase == "call" else f"its {row.phase}"),
        *columns.job_columns(page),
        columns.duration_column("p50_seconds", "Median", bar=True, note=lambda row: formats.plural(row.logs, "log")),
        columns.duration_column("max_seconds", "Longest"),
        Column("share_of_job", "Share of job", numeric=True, format=formats.percent),
        _owners_column(),
        *columns.hidden("phase", "logs", "jobs", "execution_id"),
    ]
    about = f"As pytest listed them in each job's newest {LOGS_OF_A_JOB} logs, for the job where each is slowest."
    empty = "Not measured: no log that was read lists pytest's durations. To get them, run pytest with --durations=20."
    return HtmlTable(
        "slowest", shown, rows, page.request, empty=empty, title="Slowest tests", description=about, page_size=10
    )


def _stats(page: Page, test: FailedTestDetail) -> list[Stat]:
    failures, flakes = (page.executions_url(test=test.test, flake=flake) for flake in (None, True))
    commits = f"On {formats.plural(test.commits, 'commit')}"
    return [
        Stat(
            "Failures",
            formats.count(test.failures),
            wording.notes(commits, _not_its_own(test)),
            url=failures,
            count=test.failures,
        ),
        Stat("Flakes", formats.count(test.flakes), "Later passed on the same code", url=flakes, count=test.flakes),
        Stat("GPU-hours lost", formats.hours(test.gpu_hours_lost), _beside_hours(test)),
        Stat("First seen", formats.day(test.first_seen_at), f"Latest {formats.ago(test.last_failed_at)}"),
    ]


def _jobs_table(page: Page, test: FailedTestDetail) -> HtmlTable[Any]:
    shown = [
        *columns.job_columns(page),
        columns.count_column("failures", "Failures", lambda row: columns.of_job(page, row, test=test.test)),
        columns.count_column("flakes", "Flakes", lambda row: columns.of_job(page, row, test=test.test, flake=True)),
    ]
    return HtmlTable("jobs", shown, test.by_job, page.request, title="Its jobs", page_size=10)
