"""What to do about each job's time limit."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Literal, cast

import numpy as np

from ciboard.metrics.executions.job_facts import configs_of
from ciboard.metrics.timeouts.breaches import minutes
from ciboard.metrics.timeouts.diagnosis import Diagnosis, diagnose
from ciboard.metrics.timeouts.drift import HORIZON_DAYS, Drift, drifts
from ciboard.metrics.timeouts.fitting import Fit, fit_limits, hours_cut, roomy_minutes
from ciboard.metrics.timeouts.step_limits import StepLimit, step_limit
from ciboard.metrics.timeouts.wording import AdviceKind, TimeoutAdvice, sentence_for
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import LimitSource, Outcome, OutcomeName
from ciboard.rollups.judging.context import JobConfig
from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import JobName, Window
from ingest.base.clock import DAY, to_date, to_datetime

__all__ = ["LimitPoint", "TimeoutAdvice", "hours_saved_by_limit", "limit_points", "timeout_advice"]

_LEAST_NEAR_MISSES, _LEAST_NEAR_SHARE = 3, 0.05
_URGENCY: tuple[AdviceKind, ...] = ("hung", "slow", "timed_out", "drifting", "tight", "no_limit")


@dataclass(frozen=True)
class LimitPoint:
    """An execution beside the limit that was in force for it."""

    id: int
    workflow: str
    job: str
    started_at: datetime
    duration_seconds: int
    limit_minutes: float | None
    outcome: OutcomeName
    near_miss: bool


@dataclass(frozen=True)
class _Case:
    """What is known of a job that gets advice. `newest` is a position among the executions."""

    job: int
    newest: int
    limit: float | None
    fit: Fit
    timeouts: list[Diagnosis]
    step_breaches: list[Diagnosis]
    drift: Drift | None
    near_misses: int
    tight: bool
    # A limit that somebody chose, and that no execution has reached, is left alone.
    worth_lowering: bool
    gpu_hours_lost: float


def timeout_advice(window: Window) -> list[TimeoutAdvice]:
    """For jobs that timed out or soon will, and GPU jobs with no limit. Most GPU-hours lost first."""
    cases = _cases(window)
    ids, pools = window.executions["id"], window.executions["pool"]
    # Legs on one pool share their line and their runner's ceiling, so one execution serves them all. Their steps'
    # names and limits may differ.
    places = [(case.fit.family, int(pools[case.newest]), case.job if case.step_breaches else 0) for case in cases]
    samples = {place: int(ids[case.newest]) for place, case in zip(places, cases, strict=True)}
    configs = configs_of(window.repository, samples.values())
    texts = window.texts(each.step for case in cases for each in case.timeouts)
    names, needed = window.job_names(case.job for case in cases), _needed_by_family(window)
    rows = [
        _advice(window, case, names[case.job], configs.get(samples[place]), needed[case.fit.family], texts)
        for place, case in zip(places, cases, strict=True)
    ]
    return sorted(
        rows, key=lambda row: (-row.gpu_hours_lost, _URGENCY.index(row.kind), -row.timeouts, row.workflow, row.job)
    )


def hours_saved_by_limit(window: Window) -> Column:
    """For each execution, the GPU-hours that the lower limit in its job's advice would have saved."""
    executions, cases = window.executions, _cases(window)
    needed = _needed_by_family(window)
    lowered = {
        case.job: (case.fit.lower_minutes, case.limit)
        for case in cases
        if case.worth_lowering and case.fit.lower_minutes and case.limit and not needed[case.fit.family]
    }
    jobs = executions.groups("job")
    lower, present = np.array([lowered.get(job, (0, 0)) for job in jobs.keys], float).reshape(-1, 2).T
    return hours_cut(executions["duration"], executions["gpus"], jobs.spread(lower), jobs.spread(present))


def limit_points(window: Window, most: int = 2000) -> list[LimitPoint]:
    """Oldest first. Beyond `most`, the others are thinned evenly, but every timeout and near miss is kept."""
    executions = window.executions
    timed = executions["duration"] >= 0
    kept = timed & ((executions["outcome"] == Outcome.TIMEOUT) | executions["near_miss"])
    others = np.flatnonzero(timed & ~kept)
    # However many timeouts there are, a tenth of the dots still show what is usual.
    room = min(len(others), max(most - int(kept.sum()), most // 10))
    kept[others[np.linspace(0, len(others) - 1, room).round().astype(np.intp)]] = True
    columns = ("id", "job", "start", "duration", "limit", "outcome", "near_miss")
    rows = list(zip(*(executions[column][kept].tolist() for column in columns), strict=True))
    names, words = window.job_names(row[1] for row in rows), [cast(OutcomeName, each.word) for each in Outcome]
    return [
        LimitPoint(id_, *names[job], to_datetime(start), duration, minutes(limit), words[outcome], near_miss)
        for id_, job, start, duration, limit, outcome, near_miss in rows
    ]


@once_per_window
def _cases(window: Window) -> list[_Case]:
    executions = window.executions
    jobs, source = executions.groups("job"), executions["limit_source"]
    newest = jobs.last_row()
    limits = executions["limit"][newest]
    timeouts = defaultdict(list)
    for diagnosis in diagnose(executions, jobs):
        timeouts[int(jobs.narrow[diagnosis.row])].append(diagnosis)
    drifting = drifts(executions, jobs, limits)

    # Near misses under a limit that has since been raised are not counted.
    passed = (executions["outcome"] == Outcome.SUCCESS) & (executions["limit"] == jobs.spread(limits))
    near = np.array(jobs.count(passed & executions["near_miss"]), int)
    tight = near >= np.maximum(_LEAST_NEAR_MISSES, _LEAST_NEAR_SHARE * np.array(jobs.count(passed)))
    unlimited = np.isin(source[newest], (LimitSource.DEFAULT, LimitSource.DEFAULT_APPROXIMATE))
    flagged = np.flatnonzero(tight | (unlimited & (executions["gpus"][newest] > 0))).tolist()
    if not (chosen := sorted(at for at in {*flagged, *timeouts, *drifting} if not window.is_retired(jobs.keys[at]))):
        return []
    fits, lost = fit_limits(window), jobs.sum(executions.gpu_hours(), executions["outcome"] == Outcome.TIMEOUT)
    breaches = jobs.count(executions["breach"])
    return [
        _Case(
            job=jobs.keys[at],
            newest=int(newest[at]),
            limit=minutes(float(limits[at])),
            fit=fits[jobs.keys[at]],
            timeouts=timeouts[at],
            step_breaches=[each for each in timeouts[at] if each.step and executions["step_breach"][each.row]],
            drift=drifting.get(at),
            near_misses=int(near[at]),
            tight=bool(tight[at]),
            worth_lowering=bool(unlimited[at] or breaches[at]),
            gpu_hours_lost=round(lost[at], 4),
        )
        for at in chosen
    ]


def _needed_by_family(window: Window) -> dict[int, float]:
    """Matrix legs share one limit, so it must be the longest that any of them needs."""
    needed: dict[int, float] = defaultdict(float)
    for case in _cases(window):
        needed[case.fit.family] = max(needed[case.fit.family], _needed_seconds(window, case))
    return needed


def _needed_seconds(window: Window, case: _Case) -> float:
    """How long the job should be allowed, where its present limit is too low; else 0."""
    if case.limit is None:
        return 0
    breach, limit = window.executions["breach"], window.executions["limit"]
    causes = Counter(each.cause for each in case.timeouts if breach[each.row] and limit[each.row] >= case.limit - 0.001)
    # One slow timeout of a job whose passes are nowhere near the limit is an accident.
    plausible = causes["slow"] > 1 or roomy_minutes(case.fit.longest_pass_seconds) > case.limit
    cut_short = causes["slow"] > causes["hung"] and plausible
    if not (cut_short or case.tight or case.drift):
        return 0
    growth = HORIZON_DAYS * case.drift.seconds_per_day if case.drift else 0
    return max(case.fit.longest_pass_seconds + growth, 60 * case.limit if cut_short else 0)


def _advice(
    window: Window, case: _Case, name: JobName, config: JobConfig | None, needed_seconds: float, texts: dict[int, str]
) -> TimeoutAdvice:
    spec, executions = config.spec if config else None, window.executions
    causes = Counter(each.cause for each in case.timeouts)
    kind: AdviceKind = "drifting" if case.drift else "tight" if case.tight else "no_limit"
    sample = None
    if case.timeouts:
        kind = "slow" if causes["slow"] > causes["hung"] else "hung" if causes["hung"] else "timed_out"
        alike = [each for each in case.timeouts if each.cause == kind]
        step = Counter(each.step for each in reversed(alike)).most_common(1)[0][0]
        sample = next(each for each in reversed(alike) if each.step == step)

    action: Literal["lower", "raise", "split"] | None = None
    suggested, backtest = None, None
    if needed_seconds and case.limit and config:
        if (raised := min(roomy_minutes(needed_seconds), int(config.ceiling_minutes))) > case.limit:
            action, suggested = "raise", raised
        elif case.limit >= config.ceiling_minutes:
            action = "split"
    elif case.worth_lowering and case.fit.lower_minutes:
        action, suggested, backtest = "lower", case.fit.lower_minutes, case.fit.backtest
    reaches: date | None = to_date(case.drift.reaches_limit_at // DAY) if case.drift else None
    by_step = sample is not None and bool(executions["step_breach"][sample.row])
    of_step = _step_limit(window, case, sample if by_step else None, config)
    advice = TimeoutAdvice(
        *name,
        gpu=bool(executions["gpus"][case.newest]),
        kind=kind,
        limit_minutes=case.limit,
        limit_set=None if spec is None else not spec.limit_is_default,
        timeouts=len(case.timeouts),
        hung=causes["hung"],
        slow=causes["slow"],
        near_misses=case.near_misses,
        gpu_hours_lost=case.gpu_hours_lost,
        example_id=int(executions["id"][sample.row]) if sample else None,
        step=(texts[sample.step] or None) if sample else None,
        step_seconds=sample.step_seconds if sample else None,
        step_usual_seconds=sample.usual_seconds if sample else None,
        step_breach=by_step,
        reached_minutes=minutes(float(executions["step_limit" if by_step else "limit"][sample.row]))
        if sample
        else None,
        silent_seconds=sample.silent_seconds if sample else None,
        growth_seconds_per_day=case.drift.seconds_per_day if case.drift else None,
        reaches_limit_on=reaches,
        action=action,
        suggested_minutes=suggested,
        legs=case.fit.legs,
        file=spec.file if spec and spec.line else None,
        line=(spec.limit_line or spec.line or None) if spec else None,
        enough_data=case.fit.enough_data,
        backtest=backtest,
        step_limit=of_step,
        about_step=False,
        sentence="",
    )
    if of_step and by_step and action is None:
        advice = replace(advice, about_step=True, file=of_step.file, line=of_step.line)
        advice = replace(advice, action=of_step.action, suggested_minutes=of_step.suggested_minutes)
    return replace(advice, sentence=sentence_for(advice))


def _step_limit(window: Window, case: _Case, sample: Diagnosis | None, config: JobConfig | None) -> StepLimit | None:
    """Of the sample's step, or else of the step whose limit was reached most often."""
    if not (steps := Counter(each.step for each in case.step_breaches)):
        return None
    step = sample.step if sample and sample.step in steps else steps.most_common(1)[0][0]
    return step_limit(window, [each for each in case.step_breaches if each.step == step], case.newest, config)
