"""When each attempt of a run began and ended, and how. A run's own record tells only of its newest."""

from dataclasses import dataclass

from ciboard.rollups.codes import FAILED, PASSED
from ingest.models import Job, Run


@dataclass(frozen=True)
class Attempt:
    """`jobs` has each job's newest record by then, so also those that this attempt did not run again."""

    run: Run
    number: int
    began_at: int
    ended_at: int | None
    conclusion: str
    jobs: list[Job]

    @property
    def troubled(self) -> list[Job]:
        """A run passes in spite of a job that may fail, so only in an attempt that ended otherwise."""
        if self.ended_at is None or self.conclusion in PASSED:
            return []
        return [job for job in self.jobs if job.status == "completed" and job.conclusion not in PASSED]


def attempts_of(run: Run, jobs: list[Job]) -> list[Attempt]:
    """Oldest first. An earlier attempt is left out if none of its jobs is known."""
    records = [job for job in jobs if not job.is_copy and job.attempt <= run.attempt]
    attempts: list[Attempt] = []
    for number in sorted({run.attempt, *(job.attempt for job in records)}):
        own = [job for job in records if job.attempt == number]
        # From the copies, if there are any: a matrix that is made at run time can change between attempts.
        copied = {job.name_id for job in jobs if job.attempt == number and job.is_copy}
        names = {job.name_id for job in own}
        before = attempts[-1].jobs if attempts and own else []
        kept = [
            job for job in before if job.name_id not in names and (job.name_id in copied or job.conclusion in PASSED)
        ]
        created = min((job.created_at for job in own if job.created_at), default=run.updated_at)
        began_at = run.created_at if number == 1 else run.attempt_starts.get(str(number), created)
        # The jobs' times come first, since GitHub may touch a run long after its end.
        ended_at: int | None = max((job.completed_at for job in own if job.completed_at), default=run.updated_at)
        if number < run.attempt:
            conclusions = {job.conclusion for job in own + kept}
            conclusion = next((each for each in (*FAILED, "cancelled") if each in conclusions), "success")
        else:
            conclusion, ended_at = run.conclusion, ended_at if run.status == "completed" else None
        attempts.append(Attempt(run, number, began_at, ended_at, conclusion, own + kept))
    return attempts
