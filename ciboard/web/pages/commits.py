"""The default branch: what is red now, and every job at each recent commit."""

from typing import NamedTuple

from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.health import (
    CommitGrid,
    GridCommit,
    GridRow,
    RedJob,
    commit_grid,
    deciding_executions,
    health,
)
from ciboard.rollups.window import Window
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts import branch_state
from ciboard.web.pages.parts.columns import NONE, commit_column, job_columns, workflow_note
from ciboard.web.pages.parts.filters import FILTERS
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.tables import Column, HtmlTable

_JOBS_PER_PAGE = 40


class _Heading(NamedTuple):
    title: str
    hint: str
    url: str


class _Cell(NamedTuple):
    tone: str
    label: str
    url: str


class _Row(NamedTuple):
    title: str
    url: str
    cells: list[_Cell | None]


@repository_page(
    "commits",
    "Commits",
    filters=[name for name in FILTERS if name != "branch"],
    unnamed=["branch"],
    needs_executions=False,
)
def show(page: Page) -> HttpResponse:
    window, branch = page.window.changed(branch=None), one_line(page.repository.default_branch)
    grid, red = commit_grid(window), health(window)
    if not grid.jobs and not red:
        return page.render("pages/commits.html", answer=f"No job ran on {branch} {page.scope}.")
    # The grid borrows a table's search, paging and download.
    jobs = HtmlTable("grid", _grid_columns(grid), grid.jobs, page.request, page_size=_JOBS_PER_PAGE)
    names, commits = [row.job for row in jobs.page], [str(commits_of(window)[each.commit]) for each in grid.commits]
    return page.render(
        "pages/commits.html",
        answer=_answer(page, window, red, branch),
        jobs=jobs,
        columns=[_heading(page, commit) for commit in grid.commits],
        rows=[_row(page, row, commits, is_ambiguous=names.count(row.job) > 1) for row in jobs.page],
        red=HtmlTable("red", _red_columns(page), red, page.request, title="Red jobs", page_size=10),
    )


def _answer(page: Page, window: Window, red: list[RedJob], branch: str) -> str:
    if not red and not len(deciding_executions(window)):
        return f"No job on {branch} got a result {page.scope}."
    if not red:
        return branch_state.no_red_job(page, window, branch)
    first, others = red[0], sum(not job.mirror for job in red[1:])
    since = f"since {commits_of(window)[first.first_bad_commit]}{' or before' if first.open_ended else ''}"
    more = f" {formats.plural(others, 'more job')} {'is' if others == 1 else 'are'} red too." if others else ""
    runs = "its last run" if first.streak == 1 else f"{formats.count(first.streak)} runs in a row"
    reason = f"“{job_label(window, first.job)}” failed in {runs}, {since}.{more}"
    return format_html("{}: {}", branch_state.is_red(window, branch), reason)


def _heading(page: Page, commit: GridCommit) -> _Heading:
    facts = commit.title, f"{commit.at:%d %b %H:%M} UTC", "" if commit.finished else "still running"
    return _Heading(
        f"{commit.commit[:7]} {formats.day(commit.at)}", " · ".join(filter(None, facts)), page.commit_url(commit.commit)
    )


def _row(page: Page, row: GridRow, commits: list[str], *, is_ambiguous: bool) -> _Row:
    cells = [
        _Cell(cell.outcome, f"{cell.outcome} at {name}", page.execution_url(cell.execution_id)) if cell else None
        for cell, name in zip(row.cells, commits, strict=True)
    ]
    label = job_label(page.window, row.job)
    title = f"{workflow_note(row)} › {label}" if is_ambiguous else label
    return _Row(title, page.job_url(row.workflow, row.job), cells)


def _grid_columns(grid: CommitGrid) -> list[Column[GridRow]]:
    def at(index: int, commit: str) -> Column[GridRow]:
        # Numeric, so that a search does not read every cell.
        return Column(commit, commit, lambda row: cell.outcome if (cell := row.cells[index]) else None, numeric=True)

    outcomes = [at(index, each.commit) for index, each in enumerate(grid.commits)]
    return [Column("workflow", "Workflow"), Column("job", "Job"), *outcomes]


def _red_columns(page: Page) -> list[Column[RedJob]]:
    return [
        *job_columns(page),
        Column(
            "step",
            "Failed step",
            format=lambda step: step or "no step failed",
            link=lambda row: page.execution_url(row.execution_id),
            note=lambda row: "Only reports that another job failed" if row.mirror else row.signature,
        ),
        Column("streak", "Red runs", text=lambda row: f"{row.streak:,}{'+' * row.open_ended}", numeric=True),
        Column("since", "Since", note=lambda row: f"last ran {formats.ago(row.last_red_at)}"),
        commit_column(page, "last_good_commit", "Last good"),
        commit_column(page, "first_bad_commit", "First bad"),
        Column(
            "compare_url",
            "Changes",
            format=lambda url: "on GitHub" if url else NONE,
            link=lambda row: row.compare_url,
            hidden=not page.repository.html_url,
        ),
    ]
