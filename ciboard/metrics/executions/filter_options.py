"""The values worth filtering by, and the days that have any data."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from ciboard.rollups.window import Window
from ingest.base import clock
from ingest.models import Job, Repository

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
    in_workflow = window.unfiltered().changed(workflow=window.filters.workflow)
    everything = in_workflow.changed(workflow=None).executions
    busiest = {}
    for name in ("branch", "event", "workflow", "pool", "job"):
        groups = (in_workflow.executions if name == "job" else everything).groups(name)
        busiest[name] = [groups.keys[at] for at in np.argsort(np.negative(groups.count()), kind="stable")[:_MOST]]
    texts = window.texts(id_ for ids in busiest.values() for id_ in ids)
    texts |= {id_: name.job for id_, name in window.job_names(busiest["job"]).items()}
    return FilterOptions(**{name: sorted({texts[id_] for id_ in ids} - {""}) for name, ids in busiest.items()})


def first_active_day(window: Window) -> date:
    """The day of the window's first execution, or else the window's first day."""
    starts = window.executions["start"]
    return clock.to_date(int(starts[0]) // clock.DAY) if len(starts) else window.filters.since


def last_active_day(repository: Repository) -> date | None:
    """The last day on which a job had a runner."""
    jobs = Job.objects.filter(repository=repository, status="completed", runner_id__gt=0)
    day = jobs.order_by("-day").values_list("day", flat=True).first()
    return None if day is None else clock.to_date(day)
