"""Each job's time limit, and how often it or a step's was reached."""

import math
from dataclasses import dataclass

from ciboard.metrics import judged
from ciboard.metrics.judged import Judged
from ciboard.rollups.codes import LimitSource
from ciboard.rollups.window import Window


@dataclass(frozen=True)
class JobTimeouts:
    """The limit is that of the newest execution. `inferred_breaches`, among `breaches`, were told by length alone."""

    workflow: str
    job: str
    gpu: bool
    executions: int
    limit_minutes: float | None
    limit_source: str | None
    breaches: int
    inferred_breaches: int
    step_breaches: int
    near_misses: int
    gpu_hours_lost: float
    timeouts_judged: Judged
    near_misses_judged: Judged


def timeouts(window: Window) -> list[JobTimeouts]:
    """Most timeouts first."""
    executions = window.executions
    jobs = executions.groups("job")
    newest = jobs.last_row()
    limits, sources = executions["limit"][newest].tolist(), executions["limit_source"][newest].tolist()
    count, on_gpu = jobs.count(), jobs.count(executions["gpus"] > 0)
    breaches, inferred, step_breaches, near_misses = (
        jobs.count(executions[flag]) for flag in ("breach", "inferred", "step_breach", "near_miss")
    )
    lost = jobs.sum(executions.gpu_hours(), executions["breach"] | executions["step_breach"])
    timeouts_judged, near_misses_judged = (
        of(executions).by_group(jobs) for of in (judged.of_timeouts, judged.of_near_misses)
    )
    names = window.job_names(jobs.keys)
    rows = [
        JobTimeouts(
            *names[job],
            gpu=on_gpu[at] > 0,
            executions=count[at],
            limit_minutes=minutes(limits[at]),
            limit_source=source_word(sources[at]),
            breaches=breaches[at],
            inferred_breaches=inferred[at],
            step_breaches=step_breaches[at],
            near_misses=near_misses[at],
            gpu_hours_lost=round(lost[at], 4),
            timeouts_judged=timeouts_judged[at],
            near_misses_judged=near_misses_judged[at],
        )
        for at, job in enumerate(jobs.keys)
    ]
    return sorted(rows, key=lambda row: (-row.breaches - row.step_breaches, -row.near_misses, row.workflow, row.job))


def minutes(stored: float) -> float | None:
    """A value of the column `limit` or `step_limit`, as users see it."""
    return None if math.isnan(stored) else round(stored, 3)


def source_word(stored: int) -> str | None:
    return LimitSource(stored).word if stored else None
