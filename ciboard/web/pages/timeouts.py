"""What timed out, whether it hung, and what will time out next."""

from collections.abc import Callable, Sequence
from urllib.parse import quote

from django.http import HttpResponse
from django.template.loader import render_to_string
from django.utils.html import format_html

from ciboard.metrics.durations.regressions import Regression
from ciboard.metrics.durations.series import NameInUse
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.totals import Setbacks, setbacks
from ciboard.metrics.timeouts.advice import TimeoutAdvice, limit_points, timeout_advice
from ciboard.metrics.timeouts.breaches import JobTimeouts, timeouts
from ciboard.metrics.timeouts.patching import limit_change
from ciboard.rollups.window import JobName, Window
from ciboard.text import formats
from ciboard.web.charts import Chart
from ciboard.web.pages.parts import columns, costs, wording
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.unjudged import NEAR_MISSES, TIMEOUTS
from ciboard.web.pages.timeouts_figures import limit_dots, limit_is_drawn, off_the_scale
from ciboard.web.tables import Column, HtmlTable

_CHARTS = 4
_DOTS = 300
_FINDINGS = {
    "hung": ("hung", "timeout"),
    "slow": ("too slow", "timeout"),
    "timed_out": ("timed out", "timeout"),
    "drifting": ("getting slower", "warning"),
    "tight": ("near its limit", "warning"),
    "no_limit": ("no limit", "cancelled"),
}
_SOURCES = {
    None: "workflow file not available",
    "default": "none set: GitHub's default",
    "default_approximate": "none set: GitHub's default",
    "runner_ceiling": "the most its runner allows",
}


@repository_page("timeouts", "Timeouts")
def show(page: Page) -> HttpResponse:
    jobs, advice = timeouts(page.window), timeout_advice(page.window)
    totals = setbacks(page.window)
    unknown = [TIMEOUTS.sentence(totals.timeouts_judged), NEAR_MISSES.sentence(totals.near_misses_judged)]
    return page.render(
        "pages/timeouts.html",
        answer=wording.sentences([_total(page, totals), _next(page, advice), _unlimited(advice), *unknown]),
        charts=[_small_chart(page, position, row) for position, row in enumerate(_charted(jobs, advice))],
        advice=_advice_table(page, advice),
        jobs=_jobs_table(page, jobs),
    )


def _charted(jobs: Sequence[JobTimeouts], advice: Sequence[TimeoutAdvice]) -> list[JobName]:
    """Jobs in trouble, and as many of the busiest as fill the last row of two."""
    troubled = [JobName(row.workflow, row.job) for row in advice if row.kind != "no_limit"]
    others = sorted(
        jobs, key=lambda row: (not row.near_misses, row.limit_minutes is None, not row.gpu, -row.executions)
    )
    ranked = dict.fromkeys([*troubled, *(JobName(row.workflow, row.job) for row in others)])
    return list(ranked)[: _CHARTS if len(troubled) > 2 else 2]


def _total(page: Page, totals: Setbacks) -> str:
    near = wording.counted(totals.near_misses, page.executions_url(near_miss=True), "success")
    if totals.timeouts_judged.is_blind:
        return format_html("{} used 90% of the limit or more.", near) if totals.near_misses else ""
    cost = costs.of_selected(page, totals.timeout_gpu_hours, outcome="timeout")
    lost = wording.gpu_hours(totals.timeout_gpu_hours, totals.timeout_gpu_hours_assumed, cost)
    return format_html(
        "{} of {} {}{}{}.",
        wording.counted(totals.timeouts, page.executions_url(outcome="timeout")) if totals.timeouts else "None",
        formats.plural(totals.executions, "execution"),
        "is known to have timed out" if totals.timeouts_judged.unknown and not totals.timeouts else "timed out",
        f", which cost {lost}" if totals.timeout_gpu_hours else "",
        format_html(", and {} used 90% of the limit or more", near) if totals.near_misses else "",
    )


def _next(page: Page, advice: Sequence[TimeoutAdvice]) -> str:
    if not (due := [(row.reaches_limit_on, row.workflow, row.job) for row in advice if row.reaches_limit_on]):
        return ""
    day, workflow, job = min(due)
    name = wording.job_link(page, workflow, job)
    return format_html("{} is getting slower, and will reach its time limit by {}.", name, formats.day(day))


def _unlimited(advice: Sequence[TimeoutAdvice]) -> str:
    count = sum(row.gpu and row.limit_set is False for row in advice)
    return f"No limit is set for {formats.plural(count, 'GPU job')}." if count else ""


def _small_chart(page: Page, position: int, row: JobName) -> Chart:
    window = page.window.changed(workflow=row.workflow, job=row.job)
    return dots_chart(
        page, window, f"limit-{position}", job_label(page.window, row.job, 60), page.job_url(row.workflow, row.job)
    )


def dots_chart(
    page: Page,
    window: Window,
    id_: str,
    title: str,
    url: str = "",
    changes: Sequence[Regression] = (),
    names: Sequence[NameInUse] = (),
) -> Chart:
    """For a window of one job. Without a link to that job's page it is the page's main chart, and larger."""
    most = _DOTS if url else 3 * _DOTS
    points = limit_points(window, most)
    about = "Each execution, and the time limit that it had."
    if points and not limit_is_drawn(points):
        limit = points[-1].limit_minutes
        about = "Each execution. Its limit " + (f"of {wording.limit(limit)} is far above." if limit else "is unknown.")
    if beyond := off_the_scale(points):
        about += f" Arrows mark {formats.plural(len(beyond), 'execution')} too long for the scale."
    if len(names) > 1:
        about += " A dotted line marks each new name."
    if any(row.step_breaches for row in timeouts(window)):
        about += " Timeouts below the limit hit a step's own limit."
    if len(points) < len(window.executions) and len(points) >= most:
        about += (
            f" {formats.count(len(points))} of {formats.count(len(window.executions))} are drawn, with every timeout."
        )
    return Chart(id_, title, limit_dots(page, points, 240 if url else 300, changes, names), about, url)


def file_link(page: Page, file: str | None, line: int | None) -> str:
    """A called workflow of another repository is named, but not linked."""
    if not file:
        return ""
    repository = page.repository
    url = f"{repository.html_url}/blob/{quote(repository.default_branch)}/{quote(file)}#L{line}"
    text = f"{file.rpartition('/')[2]}:{line}"
    return wording.link(text, url if repository.html_url and file.startswith(".github/") else None)


def advice_text(page: Page, row: TimeoutAdvice) -> str:
    example = wording.link("See a timeout", page.execution_url(row.example_id)) if row.example_id else ""
    said, change = wording.sentences([row.sentence, example]), limit_change(page.window, row)
    if change and change.patch:
        patch = render_to_string("parts/patch.html", {"patch": change.patch, "name": "time-limit", "folded": True})
        return format_html("{}{}", said, patch)
    return wording.sentences([said, change.instructions]) if change and not change.is_needed else said


def _change(row: TimeoutAdvice) -> str:
    if row.about_step and row.step_limit and (present := row.step_limit.limit_minutes):
        return f"step: {present:g}" + (f" → {row.suggested_minutes}" if row.suggested_minutes else "")
    return f"{row.limit_minutes:g} → {row.suggested_minutes}" if row.suggested_minutes else ""


def _advice_table(page: Page, advice: Sequence[TimeoutAdvice]) -> HtmlTable[TimeoutAdvice]:
    shown: list[Column[TimeoutAdvice]] = [
        *columns.job_columns(page),
        Column("kind", "Finding", format=lambda kind: _FINDINGS[kind][0], badge=lambda row: _FINDINGS[row.kind][1]),
        Column(
            "sentence", "Advice", text=lambda row: format_html('<div class="prose">{}</div>', advice_text(page, row))
        ),
        Column(
            "suggested_minutes",
            "Minutes",
            text=_change,
            numeric=True,
            hint="The present timeout-minutes of the job or step, and the one suggested",
            note=lambda row: file_link(page, row.file, row.line),
        ),
        *columns.hidden("limit_minutes", "file", "line"),
    ]
    empty = "No job is known to have timed out or come close, and no GPU job to lack a limit."
    return HtmlTable("advice", shown, advice, page.request, empty=empty, title="What to change", page_size=10)


def limit_note(row: JobTimeouts) -> str | None:
    return _SOURCES.get(row.limit_source)


def _kinds(row: JobTimeouts) -> str:
    counts = {"by a step's limit": row.step_breaches, "inferred": row.inferred_breaches}
    kinds = [f"{formats.count(count)} {kind}" for kind, count in counts.items() if count]
    return ", ".join(filter(None, [*kinds, row.timeouts_judged.note]))


def _near_misses(row: JobTimeouts) -> int | None:
    if row.limit_minutes is None and not row.near_misses_judged.known:
        return None
    return row.near_misses_judged.measured(row.near_misses)


def _hours_lost(row: JobTimeouts) -> float | None:
    return row.timeouts_judged.measured(row.gpu_hours_lost) if row.gpu else row.gpu_hours_lost


def _if_judged(key: str) -> Callable[[JobTimeouts], float | None]:
    """Reads a figure that needs timeouts to be told."""
    return lambda row: row.timeouts_judged.measured(getattr(row, key))


def _jobs_table(page: Page, jobs: Sequence[JobTimeouts]) -> HtmlTable[JobTimeouts]:
    shown: list[Column[JobTimeouts]] = [
        *columns.job_columns(page),
        Column(
            "timeouts",
            "Timeouts",
            lambda row: row.timeouts_judged.measured(row.breaches + row.step_breaches),
            link=lambda row: (
                columns.of_job(page, row, outcome="timeout") if row.breaches or row.step_breaches else None
            ),
            numeric=True,
            bar="timeout",
            note=_kinds,
            hint="Without annotations, a timeout is inferred from its duration",
        ),
        Column(
            "near_misses",
            "Near misses",
            _near_misses,
            link=lambda row: columns.of_job(page, row, near_miss=True) if row.near_misses else None,
            numeric=True,
            note=lambda row: row.near_misses_judged.note,
            hint="Successes that took 90% of their limit or more",
        ),
        columns.count_column("executions", "Executions", lambda row: columns.of_job(page, row)),
        Column(
            "limit_minutes",
            "Limit",
            numeric=True,
            format=wording.limit,
            note=limit_note,
            hint="Of its newest execution",
        ),
        columns.gpu_column(),
        columns.gpu_hours_column(page, "gpu_hours_lost", "GPU-hours wasted", value=_hours_lost),
        *columns.hidden("limit_source"),
        *(Column(key, key, _if_judged(key), hidden=True) for key in ("breaches", "inferred_breaches", "step_breaches")),
        Column("timeouts_unjudged", "", lambda row: row.timeouts_judged.unknown, numeric=True, hidden=True),
        Column("near_misses_unjudged", "", lambda row: row.near_misses_judged.unknown, numeric=True, hidden=True),
    ]
    return HtmlTable("jobs", shown, jobs, page.request, title="Jobs", page_size=15)
