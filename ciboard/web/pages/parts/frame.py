"""What every page of a repository shares: its window, its links, the sidebar and the notices about the data.

    @repository_page("usage", "Usage", gpu_first=True)
    def usage(page: Page) -> HttpResponse:
        return page.render("pages/usage.html", answer="...", jobs=HtmlTable("jobs", columns, rows, page.request))

The template extends "pages/repository.html" and fills the block `body`. The path's own values, such as an id, reach the
view as keyword arguments.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import date
from functools import wraps
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.functional import cached_property

from ciboard.access.guards import View, repository_view
from ciboard.metrics.executions.filter_options import last_active_day
from ciboard.metrics.parameters import BadParameterError
from ciboard.rollups.coverage import Coverage, coverage
from ciboard.rollups.window import DEFAULT_DAYS, Filters, Naming, Window
from ciboard.text.paths import Parameter, filtered_path, filters_set_aside, page_path
from ciboard.web.pages.parts.basis import basis
from ciboard.web.pages.parts.filters import FILTERS, PERIOD, Control, controls, has_dates_swapped, read_filters, tidied
from ciboard.web.tables import render_page
from ingest.models import Repository

_SIDEBAR = {
    "": {
        "overview": "Overview",
        "fixes": "Fix first",
        "what-if": "What if",
        "pulls": "Pull requests",
        "commits": "Commits",
        "executions": "Executions",
    },
    "Reliability": {"flakiness": "Flakiness", "timeouts": "Timeouts", "causes": "Failure causes"},
    "Speed and cost": {"durations": "Durations", "caches": "Caches", "usage": "Usage", "pools": "Pools and runners"},
    "Settings": {"digest": "Digest and alerts", "data": "Data"},
}
# Pages that have no entry of their own, and the entry that stands for each.
_UNDER = dict.fromkeys(("finding", "fixed", "fixes-mine", "fixes-aside"), "fixes")
_UNDER |= {"tests": "flakiness", "test": "flakiness", "compare": "overview", "alerts": "digest"}


class NavLink(NamedTuple):
    title: str
    url: str
    current: bool
    group: str


class Chip(NamedTuple):
    """For pages/parts/chips.html."""

    text: str
    url: str
    chosen: bool


@dataclass
class Page:
    request: HttpRequest
    repository: Repository
    window: Window
    name: str
    title: str
    offered: Collection[str] = ()
    given: dict[str, str] = field(default_factory=dict)
    unnamed: Collection[str] = ()

    @cached_property
    def coverage(self) -> Coverage:
        return coverage(self.repository)

    @property
    def is_filling(self) -> bool:
        """Whether a period may be empty only because its jobs are not read, or not in the figures, yet."""
        return self.coverage.behind or self.coverage.days_pending > 0

    @property
    def basis(self) -> str:
        """The days and filters that the answer rests on. Empty where the bar has no filter on executions."""
        if set(self.offered) <= set(PERIOD):
            return ""
        return basis(self.window.filters, self.unnamed)

    @property
    def scope(self) -> str:
        """The end of a sentence such as "No job timed out in this period"."""
        where = "in what has been read of this period" if self.is_filling else "in this period"
        named = replace(self.window.filters, **dict.fromkeys(self.unnamed))  # type: ignore[arg-type]
        return f"{where}, with these filters" if named.is_narrowed else where

    def link(self, route: str = "overview", /, *arguments: str | int, **overrides: Parameter) -> str:
        """To another page, with this one's filters. None drops a filter, and a new period replaces all of the old."""
        replaced = PERIOD if overrides.keys() & PERIOD else ()
        kept = {key: text for key, text in self.given.items() if key not in replaced}
        return filtered_path(self.repository.full_name, kept, route, *arguments, **overrides)

    def executions_url(self, day: date | None = None, **selection: Parameter) -> str:
        """The executions behind a number on this page, even where it shows GPU jobs only by default."""
        period = {"since": day, "until": day} if day else {}
        return self.link("executions", **{"gpu": self.window.filters.gpu, **period, **selection})

    def job_url(self, workflow: str, job: str) -> str:
        return self._leaving("job", workflow=workflow, job=job)

    def step_url(self, workflow: str, job: str, step: str) -> str:
        return self._leaving("step", workflow=workflow, job=job, step=step)

    def run_url(self, run_id: int) -> str:
        return self._leaving("run", run_id)

    def execution_url(self, execution_id: int) -> str:
        return self._leaving("execution", execution_id)

    def pull_url(self, number: int | None, head: str) -> str:
        return self._leaving("pull", number) if number else self._leaving("pull-by-head", head=head)

    def commit_url(self, commit: str | None) -> str:
        """Empty if GitHub gave no hash, or text that is not one."""
        return self._leaving("commit", commit) if commit and commit.isalnum() else ""

    def github_commit_url(self, commit: str) -> str | None:
        """None for the demo's repository, which is not on GitHub."""
        return f"{self.repository.html_url}/commit/{commit}" if self.repository.html_url else None

    def render(self, template: str, **context: Any) -> HttpResponse:
        """`answer` is the sentence under the title. `heading` replaces the title, and `above` goes over it."""
        return render_page(self.request, template, {"page": self, **context})

    def sidebar(self) -> list[NavLink]:
        return [
            NavLink(title, self._leaving(name), name == _UNDER.get(self.name, self.name), group)
            for group, pages in _SIDEBAR.items()
            for name, title in pages.items()
        ]

    def controls(self) -> list[Control]:
        return controls(self.window, self.request.GET, self.offered)

    def has_dates_swapped(self) -> bool:
        return has_dates_swapped(self.request.GET) and "since" in self.given

    def kept_parameters(self) -> list[tuple[str, str]]:
        """What the filter bar sends along. A table starts again at its first page."""
        names = (name for name in self.request.GET if name not in self.offered and not name.endswith("_page"))
        return [(name, self.request.GET.get(name, "")) for name in names]

    def reset_url(self) -> str:
        if not self.given.keys() & set(self.offered):
            return ""
        return page_path(self.repository.full_name, self.name, **dict(self.kept_parameters()))

    def gaps(self) -> str:
        return ", ".join(f"{gap.kind.replace('_', ' ')} ({gap.count:,})" for gap in self.coverage.gaps)

    def data_url(self) -> str:
        return self._leaving("data")

    def fixes_url(self) -> str:
        return self.link("fixes")

    def latest_url(self) -> str:
        """To the last days with any activity, if they are not these."""
        day, filters = last_active_day(self.repository), self.window.filters
        if day is None or filters.since <= day <= filters.until:
            return ""
        return self.link(self.name, **dict(self.kept_parameters()), days=DEFAULT_DAYS, until=day)

    def _leaving(self, route: str, *arguments: str | int, **parameters: Parameter) -> str:
        """As `link`, but a job's page passes on the filters that it was opened with, and not its own job."""
        filters = {**self.given, **filters_set_aside(self.name, self.request.GET)}
        return filtered_path(self.repository.full_name, filters, route, *arguments, **parameters)


def repository_page(
    name: str,
    title: str,
    *,
    filters: Collection[str] = FILTERS,
    unnamed: Collection[str] = (),
    gpu_first: bool = False,
    needs_executions: bool = True,
) -> Callable[[View], View]:
    """Makes a view of `(page, **path_values)` into one for a route under `repos/<owner>/<name>/`.

    `name` is its route's name. `filters` are those that its bar offers: with none it has no bar, but still
    passes them on. Its answer names all that are set but the `unnamed`, which it ignores or has in its title.
    With `gpu_first` it opens on GPU jobs, where there are any. With `needs_executions` a window that has none gets the
    empty state, and the view is not called.
    """

    def decorate(view: View) -> View:
        @wraps(view)
        def framed(request: HttpRequest, repository: Repository, **values: Any) -> HttpResponse:
            try:
                request.GET = tidied(repository, request.GET)
                chosen, given = read_filters(request.GET)
                window = Window(repository, chosen, Naming.SERIES)
                if gpu_first and "gpu" not in given and len((on_gpu := window.changed(gpu=True)).executions):
                    window = on_gpu
                page = Page(request, repository, window, name, title, filters, given, unnamed)
                if needs_executions and not len(window.executions):
                    return render(request, "pages/repository.html", {"page": page})
                return view(page, **values)
            except BadParameterError as error:
                page = Page(request, repository, Window(repository, Filters.last(), Naming.SERIES), name, title)
                return _refuse(page, error)

        return repository_view(framed)

    return decorate


def _refuse(page: Page, error: BadParameterError) -> HttpResponse:
    others = page.request.GET.copy()
    value = others.pop(error.name, [""])[-1]
    context = {"page": page, "error": error, "value": value, "url": f"{page.request.path}?{others.urlencode()}"}
    return render(page.request, "pages/bad_parameter.html", context, status=400)
