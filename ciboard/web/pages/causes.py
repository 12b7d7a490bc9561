"""Failures grouped by what their logs say."""

from collections import Counter
from datetime import date

import plotly.graph_objects as go
from django.http import HttpResponse

from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.executions.listing import UNREAD
from ciboard.metrics.failures.causes import (
    INFRASTRUCTURE_CLASSES,
    Burst,
    Cause,
    DayFailures,
    JobFailures,
    daily_failure_classes,
    failure_causes,
)
from ciboard.metrics.judged import of_timeouts
from ciboard.text import formats
from ciboard.text.formats import class_words
from ciboard.text.names import shorten
from ciboard.text.paths import Parameter
from ciboard.web.charts import COLORS, PALETTE, Chart, figure
from ciboard.web.pages.parts import costs
from ciboard.web.pages.parts.columns import NONE, hidden, hours_column
from ciboard.web.pages.parts.figures import DAY_BAR_WIDTH, day_axis, day_label
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.unjudged import TIMEOUTS
from ciboard.web.pages.parts.wording import beside_hours
from ciboard.web.tables import Column, HtmlTable

_FIXED_COLORS = {None: COLORS["wait"], "timeout": COLORS["timeout"], "other": COLORS["cancelled"]}
# Once the colours run out, they are reused with stripes.
_PATTERNS = ("", "/")
_MOST_BURSTS = 3
_MOST_NAMES = 3


@repository_page("causes", "Failure causes")
def show(page: Page) -> HttpResponse:
    causes = failure_causes(page.window)
    if not causes:
        unknown = TIMEOUTS.sentence(of_timeouts(page.window.executions).in_all())
        answer = f"Nothing failed {page.scope}. {unknown}" if unknown else f"Nothing failed or timed out {page.scope}."
        return page.render("pages/causes.html", answer=answer)
    bursts = sorted(((each.burst, each) for each in causes if each.burst), key=lambda pair: -pair[0].failures)
    return page.render(
        "pages/causes.html",
        answer=_answer(page, causes),
        bursts=[
            (burst, cause, _burst_url(page, cause, burst), _jobs(page, burst.by_job))
            for burst, cause in bursts[:_MOST_BURSTS]
        ],
        daily=_daily_chart(page, daily_failure_classes(page.window)),
        table=HtmlTable(
            "causes",
            _columns(page),
            causes,
            page.request,
            title="Causes",
            description="Failures and timeouts by error. Jobs that failed only because another did are left out.",
        ),
    )


def _answer(page: Page, causes: list[Cause]) -> str:
    known = [cause for cause in causes if cause.signature]
    explained = sum(cause.failures for cause in known)
    unread = sum(cause.failures for cause in causes if not cause.failure_class)
    silent = sum(cause.failures for cause in causes) - explained - unread
    if not known and not silent:
        return f"The causes of {formats.plural(unread, 'failure')} are not measured: their logs were not read."
    rest = f" For {formats.count(unread)} more, no log was read." if unread else ""
    if not known:
        return f"No cause is known for {formats.plural(silent, 'failure')}: the log has no error message.{rest}"
    if silent:
        rest = f" For {formats.count(silent)} more, the log has no error message.{rest}"
    if known[0].failures == 1:
        return f"{formats.plural(explained, 'failure')}, and no cause occurs twice.{rest}"
    if len(known) == 1:
        return f"{formats.plural(explained, 'failure')} have one cause: “{shorten(_title(known[0]), most=100)}”.{rest}"
    return (
        f"{formats.plural(explained, 'failure')} have {formats.plural(len(known), 'cause')}. The most common, "
        f"“{shorten(_title(known[0]), map(_title, known), 100)}”, explains {formats.count(known[0].failures)} "
        f"in {formats.plural(known[0].jobs, 'job')}: {_jobs(page, known[0].by_job)}.{rest}"
    )


def _jobs(page: Page, rows: list[JobFailures]) -> str:
    """Those with the most failures. Jobs of one name are told apart by their workflows."""
    counts = Counter(row.job for row in rows)
    names = [
        job_label(page.window, row.job) + (f" in {workflow_label(row.workflow)}" if counts[row.job] > 1 else "")
        for row in rows[:_MOST_NAMES]
    ]
    return formats.first_of(names, len(rows))


def _title(cause: Cause) -> str:
    return cause.signature or ("No error message in the log" if cause.failure_class else "Not measured")


def _class_url(page: Page, failure_class: str | None, day: date) -> str:
    return page.executions_url(day, failure_class=failure_class or UNREAD, mirror=False)


def _selection(cause: Cause) -> dict[str, Parameter]:
    message: dict[str, Parameter] = {"signature": cause.signature} if cause.signature else {"has_signature": False}
    return {"failure_class": cause.failure_class or UNREAD, **message, "mirror": False}


def _burst_url(page: Page, cause: Cause, burst: Burst) -> str:
    return page.executions_url(None, **_selection(cause), ended_since=burst.began_at, ended_until=burst.ended_at)


def _daily_chart(page: Page, days: list[DayFailures]) -> Chart:
    totals: Counter[str | None] = Counter()
    for row in days:
        totals[row.failure_class] += row.failures
    looks = iter([(color, pattern) for pattern in _PATTERNS for color in PALETTE[:-1]])
    traces = []
    for name, _ in totals.most_common():
        color, pattern = (_FIXED_COLORS[name], "") if name in _FIXED_COLORS else next(looks)
        rows, words = [row for row in days if row.failure_class == name], class_words(name)
        traces.append(
            go.Bar(
                name=words,
                x=[row.day for row in rows],
                y=[row.failures for row in rows],
                width=DAY_BAR_WIDTH,
                marker={"color": color, "pattern": {"shape": pattern, "fillmode": "overlay"}},
                hovertext=[f"{day_label(row.day)}: {formats.plural(row.failures, 'failure')}, {words}" for row in rows],
                hoverinfo="text",
                customdata=[_class_url(page, name, row.day) for row in rows],
            )
        )
    whole_numbers = {"dtick": 1} if max(row.failures for row in days) < 6 else {}
    drawing = figure(*traces, barmode="stack", showlegend=True, xaxis=day_axis(page), yaxis=whole_numbers)
    return Chart("daily", "Failures by day and class", drawing, "Click a bar for its executions.")


def _columns(page: Page) -> list[Column[Cause]]:
    def executions(row: Cause) -> str:
        return page.executions_url(None, **_selection(row))

    def beside(row: Cause) -> str:
        cost = costs.of_selected(page, row.gpu_hours, whole=True, **_selection(row))
        return beside_hours(row.gpu_hours, row.gpu_hours_assumed, cost)

    return [
        Column(
            "signature",
            "Cause",
            text=_title,
            link=lambda row: page.execution_url(row.execution_id),
            note=lambda row: f"In {_jobs(page, row.by_job)}",
            hint="Numbers are shown as N, so that similar failures are grouped. Each links to its newest failure.",
        ),
        Column(
            "failure_class",
            "Class",
            format=class_words,
            note=lambda row: "infrastructure" if row.failure_class in INFRASTRUCTURE_CLASSES else None,
        ),
        Column("failures", "Failures", link=executions, numeric=True, bar="failure"),
        Column("jobs", "Jobs", numeric=True, note=lambda row: formats.plural(row.commits, "commit")),
        hours_column("gpu_hours", "GPU-hours", note=beside),
        Column(
            "reruns_passed",
            "Re-runs passed",
            text=lambda row: f"{row.reruns_passed:,} of {row.reruns:,}" if row.reruns else NONE,
            numeric=True,
        ),
        Column(
            "last_seen_at", "Last seen", note=lambda row: f"first {row.first_seen_at.day}\u00a0{row.first_seen_at:%b}"
        ),
        Column("job_names", "job_names", lambda row: "; ".join(each.job for each in row.by_job), hidden=True),
        *hidden("sample_line", "first_seen_at"),
        *hidden("reruns", "commits", "branches", "runners", numeric=True),
    ]
