"""Reading a run's jobs, and following it up until it has finished."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.github import Client, Reply, api
from ingest.models import Job, Kind, Run, Task, TaskState
from ingest.store import store
from ingest.store.records import jobs_of_runs, runs_by_id
from ingest.sync import deliveries, follow_ups, plan, priority, queue, ranks
from ingest.sync.handler import Done, Fetch, Handler, Scope

_LOOKS_AFTER_THE_END = 5


@dataclass(frozen=True)
class _Read:
    run: Reply | None
    jobs: Reply


def _prepare(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    runs = runs_by_id(scope.repository, (int(task.key) for task in tasks))
    ignored = plan.ignored_ids(scope.rules, runs)
    fetches: list[Fetch | None] = []
    for task in tasks:
        run = runs.get(int(task.key))
        # A poll sees only the newest runs, so a follow-up asks about the run too.
        with_run = run is None or "with_run" in task.data or (run.status != "completed" and "etags" in task.data)
        etags = task.data.get("etags", ["", ""])
        fetches.append(None if int(task.key) in ignored else partial(_fetch, scope.base, task.key, with_run, etags))
    return fetches


def _fetch(base: str, key: str, with_run: bool, etags: list[str], client: Client) -> _Read:
    run = client.get(f"{base}/actions/runs/{key}", etag=etags[0]) if with_run else None
    return _Read(run, api.jobs(client, base, int(key), etags[1]))


def _save(scope: Scope, done: Done) -> None:
    repository, reads = scope.repository, [(task, read) for task, read in done if read]
    store(
        repository,
        runs=[read.run.data for _, read in reads if read.run and read.run.data],
        jobs=[job for _, read in reads for job in read.jobs.data or []],
    )
    runs = runs_by_id(repository, (int(task.key) for task, _ in reads))
    jobs = jobs_of_runs(repository, runs)
    plan.for_jobs(repository, scope.rules, runs.values(), jobs)
    priority.note_jobs(repository, scope.rules, runs, jobs)

    by_run = defaultdict(list)
    for job in jobs:
        by_run[job.run_id].append(job)
    delivered = deliveries.delivered_runs(repository, [run for run in runs.values() if run.status != "completed"])
    later = []
    for task, read in reads:
        run = runs[int(task.key)]
        looks = task.data.get("looks", 0) + (run.status == "completed")
        delay = _next_look(run, by_run[run.github_id], looks)
        if delay and run.github_id in delivered:
            later.append(deliveries.count_task(repository, run.github_id, delay, TaskState.WATCHING))
        elif delay:
            rank, etags = ranks.at(ranks.Band.FOLLOW_UPS), [read.run.etag if read.run else "", read.jobs.etag]
            later.append(
                queue.new(
                    repository,
                    Kind.JOBS,
                    task.key,
                    rank,
                    delay=delay,
                    state=TaskState.WATCHING,
                    etags=etags,
                    looks=looks,
                )
            )
    queue.add(later)


def _next_look(run: Run, jobs: list[Job], looks: int) -> float | None:
    if follow_ups.is_stale(run):
        return None
    if run.status != "completed":
        return follow_ups.delay_of(run)
    # The list of jobs can lag behind the run.
    unlisted = clock.now() - run.updated_at < HOUR and not any(job.attempt == run.attempt for job in jobs)
    lagging = any(job.status != "completed" for job in jobs) or (unlisted and not plan.ran_nothing(run))
    return 30.0 * 3 ** (looks - 1) if lagging and looks < _LOOKS_AFTER_THE_END else None


JOBS = Handler(_prepare, _save, "Actions")
