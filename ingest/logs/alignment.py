"""Finds the API's step for each section of a log.

Neither side is enough alone: the API's times are whole seconds, which several steps can share, while headers lack the
steps' names and a composite action prints many. So the cheapest assignment that keeps both orders is taken.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ingest.logs.inputs import LogStep
from ingest.logs.sections import RUNNER_STEP_NAMES, Section

_FAR_SECONDS = 30  # a section that starts further than this from its best step has none

# Costs, in seconds of disagreement between the two clocks.
_STEP_WITHOUT_SECTION = 0.6
_SAME_NAME = -1.5
_SHARED_WORD = -0.3
_OTHER_KIND = 1.5
_BOTH_FAILED = -1.2

_WORDS = re.compile(r"[a-z]{4,}")


@dataclass(frozen=True, slots=True)
class _Step:
    index: int
    name: str
    words: frozenset[str]
    is_post: bool
    failed: bool
    start: float
    end: float


def assign_steps(sections: Sequence[Section], steps: Sequence[LogStep]) -> None:
    """Sets `step` in each section that the times place."""
    ran = _steps_that_ran(steps)
    timed = [section for section in sections if section.started_at is not None or section.ended_at is not None]
    if not ran:
        return
    totals = [position * _STEP_WITHOUT_SECTION for position in range(len(ran))]
    origins: list[list[int]] = []
    for section in timed:
        words = frozenset(_WORDS.findall(section.title.lower()))
        arrivals = _cheapest_arrivals(totals)
        totals = [total + _cost(section, words, step) for (total, _), step in zip(arrivals, ran, strict=True)]
        origins.append([origin for _, origin in arrivals])
    position = min(range(len(ran)), key=lambda last: totals[last] - last * _STEP_WITHOUT_SECTION)
    for section, origin in zip(reversed(timed), reversed(origins), strict=True):
        if _distance(section.started_at or section.ended_at, ran[position]) < _FAR_SECONDS:
            section.step = ran[position].index
        position = origin[position]


def step_at(time: int | None, section: Section, steps: Sequence[LogStep]) -> int | None:
    """The step of one line: its section's, unless the log lacks a header and the section ran on into a later step."""
    if time is None or section.step is None or time <= (steps[section.step].completed_at or time) + 1:
        return section.step
    later = [step for step in _steps_that_ran(steps) if step.index > section.step and _distance(time, step) == 0]
    return max(later, key=lambda step: step.failed).index if later else section.step


def _steps_that_ran(steps: Sequence[LogStep]) -> list[_Step]:
    names = {step.name for step in steps}
    return [
        _Step(
            index,
            step.name,
            frozenset(_WORDS.findall(step.name.lower())),
            step.name.startswith("Post ") and step.name.removeprefix("Post ") in names,
            step.conclusion != "success",
            step.started_at,
            float("inf") if step.completed_at is None else step.completed_at,
        )
        for index, step in enumerate(steps)
        if step.started_at is not None and step.conclusion != "skipped"
    ]


def _cheapest_arrivals(totals: list[float]) -> list[tuple[float, int]]:
    """For each step: the least cost of being there next, by staying or by moving on, and where from."""
    arrivals = []
    moved = (float("inf"), 0)
    for position, total in enumerate(totals):
        arrivals.append(min(moved, (total, position)))
        moved = min((moved[0] + _STEP_WITHOUT_SECTION, moved[1]), (total, position))
    return arrivals


def _distance(time: int | None, step: _Step) -> float:
    return 0 if time is None else min(max(step.start - time, time - step.end, 0), _FAR_SECONDS)


def _cost(section: Section, words: frozenset[str], step: _Step) -> float:
    cost = _distance(section.started_at, step) + _distance(section.ended_at, step) / 2
    if section.title == step.name:
        cost += _SAME_NAME
    elif section.is_post != step.is_post or step.name in RUNNER_STEP_NAMES or section.title in RUNNER_STEP_NAMES:
        cost += _OTHER_KIND
    elif not words.isdisjoint(step.words):
        cost += _SHARED_WORD
    return cost + _BOTH_FAILED if section.failed and step.failed else cost
