"""The pull requests of a period: which are red, whose fault that is, and what each cost."""

from collections.abc import Sequence
from typing import Any

from django.http import HttpResponse

from ciboard.metrics.executions.listing import lacks_number
from ciboard.metrics.pulls.listing import About, Pull, has_list, pulls
from ciboard.metrics.pulls.pushes import Result
from ciboard.metrics.usage.prices import cost_words, price_of
from ciboard.text import formats
from ciboard.web.pages.parts import columns, costs, wording
from ciboard.web.pages.parts.badges import Badge
from ciboard.web.pages.parts.filters import read_choice
from ciboard.web.pages.parts.frame import Chip, Page, repository_page
from ciboard.web.tables import Column, HtmlTable
from ingest.models import PullRequest, Repository

_NO_LIST = (
    "GitHub's list of pull requests is not read, so runs are grouped by fork and branch, and no state is known. "
    "Reading it takes the Pull requests permission."
)
_OLD_LIST = (
    "GitHub's list of pull requests can no longer be read, so states may be out of date, and newer runs are grouped by "
    "fork and branch. The Data page says why."
)
_TONES = {"passed": "success", "failed": "failure", "running": "info", "cancelled": "cancelled"}
_SHOWN = {"open": "Open", "failed": "Failed", "merged": "Merged"}


@repository_page("pulls", "Pull requests")
def show(page: Page) -> HttpResponse:
    rows, only = pulls(page.window), read_choice(page.request.GET, "show", {name: name for name in _SHOWN})
    shown = [row for row in rows if only in (None, row.state) or (only == "failed" and _is_red(row))]
    return page.render(
        "pages/pulls.html",
        answer=f"{_answer(page, rows)} {_what_is_missing(page, rows)}".strip(),
        action="Comments and re-runs",
        action_url=page.link("acting"),
        chips=[
            Chip(text, page.link("pulls", show=None if name == only else name), name == only)
            for name, text in _SHOWN.items()
            if name in ("failed", only) or any(row.state for row in rows)
        ],
        table=HtmlTable(
            "pulls", _columns(page), shown, page.request, empty=f"No such pull request ran a job {page.scope}."
        ),
    )


def list_trouble(repository: Repository) -> str:
    if has_list(repository):
        return ""
    return _OLD_LIST if PullRequest.objects.filter(repository=repository).exists() else _NO_LIST


def selection_of(pull: About) -> dict[str, Any]:
    return {"pull_request": pull.number} if pull.number else {"head": pull.head}


def result_badge(result: Result | None, own_fault: bool | None) -> Badge:
    if result == "failed" and own_fault is not None:
        return Badge("failed, its own fault", "failure") if own_fault else Badge("failed, not its fault", "warning")
    return Badge(result, _TONES[result]) if result else Badge("no result", "wait")


def _is_red(row: Pull) -> bool:
    """One that is merged or closed waits for nothing."""
    return row.result == "failed" and row.state in ("open", None)


def _answer(page: Page, rows: Sequence[Pull]) -> str:
    if not rows:
        return f"No pull request ran a job {page.scope}."
    hours, assumed = sum(row.gpu_hours for row in rows), sum(row.gpu_hours_assumed for row in rows)
    table = page.window.executions
    cost = cost_words(price_of(page.repository, table.where(~table["on_default_branch"])), hours)
    said = f"{formats.plural(len(rows), 'pull request')} ran jobs" + (
        f", for {wording.gpu_hours(hours, assumed, cost)}." if hours else "."
    )
    if red := [row for row in rows if _is_red(row)]:
        innocent, is_listed = sum(row.own_fault is False for row in red), all(row.state for row in red)
        said += f" The newest push failed in {formats.count(len(red))}{' of the open ones' if is_listed else ''}"
        least = "at least " * any(row.own_fault is None for row in red)
        said += f", and in {least}{innocent:,} of those through no fault of its own." if innocent else "."
    return said


def _what_is_missing(page: Page, rows: Sequence[Pull]) -> str:
    if trouble := list_trouble(page.repository):
        return trouble if rows else ""
    table = page.window.executions
    if not len(table := table.where(lacks_number(page.window, table))):
        return ""
    cost = f", for {costs.used_by(page, table)}," if table.gpu_hours().any() else ""
    return f"Left out: {formats.plural(len(table), 'execution')}{cost} of no known pull request."


def _columns(page: Page) -> list[Column[Pull]]:
    def badge(row: Pull) -> Badge:
        return result_badge(row.result, row.own_fault)

    def beside(row: Pull) -> str:
        cost = costs.of_selected(page, row.gpu_hours, **selection_of(row))
        return wording.notes(cost, wording.ASSUMED if row.gpu_hours_assumed else "")

    return [
        Column(
            "title",
            "Pull request",
            is_name=True,
            format=lambda title: title or "(no title)",
            link=lambda row: page.pull_url(row.number, row.head),
            note=lambda row: " · ".join(filter(None, [f"#{row.number}" if row.number else row.head, row.author])),
        ),
        Column("state", "State", format=lambda state: state or "unknown"),
        Column("result", "Newest push", text=lambda row: badge(row).text, badge=lambda row: badge(row).tone),
        Column("last_pushed_at", "Pushed"),
        Column("pushes", "Pushes", numeric=True),
        Column(
            "wait_seconds",
            "Wait",
            numeric=True,
            text=lambda row: columns.NONE if row.wait_seconds is None else formats.duration(row.wait_seconds),
            hint="The newest push's longest run, from its creation to its first result",
        ),
        columns.count_column("executions", "Executions", lambda row: page.executions_url(**selection_of(row))),
        columns.hours_column("gpu_hours", "GPU-hours", bar=True, note=beside),
        *columns.hidden("number", "author", "head", "own_fault"),
    ]
