"""Matches the job names that GitHub reports to their definitions."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeVar

from ingest.workflows.context import RunContext
from ingest.workflows.legs import Leg, tidy_name
from ingest.workflows.spec import JobSpec, common_ground
from ingest.workflows.tree import SEPARATOR, Fit, Level, Tree
from ingest.workflows.workflow import Workflow

# Names that are wholly unknown can fit in very many ways; a name that takes longer than this has no match.
_MOST_TRIES = 5000
_MOST_NAMES_KEPT = 20_000
_T = TypeVar("_T")

Route = tuple[tuple[Level, Leg], ...]
"""The way to a job: each calling leg with the workflow that holds it, and then the job's own."""


@dataclass(frozen=True)
class _Hop:
    """One part of a name: a leg of the workflow that `prefix`, the parts before it, leads to."""

    prefix: str
    level: Level
    fit: Fit


@dataclass(frozen=True)
class _Reading:
    """One way to read a name, from the run's own workflow down to the job."""

    hops: tuple[_Hop, ...]
    is_whole: bool = True
    """False where the rest of the name is in a workflow that could not be read."""

    @property
    def letters(self) -> int:
        return sum(hop.fit.letters for hop in self.hops) + len(SEPARATOR) * (len(self.hops) - self.is_whole)

    def rank(self, labels: Sequence[str]) -> tuple[bool, bool, bool, int]:
        return (
            self.is_whole and all(hop.fit.is_exact for hop in self.hops),
            self.hops[-1].fit.leg.could_run_on(labels),
            not any(hop.fit.is_spare for hop in self.hops),
            self.letters,
        )


class _TooAmbiguousError(Exception):
    pass


class JobIndex:
    """The jobs of one version of a workflow, for looking up many names."""

    def __init__(self, workflow: Workflow, load_called: Callable[[str], Workflow | None], context: RunContext) -> None:
        self.root = Tree(workflow, load_called, context).root
        self._readings = lru_cache(_MOST_NAMES_KEPT)(partial(_all_readings, self.root))

    def match(self, name: str, labels: Sequence[str] = ()) -> JobSpec | None:
        """The definition behind a name. Where several fit equally well, only what they agree on."""
        lasts = [reading.hops[-1] for reading in self._best(name, labels)]
        return common_ground([last.level.spec(last.fit.leg) for last in lasts]) if lasts else None

    def routes(self, name: str) -> list[Route]:
        """One for each definition that fits best. It ends at a call if the called workflow could not be read."""
        routes = (tuple((hop.level, hop.fit.leg) for hop in reading.hops) for reading in self._best(name, ()))
        return list(dict.fromkeys(routes))

    def dependencies(self, names: Sequence[str]) -> dict[str, set[str]]:
        """For the names of one run, which of them each one waits for."""
        readings = {name: self._best(name, ()) for name in names}
        members: dict[tuple[str, str], set[str]] = defaultdict(set)
        for name, ways in readings.items():
            places = [{(hop.prefix, hop.fit.leg.job.key.lower()) for hop in way.hops} for way in ways]
            for place in _in_all(places):
                members[place].add(name)
        awaited: dict[tuple[str, Workflow, str], set[str]] = {}

        def waits_for(reading: _Reading) -> set[str]:
            keys = [(hop.prefix, hop.level.workflow, hop.fit.leg.job.key.lower()) for hop in reading.hops]
            for key in keys:
                if key not in awaited:
                    awaited[key] = _awaited(*key, members)
            return set().union(*(awaited[key] for key in keys))

        return {name: _in_all([waits_for(way) for way in ways]) - {name} for name, ways in readings.items()}

    def _best(self, name: str, labels: Sequence[str]) -> list[_Reading]:
        # A name that could be anything is no match for a job on some other runner.
        readings = [
            reading
            for reading in self._readings(name)
            if reading.letters or reading.hops[-1].fit.leg.could_run_on(labels)
        ]
        ranks = [reading.rank(labels) for reading in readings]
        best = max(ranks, default=None)
        return [reading for reading, rank in zip(readings, ranks, strict=True) if rank == best]


def _all_readings(root: Level, name: str) -> list[_Reading]:
    try:
        return list(_read(root, "", tidy_name(name), itertools.count()))
    except _TooAmbiguousError:
        return []


def _read(level: Level, prefix: str, name: str, tries: Iterator[int]) -> Iterator[_Reading]:
    parts = name.split(SEPARATOR)
    # Names can hold the separator themselves, so each place where it stands is tried.
    for length in range(1, len(parts) + 1):
        head, rest = SEPARATOR.join(parts[:length]), SEPARATOR.join(parts[length:])
        for fit in level.fits(head):
            if next(tries) > _MOST_TRIES:
                raise _TooAmbiguousError
            hop = _Hop(prefix, level, fit)
            if not rest:
                # A calling job is listed under its own name only when it is skipped.
                if fit.leg.job.uses is None or fit.letters:
                    yield _Reading((hop,), is_whole=fit.leg.job.uses is None)
            elif called := level.called(fit.leg):
                for below in _read(called, prefix + head + SEPARATOR, rest, tries):
                    yield _Reading((hop, *below.hops), below.is_whole)
            elif fit.leg.job.uses:
                yield _Reading((hop,), is_whole=False)


def _awaited(prefix: str, workflow: Workflow, key: str, members: dict[tuple[str, str], set[str]]) -> set[str]:
    """The names that a job needs. A needed job that the run does not list passes on its own needs."""
    needs = {job.key.lower(): job.needs for job in workflow.jobs}
    names: set[str] = set()
    waiting, seen = list(needs[key]), {key}
    while waiting:
        need = waiting.pop().lower()
        if need not in seen:
            seen.add(need)
            if (prefix, need) in members:
                names |= members[prefix, need]
            else:
                waiting += needs.get(need, ())
    return names


def _in_all(sets: list[set[_T]]) -> set[_T]:
    return set.intersection(*sets) if sets else set()
