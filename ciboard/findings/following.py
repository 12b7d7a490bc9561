"""Findings over time: how each stands, and its evidence day by day."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

import numpy as np

from ciboard.findings.fix_first import has_shown_since, ranked_as
from ciboard.findings.fix_first.entries import Fix, Ranked
from ciboard.findings.fixed.courses import course_of
from ciboard.findings.fixed.returns import Fixed, as_fixed
from ciboard.findings.ids import FixKind
from ciboard.findings.models import FindingState
from ciboard.findings.remembering import fields_of
from ciboard.rollups.window import DEFAULT_DAYS, Filters, Naming, Window
from ciboard.stats.groups import Groups
from ciboard.text.paths import page_path
from ingest.base import clock
from ingest.base.clock import DAY, to_date
from ingest.models import Repository

Status = Literal["open", "back", "fixed", "snoozed", "expected", "unlisted"]


@dataclass(frozen=True)
class Followed:
    """A finding that Fix first has listed, in the words that it last had there.

    `unlisted` is one that Fix first has dropped, though it cannot be shown to have stopped. `fixes` has each time that
    it did, the latest last, with all that it has returned. Owners and notes are only on its page.
    """

    id: str
    kind: FixKind
    title: str
    action: str
    workflow: str | None
    status: Status
    snoozed_until: date | None
    first_seen_at: datetime
    last_listed_on: date | None
    page: str
    fixes: list[Fixed]


@dataclass(frozen=True)
class DayOfFinding:
    """Of the `work` that the finding could strike, it showed in `affected`, at a cost of `gpu_hours`."""

    day: date
    work: int
    affected: int
    gpu_hours: float


@dataclass(frozen=True)
class FindingDetail(Followed):
    """As in the list of findings. `listed` is its entry in Fix first for the window, if any, with the patch.

    `days` are the window's, whatever its other filters.
    """

    listed: Fix | None
    days: list[DayOfFinding]


def find(window: Window, id_: str) -> tuple[FindingState, Ranked | None] | None:
    """The state is unsaved for one that no review has met yet, or that only some filters bring out."""
    listed = ranked_as(window, id_)
    if stored := FindingState.objects.filter(repository=window.repository, key=id_).first():
        return stored, listed
    return (FindingState(key=id_, **fields_of(listed, clock.today())), listed) if listed else None


def finding_detail(window: Window, id_: str) -> FindingDetail | None:
    if (found := find(window, id_)) is None:
        return None
    state, listed = found
    now = as_followed(window.repository, state)
    return FindingDetail(**vars(now), listed=left_to_fix(window, now, listed), days=days_of(window, state))


def left_to_fix(window: Window, now: Followed, listed: Ranked | None) -> Fix | None:
    """With its patch. None once it has stopped, unless something of it has shown since."""
    is_left = listed and (now.status != "fixed" or has_shown_since(window, listed, now.fixes[-1].stopped_at))
    return listed.with_patch() if listed and is_left else None


def followed_findings(repository: Repository) -> list[Followed]:
    """The last listed first."""
    stored = FindingState.objects.filter(repository=repository).prefetch_related("respites")
    return [as_followed(repository, each) for each in stored.order_by("-last_listed_on", "id")]


def as_followed(repository: Repository, state: FindingState) -> Followed:
    always = Window(repository, Filters(date.min, date.max))
    fixes = [as_fixed(always, each) for each in state.respites.all()] if state.pk else []
    return Followed(
        id=state.key,
        kind=state.topic.kind,
        title=state.title,
        action=state.action,
        workflow=state.topic.workflow,
        status=_status(state, fixes),
        snoozed_until=state.snoozed_until if state.is_snoozed else None,
        first_seen_at=state.first_seen_at,
        last_listed_on=state.last_listed_on,
        page=page_path(repository.full_name, "finding", state.key),
        fixes=fixes,
    )


def days_of(window: Window, state: FindingState) -> list[DayOfFinding]:
    """By the day on which each run was created. It goes by the finding's own work, whatever the filters."""
    if (course := course_of(window.unfiltered().named_by(Naming.SERIES), state)) is None:
        return []
    days = Groups(course.at // DAY)
    hours = days.sum(course.hours if course.forecast is None else course.forecast)
    affected = days.count(np.nan_to_num(course.signal) > 0)
    return [
        DayOfFinding(to_date(day), work, count, round(max(lost, 0), 4))
        for day, work, count, lost in zip(days.keys, days.count(), affected, hours, strict=True)
    ]


def _status(state: FindingState, fixes: list[Fixed]) -> Status:
    # A review may be a day behind.
    is_listed = (clock.today() - (state.last_listed_on or date.min)).days <= 1
    if fixes and fixes[-1].back_at is None:
        # Fix first looks back a month, so what it lists after that is still there.
        if not is_listed or (clock.today() - fixes[-1].stopped_at.date()).days <= DEFAULT_DAYS:
            return "fixed"
        fixes = []
    if state.is_expected or state.is_snoozed:
        return "expected" if state.is_expected else "snoozed"
    if not is_listed:
        return "unlisted"
    return "back" if fixes else "open"
