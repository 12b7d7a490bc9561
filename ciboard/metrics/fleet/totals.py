"""GPU-hours, cost and waste across repositories."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ciboard.metrics.fleet.view import FleetView
from ciboard.metrics.fleet.work import owner_of
from ciboard.metrics.usage.hours import Usage, usage, usage_by
from ciboard.rollups.window import Window

FleetDimension = Literal["repository", "model", "pool"]

OTHER_WORK = "other work"


@dataclass(frozen=True)
class FleetUsage:
    """The usage of one repository, GPU model or pool; `name` is null for an unknown model. A pool has an `owner`.

    The row with `other_work` is what repositories that the caller may not see ran on the same machines. Its waste
    and cost are withheld. `cost` covers the `priced_share` of the GPU-hours, and is null where currencies differ.
    With `may_waste_more`, some failures lack the evidence to tell a flake or a timeout.
    """

    name: str | None
    owner: str | None
    other_work: bool
    executions: int
    gpu_hours: float | None
    gpu_hours_assumed: float | None = None
    gpu_hours_wasted: float | None = None
    wasted_share: float | None = None
    may_waste_more: bool = False
    cost: float | None = None
    cost_wasted: float | None = None
    currency: str | None = None
    priced_share: float | None = None


def fleet_usage(view: FleetView, by: FleetDimension) -> list[FleetUsage]:
    """Most GPU-hours first, and other work last."""
    executions, hours = view.other_work
    return usage_across(view.windows, by) + [FleetUsage(OTHER_WORK, None, True, executions, hours)] * bool(executions)


def usage_across(windows: Sequence[Window], by: FleetDimension) -> list[FleetUsage]:
    parts = defaultdict(list)
    for window in windows:
        for name, part in _parts(window, by):
            parts[name, owner_of(window.repository)[1] if by == "pool" else None].append(part)
    return sorted(
        (_summed(*key, each) for key, each in parts.items()),
        key=lambda row: (-(row.gpu_hours or 0), -row.executions, row.name or ""),
    )


def total_usage(windows: Sequence[Window]) -> FleetUsage:
    return _summed(None, None, [usage(window) for window in windows])


def _parts(window: Window, by: FleetDimension) -> Iterator[tuple[str | None, Usage]]:
    table = window.executions
    if by == "pool":
        yield from ((row.name, row) for row in usage_by(window, "pool"))
    elif by == "model":
        on_gpu = table["gpus"] > 0
        for id_, model in window.texts(np.unique(table["gpu_model"][on_gpu]).tolist()).items():
            yield model or None, usage(window.narrowed(on_gpu & (table["gpu_model"] == id_)))
    elif len(table):
        yield window.repository.full_name, usage(window)


def _summed(name: str | None, owner: str | None, parts: list[Usage]) -> FleetUsage:
    executions, hours = sum(part.executions for part in parts), sum(part.gpu_hours_total for part in parts)
    if not hours and any(part.gpu_hours_judged.is_blind for part in parts):
        return FleetUsage(name, owner, False, executions, None)
    wasted, priced = sum(part.gpu_hours_wasted for part in parts), [part for part in parts if part.cost is not None]
    is_measured = bool(wasted) or all(part.measured_waste is not None for part in parts)
    has_cost = len({part.currency for part in priced}) == 1
    priced_hours = sum((part.priced_share or 0) * part.gpu_hours_total for part in priced)
    return FleetUsage(
        name=name,
        owner=owner,
        other_work=False,
        executions=executions,
        gpu_hours=round(hours, 4),
        gpu_hours_assumed=round(sum(part.gpu_hours_assumed for part in parts), 4),
        gpu_hours_wasted=round(wasted, 4) if is_measured else None,
        wasted_share=round(wasted / hours, 6) if hours and is_measured else None,
        may_waste_more=any(part.may_waste_more for part in parts),
        cost=round(sum(part.cost or 0 for part in priced), 2) if has_cost else None,
        cost_wasted=round(sum(part.cost_wasted or 0 for part in priced), 2) if has_cost else None,
        currency=priced[0].currency if has_cost else None,
        priced_share=round(priced_hours / hours, 6) if has_cost and hours else None,
    )
