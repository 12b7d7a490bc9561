"""Which requests the stored facts call for. Planning twice adds nothing."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from django.db.models import QuerySet

from ingest.logs.endings import EndReason, read_endings
from ingest.models import Job, Kind, LogSample, LogState, Repository, Run, Task, TaskState
from ingest.models.steps import StepState, unpack_steps
from ingest.rules import Rules
from ingest.store import bulk
from ingest.store.definitions import Definitions, StoredFiles
from ingest.store.evidence import jobs_with_cache
from ingest.store.names import texts_of
from ingest.store.records import jobs_named
from ingest.sync import deliveries, follow_ups, merges, priority, pulls, queue, ranks, tip
from ingest.sync.sampling import sample_rank

# Of a job's passing executions, these many are read for each version of its workflow and each set of skipped steps,
# and one in 100 of the rest.
SAMPLES = 3
_OCCASIONAL = 2**31 // 100


class _Sort(NamedTuple):
    """Passes that should have done the same."""

    workflow_id: int
    name_id: int
    version: str
    path_taken: int

    @property
    def keys(self) -> tuple[str, str, str]:
        """The keys of three LogSamples: its own, the one from before its version was known, and its job's first log."""
        job = f"{self.workflow_id}:{self.name_id}"
        return f"{job}:{self.version}:{self.path_taken}", f"{job}::{self.path_taken}", job


def for_runs(repository: Repository, rules: Rules, changed: list[Run]) -> None:
    """Has the jobs of new or changed runs read."""
    tip.ask_if_moved(repository, changed)
    delivered = deliveries.delivered_runs(repository, changed)
    pulls.ask_if_pushed(repository, changed, delivered)
    runs = not_ignored(rules, changed)
    idle = {run.github_id for run in runs if ran_nothing(run)}
    for batch in bulk.batches(idle):
        unfinished = Job.objects.filter(repository=repository, run_id__in=batch).exclude(status="completed")
        idle -= set(unfinished.values_list("run_id", flat=True))
    wanted = [run for run in runs if run.github_id not in idle]
    order = priority.ranks_of(repository, [run for run in wanted if run.github_id not in delivered])

    def task_of(run: Run) -> Task:
        if run.github_id not in delivered:
            return queue.new(repository, Kind.JOBS, run.github_id, order[run.github_id])
        if run.status == "completed":
            return deliveries.count_task(repository, run.github_id, 0, TaskState.PENDING)
        return deliveries.count_task(repository, run.github_id, follow_ups.SOONEST, TaskState.WATCHING)

    queue.renew([task_of(run) for run in wanted if run.status == "completed"])
    # An unfinished run changes all the time, so it keeps to the pace of its follow-ups.
    queue.add([task_of(run) for run in wanted if run.status != "completed"])


def for_jobs(repository: Repository, rules: Rules, runs: Iterable[Run], jobs: Iterable[Job]) -> None:
    """Has the workflow files, annotations and logs read that explain these jobs."""
    by_id = {run.github_id: run for run in not_ignored(rules, runs)}
    jobs = [job for job in jobs if job.run_id in by_id]
    with_jobs = [by_id[run_id] for run_id in {job.run_id for job in jobs}]
    if not with_jobs:
        return
    merges.choose_refs(repository, with_jobs)
    definitions = Definitions(repository, with_jobs)
    tasks = list(_file_tasks(repository, definitions, with_jobs))
    executions = without_ignored(rules, by_id, [job for job in jobs if job.is_execution])
    cached = jobs_with_cache(repository)
    unexplained = any(job.conclusion == "cancelled" and job.annotations is None for job in executions)
    refused = unexplained and _annotation_tasks(repository).filter(state=TaskState.REFUSED).exists()
    passes: dict[_Sort, list[Job]] = defaultdict(list)
    for job in executions:
        run = by_id[job.run_id]
        if job.conclusion != "success" and job.annotations is None:
            tasks.append(queue.new(repository, Kind.ANNOTATIONS, job.github_id, ranks.of_evidence(ended_at(job))))
        is_unread = job.log_state == LogState.UNREAD
        if is_unread and _went_wrong(job, annotations_refused=refused):
            tasks.append(log_task(repository, job))
        elif (run.workflow_id, job.name_id) in cached:
            if is_unread:
                tasks.append(cache_log_task(repository, job))
        elif job.conclusion == "success":
            # "Not known yet" counts as a version, so that a file which cannot be had holds nothing back.
            passes[_Sort(run.workflow_id, job.name_id, definitions.version_of(run) or "", _path_taken(job))].append(job)
    queue.add(tasks + _sample(repository, passes))


def for_files(repository: Repository, runs: list[Run]) -> None:
    merges.choose_refs(repository, runs)
    queue.add(list(_file_tasks(repository, Definitions(repository, runs), runs)))


def for_cache(repository: Repository, workflow_id: int, name_id: int) -> None:
    """Has every log read of a job that has turned out to use a cache."""
    jobs = jobs_named(repository, workflow_id, name_id).filter(log_state=LogState.UNREAD)
    for batch in bulk.batches(jobs.values_list("id", flat=True)):
        queue.add([cache_log_task(repository, job) for job in Job.objects.filter(id__in=batch) if job.is_execution])


def without_annotations(repository: Repository, job_id: int) -> None:
    """Has the logs read of this job and of all that wait for annotations, which the token may not read."""
    for batch in bulk.batches([job_id, *map(int, _annotation_tasks(repository).values_list("key", flat=True))]):
        jobs = Job.objects.filter(repository=repository, github_id__in=batch, conclusion="cancelled")
        unread = jobs.filter(log_state=LogState.UNREAD)
        queue.add([log_task(repository, job) for job in unread if _went_wrong(job, annotations_refused=True)])


def log_task(repository: Repository, job: Job) -> Task:
    return queue.new(repository, Kind.LOG, job.github_id, ranks.of_evidence(ended_at(job)))


def cache_log_task(repository: Repository, job: Job) -> Task:
    return queue.new(repository, Kind.LOG, job.github_id, ranks.of_cache_log(job.github_id, job.day))


def ran_nothing(run: Run) -> bool:
    return run.attempt == 1 and run.conclusion in ("skipped", "action_required")


def ended_at(job: Job) -> int:
    return job.completed_at or job.started_at or job.created_at or 0


def not_ignored(rules: Rules, runs: Iterable[Run]) -> list[Run]:
    runs = list(runs)
    if not rules.ignored:
        return runs
    paths = texts_of(run.workflow_id for run in runs)
    return [run for run in runs if not rules.ignores_workflow(paths[run.workflow_id])]


def ignored_ids(rules: Rules, runs: dict[int, Run]) -> set[int]:
    return runs.keys() - {run.github_id for run in not_ignored(rules, runs.values())}


def without_ignored(rules: Rules, runs: dict[int, Run], jobs: list[Job]) -> list[Job]:
    if not rules.ignored:
        return jobs
    texts = texts_of([*(run.workflow_id for run in runs.values()), *(job.name_id for job in jobs)])
    return [job for job in jobs if not rules.ignores_job(texts[runs[job.run_id].workflow_id], texts[job.name_id])]


def _file_tasks(repository: Repository, definitions: Definitions, runs: list[Run]) -> Iterator[Task]:
    listings: dict[str, Task] = {}
    blobs: dict[str, Task] = {}
    for run in runs:
        if not run.workflow_ref:
            yield queue.new(repository, Kind.PIN, run.github_id, ranks.of_evidence(run.created_at))
        for file in definitions.files_of(run):
            rank = ranks.of_run(run.updated_at, on_gpus=True)  # Its jobs are here, so its turn has come.
            if not definitions.is_listed(file):
                key = f"{file.source}:{file.ref}"
                listings[key] = queue.new(repository, Kind.LISTING, key, rank)
            elif sha := definitions.sha_of(file):
                blobs[sha] = queue.new(repository, Kind.BLOB, sha, rank, source=file.source, path=file.path)
    yield from listings.values()
    yield from (blobs[sha] for sha in StoredFiles(repository).lacking(blobs))


def _annotation_tasks(repository: Repository) -> QuerySet[Task]:
    return Task.objects.filter(repository=repository, kind=Kind.ANNOTATIONS).exclude(state=TaskState.GONE)


def _went_wrong(job: Job, *, annotations_refused: bool) -> bool:
    if job.conclusion != "cancelled":
        return job.conclusion in ("failure", "timed_out")
    reasons = {ending.reason for ending in read_endings(job.annotations or [])}
    states = set(unpack_steps(job.steps)["state"].tolist())
    if StepState.FAILURE in states or reasons & {EndReason.JOB_TIMEOUT, EndReason.RECLAIMED}:
        return True
    if (job.annotations is None and not annotations_refused) or reasons & {EndReason.SUPERSEDED, EndReason.CANCELLED}:
        return False
    # Nobody is known to have cancelled it, so its log may show a lost runner.
    return EndReason.RUNNER_LOST in reasons or not states.isdisjoint((StepState.CANCELLED, StepState.RUNNING))


def _path_taken(job: Job) -> int:
    """Tells apart executions that skipped different steps, such as a cache that only one branch restores."""
    steps = unpack_steps(job.steps)
    return zlib.crc32(steps["number"][steps["state"] == StepState.SKIPPED].tobytes())


def _sample(repository: Repository, passes: dict[_Sort, list[Job]]) -> list[Task]:
    rows = LogSample.objects.filter(repository=repository).values_list("key", "job_ids")
    keys = {key for sort in passes for key in sort.keys}
    before = {key: ids for batch in bulk.batches(keys) for key, ids in rows.filter(key__in=batch)}
    taken, tasks = dict(before), []
    for sort, jobs in passes.items():
        own, versionless, first = sort.keys
        # Logs that were chosen before their version was known serve it too.
        in_hand = [job for job in jobs if job.log_state or job.github_id in taken.get(versionless, ())]
        taken[own] = list(dict.fromkeys(taken.get(own, []) + [job.github_id for job in in_hand + jobs]))[:SAMPLES]
        taken.setdefault(first, taken[own][:1])
        for job in jobs:
            if job.log_state == LogState.UNREAD and job.github_id in taken[first]:
                tasks.append(queue.new(repository, Kind.LOG, job.github_id, ranks.SURVEY))
            elif job.log_state == LogState.UNREAD and (
                job.github_id in taken[own] or sample_rank(job.github_id) < _OCCASIONAL
            ):
                tasks.append(log_task(repository, job))
    grown = [LogSample(repository_id=repository.pk, key=key, job_ids=ids) for key, ids in taken.items()]
    bulk.upsert([each for each in grown if each.job_ids != before.get(each.key)], ["repository_id", "key"], ["job_ids"])
    return tasks
