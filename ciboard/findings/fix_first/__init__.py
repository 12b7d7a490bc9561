"""One list of fixes, ranked by the GPU-hours a week that each fix would return."""

from datetime import datetime

import numpy as np

from ciboard.findings import prepared
from ciboard.findings.fix_first import packing, ranking
from ciboard.findings.fix_first.entries import Fix, Ranked
from ciboard.findings.ids import OF_FAILURES
from ciboard.findings.standing import red_id, set_aside, stops_by
from ciboard.metrics.executions.listing import CHARGED
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import at_least, end_of
from ciboard.rollups.window import DEFAULT_DAYS, Naming, Window
from ingest.base import clock
from ingest.base.clock import to_datetime

_MOST_STRAGGLERS = 2
# The digest has five fixes. A project's own crowded pool costs no GPU-hours, but belongs among them.
_POOL_PLACE = 5


def fix_first(window: Window, most: int = 50) -> list[Fix]:
    """Without those that are fixed or set aside. See also `_POOL_PLACE`."""
    window, aside = window.named_by(Naming.SERIES), set_aside(window.repository)
    stops = stops_by(window.repository, to_datetime(min(end_of(window), clock.now())))
    found = [
        each for each in ranked(window) if not _is_aside(window, each, aside) and not _is_over(window, each, stops)
    ]
    crowded = next((at for at, each in enumerate(found) if each.is_promoted), 0)
    if crowded >= _POOL_PLACE:
        found.insert(_POOL_PLACE - 1, found.pop(crowded))
    return [each.with_patch() for each in found[:most]]


def ranked(window: Window) -> list[Ranked]:
    """With those that are fixed or set aside."""
    window = window.named_by(Naming.SERIES)
    packed = prepared.ranking_of(window)
    return packing.unpack(*packed) if packed else ranking.work_out(window)


def ranked_as(window: Window, id_: str) -> Ranked | None:
    return next((each for each in ranked(window) if each.fix.id == id_), None)


def charged_to(window: Window, id_: str) -> tuple[Fix | None, Window]:
    """The fix with this id, if the window has it, and only its executions, with their hours in the column `CHARGED`."""
    window = window.named_by(Naming.SERIES)
    found, hours = ranked_as(window, id_), np.full(len(window.executions), np.nan)
    if found:
        hours[found.rows] = found.hours
    own = window.changed()
    own.executions = window.executions.replacing({CHARGED: hours}).where(~np.isnan(hours))
    return found.with_patch() if found else None, own


@once_per_window
def executions_set_aside(window: Window) -> Column:
    """The ids of the failures that are charged to a finding that is set aside, over a month at least."""
    month, aside = at_least(window, DEFAULT_DAYS).named_by(Naming.SERIES), set_aside(window.repository)
    if not aside:
        return np.empty(0, int)
    found = (each for each in ranked(month) if each.fix.id in aside and each.fix.kind in OF_FAILURES)
    rows = [each.rows for each in found]
    ids: Column = month.executions["id"][np.concatenate([np.empty(0, int), *rows])]
    return ids


def has_shown_since(window: Window, listed: Ranked, stop: datetime) -> bool:
    """But for a few stragglers. A red job is listed only while it is red."""
    created = window.executions["run_created"][listed.rows]
    most = 0 if listed.fix.kind == "red_default_branch" else _MOST_STRAGGLERS
    return bool(np.count_nonzero(created >= stop.timestamp()) > most)


def _is_aside(window: Window, listed: Ranked, aside: set[str]) -> bool:
    if listed.fix.id not in aside or listed.fix.kind != "red_default_branch":
        return listed.fix.id in aside
    return all(red_id(window.series_called(job)) in aside for job in listed.jobs)


def _is_over(window: Window, listed: Ranked, stops: dict[str, datetime]) -> bool:
    """What is left of a problem, or has come back, stays listed."""
    return listed.fix.id in stops and not has_shown_since(window, listed, stops[listed.fix.id])
