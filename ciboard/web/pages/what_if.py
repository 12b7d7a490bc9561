"""What a change to a workflow would have saved, and at what price."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go
from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.what_if import wording
from ciboard.metrics.what_if.answers import Saving, as_saving, chosen, parameters_of
from ciboard.metrics.what_if.changes import change_for
from ciboard.metrics.what_if.forecast import AffectedRun, Forecast, Trial, Week
from ciboard.metrics.what_if.recorded import WorkflowReplay
from ciboard.metrics.what_if.savings import Advised, advised
from ciboard.text import formats
from ciboard.web.charts import COLORS, Chart, duration_axis, figure
from ciboard.web.pages.parts import columns, costs
from ciboard.web.pages.parts.filters import FILTERS, workflow_label
from ciboard.web.pages.parts.frame import Chip, Page, repository_page
from ciboard.web.pages.what_if_form import form_for, read_choices
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable

_MOST_WORKFLOWS = 12


# A workflow is chosen below the savings, since the choices of one mean nothing for another.
@repository_page("what-if", "What if", filters=[name for name in FILTERS if name != "workflow"], needs_executions=False)
def show(page: Page) -> HttpResponse:
    if not len(page.window.changed(workflow=None).executions):
        return page.render("pages/repository.html")
    window, choices = page.window, read_choices(page)
    found = [each for each in advised(window) if each.trial.total.net_gpu_hours_saved > 0]
    context: dict[str, Any] = {
        "answer": _best(page, found),
        "savings": _savings_table(page, found),
        "workflows": _workflows(page),
        "pools_url": page.link("pools", workflow=None),
    }
    suggested = [each.policy for each in found]
    if choices:
        trial = chosen(window, **choices)
        context |= _outcome(page, trial) | {"form": form_for(page, trial.replay, list(trial.policies), suggested)}
    elif window.filters.workflow:
        context["form"] = form_for(page, WorkflowReplay(window, window.filters.workflow), [], suggested)
    return page.render("pages/what_if.html", **context)


def _best(page: Page, found: Sequence[Advised]) -> str:
    if not (best := max(found, key=lambda each: each.trial.total.net_gpu_hours_saved, default=None)):
        table, workflow = page.window.executions, page.window.filters.workflow
        of = f" of {workflow_label(workflow)}" if workflow else ""
        if not (table["gpus"] > 0)[~table["on_default_branch"]].any():
            return f"No GPU job{of} ran for a pull request or a branch {page.scope}, so there is nothing to replay."
        return f"No policy would have saved enough{of} to advise it {page.scope}."
    title, url = wording.title(best.trial.replay, best.policy), page.link("what-if", **parameters_of(best.policy))
    return format_html('<a href="{}">{}</a>. {}', url, title, wording.saving(best.trial))


def _workflows(page: Page) -> list[Chip]:
    """Those whose pull requests and branches took the most GPU-hours."""
    table = page.window.changed(workflow=None).executions
    hours = np.bincount(table["workflow"], table.gpu_hours() * ~table["on_default_branch"])
    ids = np.argsort(-hours, kind="stable")[: min(np.count_nonzero(hours), _MOST_WORKFLOWS)].tolist()
    paths, now = page.window.texts(ids), page.window.filters.workflow
    chips = [
        Chip(f"Replay {workflow_label(paths[id_])}", page.link("what-if", workflow=paths[id_]), paths[id_] == now)
        for id_ in ids
    ]
    return [*chips, Chip("All workflows", page.link("what-if", workflow=None), False)] if now else chips


def _outcome(page: Page, trial: Trial) -> dict[str, Any]:
    weeks, replay = trial.weeks(), trial.replay
    hours = [(week.gpu_hours, week.gpu_hours - week.net_gpu_hours_saved) for week in weeks]
    waits = [(week.wait_before_p50_seconds, week.wait_after_p50_seconds) for week in weeks]
    longest = max((each or 0 for pair in waits for each in pair), default=0)
    subject = f"{len(trial.policies)} changes to {workflow_label(replay.workflow)}, replayed as one"
    if len(trial.policies) == 1:
        subject = wording.title(replay, trial.policies[0])
    return {
        "answer": f"{subject}. {wording.saving(trial)} {wording.price(trial)}",
        "stats": _stats(trial.total, hides_money=page.repository.hides_money),
        "changes": [as_saving(Trial(replay, [each]), change_for(replay, each)) for each in trial.policies],
        "charts": [
            Chart(
                "hours",
                "GPU-hours",
                _bars(weeks, hours, formats.hours, {"ticksuffix": " h"}),
                "Of this workflow, by week.",
            ),
            Chart(
                "waits",
                "Contributors' wait",
                _bars(weeks, waits, formats.duration, duration_axis(longest)),
                "Median time to the end of a pull request's run with GPU jobs, by week.",
            ),
        ],
        "weeks": _weeks_table(page, weeks, trial.total),
        "runs": _runs_table(page, trial.runs()),
    }


def _money(total: Forecast) -> Callable[[float | None], str]:
    return lambda amount: formats.money(amount, total.currency or "")


def _stats(total: Forecast, *, hides_money: bool) -> list[Stat]:
    after, money = total.gpu_hours - total.net_gpu_hours_saved, _money(total)
    hours = f"{formats.hours(total.gpu_hours)} before, {formats.hours(after)} after"
    if total.gpu_hours_assumed:
        hours += f"; {formats.hours(total.gpu_hours_assumed)} of it assuming 1 GPU"
    cost = "for members only" if hides_money else "no price in the rules file"
    if total.cost is not None and total.cost_saved is not None:
        cost = f"{money(total.cost)} before, {money(total.cost - total.cost_saved)} after"
    waited = total.wait_before_p50_seconds
    queues = "with the queues replayed" if total.queues_replayed else "with the queues as they were"
    return [
        Stat("GPU-hours saved", formats.hours(total.net_gpu_hours_saved), hours),
        Stat("Money saved", money(total.cost_saved), cost),
        Stat(
            "Median wait after",
            formats.duration(total.wait_after_p50_seconds),
            "" if waited is None else f"{formats.duration(waited)} before; {queues}",
        ),
        Stat("Failures hidden", formats.count(total.failures_hidden), "seen later, or never"),
        Stat("Re-runs forced", formats.count(total.reruns_forced), "by flakes of other jobs"),
    ]


def _days(week: Week) -> str:
    return " to ".join(dict.fromkeys(map(formats.day, (week.first_day, week.last_day))))


def _bars(
    weeks: Sequence[Week],
    pairs: Sequence[tuple[float | None, float | None]],
    write: Callable[[float | None], str],
    axis: dict[str, Any],
) -> go.Figure:
    bars = [
        go.Bar(
            name=name,
            x=[week.last_day.isoformat() for week in weeks],
            y=[pair[side] for pair in pairs],
            marker_color=COLORS[tone],
            hovertext=[
                f"{_days(week)}<br>{name}: {write(pair[side])}" for week, pair in zip(weeks, pairs, strict=True)
            ],
            hoverinfo="text",
        )
        for side, (name, tone) in enumerate([("As it was", "cancelled"), ("Replayed", "accent")])
    ]
    marked = weeks[:: -(1 + len(weeks) // 7)]
    ticks = {
        "tickvals": [week.last_day.isoformat() for week in marked],
        "ticktext": [f"to {formats.day(week.last_day)}" for week in marked],
    }
    has_values = any(pair[0] for pair in pairs)
    return figure(
        *(bars if has_values else []), showlegend=True, height=220, xaxis={"type": "category", **ticks}, yaxis=axis
    )


def _weeks_table(page: Page, weeks: Sequence[Week], total: Forecast) -> HtmlTable[Week]:
    def url(week: Week) -> str:
        query = page.request.GET.copy()
        for name in ("days", "runs_page", "weeks_page"):
            query.pop(name, None)
        query["since"], query["until"] = str(week.first_day), str(week.last_day)
        return f"{page.request.path}?{query.urlencode()}#runs"

    shown: list[Column[Week]] = [
        Column("first_day", "Days", text=_days),
        columns.hours_column("gpu_hours", "GPU-hours"),
        columns.hours_column("net_gpu_hours_saved", "Saved", bar=True),
        Column("cost_saved", "Money saved", numeric=True, format=_money(total), hidden=total.cost is None),
        columns.duration_column("wait_before_p50_seconds", "Wait before"),
        columns.duration_column("wait_after_p50_seconds", "Wait after"),
        columns.count_column("runs_affected", "Runs", url, "Those in which GPU time is saved"),
        *columns.hidden("last_day", "gpu_hours_saved", "gpu_hours_added", "cost", "failures_hidden", "reruns_forced"),
    ]
    return HtmlTable("weeks", shown, weeks, page.request, title="Week by week", empty="The workflow did not run.")


def _runs_table(page: Page, runs: Sequence[AffectedRun]) -> HtmlTable[AffectedRun]:
    shown: list[Column[AffectedRun]] = [
        columns.commit_column(page, "commit", "Run", link=lambda row: page.run_url(row.run_id)),
        Column("created_at", "Created"),
        columns.hours_column("gpu_hours", "GPU-hours"),
        columns.hours_column(
            "gpu_hours_saved",
            "Saved",
            bar=True,
            note=lambda row: costs.of_selected(page, row.gpu_hours_saved, whole=False, run_id=row.run_id),
        ),
        columns.hours_column("gpu_hours_added", "Added", hidden=not any(row.gpu_hours_added for row in runs)),
        Column("failures_hidden", "Failures hidden", numeric=True),
        *columns.hidden("run_id"),
    ]
    about = f"{formats.plural(len(runs), 'run')}, with {formats.hours(sum(row.gpu_hours_saved for row in runs))} saved."
    table = HtmlTable(
        "runs",
        shown,
        runs,
        page.request,
        "-gpu_hours_saved",
        "It saves nothing in any run.",
        title="The runs behind it",
        description=about,
    )
    commits_of(page.window).load(row.commit for row in table.page)
    return table


def _has_patch(row: Saving) -> str:
    return "no" if row.patch is None else "yes" if row.gpu_hours_saved_by_patch is None else "in part"


def _savings_table(page: Page, found: Sequence[Advised]) -> HtmlTable[Saving]:
    rows = [as_saving(each.trial, each.change) for each in found]
    urls = {
        (each.policy.name, each.policy.workflow): page.link("what-if", **parameters_of(each.policy)) for each in found
    }
    shown: list[Column[Saving]] = [
        Column(
            "title",
            "Change",
            text=lambda row: format_html(
                '<div class="prose"><a href="{}">{}</a><p class="muted">{}</p></div>',
                urls[row.policy, row.workflow],
                row.title,
                row.price,
            ),
        ),
        columns.hours_column(
            "net_gpu_hours_saved",
            "Saves",
            bar=True,
            note=lambda row: f"{formats.percent(row.share_saved)} of its workflow",
        ),
        Column(
            "cost_saved",
            "Money",
            text=lambda row: _money(row)(row.cost_saved),
            numeric=True,
            hidden=all(row.cost is None for row in rows),
        ),
        columns.count_column("runs_affected", "Runs", lambda row: f"{urls[row.policy, row.workflow]}#runs"),
        Column("has_patch", "Patch", value=_has_patch),
        *columns.hidden("policy", "workflow", "gpu_hours_saved", "gpu_hours_added", "price", "instructions"),
    ]
    return HtmlTable(
        "savings",
        shown,
        rows,
        page.request,
        "-net_gpu_hours_saved",
        "No change saves 5% of a workflow's GPU-hours over five runs or more.",
        title="Worth adopting"
        + (f" in {workflow_label(workflow)}" if (workflow := page.window.filters.workflow) else ""),
        description="Each is replayed alone, and they overlap. Open one to try it together with others.",
    )
