"""One step of a job: how long it takes, how often it fails, and where."""

from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.metrics.durations.percentiles import StepDuration, daily_step_durations, step_durations
from ciboard.metrics.durations.regressions import regressions, speedups
from ciboard.metrics.executions.listing import Selection, select
from ciboard.metrics.flakiness.ranking import RankedFlake, flake_ranking, flaky_tests
from ciboard.metrics.flakiness.rates import StepFlakiness, daily_flakiness_of, flakiness, hidden_failures
from ciboard.rollups.window import StepName
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.charts import Chart
from ciboard.web.pages.durations import slowdown_sentence
from ciboard.web.pages.flakiness import attempts, tests_table
from ciboard.web.pages.job import WITHIN_A_JOB, required
from ciboard.web.pages.job_figures import steps_by_day
from ciboard.web.pages.parts import wording
from ciboard.web.pages.parts.execution_list import ExecutionList
from ciboard.web.pages.parts.figures import SMALL, Count, daily_bars
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.stats import Stat

_STATUS = {"new": "It began to flake in the last week", "continuing": "It still flakes", "fixed": "It no longer flakes"}


@repository_page("step", "Step", filters=WITHIN_A_JOB, unnamed=("workflow", "job"), needs_executions=False)
def show(page: Page) -> HttpResponse:
    window, name = page.window, StepName(*(required(page, field) for field in StepName._fields))
    name = name._replace(job=window.name_for(name.workflow, name.job))
    step, job = name.step, wording.link(name.job, page.job_url(name.workflow, name.job))
    heading = {"heading": step, "above": format_html("Step in {} · {}", job, workflow_label(name.workflow))}
    timed = [row for row in step_durations(window) if row.step == step]
    failing = next((row for row in flakiness(window) if row.step == step), None)
    if not timed and not failing:
        return page.render("pages/step.html", **heading)
    findings = [_flake_sentence(page, row) for row in flake_ranking(window) if row.step == step]
    findings += [slowdown_sentence(page, row) for row in (*regressions(window), *speedups(window)) if row.step == step]
    findings += [
        f"continue-on-error hid its failure in {formats.rate(row.hidden_failures, row.logs_read)} of the logs read."
        for row in hidden_failures(window)
        if row.step == step
    ]
    days = [row for row in daily_step_durations(window) if row.step == step]
    counts = [
        Count("flakes", "Flake", "flake", {"flake": True}),
        Count("other_failures", "Other failure", "failure", {"flake": False}),
    ]
    failures = daily_bars(page, daily_flakiness_of(window, [name]), counts, lambda row: row.executions, step=step)
    title, empty = "Executions in which it failed", "It did not fail in this period."
    return page.render(
        "pages/step.html",
        **heading,
        answer=_answer(timed[0] if timed else None, failing),
        findings=findings,
        stats=_stats(page, timed[0] if timed else None, failing),
        charts=[
            Chart(
                "durations", "Duration", steps_by_day(page, timed, days, SMALL), "The median in each day's successes."
            ),
            *([Chart("failures", "Failures", failures, "By day.")] if failing else []),
        ],
        tests=tests_table(page, [row for row in flaky_tests(window) if row.step == step]),
        executions=ExecutionList(page, select(window, Selection(step=step)), with_job=False, title=title, empty=empty),
    )


def _answer(timed: StepDuration | None, failing: StepFlakiness | None) -> str:
    takes = wording.usual_duration(timed.p50_seconds, timed.executions) if timed else ""
    if failing is None:
        return f"{takes} It did not fail in this period."
    flakes = formats.count(failing.flakes) if failing.flakes else "none"
    failures = formats.rate(failing.failures, failing.executions)
    return f"{takes} It failed in {failures} of its executions, and {flakes} of those later passed on the same code."


def _flake_sentence(page: Page, row: RankedFlake) -> str:
    cause = f", usually with “{one_line(row.signature, 160)}”" if row.signature and not row.is_quiet else ""
    latest = formats.ago(row.last_flake_at)
    passes = formats.plural(row.clean_executions, "time")
    is_unsure = row.is_quiet and row.status != "fixed"
    status = f"It has passed {passes} since it flaked, but that may be a pause" if is_unsure else _STATUS[row.status]
    return format_html("{}{}. The latest was {}: {}.", status, cause, latest, attempts(page, row))


def _stats(page: Page, timed: StepDuration | None, failing: StepFlakiness | None) -> list[Stat]:
    stats = [Stat("Median duration", formats.NOT_MEASURED, "Its job never passed with it")]
    if timed:
        note, url = f"In {formats.plural(timed.executions, 'success')}", page.executions_url(outcome="success")
        stats = [
            Stat("Median duration", formats.duration(timed.p50_seconds), note, url=url),
            Stat("p95 duration", formats.duration(timed.p95_seconds), note, url=url),
        ]
    if failing:
        for label, count, flake in (("Failures", failing.failures, None), ("Flakes", failing.flakes, True)):
            note = f"{formats.count(count)} of {formats.count(failing.executions)}"
            url = page.executions_url(step=failing.step, flake=flake)
            stats.append(Stat(label, formats.percent(count / failing.executions), note, url=url, count=count))
    return stats
