"""The values worth filtering by, and the days that have any data."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from ciboard.metrics.models import Rollup
from ciboard.metrics.stats.groups import Groups
from ciboard.metrics.window import Window
from ingest import clock
from ingest.models import Repository

_MOST = 100


@dataclass(frozen=True)
class FilterOptions:
    """Of each, the 100 with most executions in the window's days, in alphabetical order."""

    branch: list[str]
    event: list[str]
    workflow: list[str]
    pool: list[str]
    job: list[str]


def filter_options(window: Window) -> FilterOptions:
    """Ignores the window's other filters, so that one can always be changed. Only jobs follow the workflow."""
    in_workflow = window.changed(gpu=None, event=None, job=None, pool=None, branch=None)
    everything = in_workflow.changed(workflow=None).executions
    columns = {name: everything[name] for name in ("branch", "event", "workflow", "pool")}
    columns["job"] = in_workflow.executions["job"]
    busiest = {}
    for name, column in columns.items():
        groups = Groups(column)
        busiest[name] = [groups.keys[at] for at in np.argsort(np.negative(groups.count()), kind="stable")[:_MOST]]
    texts = window.texts(id_ for ids in busiest.values() for id_ in ids)
    return FilterOptions(**{name: sorted({texts[id_] for id_ in ids} - {""}) for name, ids in busiest.items()})


def last_active_day(repository: Repository) -> date | None:
    day = Rollup.objects.filter(repository=repository).order_by("-day").values_list("day", flat=True).first()
    return None if day is None else clock.to_date(day)
