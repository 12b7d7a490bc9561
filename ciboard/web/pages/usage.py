"""Where the GPU-hours went."""

from collections.abc import Callable
from datetime import date
from typing import Any, NamedTuple

import plotly.graph_objects as go
from django.http import HttpResponse

from ciboard.metrics.usage.hours import (
    DayUsage,
    Dimension,
    SetupStep,
    Usage,
    UsageRow,
    daily_usage,
    setup_steps,
    usage,
    usage_by,
)
from ciboard.text import formats
from ciboard.text.names import shorten
from ciboard.web.charts import COLORS, Chart, figure, plain
from ciboard.web.pages.parts import costs
from ciboard.web.pages.parts.columns import duration_column, hours_column, step_columns
from ciboard.web.pages.parts.figures import DAY_BAR_WIDTH, day_axis, day_label
from ciboard.web.pages.parts.filters import read_choice, workflow_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.unjudged import FLAKES, GPU_HOURS, SETUP, SUPERSEDED, TIMEOUTS
from ciboard.web.pages.parts.wording import assumed_part, gpu_hours, sentences
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable

_BUCKETS = ("success", "failure", "flake", "timeout", "superseded", "cancelled")
_DIMENSIONS: dict[Dimension, str] = {"job": "Job", "workflow": "Workflow", "pool": "Pool", "event": "Event"}
_WASTE = "Flakes, timeouts, and superseded or cancelled executions"


class _Bucket(NamedTuple):
    tone: str
    value: float | None
    url: str


@repository_page("usage", "Usage", gpu_first=True)
def show(page: Page) -> HttpResponse:
    by: Dimension = read_choice(page.request.GET, "by", {str(name): name for name in _DIMENSIONS}) or "job"
    total = usage(page.window)
    if not total.gpu_executions and total.cost is None:
        return page.render("pages/usage.html", answer=f"No job ran on a GPU {page.scope}.")
    rows = usage_by(page.window, by)
    return page.render(
        "pages/usage.html",
        answer=_answer(total, rows, by),
        stats=_stats(page, total),
        buckets=[_Bucket(name, total.measured_hours(name), _bucket_url(page, name)) for name in _BUCKETS],
        unjudged=sentences(
            [
                FLAKES.sentence(total.flakes_judged),
                TIMEOUTS.sentence(total.timeouts_judged),
                SUPERSEDED.sentence(total.superseded_judged),
            ]
        ),
        daily=_daily_chart(page, daily_usage(page.window)),
        tabs=[(title, page.link("usage", by=name) + "#breakdown", name == by) for name, title in _DIMENSIONS.items()],
        table=HtmlTable("usage", _columns(page, by, total), rows, page.request, title=f"By {_DIMENSIONS[by].lower()}"),
        setup=_setup_table(page, total, setup_steps(page.window)),
    )


def _answer(total: Usage, rows: list[UsageRow], by: Dimension) -> str:
    if not total.gpu_hours_total:
        return f"No GPU time was measured in {formats.plural(total.executions, 'execution')}."
    wasted = f"{'at least ' * total.may_waste_more}{formats.hours(total.gpu_hours_wasted)} were wasted"
    if total.measured_waste is None:
        wasted = "the wasted part is not measured"
    setup = f" and {formats.hours(total.gpu_hours_setup)} were spent on set-up" * (not total.setup_judged.is_blind)
    return (
        f"Of {gpu_hours(total.gpu_hours_total, total.gpu_hours_assumed)}, {wasted}{setup}. "
        f"The {_DIMENSIONS[by].lower()} that used most is {shorten(_name(rows[0]), map(_name, rows))}, "
        f"with {formats.hours(rows[0].gpu_hours_total)} in {formats.plural(rows[0].executions, 'execution')}."
    )


def _stats(page: Page, total: Usage) -> list[Stat]:
    def of_all(share: float | None) -> str:
        return "No GPU time" if share is None else f"{formats.percent(share)} of the GPU-hours"

    def preparing(label: str, hours: float, share: float | None) -> Stat:
        return SETUP.stat(label, hours, total.setup_judged, of_all(share), "#setup", formats.hours)

    note = assumed_part(total.gpu_hours_total, total.gpu_hours_assumed) or formats.plural(
        total.gpu_executions, "execution"
    )
    wasted, wasted_note = total.measured_waste, of_all(total.wasted_share) + ", or more" * total.may_waste_more
    if total.cost_wasted:
        wasted_note += f"; {formats.money(total.cost_wasted, total.currency or '')}"
    stats = [
        GPU_HOURS.stat(
            "GPU-hours",
            total.gpu_hours_total,
            total.gpu_hours_judged,
            note,
            page.executions_url(gpu=True),
            formats.hours,
        ),
        Stat("Wasted", formats.hours(wasted), "" if wasted is None else wasted_note, url="#outcomes"),
        preparing("Set-up", total.gpu_hours_setup, total.setup_share),
    ]
    if total.gpu_hours_build:
        stats.append(preparing("Building", total.gpu_hours_build, total.build_share))
    if total.cost is not None:
        note = f"Prices cover {formats.percent(total.priced_share)} of the GPU-hours"
        stats.append(Stat("Cost", _money(total), "Priced runners only" if total.priced_share is None else note))
    return stats


def _bucket_url(page: Page, bucket: str, day: date | None = None) -> str:
    if bucket in ("failure", "flake"):
        return page.executions_url(day, gpu=True, outcome="failure", flake=bucket == "flake")
    return page.executions_url(day, gpu=True, outcome=bucket)


def _daily_chart(page: Page, days: list[DayUsage]) -> Chart:
    traces = []
    for bucket in _BUCKETS:
        if used := [(row, hours) for row in days if (hours := getattr(row.gpu_hours, bucket))]:
            hovers = [
                f"{day_label(row.day)}: {bucket} {plain(formats.hours(hours))}<br>"
                f"of {plain(gpu_hours(row.gpu_hours_total, row.gpu_hours_assumed), 120)}"
                for row, hours in used
            ]
            traces.append(
                go.Bar(
                    name=bucket,
                    x=[row.day for row, _ in used],
                    y=[hours for _, hours in used],
                    width=DAY_BAR_WIDTH,
                    marker={"color": COLORS[bucket]},
                    hovertext=hovers,
                    hoverinfo="text",
                    customdata=[_bucket_url(page, bucket, row.day) for row, _ in used],
                )
            )
    drawing = figure(*traces, barmode="stack", showlegend=True, xaxis=day_axis(page), yaxis={"ticksuffix": " h"})
    return Chart("daily", "GPU-hours by day", drawing, "Duration times GPU count. Click a bar for its executions.")


def _columns(page: Page, by: Dimension, total: Usage) -> list[Column[UsageRow]]:
    def executions(row: UsageRow) -> str:
        where: dict[str, str] = {by: row.name} | ({"workflow": row.workflow} if row.workflow else {})
        return page.executions_url(None, **where)

    def closer(row: UsageRow) -> str:
        return page.job_url(row.workflow, row.name) if row.workflow else page.link("usage", **{by: row.name})

    def part(key: str, title: str, share: Callable[[UsageRow], float | None], **options: Any) -> Column[UsageRow]:
        options.setdefault("value", lambda row: row.setup_judged.measured(getattr(row, key)))
        return hours_column(key, title, note=lambda row: getattr(row, key) and formats.percent(share(row)), **options)

    return [
        Column(
            "name",
            _DIMENSIONS[by],
            is_name=True,
            text=_name,
            link=closer,
            note=lambda row: workflow_label(row.workflow or ""),
        ),
        Column("workflow", "Workflow", hidden=True),
        Column("executions", "Executions", link=executions, numeric=True),
        hours_column(
            "gpu_hours_total",
            "GPU-hours",
            value=lambda row: row.gpu_hours_judged.measured(row.gpu_hours_total),
            bar=True,
            note=lambda row: assumed_part(row.gpu_hours_total, row.gpu_hours_assumed),
        ),
        part(
            "gpu_hours_wasted",
            "Wasted",
            lambda row: row.wasted_share,
            value=lambda row: row.measured_waste,
            hint=_WASTE,
        ),
        part("gpu_hours_setup", "Set-up", lambda row: row.setup_share),
        part("gpu_hours_build", "Building", lambda row: row.build_share, hidden=not total.gpu_hours_build),
        Column("cost", "Cost", text=_money, numeric=True, hidden=total.cost is None),
        Column("gpu_hours_assumed", "Assumed", numeric=True, hidden=True),
        *(Column(f"gpu_hours_{name}", name, _in_bucket(name), numeric=True, hidden=True) for name in _BUCKETS),
    ]


def _setup_table(page: Page, total: Usage, steps: list[SetupStep]) -> HtmlTable[SetupStep]:
    columns: list[Column[SetupStep]] = [
        *step_columns(page),
        Column("kind", "Kind", format=lambda kind: "set-up" if kind == "setup" else kind),
        duration_column("mean_seconds", "Mean"),
        hours_column("gpu_hours", "GPU-hours", bar=True, note=lambda row: costs.of_job(page, row, row.gpu_hours)),
        Column("share_of_job", "Share of job", numeric=True, format=formats.percent),
    ]
    return HtmlTable(
        "setup",
        columns,
        steps,
        page.request,
        empty=SETUP.sentence(total.setup_judged) or "No step of a GPU job is named like set-up or a build.",
        title="Set-up and building on GPU time",
        description="Steps that hold a GPU without needing one, judged by their names. The 100 largest.",
        page_size=10,
    )


def _in_bucket(name: str) -> Callable[[UsageRow], float | None]:
    return lambda row: row.measured_hours(name)


def _name(row: UsageRow) -> str:
    return (row.name if row.workflow else workflow_label(row.name)) or "(unnamed)"


def _money(row: Usage) -> str:
    return "no price" if row.cost is None else formats.money(row.cost, row.currency or "")
