"""How one execution ended, by the definitions in docs/numbers.md."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ciboard.rollups.codes import LimitSource, Outcome
from ciboard.rollups.judging.context import JobConfig, JobContext
from ingest.logs import ROOT_CAUSES, Failure, LogFindings, reclassify, signature_of
from ingest.logs.endings import Ending, EndReason, read_endings
from ingest.models import Job, Run
from ingest.models.steps import StepState, unpack_steps

_NEAR_MISS = 0.9
# GitHub waits five minutes for a cancelled job to stop; the rest is slack for its clocks.
_WAITED_OUT_SECONDS, _OVERRUN_SECONDS = 270, 330
_INTERRUPTED = (StepState.CANCELLED, StepState.RUNNING)


@dataclass(slots=True)
class Judged:
    job: Job
    run: Run
    config: JobConfig
    log: LogFindings | None
    duration: int | None
    wait: int | None
    limit_minutes: float | None
    limit_source: LimitSource
    outcome: Outcome = Outcome.SUCCESS
    breach: bool = False
    step_breach: bool = False
    step_limit_minutes: float | None = None
    inferred: bool = False
    # Positions among the job's steps.
    failed_steps: tuple[int, ...] = ()
    timed_out_step: int | None = None
    failure: Failure | None = None

    @property
    def start(self) -> int:
        return start_of(self.job, self.run)

    @property
    def red(self) -> bool:
        return self.outcome in (Outcome.FAILURE, Outcome.TIMEOUT) or bool(self.failed_steps)

    @property
    def near_miss(self) -> bool:
        if self.outcome != Outcome.SUCCESS or self.duration is None or self.limit_minutes is None:
            return False
        return self.duration >= round(_NEAR_MISS * 60 * self.limit_minutes, 6)


def start_of(job: Job, run: Run) -> int:
    return job.start or job.created_at or job.completed_at or run.created_at


def judge(context: JobContext, job: Job) -> Judged:
    run, config = context.runs[job.run_id], context.config(job)
    start, end = job.start, job.completed_at
    judged = Judged(
        job,
        run,
        config,
        None if job.log is None else reclassify(LogFindings.from_json(job.log), context.rules.log_rules),
        end - start if start and end and end >= start else None,
        max(start - job.created_at, 0) if start and job.created_at else None,
        *limit_of(config, run),
    )
    if job.conclusion not in ("success", "neutral"):
        _judge_unsuccessful(context, judged)
    return judged


def limit_of(config: JobConfig, run: Run) -> tuple[float | None, LimitSource]:
    spec = config.spec
    if spec is None or spec.limit_minutes is None:
        return None, LimitSource.UNKNOWN
    if spec.limit_minutes > config.ceiling_minutes:
        return config.ceiling_minutes, LimitSource.RUNNER_CEILING
    approximate = run.event.startswith("pull_request") and run.workflow_ref != run.merge_commit
    if spec.limit_is_default:
        return spec.limit_minutes, LimitSource.DEFAULT_APPROXIMATE if approximate else LimitSource.DEFAULT
    return spec.limit_minutes, LimitSource.WORKFLOW_APPROXIMATE if approximate else LimitSource.WORKFLOW


def _judge_unsuccessful(context: JobContext, judged: Judged) -> None:
    steps = unpack_steps(judged.job.steps)
    states, names = steps["state"].tolist(), [context.texts[id_] for id_ in steps["name"].tolist()]
    interrupted = next((at for at, state in enumerate(states) if state in _INTERRUPTED), None)
    first_failed = _first_failed(judged.job, steps, interrupted)
    judged.failed_steps = () if first_failed is None else (first_failed,)
    all_endings = read_endings(judged.job.annotations or [])
    endings = {ending.reason: ending for ending in all_endings}
    lost = endings.get(EndReason.RECLAIMED) or endings.get(EndReason.RUNNER_LOST)

    if EndReason.JOB_TIMEOUT in endings or judged.job.conclusion == "timed_out":
        _job_timed_out(judged, endings.get(EndReason.JOB_TIMEOUT), interrupted)
    elif judged.job.conclusion == "cancelled" and _lost_its_runner(judged, endings):
        judged.outcome, judged.failure = Outcome.FAILURE, _cause_of_failure(judged, lost, states)
    elif _ran_to_its_limit(judged, endings) or _ignored_its_limit(judged, states):
        _job_timed_out(judged, None, interrupted)
    elif judged.job.conclusion != "failure":
        judged.outcome = Outcome.SUPERSEDED if EndReason.SUPERSEDED in endings else Outcome.CANCELLED
    elif step_timeout := _step_timeout(judged, all_endings, names, first_failed):
        judged.outcome, judged.step_breach, judged.step_limit_minutes = Outcome.TIMEOUT, True, step_timeout.minutes
        judged.timed_out_step = first_failed
        judged.failure = _timeout_failure(judged, step_timeout.message, "A step ran past its time limit")
    else:
        judged.outcome = Outcome.FAILURE
        judged.failure = _cause_of_failure(judged, lost, states)


def _first_failed(job: Job, steps: NDArray[np.void], interrupted: int | None) -> int | None:
    """What fails after an interrupted step, such as a report that finds no results, only follows from it."""
    for at in map(int, np.flatnonzero(steps["state"] == StepState.FAILURE)):
        if interrupted is None or at < interrupted:
            return at
        # A background step is listed before those that run beside it, and is cancelled when one of them fails the job.
        began, ended = steps["started_at"][interrupted], steps["completed_at"][interrupted]
        if job.conclusion == "failure" and began < steps["started_at"][at] < ended:
            return at
    return None


def _lost_its_runner(judged: Judged, endings: dict[EndReason, Ending]) -> bool:
    if EndReason.RECLAIMED in endings:
        return True
    # An autoscaler stops the machine of a job that was cancelled, and the runner reports that in the same words.
    if EndReason.SUPERSEDED in endings or EndReason.CANCELLED in endings:
        return False
    logged = judged.log.failure if judged.log else None
    return EndReason.RUNNER_LOST in endings or (logged is not None and logged.failure_class == "runner_lost")


def _ran_to_its_limit(judged: Judged, endings: dict[EndReason, Ending]) -> bool:
    if judged.job.conclusion != "cancelled" or endings.keys() - {EndReason.STEP_TIMEOUT}:
        return False
    return _overran(judged, 0)


def _ignored_its_limit(judged: Judged, states: list[int]) -> bool:
    """Once GitHub has waited in vain for a hung runner, it may end the job as a failure in which no step failed."""
    if judged.job.conclusion != "failure" or judged.job.annotations is not None or _lost_its_runner(judged, {}):
        return False
    was_stopped = StepState.CANCELLED in states and StepState.RUNNING not in states  # A lost runner's step runs on.
    return was_stopped and not judged.failed_steps and _overran(judged, _WAITED_OUT_SECONDS)


def _overran(judged: Judged, least_seconds: int) -> bool:
    if judged.duration is None or judged.limit_minutes is None:
        return False
    return least_seconds <= judged.duration - 60 * judged.limit_minutes <= _OVERRUN_SECONDS


def _job_timed_out(judged: Judged, ending: Ending | None, interrupted: int | None) -> None:
    judged.outcome, judged.breach = Outcome.TIMEOUT, True
    judged.inferred = ending is None and judged.job.conclusion != "timed_out"
    if ending and ending.minutes:
        judged.limit_minutes, judged.limit_source = ending.minutes, LimitSource.ANNOTATION
    if interrupted is not None:
        judged.failed_steps += (interrupted,)
        judged.timed_out_step = interrupted
    elif judged.failed_steps:
        # A step that the limit kills may report a failure. One that failed sooner did so by itself.
        ended = unpack_steps(judged.job.steps)["completed_at"][judged.failed_steps[0]]
        if ended >= judged.start + 60 * (judged.limit_minutes or 0):
            judged.timed_out_step = judged.failed_steps[0]
    signature = "The job ran past its time limit"
    judged.failure = _timeout_failure(judged, ending.message if ending else signature, signature)


def _step_timeout(judged: Judged, endings: list[Ending], names: list[str], first_failed: int | None) -> Ending | None:
    """The timeout of the step that failed the job. GitHub also annotates those that `continue-on-error` hid."""
    for ending in endings:
        if ending.reason != EndReason.STEP_TIMEOUT:
            continue
        if ending.step in names:
            if first_failed is not None and names[first_failed] == ending.step:
                return ending
        elif judged.log is None:
            return ending
    if judged.log and (timeout := judged.log.step_timeout):
        line = judged.log.failure.line if judged.log.failure else "A step has timed out."
        return Ending(EndReason.STEP_TIMEOUT, line, timeout.minutes, timeout.step_name)
    return None


def _timeout_failure(judged: Judged, line: str, signature: str) -> Failure:
    logged = judged.log.failure if judged.log else None
    if logged and logged.failure_class in ROOT_CAUSES:
        return logged
    return Failure("timeout", line, logged.context if logged else (), signature, logged.tests if logged else ())


def _cause_of_failure(judged: Judged, lost: Ending | None, states: list[int]) -> Failure | None:
    """None without evidence: an unread log is not the class `other`."""
    logged = judged.log.failure if judged.log else None
    # A full disk or exhausted memory is what takes a runner down, where the log got far enough to show it.
    if lost and not (logged and logged.failure_class in ("disk_full", "host_oom", "gpu_hardware")):
        sentence = lost.message.partition(". ")[0]
        signature = "The runner lost communication with the server" if "lost" in sentence else signature_of(sentence)
        return Failure("runner_lost", lost.message, (), signature)
    if logged is None and StepState.RUNNING in states and not judged.failed_steps:
        line = "The job ended while a step was still running"
        return Failure("runner_lost", line, (), line)
    if logged is None and judged.log:
        return Failure("other", "", (), "")
    return logged
