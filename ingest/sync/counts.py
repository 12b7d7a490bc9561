"""Checking that a webhook has brought all of a run's jobs, by GraphQL's counts. If not, they are asked for."""

from collections import defaultdict

from ingest.base import clock
from ingest.github import graphql
from ingest.github.graphql import JobCounts
from ingest.models import Job, Kind, Run, Task, TaskState
from ingest.models.steps import have_ended, unpack_steps
from ingest.store.records import jobs_of_runs, runs_by_id
from ingest.sync import deliveries, follow_ups, plan, queue, ranks
from ingest.sync.handler import Batch, Done, Handler, Scope, by_graphql

# Where nothing can be counted, an unfinished run is left to the deliveries for this long at a time.
_LONGEST_TRUST = 1800
# A job ends within this many seconds of its last step.
_LONGEST_ENDING = 60


def _join(scope: Scope, tasks: list[Task], _: set[int]) -> list[Batch]:
    runs = runs_by_id(scope.repository, (int(task.key) for task in tasks))
    suites = {str(run_id): run.suite_node_id for run_id, run in runs.items()}
    return by_graphql({task: suites.get(task.key) for task in tasks}, graphql.job_counts)


def _save(scope: Scope, done: Done) -> None:
    repository = scope.repository
    runs = runs_by_id(repository, (int(task.key) for task, _ in done))
    jobs = defaultdict(list)
    for job in jobs_of_runs(repository, runs):
        jobs[job.run_id].append(job)
    # Those that came before their run did could not be planned then.
    plan.for_jobs(repository, scope.rules, runs.values(), [job for each in jobs.values() for job in each])
    ignored = plan.ignored_ids(scope.rules, runs)
    for task, counts in done:
        run = runs.get(int(task.key))
        if run is None:
            _fetch_jobs(scope, task, None)
        elif run.github_id in ignored or (plan.ran_nothing(run) and all(map(_is_whole, jobs[run.github_id]))):
            continue
        elif counts is None:
            _without_counts(scope, task, run)
        else:
            _compare(scope, task, run, jobs[run.github_id], counts)


def _compare(scope: Scope, task: Task, run: Run, jobs: list[Job], counts: JobCounts) -> None:
    # Each list has the number of jobs, of those that have begun, and of those that have ended.
    completed = sum(job.status == "completed" for job in jobs)
    held = [len(jobs), completed + sum(job.status == "in_progress" for job in jobs), completed]
    listed, earlier = [counts.listed, counts.completed + counts.running, counts.completed], task.data.get("listed")
    has_ended = run.status == "completed" and counts.is_finished
    if has_ended and held == listed:
        if not (any(job.attempt == run.attempt for job in jobs) and all(map(_is_whole, jobs))):
            _fetch_jobs(scope, task, run)
        return
    # A large run is always a few deliveries ahead, so it is enough to have caught up with the last count.
    has_caught_up = all(ours >= theirs for ours, theirs in zip(held, earlier or listed, strict=True))
    if has_caught_up and run.status != "completed" and not counts.is_finished:
        _look_later(scope, run)
        return
    if earlier is None:  # The deliveries may be on their way.
        queue.add(
            [deliveries.count_task(scope.repository, run.github_id, deliveries.TICK, TaskState.PENDING, listed=listed)]
        )
        return
    _fetch_jobs(scope, task, run, with_run=not has_ended)
    if run.attempt == 1:  # The jobs that a re-run only copies are listed, but may never be delivered.
        deliveries.note_loss(scope.repository)


def _without_counts(scope: Scope, task: Task, run: Run) -> None:
    since = task.data.get("trusted_since", task.created_at)
    if run.status != "completed" and deliveries.are_flowing(scope.state) and clock.now() - since < _LONGEST_TRUST:
        _look_later(scope, run, trusted_since=since)
    else:
        _fetch_jobs(scope, task, run, with_run=run.status != "completed")


def _is_whole(job: Job) -> bool:
    """A job's last delivery can lack its conclusion, runner or steps. Those of an earlier delivery are then held."""
    if job.status != "completed" or not job.conclusion:
        return False
    if not (job.is_execution or job.conclusion == "success"):
        return True
    last_step_at = int(unpack_steps(job.steps)["completed_at"].max(initial=0))
    return have_ended(job.steps) and last_step_at >= plan.ended_at(job) - _LONGEST_ENDING


def _look_later(scope: Scope, run: Run, **data: int) -> None:
    if not follow_ups.is_stale(run):
        delay = follow_ups.delay_of(run)
        queue.add([deliveries.count_task(scope.repository, run.github_id, delay, TaskState.WATCHING, **data)])


def _fetch_jobs(scope: Scope, task: Task, run: Run | None, *, with_run: bool = False) -> None:
    rank = ranks.of_run(run.updated_at) if run else task.rank
    fetch = queue.new(scope.repository, Kind.JOBS, task.key, rank)
    fetch.data = {"with_run": 1} if with_run else {}
    queue.renew([fetch])


COUNT = Handler(lambda _, tasks: [None] * len(tasks), _save, "Checks", join=_join)
