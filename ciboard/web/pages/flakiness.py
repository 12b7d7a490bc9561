"""Which steps fail and then pass on the same code, and which to fix first."""

from collections.abc import Callable, Sequence
from typing import Any

from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.totals import Setbacks, setbacks
from ciboard.metrics.flakiness.lookalikes import (
    InfrastructureFlake,
    SuspectedFlake,
    infrastructure_flakes,
    suspected_flakes,
)
from ciboard.metrics.flakiness.ranking import FlakyTest, RankedFlake, flake_ranking, flaky_tests
from ciboard.metrics.flakiness.rates import (
    HiddenFailures,
    StepFlakiness,
    daily_flakiness_of,
    flakiness,
    hidden_failures,
)
from ciboard.metrics.judged import of_causes
from ciboard.metrics.usage.prices import cost_words, price_of
from ciboard.rollups.window import StepName
from ciboard.text import formats
from ciboard.text.formats import class_words
from ciboard.web.charts import Chart
from ciboard.web.pages.flakiness_figures import heatmap
from ciboard.web.pages.parts import columns, costs, wording
from ciboard.web.pages.parts.filters import read_choice
from ciboard.web.pages.parts.frame import Chip, Page, repository_page
from ciboard.web.pages.parts.unjudged import FLAKES, none_in_logs
from ciboard.web.tables import Column, HtmlTable

_HEATMAP_STEPS = 12
_NONE = "None in this period."
_STATUS_TONES = {"new": "failure", "continuing": "flake", "fixed": "success"}


@repository_page("flakiness", "Flakiness")
def show(page: Page) -> HttpResponse:
    view = read_choice(page.request.GET, "view", {name: name for name in _VIEWS})
    chips = flakiness_chips(page, view)
    if view:
        return page.render(
            "pages/flakiness.html", answer=_answer(page, []), chips=chips, tables=[_VIEWS[view][1](page)]
        )
    ranked = flake_ranking(page.window)
    tables: list[HtmlTable[Any]] = [_ranking_table(page, ranked)]
    if not (flaky := [row for row in ranked if row.flakes]):
        tables.append(_failing_table(page))
    heat = _heatmap(page, flaky or tables[-1].rows, of_flakes=bool(flaky))
    return page.render("pages/flakiness.html", answer=_answer(page, ranked), chips=chips, heatmap=heat, tables=tables)


def flakiness_chips(page: Page, chosen: str | None) -> list[Chip]:
    """The view of flaky tests keeps its address, but its chip leads to the page of all tests."""
    return [
        Chip("Flaky steps", page.link("flakiness"), chosen is None),
        *(
            Chip(title, page.link("tests") if name == "tests" else page.link("flakiness", view=name), name == chosen)
            for name, (title, _) in _VIEWS.items()
        ),
    ]


def _answer(page: Page, ranked: Sequence[RankedFlake]) -> str:
    totals = setbacks(page.window)
    found = "" if totals.flakes_judged.is_blind else _found(page, totals, ranked)
    return wording.sentences([found, FLAKES.sentence(totals.flakes_judged)])


def _found(page: Page, totals: Setbacks, ranked: Sequence[RankedFlake]) -> str:
    if not totals.flakes:
        failures = formats.plural(totals.failures, "failure")
        return f"No flake in {formats.plural(totals.executions, 'execution')}" + (
            f": of {failures}, none later passed on the same code." if totals.failures else "."
        )
    cost = costs.of_selected(page, totals.flake_gpu_hours, flake=True)
    lost = wording.gpu_hours(totals.flake_gpu_hours, totals.flake_gpu_hours_assumed, cost)
    total = format_html(
        "{} of {} failed and then passed on the same code{}.",
        wording.counted(totals.flakes, page.executions_url(flake=True)),
        formats.plural(totals.executions, "execution"),
        f", which cost {lost}" if totals.flake_gpu_hours else "",
    )
    # One flake does not show that a step is worth fixing.
    if not (first := next((row for row in ranked if row.flakes > 1 and not row.is_quiet), None)):
        return total
    return format_html(
        "{} Fix {} in {} first: {} of its executions were flakes.",
        total,
        wording.link(first.step, page.step_url(first.workflow, first.job, first.step)),
        job_label(page.window, first.job),
        formats.rate(first.flakes, first.executions),
    )


def _heatmap(page: Page, rows: Sequence[RankedFlake | StepFlakiness], *, of_flakes: bool) -> Chart | None:
    if not rows:
        return None
    steps = [StepName(row.workflow, row.job, row.step) for row in rows[:_HEATMAP_STEPS]]
    drawing = heatmap(page, steps, daily_flakiness_of(page.window, steps), flakes=of_flakes)
    title = f"{'Flakes' if of_flakes else 'Failures'} by step and day"
    return Chart("heatmap", title, drawing, "Grey where the step ran without any, and blank where it did not run.")


def _failures_column(page: Page) -> Column[Any]:
    return columns.count_column("failures", "Failures", lambda row: columns.of_job(page, row, step=row.step))


def _rate_column(page: Page) -> Column[Any]:
    return Column(
        "flake_rate",
        "Flake rate",
        text=lambda row: formats.rate(row.flakes, row.executions),
        link=lambda row: columns.of_job(page, row, step=row.step, flake=True) if row.flakes else None,
        count=lambda row: row.flakes,
        numeric=True,
        bar="flake",
    )


def attempts(page: Page, row: RankedFlake) -> str:
    failed = wording.link("failed", page.execution_url(row.failed_execution_id))
    if not row.passed_execution_id:
        return failed
    passed = wording.link("passed", page.execution_url(row.passed_execution_id))
    return format_html('<span class="nowrap">{} → {}</span>', failed, passed)


def _ranking_table(page: Page, rows: Sequence[RankedFlake]) -> HtmlTable[RankedFlake]:
    shown: list[Column[RankedFlake]] = [
        *columns.step_columns(page),
        Column(
            "status",
            "Status",
            badge=lambda row: _STATUS_TONES[row.status],
            note=lambda row: f"{formats.count(row.clean_executions)} passes since" if row.is_quiet else None,
        ),
        _rate_column(page),
        columns.gpu_hours_column(page, "gpu_hours_lost", "GPU-hours wasted"),
        Column(
            "failure_class",
            "Usual cause",
            format=class_words,
            note=lambda row: row.tests[0] if row.tests else row.signature,
        ),
        Column(
            "last_flake_at",
            "Latest",
            text=lambda row: attempts(page, row),
            note=lambda row: formats.ago(row.last_flake_at),
        ),
        *columns.hidden("executions", "failures", "flakes", "wilson_lower_bound", "signature"),
    ]
    return HtmlTable(
        "ranking",
        shown,
        rows,
        page.request,
        empty="No step failed and then passed on the same code. A flake shows only once somebody re-runs it.",
        title="Flaky steps",
        description="Ordered by GPU-hours wasted, then by flake rate.",
        page_size=15,
    )


def _failing_table(page: Page) -> HtmlTable[StepFlakiness]:
    shown = [*columns.step_columns(page), _failures_column(page), _rate_column(page)]
    shown += columns.hidden("executions", "flakes")
    title, empty = "Every step that failed", "No step is known to have failed in this period."
    return HtmlTable("failing", shown, flakiness(page.window), page.request, "-failures", empty, title=title)


def _latest_column(page: Page, key: str) -> Column[Any]:
    return Column(key, "Latest", link=lambda row: page.execution_url(row.execution_id))


def tests_table(page: Page, rows: Sequence[FlakyTest]) -> HtmlTable[FlakyTest]:
    shown: list[Column[FlakyTest]] = [
        Column("test", "Test", link=lambda row: page.link("test", test=row.test)),
        *columns.step_columns(page),
        Column("flakes", "Flakes", numeric=True, bar="flake"),
        Column("failures", "Failures", numeric=True),
        _latest_column(page, "last_flake_at"),
    ]
    about = "Named as failed in the log of a step that later passed."
    empty = none_in_logs(page.window, page.window.executions["red"])
    return HtmlTable("tests", shown, rows, page.request, title="Flaky tests", description=about, empty=empty)


def _suspected_table(page: Page) -> HtmlTable[SuspectedFlake]:
    shown: list[Column[SuspectedFlake]] = [
        *columns.job_columns(page),
        Column(
            "step",
            "Step",
            format=lambda step: step or "none failed",
            link=lambda row: row.step and page.step_url(row.workflow, row.job, row.step),
        ),
        Column("lone_reds", "Isolated failures", numeric=True, hint="Between two green runs of the default branch"),
        Column("passed_in_other_run", "Passed elsewhere", numeric=True, hint="In another run of the same pull request"),
        columns.gpu_hours_column(page, "gpu_hours", "GPU-hours"),
        _latest_column(page, "last_at"),
    ]
    about = "They look like flakes, but nothing proves that the code was the same. They are not counted in flake rates."
    rows = suspected_flakes(page.window)
    return HtmlTable("suspected", shown, rows, page.request, title="Suspected flakes", description=about, empty=_NONE)


def _infrastructure_table(page: Page) -> HtmlTable[InfrastructureFlake]:
    def lost(row: InfrastructureFlake) -> str:
        return page.executions_url(pool=row.pool, failure_class="runner_lost")

    def cost(row: InfrastructureFlake) -> str:
        return cost_words(price_of(page.repository, page.window.changed(pool=row.pool).executions), row.gpu_hours_lost)

    shown: list[Column[InfrastructureFlake]] = [
        Column("pool", "Pool", link=lambda row: page.link("pools", pool=row.pool)),
        columns.count_column("lost_runners", "Runners lost", lost),
        Column("flakes", "Passed when re-run", numeric=True, text=lambda row: formats.rate(row.flakes, row.reruns)),
        columns.hours_column("gpu_hours_lost", "GPU-hours wasted", note=cost),
        _latest_column(page, "last_flake_at"),
    ]
    about, rows = "The runner was lost, and no step is to blame.", infrastructure_flakes(page.window)
    is_blind = of_causes(page.window.executions).in_all().is_blind
    empty = "Not measured: no failure has annotations or a log." if is_blind else _NONE
    return HtmlTable("lost", shown, rows, page.request, title="Infrastructure flakes", description=about, empty=empty)


def _hidden_table(page: Page) -> HtmlTable[HiddenFailures]:
    shown: list[Column[HiddenFailures]] = [
        *columns.step_columns(page),
        Column(
            "hidden_failures",
            "Of the logs read",
            numeric=True,
            text=lambda row: formats.rate(row.hidden_failures, row.logs_read),
        ),
        *columns.hidden("logs_read"),
    ]
    about, rows = "Failed, but continue-on-error made GitHub show a pass.", hidden_failures(page.window)
    empty = none_in_logs(page.window)
    return HtmlTable("hidden", shown, rows, page.request, title="Hidden failures", description=about, empty=empty)


# Each of these tables has its own address, as together they would be too long to read and too slow to work out.
_VIEWS: dict[str, tuple[str, Callable[[Page], HtmlTable[Any]]]] = {
    "tests": ("Tests", lambda page: tests_table(page, flaky_tests(page.window))),
    "suspected": ("Suspected", _suspected_table),
    "infrastructure": ("Infrastructure", _infrastructure_table),
    "hidden": ("Hidden failures", _hidden_table),
    "failing": ("Every step that failed", _failing_table),
}
