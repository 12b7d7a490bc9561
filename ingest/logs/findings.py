"""What a job's log tells, and the form in which that is stored. Line numbers are only for `ciboard inspect`."""

from dataclasses import dataclass
from typing import Any

# Raise it when a change reads old logs differently: `rebuild --reread-logs` then fetches them again.
READER_VERSION = 2

_INSTALLERS = ("pip", "uv")


@dataclass(frozen=True, slots=True)
class Restore:
    """One attempt to restore an archive."""

    tool: str
    result: str  # hit, partial, miss or error
    key: str | None = None
    size: int | None = None  # bytes
    step: int | None = None  # index into the job's steps
    prefix_match: bool = False  # the tool's keys change with each commit, so a partial hit is its best result
    line_number: int | None = None


@dataclass(frozen=True, slots=True)
class CompilerCache:
    """A job's totals for one cache that counts files, layers or actions."""

    tool: str
    hits: int
    misses: int
    line_numbers: tuple[int, ...] = ()

    @property
    def is_kept(self) -> bool:
        """Installers and `docker build` report misses even where nothing is kept from one job to the next."""
        if self.tool in _INSTALLERS:  # They also hit what the same job has just downloaded.
            return self.hits > self.misses
        return self.hits > 0 or self.tool != "buildx"


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a job failed."""

    failure_class: str
    line: str
    context: tuple[str, ...] = ()  # the lines around `line`, itself included
    signature: str = ""
    tests: tuple[str, ...] = ()
    line_number: int | None = None


@dataclass(frozen=True, slots=True)
class HiddenFailure:
    """A step's failure that `continue-on-error` turned into a success."""

    step: int | None
    line: str
    line_number: int | None = None


@dataclass(frozen=True, slots=True)
class StepTimeout:
    """A step's own limit ended the step that failed the job."""

    step_name: str | None = None
    minutes: float | None = None


@dataclass(frozen=True, slots=True)
class SlowTest:
    """One of the times that pytest listed."""

    test: str
    phase: str  # call, setup or teardown
    seconds: float


@dataclass(frozen=True, slots=True)
class LogFindings:
    """All that is kept of one log."""

    restores: tuple[Restore, ...] = ()
    counters: tuple[CompilerCache, ...] = ()
    failure: Failure | None = None
    hidden_failures: tuple[HiddenFailure, ...] = ()
    gpu: tuple[str, int] | None = None
    step_timeout: StepTimeout | None = None
    silent_seconds: int | None = None
    size: int = 0
    slow_tests: tuple[SlowTest, ...] = ()

    @property
    def shows_cache(self) -> bool:
        return bool(self.restores) or any(each.is_kept for each in self.counters)

    def to_json(self) -> dict[str, Any]:
        """The stored form. Its keys are the fields' names, so a released field is never renamed."""
        return _without_empties(
            restores=[_record(restore) for restore in self.restores],
            counters=[_record(counter) for counter in self.counters],
            failure=self.failure and _record(self.failure),
            hidden_failures=[_record(hidden) for hidden in self.hidden_failures],
            gpu=self.gpu and list(self.gpu),
            step_timeout=self.step_timeout and _record(self.step_timeout),
            silent_seconds=self.silent_seconds,
            size=self.size,
            slow_tests=[_record(each) for each in self.slow_tests],
        )

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "LogFindings":
        """Keys that a later version added are ignored."""
        failure, gpu, timeout = stored.get("failure"), stored.get("gpu"), stored.get("step_timeout")
        return cls(
            tuple([_restore(restore) for restore in stored.get("restores", ())]),
            tuple([CompilerCache(row["tool"], row["hits"], row["misses"]) for row in stored.get("counters", ())]),
            None if failure is None else _failure(failure),
            tuple([HiddenFailure(row.get("step"), row["line"]) for row in stored.get("hidden_failures", ())]),
            None if gpu is None else (gpu[0], gpu[1]),
            None if timeout is None else StepTimeout(timeout.get("step_name"), timeout.get("minutes")),
            stored.get("silent_seconds"),
            stored.get("size", 0),
            tuple([SlowTest(row["test"], row["phase"], row["seconds"]) for row in stored.get("slow_tests", ())]),
        )


def _record(record: Restore | CompilerCache | Failure | HiddenFailure | StepTimeout | SlowTest) -> dict[str, Any]:
    return _without_empties(**{name: getattr(record, name) for name in record.__slots__})


def _without_empties(**fields: object) -> dict[str, Any]:
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in fields.items()
        if value is not None and value is not False and value not in ((), [])
    }


def _restore(row: dict[str, Any]) -> Restore:
    return Restore(
        row["tool"], row["result"], row.get("key"), row.get("size"), row.get("step"), row.get("prefix_match", False)
    )


def _failure(row: dict[str, Any]) -> Failure:
    return Failure(
        row["failure_class"], row["line"], tuple(row.get("context", ())), row["signature"], tuple(row.get("tests", ()))
    )
