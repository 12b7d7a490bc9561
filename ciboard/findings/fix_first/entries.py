"""One entry of Fix first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from ciboard.findings.ids import FixKind, Topic
from ciboard.metrics.what_if.policies import Policy
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.window import JobName


@dataclass(frozen=True)
class Fix:
    """`gpu_hours` is what the problem cost in the window, less any hour that another fix counts.

    `gpu_hours_per_week` is that as a rate, since the problem began if `since` is known. Where `at_most` is true, no fix
    would return all of it. `gpu_hours_assumed` is the part that takes an unknown GPU count as 1. A finding that holds
    for several jobs of a matrix is one fix, and `job` is then its costliest. `page` is the path on the dashboard
    of exactly its `executions`, `details_page` that of the problem's charts or log, and `finding_page` its own.

    `id` stays the same from day to day, and when the job's name changes. `job` is the newest name of `series`.

    `cost_per_week` covers the runners that have a price. `patch` is for `git apply` on the default branch.
    `wait_hours` is how long the jobs of a crowded `pool` waited.
    """

    id: str
    kind: FixKind
    title: str
    action: str
    evidence: list[str]
    gpu_hours_per_week: float
    gpu_hours: float
    gpu_hours_assumed: float
    at_most: bool
    executions: int
    since: datetime | None
    workflow: str | None
    job: str | None
    series: str | None
    step: str | None
    runner: str | None
    page: str
    details_page: str
    finding_page: str
    cost_per_week: float | None
    currency: str | None
    patch: str | None
    pool: str | None
    wait_hours: float | None


@dataclass(frozen=True)
class Ranked:
    """A fix, perhaps still without its patch, and what is needed to follow it.

    `rows` are positions among the window's executions, and `hours` has what is charged for each.
    """

    fix: Fix
    topic: Topic
    policy: Policy | None
    is_promoted: bool  # ranked above its hours
    jobs: list[JobName]
    rows: Column
    hours: Column
    make_patch: Callable[[], str | None] | None = None

    def with_patch(self) -> Fix:
        return replace(self.fix, patch=self.make_patch()) if self.make_patch else self.fix
