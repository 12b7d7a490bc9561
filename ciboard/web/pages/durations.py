"""How long jobs take, what got slower, and how long a push waits."""

from collections.abc import Iterator, Sequence

from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.metrics.durations.main_jobs import MainJob, main_jobs
from ciboard.metrics.durations.percentiles import JobDuration, durations
from ciboard.metrics.durations.regressions import Regression, regressions, speedups
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.pulls.time_to_result import (
    DecidingJob,
    TimeToResult,
    daily_time_to_result,
    deciding_jobs,
    time_to_result,
)
from ciboard.rollups.window import Window
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.charts import Chart
from ciboard.web.pages.durations_figures import TRIGGERS, result_trend, steps_by_job
from ciboard.web.pages.parts import columns, costs, wording
from ciboard.web.pages.parts.figures import duration_trend
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable

_TRENDS = 4
# With fewer, a median says little about a job.
_LEAST_SUCCESSES = 5


@repository_page("durations", "Durations", gpu_first=True)
def show(page: Page) -> HttpResponse:
    jobs, main, slower = durations(page.window), main_jobs(page.window), regressions(page.window)
    changes = [*slower, *speedups(page.window)]
    # A push waits for all of its jobs, so the page's own preference for GPU jobs does not apply.
    whole = page.window if "gpu" in page.given else page.window.changed(gpu=None)
    results = [row for row in time_to_result(whole) if row.pushes or row.gpu_pushes]
    # Where every push ran GPU jobs, their figures would only repeat the others.
    apart = {
        row.trigger
        for row in results
        if row.gpu_pushes and (row.gpu_pushes, row.gpu_p50_seconds) != (row.pushes, row.p50_seconds)
    }
    return page.render(
        "pages/durations.html",
        answer=wording.sentences([_slowest(page, jobs), slowdown_sentence(page, slower[0]) if slower else ""]),
        trends=_trends(page, main, changes),
        steps=Chart(
            "steps",
            "Where the time goes",
            steps_by_job(page, main),
            "Each step's median, in order, for the main jobs. Time queued for a runner is left of zero.",
        ),
        changes=changes_table(page, changes),
        jobs=HtmlTable("jobs", job_duration_columns(page), jobs, page.request, title="Jobs", page_size=15),
        results=[stat for row in results for stat in _result_stats(row, with_gpu=row.trigger in apart)],
        result_trend=Chart(
            "results",
            "Time to result",
            result_trend(page, daily_time_to_result(whole), apart),
            "From a push to the end of its last job, waits included. Each day's median.",
        ),
        gpu_deciding=apart and _deciding_table(page, whole, gpu_pushes=True),
        deciding=_deciding_table(page, whole, gpu_pushes=False),
    )


def _slowest(page: Page, jobs: Sequence[JobDuration]) -> str:
    kind = "GPU job" if page.window.filters.gpu else "job"
    if not (timed := [row for row in jobs if row.p50_seconds is not None]):
        return f"No {kind} succeeded in this period, and only successes are timed."
    if not (usual := [row for row in timed if row.successes >= _LEAST_SUCCESSES]):
        return f"No {kind} passed {_LEAST_SUCCESSES} times in this period, which is too few to name the slowest."
    row = max(usual, key=lambda row: row.p50_seconds or 0)
    is_outdone = any((each.p50_seconds or 0) > (row.p50_seconds or 0) for each in timed)
    return format_html(
        "The slowest {} is {}, at a median of {} over {}.",
        f"{kind} with {_LEAST_SUCCESSES} or more successes" if is_outdone else kind,
        wording.job_link(page, row.workflow, row.job),
        formats.duration(row.p50_seconds),
        formats.plural(row.successes, "success"),
    )


def slowdown_sentence(page: Page, row: Regression) -> str:
    step = row.step and wording.link(row.step, page.step_url(row.workflow, row.job, row.step))
    commit = row.commit and wording.commit_link(page, row.commit, row.compare_url)
    return format_html(
        "{} got {} on {}{}{}.",
        wording.job_link(page, row.workflow, row.job),
        wording.shift(row),
        formats.day(row.day),
        format_html(", in {}", step) if step else "",
        format_html(", from commit {}", commit) if commit else "",
    )


def _trends(page: Page, main: Sequence[MainJob], changes: Sequence[Regression]) -> list[Chart]:
    """Of the main jobs, those that changed come first."""
    own: dict[tuple[str, str], list[Regression]] = {(job.workflow, job.job): [] for job in main}
    for row in changes:
        own.get((row.workflow, row.job), []).append(row)
    return [
        Chart(
            f"trend-{position}",
            job_label(page.window, job.job, 60),
            duration_trend(page, job.days, own[job.workflow, job.job], workflow=job.workflow, job=job.job),
            f"Successes by day · {one_line(columns.workflow_note(job))}",
            page.job_url(job.workflow, job.job),
        )
        for position, job in enumerate(sorted(main, key=lambda job: not own[job.workflow, job.job])[:_TRENDS])
    ]


def job_duration_columns(page: Page) -> list[Column[JobDuration]]:
    return [
        *columns.job_columns(page),
        columns.duration_column(
            "p50_seconds",
            "Median",
            bar=True,
            hint="Of successful executions",
            link=lambda row: columns.of_job(page, row, outcome="success") if row.successes else None,
            note=lambda row: None if row.successes else "no success",
        ),
        columns.duration_column("p95_seconds", "p95", hint="19 in 20 successes took no longer"),
        columns.duration_column(
            "wait_p50_seconds",
            "Median wait",
            hint="Time queued for a runner, not counted in the duration",
            note=lambda row: f"{formats.count(row.never_started)} never started" if row.never_started else None,
        ),
        columns.duration_column("wait_p95_seconds", "p95 wait"),
        columns.count_column("executions", "Executions", lambda row: columns.of_job(page, row)),
        Column("gpu_model", "GPUs", text=lambda row: wording.gpus(row.gpu, row.gpu_count, row.gpu_model)),
        columns.hours_column(
            "gpu_hours",
            "GPU-hours",
            text=lambda row: formats.hours(row.gpu_hours) if row.gpu else columns.NONE,
            note=lambda row: wording.notes(
                costs.of_job(page, row, row.gpu_hours, whole=True), wording.ASSUMED if row.gpu_hours_assumed else ""
            ),
        ),
        *columns.hidden("successes", "gpu_count", "gpu_hours_assumed"),
    ]


def changes_table(page: Page, changes: Sequence[Regression]) -> HtmlTable[Regression]:
    shown: list[Column[Regression]] = [
        *columns.job_columns(page),
        Column(
            "change_share",
            "Change",
            text=wording.shift,
            badge=lambda row: "failure" if row.after_seconds > row.before_seconds else "success",
            note=lambda row: wording.from_to(row.before_seconds, row.after_seconds),
        ),
        Column(
            "step",
            "In step",
            format=lambda step: step or "no single step",
            link=lambda row: row.step and page.step_url(row.workflow, row.job, row.step),
            note=lambda row: row.step and wording.from_to(row.step_before_seconds, row.step_after_seconds),
        ),
        Column(
            "started_at",
            "Since",
            link=lambda row: columns.of_job(
                page, row, outcome="success", since=row.day, until=page.window.filters.until
            ),
            note=lambda row: formats.plural(row.successes_after, "success"),
        ),
        columns.commit_column(
            page,
            "commit",
            "First commit",
            link=lambda row: row.compare_url or page.commit_url(row.commit),
            hint="The first commit on the default branch with the new duration. The link shows what changed",
        ),
        columns.gpu_hours_column(page, "extra_gpu_hours_per_week", "GPU-hours a week", hint="Since the change"),
        *columns.hidden("before_seconds", "after_seconds", "previous_commit"),
    ]
    empty = "No lasting change was found. To show one, a job needs enough successes on both sides of it."
    return HtmlTable(
        "changes", shown, changes, page.request, empty=empty, title="Slowdowns and speed-ups", page_size=10
    )


def _result_stats(row: TimeToResult, *, with_gpu: bool) -> Iterator[Stat]:
    def stat(which: str, pushes: int, p50: float | None, p95: float | None, left_out: int) -> Stat:
        note = f"Median of {formats.plural(pushes, 'push')} · p95 {formats.duration(p95)}"
        note += f" · {formats.count(left_out)} superseded or unfinished left out" if left_out else ""
        return Stat(f"{TRIGGERS[row.trigger]}: {which}", formats.duration(p50), note)

    if with_gpu:
        left_out = row.gpu_superseded + row.gpu_unfinished
        yield stat("pushes that ran GPU jobs", row.gpu_pushes, row.gpu_p50_seconds, row.gpu_p95_seconds, left_out)
    if row.pushes:
        yield stat("all pushes", row.pushes, row.p50_seconds, row.p95_seconds, row.superseded + row.unfinished)


def _deciding_table(page: Page, window: Window, *, gpu_pushes: bool) -> HtmlTable[DecidingJob]:
    id_, which = ("gpu-deciding", "pushes that ran GPU jobs") if gpu_pushes else ("deciding", "all pushes")
    rows = deciding_jobs(window, gpu_pushes=gpu_pushes)
    shown: list[Column[DecidingJob]] = [
        *columns.job_columns(page),
        Column(
            "share",
            "Finished last",
            numeric=True,
            bar=True,
            whole=1,
            text=lambda row: f"{formats.percent(row.share)} ({formats.plural(row.times_last, 'push')})",
        ),
        Column("trigger", "Pushes to", format=TRIGGERS.__getitem__),
        Column(
            "lead_p50_seconds",
            "Time added",
            numeric=True,
            format=lambda seconds: "the only job" if seconds is None else formats.duration(seconds),
            hint="Its median time after all other jobs had finished: the most that speeding it up would save",
        ),
        columns.duration_column("wait_p50_seconds", "Median wait"),
        columns.duration_column("duration_p50_seconds", "Median duration"),
        *columns.hidden("times_last"),
    ]
    if gpu_pushes:
        hint = "The median of the pushes in which this job finished last"
        shown.append(columns.duration_column("result_p50_seconds", "Time to result", hint=hint))
    empty = "Not measured: no push finished all of its runs in this period."
    title = f"Jobs that finish last, in {which}"
    return HtmlTable(id_, shown, rows, page.request, "-share", empty, title=title, page_size=5)
