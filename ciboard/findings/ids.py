"""The ids by which people and bots know a finding from one day to the next."""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

from ciboard.rollups.series.catalog import Series

FixKind = Literal[
    "sick_runner",
    "time_limit",
    "red_default_branch",
    "lost_runners",
    "flaky_step",
    "flaky_test",
    "infrastructure",
    "slowdown",
    "cache_misses",
    "preparation",
    "stop_on_failure",
    "gate",
    "cancel_superseded",
    "skip_duplicates",
    "delay",
    "move_job",
    "pool_waits",
]
# Those that explain a failure. One failure can be several's, and then goes to the first.
OF_FAILURES: tuple[FixKind, ...] = (
    "sick_runner",
    "time_limit",
    "red_default_branch",
    "lost_runners",
    "infrastructure",
    "flaky_test",
    "flaky_step",
)


@dataclass(frozen=True)
class Topic:
    """What a finding is about, in words that outlast a change of name.

    `family` names its jobs, if it is of any. `subject` tells it from their other problems of that kind.
    """

    kind: FixKind
    workflow: str | None = None
    family: str | None = None
    subject: str = ""

    @classmethod
    def of_series(cls, kind: FixKind, series: Series, subject: str = "") -> "Topic":
        """All jobs of a matrix that have the same problem share it. So do all that are red under one calling job."""
        matrix = series.matrix_key
        family = matrix.partition(" / ")[0].partition(" (")[0] if kind == "red_default_branch" else matrix
        return cls(kind, series.workflow, family, subject)

    @property
    def id(self) -> str:
        place = self.workflow if self.family is None else (self.workflow, self.family)
        return finding_id(self.kind, place, self.subject)

    def covers(self, series: Series) -> bool:
        return self == Topic.of_series(self.kind, series, self.subject)


def finding_id(kind: str, *subject: object) -> str:
    """Give it only what outlasts a change of name, such as a series' key."""
    return hashlib.sha256(json.dumps([kind, *subject]).encode()).hexdigest()[:16]
