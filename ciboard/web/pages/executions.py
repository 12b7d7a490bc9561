"""The executions behind a number."""

from dataclasses import asdict
from datetime import datetime
from typing import get_args

import numpy as np
from django.http import HttpResponse

from ciboard.findings.fix_first import charged_to
from ciboard.findings.fix_first.entries import Fix
from ciboard.metrics.executions.listing import CHARGED, UNREAD, Selection, select, select_restores
from ciboard.metrics.failures.totals import setbacks
from ciboard.metrics.judged import of_gpu_hours
from ciboard.metrics.parameters import FixParameter, SelectionParameters, Text, optional
from ciboard.rollups.codes import OutcomeName
from ciboard.rollups.table import Table
from ciboard.text import formats
from ciboard.text.paths import Parameter
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts import costs
from ciboard.web.pages.parts.execution_list import ExecutionList
from ciboard.web.pages.parts.filters import read_parameters
from ciboard.web.pages.parts.frame import Chip, Page, repository_page
from ciboard.web.pages.parts.unjudged import about_selection

_FLAGS = {
    "flake": ("Flakes", "No flakes"),
    "near_miss": ("Near misses", "No near misses"),
    "mirror": ("Summary jobs", "No summary jobs"),
    "failed": ("Failed or timed out", "Did not fail or time out"),
    "sampled": ("Log sampled", "Log not sampled"),
    "has_signature": ("With an error message", "With no error message"),
}
_LABELS = {"step": "Failed step", "failure_class": "Cause", "cache_result": "Cache", "run_id": "Run"}


class _Parameters(SelectionParameters, FixParameter):
    commit: Text = optional("Any text: the page never refuses a commit, and shows what it was given as a chip.")


@repository_page("executions", "Executions")
def show(page: Page) -> HttpResponse:
    parameters = read_parameters(_Parameters, page.request.GET)
    selection = parameters.selection()
    fix, window = charged_to(page.window, parameters.fix) if parameters.fix else (None, page.window)
    table, total = select(window, selection), len(page.window.executions)
    given = {name: value for name, value in asdict(selection).items() if value is not None}
    if parameters.fix:
        answer = _charge(page, fix, table)
        given["fix"] = parameters.fix
    elif given:
        answer = f"{formats.count(len(table))} of {formats.plural(total, 'execution')} in this period match."
        answer += _restores(page, selection, table)
    else:
        totals = setbacks(page.window)
        ended = f"{formats.count(totals.failures)} failed"
        if not totals.timeouts_judged.is_blind:
            ended += f" and {formats.count(totals.timeouts)} timed out"
        answer = f"{formats.plural(total, 'execution')} in this period, of which {ended}."
    if not parameters.fix:
        answer += _hours(page, table)
    return page.render(
        "pages/executions.html",
        answer=f"{answer} {about_selection(page.window, given)}".strip(),
        fix=fix,
        chips=_chips(page, given),
        executions=ExecutionList(page, table, empty="No execution matches.", page_size=50),
    )


def _charge(page: Page, fix: Fix | None, table: Table) -> str:
    if fix is None:
        return f"That fix is not on the list {page.scope}."
    counted, hours = formats.plural(fix.executions, "execution"), table[CHARGED]
    said = f"This fix counts {counted}"
    if len(table) < fix.executions:
        said = f"{formats.count(len(table))} of this fix's {counted} match"
    if fix.wait_hours:
        return f"{said}. They waited {formats.hours(table['wait'].clip(0).sum() / 3600)} in all."
    if not fix.gpu_hours:
        return f"{said}. They cost no GPU time."
    return f"{said}, with {costs.used_by(page, table, hours)} charged to them."


def _hours(page: Page, table: Table) -> str:
    """The sum that a figure of GPU-hours promised, where one led here."""
    if not table.gpu_hours().any():
        return ""
    return f" In all they used {'at least ' * bool(of_gpu_hours(table).in_all().unknown)}{costs.used_by(page, table)}."


def _restores(page: Page, selection: Selection, table: Table) -> str:
    """The figures of caches count restores, and those need not be one to an execution."""
    if (restores := select_restores(page.window, selection)) is None:
        return ""
    held = int(np.isin(restores["id"], table["id"]).sum())
    skipped = int((~np.isin(restores["id"], page.window.executions["id"])).sum())
    said = f" They hold {formats.plural(held, 'such restore')}." if held != len(table) else ""
    return said + (f" {formats.plural(skipped, 'skipped job')} counted as such a restore too." if skipped else "")


def _chips(page: Page, given: dict[str, Parameter]) -> list[Chip]:
    """The usual selections, and any other that is in force. A chosen one's link drops it."""
    usual: list[tuple[str, Parameter]] = [("outcome", word) for word in get_args(OutcomeName)]
    usual += [("flake", True), ("near_miss", True), ("cache_result", "miss")]
    chips = []
    for name, value in dict.fromkeys([*usual, *given.items()]):
        chosen = given.get(name) == value
        url = page.link("executions", **{**given, name: None if chosen else value})
        chips.append(Chip(_chip_text(name, value), url, chosen))
    return chips


def _chip_text(name: str, value: Parameter) -> str:
    if name in _FLAGS:
        return _FLAGS[name][not value]
    if name == "failure_class":
        value = formats.class_words(None if value == UNREAD else str(value))
    if name == "fix":
        return "Counted by a fix"
    if isinstance(value, datetime):
        value = f"{formats.day(value)} {value:%H:%M} {value.tzname()}"
    if name == "outcome":
        return str(value).title()
    return f"{_LABELS.get(name, name.replace('_', ' ').capitalize())}: {one_line(str(value), 48)}"
