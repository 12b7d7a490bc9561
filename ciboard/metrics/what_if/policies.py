"""The policies by name, and what each does to a workflow's recorded runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ciboard.metrics.parameters import BadParameterError
from ciboard.metrics.what_if import legs
from ciboard.metrics.what_if.recorded import WorkflowReplay, recorded
from ciboard.replay import policies as replays
from ciboard.replay.policies import Effect
from ciboard.rollups.codes import Outcome
from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Window
from ingest.workflows import patches

PolicyName = Literal["stop_on_failure", "gate", "cancel_superseded", "skip_duplicates", "delay", "move_job"]

DEFAULT_MINUTES = 5


@dataclass(frozen=True)
class Policy:
    """`minutes` is for `delay`; `job` and `to` are for `move_job`. Jobs go by any name of their series."""

    name: PolicyName
    workflow: str
    gate_workflow: str | None = None
    gate_job: str | None = None
    minutes: int | None = None
    job: str | None = None
    to: legs.Destination | None = None


def effect_of(replay: WorkflowReplay, policies: Sequence[Policy]) -> Effect:
    """Of all of them together, on the jobs that the window counts."""
    will_cancel = any(policy.name == "cancel_superseded" for policy in policies)
    effect = replays.together(replay.history, [_alone(replay, policy, will_cancel) for policy in policies])
    counted = replay.history.jobs.counted
    return replace(
        effect, **{name: getattr(effect, name) * counted for name in ("saved", "added", "hidden", "besides")}
    )


def moved_leg(replay: WorkflowReplay, policy: Policy) -> legs.Leg:
    return legs.leg_of(replay, _series_id(replay.window, policy.workflow, policy.job, "moved_job"))


def _alone(replay: WorkflowReplay, policy: Policy, will_cancel: bool) -> Effect:
    history = replay.history
    match policy.name:
        case "stop_on_failure":
            return replays.stop_on_failure(history)
        case "gate":
            series = _series_id(replay.window, policy.gate_workflow or policy.workflow, policy.gate_job, "gate_job")
            return replays.gate(history, recorded(replay.window).of_series(series), cancels=_cancels(replay))
        case "cancel_superseded":
            return replays.cancel_superseded(history)
        case "skip_duplicates":
            return replays.skip_duplicates(history)
        case "delay":
            seconds = 60 * (policy.minutes or DEFAULT_MINUTES)
            return replays.delay(history, seconds, cancels=_cancels(replay), will_cancel=will_cancel)
        case "move_job":
            return replays.move(history, moved_leg(replay, policy).series)


@once_per_window
def _cancels(replay: WorkflowReplay) -> bool:
    """Whether a new run at once cancels the older: by the default branch's file or, lacking that, by what happened."""
    by_file = patches.cancels_at_once(replay.files, replay.workflow, replay.gpu_jobs)
    return bool(np.any(replay.column("outcome") == Outcome.SUPERSEDED)) if by_file is None else by_file


def _series_id(window: Window, workflow: str, job: str | None, parameter: str) -> int:
    if job is None:
        raise BadParameterError(parameter, "Give the name of a job.")
    if series := window.series_named(workflow, job):
        return series.job
    raise BadParameterError(parameter, f"No job of that name has run in {workflow}.")
