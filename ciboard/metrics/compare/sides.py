"""The two sides of a comparison: two periods, the time before and after a commit, or two branches."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ciboard.metrics.executions.commit_runs import commit_starts_with
from ciboard.metrics.parameters import BadParameterError, Day, ShortHash, Text, optional
from ciboard.rollups.window import Filters, Window
from ingest.base import clock
from ingest.base.clock import DAY
from ingest.store.default_branch import runs_on_tip

Mode = Literal["periods", "commit", "branches"]


class CompareParameters(BaseModel):
    """By default the window is compared with as many days just before it."""

    before_since: Day = optional("The first day of the earlier period. By default it is as long as the window.")
    before_until: Day = optional("Its last day. By default the day before the window, or as its length gives.")
    commit: ShortHash = optional(
        "Compares the time before and after this commit of the default branch, as many days each way as the window has."
    )
    base: Text = optional("Compares `branch` with this one, both over the window.")


@dataclass(frozen=True)
class Sides:
    mode: Mode
    before: Window
    after: Window
    commit: str | None = None
    moment: int | None = None  # when the commit's first run was created


def sides_of(
    window: Window,
    before_since: date | None = None,
    before_until: date | None = None,
    commit: str | None = None,
    base: str | None = None,
) -> Sides:
    """Raises `BadParameterError`."""
    if sum(map(bool, (before_since or before_until, commit, base))) > 1:
        raise BadParameterError("base" if base else "commit", "Give only one of: earlier days, `commit` and `base`.")
    if commit:
        return _around(window, commit)
    if base:
        if window.filters.branch in (None, base):
            raise BadParameterError("base", "Give another branch as `branch`, to compare with this one.")
        return Sides("branches", window.changed(branch=base), window)
    return Sides("periods", _earlier(window, before_since, before_until), window)


def _earlier(window: Window, since: date | None, until: date | None) -> Window:
    filters = window.filters
    if until is None:
        until = window.previous().filters.until
        if since and (until - since).days >= filters.days:
            until = since + timedelta(filters.days - 1)
    elif until >= filters.since:
        raise BadParameterError("before_until", f"Give a day before the later period begins ({filters.since}).")
    if since and since > until:
        raise BadParameterError("before_since", f"Give a day that is not after {until}.")
    return window.changed(since=since or Filters.last(filters.days, until).since, until=until)


def _around(window: Window, sha: str) -> Sides:
    """A run is on the side of its creation, which fixed the code that it ran, even if it was re-run later."""
    runs = list(runs_on_tip(window.repository).filter(commit_starts_with(sha)).values_list("commit", "created_at"))
    if len({commit for commit, _ in runs}) != 1:
        remedy = "Give a commit that ran on the default branch. For a pull request, that is the one which merged it."
        raise BadParameterError("commit", "Give more digits: several commits begin so." if runs else remedy)
    commit, moment = runs[-1]
    day, days = clock.to_date(moment // DAY), window.filters.days
    before = window.changed(since=Filters.last(days + 1, day).since, until=day)
    after = window.changed(since=day, until=day + timedelta(max(min(days, (clock.today() - day).days), 0)))
    return Sides("commit", _created(before, moment, later=False), _created(after, moment, later=True), commit, moment)


def _created(window: Window, moment: int, *, later: bool) -> Window:
    side = window.narrowed((window.executions["run_created"] >= moment) == later)
    side.restores = window.restores.where(np.equal(window.restores["run_created"] >= moment, later))
    return side
