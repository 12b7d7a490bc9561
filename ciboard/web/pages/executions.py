"""The executions behind a number."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, get_args

from django.core.paginator import Page as Leaf
from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict

from ciboard import formats
from ciboard.metrics import table as rollups
from ciboard.metrics.codes import OutcomeName, RestoreName
from ciboard.metrics.execution_order import in_order, matching
from ciboard.metrics.executions import Execution, Selection, describe, select
from ciboard.metrics.setbacks import setbacks
from ciboard.metrics.window import Window
from ciboard.paths import Parameter
from ciboard.web.pages import wording
from ciboard.web.pages.columns import execution_columns
from ciboard.web.pages.filters import read_choice, read_number
from ciboard.web.pages.frame import Chip, Page, repository_page
from ciboard.web.tables import Table
from ingest.logs import FAILURE_CLASSES

MOST_IN_CSV = 10_000
_FLAGS = {
    "flake": ("Flakes", "No flakes"),
    "near_miss": ("Near misses", "No near misses"),
}
_CHOICES = {"outcome": get_args(OutcomeName), "cache_result": get_args(RestoreName), "failure_class": FAILURE_CLASSES}
_LABELS = {"step": "Failed step", "failure_class": "Cause", "cache_result": "Cache", "run_id": "Run"}


@dataclass
class _Described(Sequence[Execution]):
    """Describes only the executions that are asked for."""

    window: Window
    table: rollups.Table
    order: str = ""

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, index: Any) -> Any:
        positions = in_order(self.window, self.table, self.order.removeprefix("-"), self.order.startswith("-"))
        rows = describe(self.window, self.table, positions[index].reshape(-1))
        return rows if isinstance(index, slice) else rows[0]


class ExecutionList(Table[Execution]):
    """A table of any number of executions, searched and sorted in their columns."""

    def __init__(self, page: Page, table: rollups.Table, *, with_job: bool = True, **options: Any) -> None:
        self._window, self._table = page.window, table
        columns, rows = execution_columns(page, with_job=with_job, bar=False), _Described(page.window, table)
        super().__init__("executions", columns, rows, page.request, "-started_at", **options)

    @cached_property
    def page(self) -> "Leaf[Execution]":
        rows = _Described(self._window, matching(self._window, self._table, self.query), self._order)
        return Paginator(rows, self.page_size).get_page(self.request.GET.get(f"{self.id}_page"))

    def as_csv(self) -> HttpResponse:
        rows = _Described(self._window, self._table, self._order)[:MOST_IN_CSV]
        return Table(self.id, self.columns, rows, self.request).as_csv()


@repository_page("executions", "Executions")
def show(page: Page) -> HttpResponse:
    selection = _read_selection(page.request.GET)
    table, total = select(page.window, selection), len(page.window.executions)
    given = {name: value for name, value in asdict(selection).items() if value is not None}
    if given:
        answer = f"{formats.count(len(table))} of {formats.plural(total, 'execution')} in this period match."
    else:
        totals = setbacks(page.window)
        ended = f"{formats.count(totals.failures)} failed and {formats.count(totals.timeouts)} timed out"
        answer = f"{formats.plural(total, 'execution')} in this period, of which {ended}."
    capped = f"The CSV has the first {MOST_IN_CSV:,}; the API gives all." if len(table) > MOST_IN_CSV else ""
    return page.render(
        "pages/executions.html",
        answer=answer,
        chips=_chips(page, given),
        executions=ExecutionList(page, table, empty="No execution matches.", description=capped, page_size=50),
    )


def _read_selection(query: QueryDict) -> Selection:
    fields: dict[str, Any] = {name: query.get(name) or None for name in ("step", "signature", "runner", "commit")}
    fields |= {name: read_choice(query, name, {"true": True, "false": False}) for name in _FLAGS}
    for name, words in _CHOICES.items():
        fields[name] = read_choice(query, name, {word: word for word in words})
    return Selection(**fields, run_id=read_number(query, "run_id", 2**63 - 1))


def _chips(page: Page, given: dict[str, Parameter]) -> list[Chip]:
    """The usual selections, and any other that is in force. A chosen one's link drops it."""
    usual: list[tuple[str, Parameter]] = [("outcome", word) for word in get_args(OutcomeName)]
    usual += [*((name, True) for name in _FLAGS), ("cache_result", "miss")]
    chips = []
    for name, value in dict.fromkeys([*usual, *given.items()]):
        chosen = given.get(name) == value
        url = page.link("executions", **{**given, name: None if chosen else value})
        chips.append(Chip(_chip_text(name, value), url, chosen))
    return chips


def _chip_text(name: str, value: Parameter) -> str:
    if name in _FLAGS:
        return _FLAGS[name][not value]
    if name == "outcome":
        return str(value).title()
    return f"{_LABELS.get(name, name.title())}: {wording.short(str(value), 48)}"
