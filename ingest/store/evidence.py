"""Storing what a job's annotations and log said."""

import json
from collections.abc import Mapping, Sequence

from django.db import transaction

from ingest.logs import LogFindings, LogStep, mask_secrets
from ingest.models import Job, JobHints, LogState, Repository, Run
from ingest.models.steps import StepState, unpack_steps
from ingest.rules import Rules
from ingest.store import bulk, marks
from ingest.store.names import clean, intern, texts_of
from ingest.store.payloads import Payload
from ingest.workflows import pool_name

_NO_RULES = Rules().log_fingerprint
_MOST_ANNOTATIONS = 50
_LONGEST_MESSAGE = 1000
_UNFINISHED = (StepState.WAITING, StepState.RUNNING)


def store_annotations(repository: Repository, job: Job, annotations: Sequence[Payload]) -> None:
    store_many_annotations(repository, [(job, annotations)])


def store_many_annotations(repository: Repository, read: Sequence[tuple[Job, Sequence[Payload]]]) -> None:
    for job, annotations in read:
        job.annotations = _kept(annotations)
    with transaction.atomic():
        bulk.lock(repository)
        bulk.upsert([job for job, _ in read], ["repository_id", "github_id"], ["annotations"])
        marks.touch(repository, (job.day for job, _ in read))


def _kept(annotations: Sequence[Payload]) -> list[dict[str, str]]:
    # GitHub's own, which say why a job ended, must survive the cap on a linter's hundreds.
    ranked = sorted(
        annotations, key=lambda each: (each.get("path") != ".github", each.get("annotation_level") != "failure")
    )
    return [
        {
            "level": clean(each.get("annotation_level")),
            "path": clean(each.get("path"))[:_LONGEST_MESSAGE],
            "message": mask_secrets(clean(each.get("message")))[:_LONGEST_MESSAGE],
        }
        for each in ranked[:_MOST_ANNOTATIONS]
    ]


def log_steps(job: Job, names: Mapping[int, str] | None = None) -> list[LogStep]:
    """The job's steps as the log reader takes them. A caller with many jobs can bring the texts of their names."""
    steps = unpack_steps(job.steps).tolist()
    names = names or texts_of(step[0] for step in steps)
    return [
        LogStep(
            names[name], None if state in _UNFINISHED else StepState(state).name.lower(), start or None, end or None
        )
        for name, _, state, start, end in steps
    ]


def store_logs(
    repository: Repository, logs: Sequence[tuple[Job, LogFindings]], log_rules: str = _NO_RULES
) -> list[Job]:
    """Returns the jobs whose log is the first to show a cache in that job on that pool."""
    for job, findings in logs:
        job.log_state, job.log, job.log_rules = LogState.READ, findings.to_json(), log_rules
    with transaction.atomic():
        bulk.lock(repository)
        bulk.upsert([job for job, _ in logs], ["repository_id", "github_id"], ["log_state", "log", "log_rules"])
        marks.touch(repository, (job.day for job, _ in logs))
        telling = [(job, findings) for job, findings in logs if findings.restores or findings.counters or findings.gpu]
        return _learn(repository, telling) if telling else []


def jobs_with_cache(repository: Repository) -> set[tuple[int, int]]:
    """The workflow and name of each job that has shown a cache in some log."""
    return set(JobHints.objects.filter(repository=repository, has_cache=True).values_list("workflow_id", "name_id"))


def store_log_absence(repository: Repository, job: Job, state: LogState) -> None:
    """Remembers that GitHub has no log, so that nobody asks again. One that was read before is kept."""
    with transaction.atomic():
        bulk.lock(repository)
        unread = Job.objects.filter(repository=repository, github_id=job.github_id).exclude(log_state=LogState.READ)
        if unread.update(log_state=state):
            job.log_state = state
            marks.touch(repository, [job.day])


def _learn(repository: Repository, logs: list[tuple[Job, LogFindings]]) -> list[Job]:
    runs = Run.objects.filter(repository=repository, github_id__in=bulk.among(job.run_id for job, _ in logs))
    workflows = dict(runs.values_list("github_id", "workflow_id"))
    texts = texts_of(id_ for job, _ in logs for id_ in (job.labels_id, job.group_id))
    pools = [pool_name(json.loads(texts[job.labels_id]), texts[job.group_id] or None, job.run_id) for job, _ in logs]
    pool_ids = intern(repository, pools)
    stored = JobHints.objects.filter(repository=repository, name_id__in=bulk.among(job.name_id for job, _ in logs))
    known = {(hints.workflow_id, hints.name_id, hints.pool_id): hints for hints in stored}

    first_caches, changed = [], {}
    for (job, findings), pool in zip(logs, pools, strict=True):
        key = workflows[job.run_id], job.name_id, pool_ids[pool]
        if key not in known:
            known[key] = JobHints(repository=repository, workflow_id=key[0], name_id=key[1], pool_id=key[2])
        hints = known[key]
        if findings.shows_cache and not hints.has_cache:
            hints.has_cache, changed[key] = True, hints
            first_caches.append(job)
        # The largest sighting wins: a sick machine shows fewer devices, and the order of logs must not matter.
        if findings.gpu and findings.gpu[::-1] > (hints.gpu_count, hints.gpu_name):
            (hints.gpu_name, hints.gpu_count), changed[key] = findings.gpu, hints
    for hints in changed.values():
        hints.save()
    # A hint holds for all of the job's days: its GPUs, and which of its logs are a fair sample.
    marks.touch_jobs(
        repository, Job.objects.filter(repository=repository, name_id__in=bulk.among(k[1] for k in changed))
    )
    return first_caches
