"""Marking the days whose figures must be worked out again."""

from collections.abc import Iterable

from django.db.models import F, QuerySet

from ingest.base.clock import DAY
from ingest.models import DayMark, Job, Repository, Run
from ingest.store import bulk

# How long after a failure a pass in another run of the same commit still makes it a flake.
FLAKE_WINDOW = 7 * DAY


def touch(repository: Repository, days: Iterable[int]) -> None:
    for batch in bulk.batches(sorted(set(days))):
        known = DayMark.objects.filter(repository=repository, day__in=batch).update(version=F("version") + 1)
        if known < len(batch):
            bulk.upsert([DayMark(repository_id=repository.pk, day=day) for day in batch], ["repository_id", "day"])


def touch_all(repository: Repository) -> None:
    """Every run is then judged again, as if its day had never been built. Other marks leave unchanged runs alone."""
    DayMark.objects.filter(repository=repository).update(version=F("version") + 1, built_version=0)


def touch_newest(repository: Repository) -> None:
    """For a change to the default branch's files. They belong to no day, but series follow any day's rebuild."""
    touch(repository, DayMark.objects.filter(repository=repository).order_by("-day").values_list("day", flat=True)[:1])


def touch_jobs(repository: Repository, jobs: QuerySet[Job]) -> None:
    # With DISTINCT, SQLite would walk the whole index by day.
    touch(repository, (day for day, status in jobs.values_list("day", "status") if status == "completed"))


def touch_runs(repository: Repository, runs: QuerySet[Run]) -> None:
    for batch in bulk.batches(runs.values_list("github_id", flat=True)):
        touch_jobs(repository, Job.objects.filter(repository=repository, run_id__in=batch))


def days_failed_on_same_commit(repository: Repository, runs: list[Run]) -> set[int]:
    """The days of failures, in other runs of the same workflow and commit, that a pass in these runs could excuse."""
    if not runs:
        return set()
    mine: dict[tuple[int, str], set[int]] = {}
    for run in runs:
        mine.setdefault((run.workflow_id, run.commit), set()).add(run.github_id)
    others = [
        run_id
        for batch in bulk.batches({run.commit for run in runs})
        for run_id, workflow_id, commit in Run.objects.filter(repository=repository, commit__in=batch).values_list(
            "github_id", "workflow_id", "commit"
        )
        if mine.get((workflow_id, commit), set()) - {run_id}
    ]
    earliest = (min(run.created_at for run in runs) - FLAKE_WINDOW) // DAY - 5  # a job can run for five days
    failed = Job.objects.filter(repository=repository, status="completed").exclude(
        conclusion__in=["success", "skipped"]
    )
    days = (
        day for batch in bulk.batches(others) for day in failed.filter(run_id__in=batch).values_list("day", flat=True)
    )
    return {day for day in days if day >= earliest}
