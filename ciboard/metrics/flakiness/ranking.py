"""Which flakes to fix first."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import CLASS_NAMES, StepResult
from ciboard.rollups.coverage import is_backfilling
from ciboard.rollups.once import once_per_window
from ciboard.rollups.spans import at_least, end_of
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups, pair, ratio, unpair
from ciboard.stats.pauses import Pause, has_ended, is_quiet, may_have_ended
from ciboard.stats.proportions import wilson_lower_bound
from ciboard.stats.tallies import commonest
from ingest.base import clock
from ingest.base.clock import DAY, to_datetime

FlakeStatus = Literal["new", "continuing", "fixed"]

_HISTORY_DAYS = 28
_NEW_FOR = 7 * DAY
_MOST_TESTS = 5


@dataclass(frozen=True)
class RankedFlake:
    """`wilson_lower_bound` is the least flake rate that the counts support, at 95% confidence.

    `clean_executions` are the step's passes since it last failed in the way of its flakes. `tests` are the five that
    flaked most. A step `is_quiet` once it has passed too often for its old rate, and `fixed` once that has lasted too
    long for a pause. A quiet one may have no flake in the window, having had its last in the period before.
    """

    workflow: str
    job: str
    step: str
    status: FlakeStatus
    is_quiet: bool
    executions: int
    failures: int
    flakes: int
    flake_rate: float | None
    wilson_lower_bound: float
    gpu_hours_lost: float
    clean_executions: int
    last_flake_at: datetime
    failure_class: str | None
    signature: str | None
    failed_execution_id: int
    passed_execution_id: int | None
    tests: list[str]


@dataclass(frozen=True)
class FlakyTest:
    """`failures` are the executions whose log names the test as failed; in `flakes` of them the step later passed."""

    workflow: str
    job: str
    step: str
    test: str
    failures: int
    flakes: int
    last_flake_at: datetime
    execution_id: int


@once_per_window
def flake_ranking(window: Window) -> list[RankedFlake]:
    """Most GPU-hours lost first, then by the Wilson bound; quiet ones last."""
    return _ranked(window, None, flaky_tests(window))


def costliest_flakes(window: Window, most: int) -> list[RankedFlake]:
    """The top of `flake_ranking`, without computing the rest: steps by the GPU-hours of their flakes."""
    flakes = window.executions.where(window.executions["flake"] & ~window.executions["mirror"])
    steps, tests = flakes.groups("failed_step"), window.failed_tests
    costs = zip(steps.sum(flakes.gpu_hours()), steps.count(), steps.keys, strict=True)
    chosen = [step for *_, step in sorted(costs, reverse=True)[:most]]
    return _ranked(window, chosen, _flaky_tests(window, tests.where(np.isin(tests["step"], chosen))))


def _ranked(window: Window, only: list[int] | None, all_tests: list[FlakyTest]) -> list[RankedFlake]:
    history = at_least(window, _HISTORY_DAYS).executions
    red, step, flaked, owner = _failures_of_flaky_steps(history, only)
    steps, start = Groups(step), red["start"][owner].astype(np.int64)
    inside, signature = start >= window.first_day * DAY, red["signature"][owner]

    # A failure that nobody re-ran is no flake, but one with the same signature shows that the flake is still there.
    ways = pair(step, signature)
    alike = flaked | (np.isin(ways, ways[flaked]) & (signature > 0))
    last_alike = steps.last_row(alike)
    moments = (-1, window.first_day * DAY - 1, start[last_alike])
    passes, passes_inside, clean = history.step_counts(steps.keys, StepResult.HIDDEN, after=moments).tolist()
    earlier_failures = steps.count(np.arange(len(step)) <= last_alike[steps.of_row])

    # An execution's hours go to the first step that failed in it.
    lost = steps.sum(red.gpu_hours()[owner], flaked & inside & (red["failed_step"][owner] == step))
    recurrences, failures, flakes = steps.count(alike), steps.count(inside), steps.count(inside & flaked)
    classes, signatures = commonest(steps, red["failure_class"][owner], flaked), commonest(steps, signature, flaked)
    first, earliest = start[steps.first_row(alike)], history["start"].min(initial=2**32 - 1)
    lately = min(end_of(window), clock.now()) - _NEW_FOR
    is_new = ((first >= lately) & (first - _NEW_FOR >= earliest)).tolist()
    if any(is_new) and is_backfilling(window.repository):
        is_new = [False] * len(is_new)  # Its earlier flakes may be among the runs not read yet.
    newest = owner[steps.last_row(flaked)]
    last_start, last_id, passed_id = (red[column][newest].tolist() for column in ("start", "id", "flake_passed_id"))

    names, texts, tests = window.step_names(steps.keys), window.texts(signatures), defaultdict(list)
    for test in all_tests:
        tests[test.workflow, test.job, test.step].append(test.test)
    rows, period_before = [], (window.first_day - window.filters.days) * DAY
    days = start // DAY
    last_day = int(history["start"].max(initial=0)) // DAY
    # A failure without a signature may have been the flake too, so no day before it is clean.
    last_possible = steps.last_row(alike | (signature == 0))
    for at, (id_, last_seen) in enumerate(zip(steps.keys, days[last_possible].tolist(), strict=True)):
        by_execution = Pause(recurrences[at], passes[at] - clean[at] + earlier_failures[at], clean[at])
        quiet = is_quiet(by_execution)
        if not flakes[at] and not (quiet and last_start[at] >= period_before):
            continue
        fixed = may_have_ended(by_execution, last_day - last_seen) and has_ended(
            _days_run(history, red["job"][newest[at]], days[alike & (step == id_)], last_seen)
        )
        executions = passes_inside[at] + failures[at]
        rows.append(
            RankedFlake(
                *names[id_],
                status="fixed" if fixed else "new" if is_new[at] else "continuing",
                is_quiet=quiet,
                executions=executions,
                failures=failures[at],
                flakes=flakes[at],
                flake_rate=ratio(flakes[at], executions),
                wilson_lower_bound=wilson_lower_bound(flakes[at], executions),
                gpu_hours_lost=round(lost[at], 4),
                clean_executions=clean[at],
                last_flake_at=to_datetime(last_start[at]),
                failure_class=CLASS_NAMES[classes[at]],
                signature=texts[signatures[at]] or None,
                failed_execution_id=last_id[at],
                passed_execution_id=passed_id[at] or None,
                tests=tests[names[id_]][:_MOST_TESTS],
            )
        )
    rows.sort(key=lambda row: (row.workflow, row.job, row.step))
    return sorted(rows, key=lambda row: (row.is_quiet, -row.gpu_hours_lost, -row.wilson_lower_bound))


def _days_run(history: Table, job: int, days_seen: Column, last_seen: int) -> Pause:
    days = np.unique(history["start"][history["job"] == job] // DAY)
    clean = int(np.count_nonzero(days > last_seen))
    return Pause(len(np.unique(days_seen)), len(days) - clean, clean)


@once_per_window
def flaky_tests(window: Window) -> list[FlakyTest]:
    """Most flakes first."""
    return _flaky_tests(window, window.failed_tests)


def _flaky_tests(window: Window, table: Table) -> list[FlakyTest]:
    keys = pair(table["step"], table["test"])
    table = table.where(np.isin(keys, keys[table["flake"]]))
    tests = Groups(pair(table["step"], table["test"]))
    last = tests.last_row(table["flake"])
    steps, texts = window.step_names(table["step"].tolist()), window.texts(table["test"].tolist())
    rows = [
        FlakyTest(*steps[step], texts[test], failures, flakes, to_datetime(start), id_)
        for (step, test), failures, flakes, start, id_ in zip(
            map(unpair, tests.keys),
            tests.count(),
            tests.count(table["flake"]),
            table["start"][last].tolist(),
            table["id"][last].tolist(),
            strict=True,
        )
    ]
    return sorted(rows, key=lambda row: (-row.flakes, -row.failures, row.workflow, row.job, row.step, row.test))


def _failures_of_flaky_steps(executions: Table, only: list[int] | None) -> tuple[Table, Column, Column, Column]:
    """The red executions, and for each failure of a flaky step: the step, whether it flaked, and its execution."""
    red = executions.where(executions["red"] & ~executions["mirror"])
    steps = red.steps("step", "result")
    flaked = steps["result"] == StepResult.FLAKED
    chosen = (flaked | (steps["result"] == StepResult.FAILED)) & np.isin(steps["step"], steps["step"][flaked])
    if only is not None:
        chosen &= np.isin(steps["step"], only)
    return red, steps["step"][chosen], flaked[chosen], red.step_owners()[chosen]
