"""The small whole numbers by which rollups hold outcomes and the like, and the words that users see for them."""

from enum import IntEnum
from typing import Any, Literal

from ingest.logs import FAILURE_CLASSES

OutcomeName = Literal["success", "failure", "timeout", "superseded", "cancelled"]
RestoreName = Literal["hit", "partial", "miss", "error"]

# GitHub's conclusions of a run or job that went wrong, and of one that did not. A cancelled one is in neither.
FAILED = ("failure", "timed_out", "startup_failure")
PASSED = ("success", "neutral", "skipped")

# In a column of seconds or bytes.
UNKNOWN = -1

# Indexed by the column `failure_class`.
CLASS_NAMES: tuple[str | None, ...] = (None, *FAILURE_CLASSES)


class Code(IntEnum):
    @property
    def word(self) -> str:
        return self.name.lower()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy would widen a column of bytes to 64 bits to compare it with an enum, which takes 8 times as long."""
        return getattr(ufunc, method)(*(int(each) if isinstance(each, Code) else each for each in inputs), **options)


class Outcome(Code):
    SUCCESS = 0
    FAILURE = 1
    TIMEOUT = 2
    SUPERSEDED = 3
    CANCELLED = 4


class StepResult(Code):
    PASSED = 0
    # Failed, but `continue-on-error` made GitHub report a pass. It counts as one.
    HIDDEN = 1
    FAILED = 2
    FLAKED = 3
    # Skipped, cancelled, or failed only after another step had.
    UNCOUNTED = 4


class RestoreResult(Code):
    HIT = 0
    PARTIAL = 1
    MISS = 2
    ERROR = 3


class LimitSource(Code):
    UNKNOWN = 0
    ANNOTATION = 1
    WORKFLOW = 2
    DEFAULT = 3
    RUNNER_CEILING = 4
    # A pull request ran its merge with the base, of which only the head's file can be read.
    WORKFLOW_APPROXIMATE = 5
    DEFAULT_APPROXIMATE = 6
