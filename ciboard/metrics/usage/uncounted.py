"""Long jobs that count as no GPU-hours, though their steps start work on other machines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ciboard.metrics.executions.job_facts import configs_of
from ciboard.rollups.judging.context import JobConfig
from ciboard.rollups.window import Naming, Window
from ciboard.stats.groups import Groups, cross
from ingest.rules import job_rule_text, name_fits
from ingest.workflows import JobSpec

# A job that waits for GPUs elsewhere takes as long as they do, and a deployment is quick. A quarter of its executions
# must be this long: not half, as many may fail early.
_LONG_SECONDS = 600
_LEAST_HOURS = 1.0
_FIRST_PART = re.compile(r".+?(?: \(| / )")


@dataclass(frozen=True)
class Uncounted:
    """The jobs of one definition. `hours` is the time that they ran, and `rule` is for the rules file."""

    workflow: str
    patterns: list[str]
    launchers: list[str]
    executions: int
    hours: float
    rule: str


def uncounted_jobs(window: Window) -> list[Uncounted]:
    """Most hours first."""
    window = window.named_by(Naming.JOB)  # A rule has to fit every name.
    table = window.executions.where((window.executions["gpus"] == 0) & (window.executions["definition"] > 0))
    definitions = Groups(cross(table.groups("workflow"), table.groups("definition")))
    [upper_quartiles] = definitions.percentiles(table["duration"], [0.75])
    is_long = np.array([(seconds or 0) >= _LONG_SECONDS for seconds in upper_quartiles], bool)
    newest = definitions.last_row()[is_long]
    ids, workflows = table["id"][newest], table["workflow"][newest]
    configs = configs_of(window.repository, ids.tolist())
    found: list[Uncounted] = []
    for workflow_id, workflow in window.texts(table.groups("workflow").keys).items():
        own = (configs[id_] for id_ in ids[workflows == workflow_id].tolist() if id_ in configs)
        if suspects := {_place(each.spec) for each in own if _launchers(each)}:
            found += _in_workflow(window.changed(workflow=workflow), workflow, suspects)
    return sorted((row for row in found if row.hours >= _LEAST_HOURS), key=lambda row: -row.hours)


def _in_workflow(window: Window, workflow: str, suspects: set[tuple[str, str] | None]) -> Iterator[Uncounted]:
    table = window.executions
    jobs, is_off = table.groups("job"), table["gpus"] == 0
    newest = table["id"][jobs.last_row()].tolist()
    configs = configs_of(window.repository, newest)
    sizes = zip(jobs.count(is_off), jobs.sum(np.maximum(table["duration"], 0), is_off), strict=True)
    size_of = {configs[id_]: size for id_, size in zip(newest, sizes, strict=True) if id_ in configs}
    for place in suspects:
        members = [each for each in size_of if _place(each.spec) == place and _launchers(each)]
        # One whose file was not read is more likely an old name of these than another job.
        others = [each for each in size_of if each not in members and (each.spec or each.gpu.present)]
        patterns = sorted({_pattern(each.shown_name, [other.shown_name for other in others]) for each in members})
        covered = [size for each, size in size_of.items() if any(name_fits(glob, each.shown_name) for glob in patterns)]
        yield Uncounted(
            workflow=workflow,
            patterns=patterns,
            launchers=sorted({launcher for each in members for launcher in _launchers(each)}),
            executions=sum(count for count, _ in covered),
            hours=sum(seconds for _, seconds in covered) / 3600,
            rule=job_rule_text(workflow, patterns),
        )


def _place(spec: JobSpec | None) -> tuple[str, str] | None:
    return (spec.file, spec.key) if spec else None


def _launchers(config: JobConfig) -> list[str]:
    if config.spec is None or config.gpu.present or config.has_gpu_rule:
        return []
    return [sign.launcher for sign in config.spec.signs if sign.launcher]


def _pattern(name: str, others: list[str]) -> str:
    """The widest that fits none of the others, so that it outlasts a change in the matrix."""
    first = _FIRST_PART.match(name)
    _, separator, last = name.rpartition(" / ")
    wider = [f"{first[0]}*", f"{first[0]}*{separator}{last}"][: 2 if separator else 1] if first else []
    fitting = (glob for glob in wider if name_fits(glob, name))
    return next((glob for glob in fitting if not any(name_fits(glob, other) for other in others)), name)
