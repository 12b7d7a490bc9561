"""A job's steps, packed into one column. This layout is a stored format: change it only with a migration."""

import re
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

# `name` is a Name's id. A time of 0 is unknown.
STEP = np.dtype([("name", "<u4"), ("number", "<u2"), ("state", "u1"), ("started_at", "<u4"), ("completed_at", "<u4")])

_ACTION_REF = re.compile(r"^((?:Pre |Post )?(?:Run|Build|Pre|Post) [\w.-]+/[\w./-]+)@\S+$")
_LONGEST_HANDOVER_SECONDS = 300


class StepState(IntEnum):
    WAITING = 0
    RUNNING = 1
    SUCCESS = 2
    FAILURE = 3
    CANCELLED = 4
    SKIPPED = 5
    OTHER = 6


_CONCLUSIONS = {
    "success": StepState.SUCCESS,
    "failure": StepState.FAILURE,
    "timed_out": StepState.FAILURE,
    "cancelled": StepState.CANCELLED,
    "skipped": StepState.SKIPPED,
}


def step_state(status: str | None, conclusion: str | None) -> StepState:
    if conclusion:
        return _CONCLUSIONS.get(conclusion, StepState.OTHER)
    if status == "completed":
        return StepState.OTHER
    return StepState.RUNNING if status == "in_progress" else StepState.WAITING


def pack_steps(steps: list[tuple[int, int, int, int, int]]) -> bytes:
    return np.array(steps, STEP).tobytes()


def unpack_steps(packed: bytes | memoryview) -> NDArray[np.void]:
    return np.frombuffer(packed, STEP)


def have_ended(packed: bytes | memoryview) -> bool:
    """A job whose runner was lost keeps its unfinished steps for good."""
    return bool((unpack_steps(packed)["state"] > StepState.RUNNING).all())


def real_start(started_at: int | None, packed: bytes | memoryview) -> int | None:
    """GitHub can leave a job's start at the time of queueing. Step number 1 then shows when a runner took it."""
    if started_at is None or not packed:
        return started_at
    _, number, _, began, _ = np.frombuffer(packed, STEP, 1).item()
    return int(began) if number == 1 and began - started_at > _LONGEST_HANDOVER_SECONDS else started_at


def without_ref(name: str) -> str:
    """Bumping an unnamed action renames its step, which must not start a new history."""
    return _ACTION_REF.sub(r"\1", name)


def step_identities(names: Iterable[str]) -> list[str]:
    """The names by which steps are followed from one execution to the next."""
    seen: Counter[str] = Counter()
    identities = []
    for name in map(without_ref, names):
        seen[name] += 1
        identities.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return identities
