"""A repository's series as they were last worked out, ready to be applied to blocks as they are read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np

from ciboard.rollups.blocks.layout import NAME, Column
from ciboard.rollups.blocks.pieces import Pieces
from ciboard.rollups.models import SeriesList
from ciboard.text.names import with_short_commits
from ingest.models import Repository


@dataclass(frozen=True)
class Series:
    """`jobs` has each name by its id, in the order in which they appeared. `job` is the newest one's id.

    `key` and `matrix_key` never change: they are the first name that it had, and that any job of its matrix had.
    Shards of one job share a `shard_key`.
    """

    workflow: str
    name: str
    job: int
    jobs: dict[int, str]
    key: str
    matrix_key: str
    shard_key: str | None = None
    retired: bool = False
    former_names: list[str] = field(default_factory=list)  # the short ones, which links may still hold

    @property
    def newest_name(self) -> str:
        return self.jobs[self.job]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Series":
        return replace(cls(**stored), jobs=dict(stored["jobs"]))

    def to_json(self) -> dict[str, Any]:
        # As pairs, because Postgres would not keep the order of an object's keys.
        return vars(self) | {"jobs": list(self.jobs.items())}


class Catalog:
    """A job that is not in it appeared only moments ago, and stands for itself."""

    def __init__(self, series: list[Series], step_pairs: Iterable[tuple[int, int]]) -> None:
        self.series = series
        self.of_job = {job: each for each in series for job in each.jobs}
        self._named: dict[str, dict[str, Series]] = defaultdict(dict)
        # Links and bookmarks keep a series' former names. A name that is in use now wins over those.
        for each in series:
            for name in (*map(with_short_commits, each.jobs.values()), *each.former_names):
                self._named[name][each.workflow] = each
        for each in series:
            for name in each.jobs.values():
                self._named[name][each.workflow] = each
        for each in series:
            self._named[each.name][each.workflow] = each
        moves = {job: each.job for job, each in self.of_job.items() if job != each.job}
        moves |= dict(step_pairs)
        self._targets = np.arange(max(moves, default=-1) + 1, dtype=NAME)
        self._targets[list(moves)] = list(moves.values())

    def named(self, name: str) -> Mapping[str, Series]:
        """By workflow, the series that has or had that name."""
        return self._named.get(name, {})

    def mapped(self, ids: Column) -> Column:
        """For each id of a job or a step, the one that stands for it in its series."""
        if not len(self._targets):
            return ids
        return np.where(ids < len(self._targets), self._targets.take(ids, mode="clip"), ids)

    def applied_to(self, pieces: Pieces) -> Pieces:
        """Their jobs and steps are mapped. The column `ran_as` keeps each job's own id."""
        if not len(self._targets):
            return pieces
        return pieces.changing(job=self.mapped, step=self.mapped, failed_step=self.mapped)


def catalog_of(repository: Repository) -> Catalog:
    stamp = SeriesList.objects.filter(repository=repository).values_list("stamp", flat=True).first()
    return _load(repository.pk, stamp) if stamp else Catalog([], [])


@lru_cache(maxsize=32)
def _load(repository_id: int, _stamp: int) -> Catalog:
    series, steps = SeriesList.objects.filter(pk=repository_id).values_list("series", "steps").first() or ([], [])
    return Catalog([Series.from_json(each) for each in series], steps)
