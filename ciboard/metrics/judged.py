"""How much of the work a figure could judge. Without annotations, steps or limits, a count of 0 tells nothing."""

from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import Outcome
from ciboard.rollups.table import Table
from ciboard.stats.groups import Groups
from ciboard.text import formats

_Number = TypeVar("_Number", int, float)
# Figures of two periods are compared only if each judged this share of its work.
_ENOUGH = 0.9


@dataclass(frozen=True)
class Judged:
    """A figure could have counted `of` executions, and had the evidence to judge `known`. If none, its 0 is unknown."""

    known: int
    of: int

    @property
    def unknown(self) -> int:
        return self.of - self.known

    @property
    def is_blind(self) -> bool:
        return self.of > 0 and self.known == 0

    @property
    def is_enough(self) -> bool:
        return self.known >= _ENOUGH * self.of

    def measured(self, figure: _Number) -> _Number | None:
        return None if self.is_blind and not figure else figure

    @property
    def note(self) -> str:
        """For beside a figure. Empty if all were judged, or none."""
        return f"{formats.count(self.unknown)} not judged" if self.unknown and self.known else ""


class Evidence(NamedTuple):
    """Masks over executions: those that a figure could count, and those with the evidence that it needs."""

    candidates: Column
    present: Column

    def in_all(self) -> Judged:
        return Judged(int(np.count_nonzero(self.candidates & self.present)), int(np.count_nonzero(self.candidates)))

    def by_group(self, groups: Groups, among: Column | None = None) -> list[Judged]:
        candidates = self.candidates if among is None else self.candidates & among
        return list(map(Judged, groups.count(candidates & self.present), groups.count(candidates)))


def of_timeouts(table: Table) -> Evidence:
    """GitHub calls a job's timeout cancelled, and a step's failed. A limit tells the first, and a log the second."""
    outcome = table["outcome"]
    cancelled = outcome == Outcome.CANCELLED
    otherwise = (cancelled & _has_limit(table)) | (~cancelled & table["log_read"])
    told = (outcome == Outcome.TIMEOUT) | (outcome == Outcome.SUPERSEDED)
    return Evidence(outcome != Outcome.SUCCESS, told | table["annotated"] | otherwise)


def of_near_misses(table: Table) -> Evidence:
    return Evidence(table["outcome"] == Outcome.SUCCESS, _has_limit(table))


def of_superseded(table: Table) -> Evidence:
    superseded = table["outcome"] == Outcome.SUPERSEDED
    return Evidence(superseded | (table["outcome"] == Outcome.CANCELLED), superseded | table["annotated"])


def of_flakes(table: Table) -> Evidence:
    """A flake is a step's."""
    return Evidence(table["red"], table["step_count"] > 0)


def of_causes(table: Table) -> Evidence:
    return Evidence(table["red"], table["annotated"] | table["log_read"])


def of_setup(table: Table) -> Evidence:
    """A lone step of work stands for the whole job, and so hides its set-up: GitHub always lists its own steps too."""
    found = (table["setup_seconds"] > 0) | (table["build_seconds"] > 0)
    return Evidence(table["gpus"] > 0, found | (table["steps_timed"] & (table["step_count"] > 1)))


def of_gpu_hours(table: Table) -> Evidence:
    return Evidence(table["gpus"] > 0, table["duration"] >= 0)


def _has_limit(table: Table) -> Column:
    known: Column = ~np.isnan(table["limit"]) & (table["duration"] >= 0)
    return known
