"""What fixes have returned over some days."""

import math
from dataclasses import dataclass
from datetime import datetime
from posixpath import basename

from ciboard.findings.ids import FixKind
from ciboard.findings.models import FindingState, Respite
from ciboard.rollups.window import Window
from ciboard.text.paths import page_path
from ciboard.text.untrusted import one_line
from ingest.store.active_rules import rules_for


@dataclass(frozen=True)
class Fixed:
    """A finding that stopped, most likely at `stopped_at`, and in 19 cases of 20 from `earliest_at` to `latest_at`.

    `commit` is the first of the default branch that ran without it. `work` counts the window's pieces of work since,
    and the hours are what those would have cost at the earlier rate, less what they did. The true figure is within
    `gpu_hours_margin` of that in 19 cases of 20. `forecast_gpu_hours` is a replay's figure for the same work.
    """

    id: str
    kind: FixKind
    title: str
    page: str
    stopped_at: datetime
    earliest_at: datetime
    latest_at: datetime
    commit: str | None
    back_at: datetime | None
    work: int
    gpu_hours_returned: float
    gpu_hours_margin: float
    forecast_gpu_hours: float | None
    cost_returned: float | None
    currency: str | None


@dataclass(frozen=True)
class Returned:
    """The sum of the `fixed` list."""

    fixes: int
    gpu_hours_returned: float
    gpu_hours_margin: float
    cost_returned: float | None
    currency: str | None


def fixed(window: Window) -> list[Fixed]:
    """Those with work in the window's days, most hours first. Of the other filters, only `workflow` counts."""
    stored = Respite.objects.filter(finding__repository=window.repository).select_related("finding")
    rows = [as_fixed(window, each) for each in stored if window.filters.workflow in (None, each.finding.topic.workflow)]
    return sorted((row for row in rows if row.work), key=lambda row: (-row.gpu_hours_returned, row.stopped_at))


def returned(window: Window) -> Returned:
    return total_of(fixed(window))


def total_of(rows: list[Fixed]) -> Returned:
    priced = [row for row in rows if row.cost_returned is not None]
    return Returned(
        fixes=len({row.id for row in rows}),
        gpu_hours_returned=round(sum(row.gpu_hours_returned for row in rows), 4),
        gpu_hours_margin=round(math.hypot(*(row.gpu_hours_margin for row in rows)), 4),
        cost_returned=round(sum(row.cost_returned or 0 for row in priced), 2) if priced else None,
        currency=priced[0].currency if priced else None,
    )


def as_fixed(window: Window, respite: Respite) -> Fixed:
    repository, finding, forecast = window.repository, respite.finding, respite.forecast_gpu_hours
    work = sum(count for day, count in respite.work if window.first_day <= day <= window.last_day)
    cost = None if respite.cost is None or repository.hides_money else round(respite.cost * work, 2)
    return Fixed(
        id=finding.key,
        kind=finding.topic.kind,
        title=_title(finding),
        page=page_path(repository.full_name, "finding", finding.key),
        stopped_at=respite.stopped_at,
        earliest_at=respite.earliest_at,
        latest_at=respite.latest_at,
        commit=respite.commit or None,
        back_at=respite.back_at,
        work=work,
        gpu_hours_returned=round(respite.gpu_hours * work, 4),
        gpu_hours_margin=round(respite.gpu_hours_margin * work, 4),
        forecast_gpu_hours=None if forecast is None else round(forecast * work, 4),
        cost_returned=cost,
        currency=None if cost is None else rules_for(repository).currency,
    )


def _title(finding: FindingState) -> str:
    """The days of a red job's fix are those of all the jobs beside it, so they may be untrue of the one last listed."""
    topic = finding.topic
    if topic.kind == "red_default_branch" and finding.title.startswith((f"{topic.family} (", f"{topic.family} / ")):
        return f"Jobs of {topic.family} in {one_line(basename(topic.workflow or ''))} were red on the default branch"
    return finding.title
