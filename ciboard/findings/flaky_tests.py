"""Which flaky tests are findings of their own. The rest are part of their step's."""

from collections import defaultdict
from functools import cache
from operator import attrgetter

import numpy as np

from ciboard.findings.ids import Topic
from ciboard.findings.models import FindingState
from ciboard.metrics.testcases.failing import mentions
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.once import once_per_window
from ciboard.rollups.series.names import shape
from ciboard.rollups.window import Window
from ingest.models import Repository
from ingest.store import names

_LEAST_FLAKES = 3


def topic_of(test: str) -> Topic:
    return Topic("flaky_test", subject=test)


@once_per_window
def claimed_by_tests(window: Window) -> Column:
    """For each execution, the id of the test whose finding its flake belongs to, or 0. The window is of series.

    A flake in which several such tests failed goes to one of them, so that no hour is counted twice.
    """
    return _claims(window, only_known=False)


@once_per_window
def claimed_by_known_tests(window: Window) -> Column:
    """Likewise, but only by stored findings. Over many months, a test can be scattered that no month ever listed."""
    return _claims(window, only_known=True)


def _claims(window: Window, *, only_known: bool) -> Column:
    named, claims = mentions(window), np.zeros(len(window.executions), np.int64)
    flaked = named.is_own_flake
    if flaked.any():
        own = flaked & np.isin(named.test, _with_findings(window, flaked, only_known=only_known))
        claimant = np.zeros(len(named.red), np.int64)
        np.maximum.at(claimant, named.row[own], named.test[own])
        claims[window.executions["red"]] = claimant
    return claims


def _with_findings(window: Window, flaked: Column, *, only_known: bool) -> list[int]:
    """Those that have been findings before, and those whose flakes would else be scattered over several.

    A step that members have taken in hand keeps its tests, unless they take one out.
    """
    named = mentions(window)
    tests, jobs, steps = (column[flaked].tolist() for column in (named.test, named["job"], named["failed_step"]))
    texts, in_steps = window.texts([*tests, *steps]), defaultdict(list)
    # The jobs of a matrix share a topic, and their steps' names repeat.
    id_of, shape_of = cache(attrgetter("id")), cache(shape)
    of_step = {
        (job, step): id_of(Topic.of_series("flaky_step", window.series_of(job), shape_of(texts[step])))
        for job, step in set(zip(jobs, steps, strict=True))
    }
    for test, job, step in zip(tests, jobs, steps, strict=True):
        in_steps[test].append(of_step[job, step])
    known, in_hand = decided_flakes(window.repository)
    return [
        test
        for test, places in in_steps.items()
        if topic_of(texts[test]).id in known
        or (not only_known and len(places) >= _LEAST_FLAKES and len(set(places)) > 1 and in_hand.isdisjoint(places))
    ]


def decided_flakes(repository: Repository) -> tuple[set[str], set[str]]:
    """The ids of the tests that have been findings, and of the flaky steps that members have taken in hand."""
    stored = FindingState.objects.filter(repository=repository, about__kind__in=("flaky_test", "flaky_step"))
    tests = {each.key for each in stored if each.topic.kind == "flaky_test"}
    return tests, {each.key for each in stored if each.key not in tests and each.is_in_hand}


def finding_of_test(window: Window, test: str) -> tuple[str | None, bool]:
    """The id of its finding, if it has one, and whether it has the flakes to be one. The window is of series."""
    named, ids, id_ = mentions(window), names.find(window.repository, test), topic_of(test).id
    is_stored = FindingState.objects.filter(repository=window.repository, key=id_).exists()
    has_finding = is_stored or np.isin(claimed_by_tests(window), ids).any()
    return id_ if has_finding else None, bool(np.isin(named.test[named.is_own_flake], ids).any())
