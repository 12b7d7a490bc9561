"""Whether a failed execution later passed on the same code."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ciboard.rollups.codes import Outcome
from ciboard.rollups.judging.context import JobContext
from ciboard.rollups.judging.outcomes import Judged, judge, start_of
from ingest.models import Job, Run
from ingest.models.steps import StepState, unpack_steps
from ingest.store.marks import FLAKE_WINDOW

# Other events have inputs, or a merge base, that the commit does not fix.
_FIXED_BY_COMMIT = ("push", "merge_group", "schedule")
_LONGEST_SUMMARY_SECONDS = 120


@dataclass(slots=True)
class RetryResult:
    latest: bool = True
    # For each failed step's position, the first later execution that passed it on the same code.
    passed_by: dict[int, Job] = field(default_factory=dict)
    passed_in_other_run: bool = False
    # The job's next execution in the run that either passed or was red.
    retry: Judged | None = None
    mirror: bool = False


def same_code(run: Run) -> tuple[object, ...]:
    return run.workflow_id, run.commit, run.fork, run.branch, run.event


class RetryIndex:
    """Must be given all jobs of the runs that it is asked about, and of other runs on a failure's code."""

    def __init__(self, context: JobContext, jobs: Iterable[Job]) -> None:
        self._context = context
        self._by_run: dict[int, list[Job]] = defaultdict(list)
        self._by_name: dict[tuple[int, int], list[Job]] = defaultdict(list)
        for job in jobs:
            self._by_run[job.run_id].append(job)
            if job.is_execution:
                self._by_name[job.run_id, job.name_id].append(job)
        self._runs_by_code: dict[tuple[object, ...], list[Run]] = defaultdict(list)
        for run in context.runs.values():
            self._runs_by_code[same_code(run)].append(run)

    def result_for(self, judged: Judged) -> RetryResult:
        job = judged.job
        later = [other for other in self._by_name[job.run_id, job.name_id] if other.attempt > job.attempt]
        retry_result = RetryResult(latest=not later)
        if not judged.red:
            return retry_result
        later.sort(key=lambda other: (other.attempt, other.github_id))
        retries = (judge(self._context, other) for other in later)
        retry_result.retry = next((retry for retry in retries if retry.red or retry.outcome == Outcome.SUCCESS), None)
        retry_result.mirror = self._is_mirror(judged)

        elsewhere = sorted(self._in_other_runs(judged), key=lambda other: (other.completed_at or 0, other.github_id))
        names = self._context.step_names(unpack_steps(job.steps)["name"].tolist())
        for position in judged.failed_steps:
            passes = (other for other in (*later, *elsewhere) if self._passed(other, names[position]))
            if (proof := next(passes, None)) is None:
                continue
            if proof.run_id == job.run_id or judged.run.event in _FIXED_BY_COMMIT:
                retry_result.passed_by[position] = proof
            elif judged.run.event.startswith("pull_request"):
                retry_result.passed_in_other_run = True
        return retry_result

    def _in_other_runs(self, judged: Judged) -> Iterator[Job]:
        for run in self._runs_by_code[same_code(judged.run)]:
            if run.github_id != judged.run.github_id and run.commit:
                for other in self._by_name.get((run.github_id, judged.job.name_id), ()):
                    if 0 < start_of(other, run) - judged.start <= FLAKE_WINDOW:
                        yield other

    def _passed(self, job: Job, step: str) -> bool:
        steps = unpack_steps(job.steps)
        states = dict(zip(self._context.step_names(steps["name"].tolist()), steps["state"].tolist(), strict=True))
        return bool(states.get(step) == StepState.SUCCESS)

    def _is_mirror(self, judged: Judged) -> bool:
        """A brief job, off the GPUs, that waited for others, one of which had gone wrong."""
        job, spec = judged.job, judged.config.spec
        brief = judged.duration is not None and judged.duration <= _LONGEST_SUMMARY_SECONDS
        if judged.outcome != Outcome.FAILURE or not brief or judged.config.gpu.present:
            return False
        others = [other for other in self._by_run[job.run_id] if other.attempt == job.attempt and other is not job]
        # A job is created when those that it needs have ended; the slack is for whole seconds and late reports.
        created = (job.created_at or judged.start) + 5
        before = [other for other in others if other.completed_at and other.completed_at <= created]
        waited = spec.runs_after_failure if spec else len(before) == len(others)
        return waited and any(other.conclusion in ("failure", "cancelled", "timed_out") for other in before)
