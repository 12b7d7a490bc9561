"""One job: how it does, its steps, its limit, its caches and its matrix legs."""

from dataclasses import replace
from typing import NamedTuple

from django.http import HttpResponse

from ciboard.metrics.caches.costs import cache_costs
from ciboard.metrics.durations.percentiles import (
    JobDuration,
    StepDuration,
    daily_step_durations,
    durations,
    step_durations,
)
from ciboard.metrics.durations.regressions import regressions, speedups
from ciboard.metrics.durations.series import NameInUse, names_in_use
from ciboard.metrics.executions.job_facts import job_facts, matrix_legs, with_legs
from ciboard.metrics.failures.totals import Setbacks, setbacks
from ciboard.metrics.flakiness.rates import flakiness
from ciboard.metrics.judged import Judged, of_gpu_hours
from ciboard.metrics.parameters import BadParameterError
from ciboard.metrics.timeouts.advice import timeout_advice
from ciboard.metrics.timeouts.breaches import timeouts
from ciboard.rollups.series.catalog import Series
from ciboard.rollups.window import JobName
from ciboard.text import formats
from ciboard.text.names import with_short_commits
from ciboard.web.charts import Chart
from ciboard.web.pages.caches import caches_table, compilers_table
from ciboard.web.pages.durations import job_duration_columns, slowdown_sentence
from ciboard.web.pages.job_figures import legs_side_by_side, steps_by_day
from ciboard.web.pages.parts import columns, costs, wording
from ciboard.web.pages.parts.execution_list import ExecutionList
from ciboard.web.pages.parts.filters import PERIOD, workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.unjudged import FLAKES, GPU_HOURS, TIMEOUTS, Lack
from ciboard.web.pages.timeouts import advice_text, dots_chart, file_link, limit_note
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable

WITHIN_A_JOB = (*PERIOD, "branch", "event", "pool")
_RETIRED = "This job is retired: its workflow no longer runs it. Its history is kept."
_KINDS = {"setup": "set-up", "build": "build", "work": "work"}


class _Step(NamedTuple):
    step: str
    kind: str | None = None
    p50_seconds: float | None = None
    p95_seconds: float | None = None
    failures: int = 0
    flakes: int = 0


def required(page: Page, name: str) -> str:
    if not (text := page.request.GET.get(name)):
        raise BadParameterError(name, "Open this page from a table, or give the name as GitHub shows it.")
    return text


@repository_page("job", "Job", filters=WITHIN_A_JOB, unnamed=("workflow", "job"), needs_executions=False)
def show(page: Page) -> HttpResponse:
    window, workflow, job = page.window, required(page, "workflow"), required(page, "job")
    series = window.series_called(JobName(workflow, job))
    job, names = series.name, names_in_use(window)
    heading = {"heading": job, "above": f"Job in {workflow_label(workflow)}"}
    if not len(window.executions):
        return page.render("pages/repository.html", **heading)
    [duration], [limit], facts = durations(window), timeouts(window), next(iter(job_facts(window)), None)
    totals, steps, legs = setbacks(window), list(step_durations(window)), matrix_legs(window, workflow, job)
    changes = [*regressions(window), *speedups(window)]
    # Legs share a limit, so the advice for one rests on them all.
    advice = [row for row in timeout_advice(with_legs(window)) if row.job == job]
    return page.render(
        "pages/job.html",
        **heading,
        answer=_answer(duration, totals),
        findings=[
            *[_RETIRED] * series.retired,
            *(slowdown_sentence(page, row) for row in changes),
            *(advice_text(page, row) for row in advice),
        ],
        stats=_stats(page, duration, totals),
        dots=dots_chart(page, window, "durations", "Duration", changes=changes, names=names),
        names=_names_table(page, names, series),
        step_days=Chart(
            "step-days",
            "Steps by day",
            steps_by_day(page, steps, list(daily_step_durations(window))),
            "Each step's median in the day's successes.",
        ),
        steps=_steps_table(page, workflow, job, steps),
        leg_chart=Chart(
            "leg-chart",
            "Matrix jobs",
            legs_side_by_side(page, legs, job),
            "The slowest, by median duration. The tick is p95, and this job is blue.",
        ),
        legs=HtmlTable("legs", job_duration_columns(page), legs, page.request, title="All matrix jobs", page_size=10),
        caches=[caches_table(page, cache_costs(window)), compilers_table(page)],
        facts=facts,
        gpus=facts and wording.gpus(facts.gpu, facts.gpu_count, facts.gpu_model),
        pool_url=facts and page.link("pools", pool=facts.pool, workflow=None, job=None),
        definition=facts and file_link(page, facts.file, facts.line),
        limit=wording.limit(limit.limit_minutes),
        limit_note=limit_note(limit),
        executions=ExecutionList(page, window.executions, with_job=False, title="Executions", page_size=15),
    )


def _answer(duration: JobDuration, totals: Setbacks) -> str:
    stopped = totals.executions - duration.successes - totals.failures - totals.timeouts
    counts = {
        "passed": duration.successes,
        "failed": totals.failures,
        "timed out": totals.timeouts,
        "cancelled": stopped,
    }
    outcomes = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    takes = wording.usual_duration(duration.p50_seconds, duration.successes)
    return f"It ran {formats.plural(totals.executions, 'time')}: {outcomes}. {takes}".strip()


def _stats(page: Page, duration: JobDuration, totals: Setbacks) -> list[Stat]:
    def count(lack: Lack, label: str, number: int, judged: Judged, note: str, url: str) -> Stat:
        return replace(lack.stat(label, number, judged, note, url if number else ""), count=number)

    def median(label: str, p50: float | None, p95: float | None, unknown: str, url: str) -> Stat:
        return Stat(label, formats.duration(p50), unknown if p50 is None else f"p95 {formats.duration(p95)}", url=url)

    passed, everything = page.executions_url(outcome="success"), page.executions_url()
    stats = [
        median("Median duration", duration.p50_seconds, duration.p95_seconds, "No success", passed),
        median("Median wait", duration.wait_p50_seconds, duration.wait_p95_seconds, "No queue times", everything),
        Stat(
            "Failure rate",
            formats.percent(totals.failures / totals.executions),
            f"{formats.count(totals.failures)} of {formats.plural(totals.executions, 'execution')}",
            url=page.executions_url(outcome="failure") if totals.failures else "",
            count=totals.failures,
        ),
        count(
            FLAKES,
            "Flakes",
            totals.flakes,
            totals.flakes_judged,
            "Later passed on the same code",
            page.executions_url(flake=True),
        ),
        count(
            TIMEOUTS,
            "Timeouts",
            totals.timeouts,
            totals.timeouts_judged,
            "Not counted as failures",
            page.executions_url(outcome="timeout"),
        ),
    ]
    if duration.gpu:
        cost = costs.of_selected(page, duration.gpu_hours)
        note = wording.beside_hours(duration.gpu_hours, duration.gpu_hours_assumed, cost)
        timed = of_gpu_hours(page.window.executions).in_all()
        stats.append(GPU_HOURS.stat("GPU-hours", duration.gpu_hours, timed, note, page.link("usage"), formats.hours))
    return stats


def _names_table(page: Page, names: list[NameInUse], series: Series) -> HtmlTable[NameInUse] | None:
    if [each.job for each in names] == [series.name]:
        return None
    shown: list[Column[NameInUse]] = [
        Column("job", "Name", format=with_short_commits, note=lambda row: "Current name" if row.is_newest else None),
        Column("first_at", "First ran"),
        Column("last_at", "Last ran"),
        columns.count_column("executions", "Executions", lambda row: page.executions_url(ran_as=row.job)),
    ]
    about = "The names that this job had on GitHub in this period. The figures on this page cover them all."
    return HtmlTable("names", shown, names[::-1], page.request, title="Names", description=about, page_size=6)


def _steps_table(page: Page, workflow: str, job: str, timed: list[StepDuration]) -> HtmlTable[_Step]:
    rows = {row.step: _Step(row.step, _KINDS[row.kind], row.p50_seconds, row.p95_seconds) for row in timed}
    for row in flakiness(page.window):
        known = rows.get(row.step, _Step(row.step))
        rows[row.step] = known._replace(failures=row.failures, flakes=row.flakes)
    shown: list[Column[_Step]] = [
        Column("step", "Step", link=lambda row: page.step_url(workflow, job, row.step)),
        Column("kind", "Kind", format=lambda kind: kind or "", hint="Judged by its name"),
        columns.duration_column("p50_seconds", "Median", bar=True, hint="In the job's successes"),
        columns.duration_column("p95_seconds", "p95"),
        # A count, since a step's own rate has another base and would read as a second failure rate of the job.
        columns.count_column("failures", "Failed or timed out", lambda row: page.executions_url(step=row.step)),
        columns.count_column("flakes", "Flakes", lambda row: page.executions_url(step=row.step, flake=True)),
    ]
    empty = "No step has failed, and the job has no success with timed steps."
    return HtmlTable("steps", shown, list(rows.values()), page.request, empty=empty, title="Steps")
