"""Storing what a job's annotations and log said."""

import json
from collections.abc import Sequence

from django.db import transaction

from ingest import bulk
from ingest.logs import LogFindings, LogStep, mask_secrets
from ingest.models import Job, JobHints, LogState, Repository, Run
from ingest.names import clean, intern, texts_of
from ingest.steps import StepState, unpack_steps
from ingest.store import marks
from ingest.store.payloads import Payload
from ingest.workflows import pool_name

_MOST_ANNOTATIONS = 50
_LONGEST_MESSAGE = 1000
_UNFINISHED = (StepState.WAITING, StepState.RUNNING)


def store_annotations(repository: Repository, job: Job, annotations: Sequence[Payload]) -> None:
    # GitHub's own, which say why a job ended, must survive the cap on a linter's hundreds.
    ranked = sorted(
        annotations, key=lambda each: (each.get("path") != ".github", each.get("annotation_level") != "failure")
    )
    kept = [
        {
            "level": clean(each.get("annotation_level")),
            "path": clean(each.get("path"))[:_LONGEST_MESSAGE],
            "message": mask_secrets(clean(each.get("message")))[:_LONGEST_MESSAGE],
        }
        for each in ranked[:_MOST_ANNOTATIONS]
    ]
    _update(repository, job, annotations=kept)


def log_steps(job: Job) -> list[LogStep]:
    """The job's steps as the log reader takes them."""
    steps = unpack_steps(job.steps).tolist()
    names = texts_of(step[0] for step in steps)
    return [
        LogStep(
            names[name], None if state in _UNFINISHED else StepState(state).name.lower(), start or None, end or None
        )
        for name, _, state, start, end in steps
    ]


def store_log(repository: Repository, job: Job, findings: LogFindings, log_rules: str = "") -> bool:
    """Returns whether this is the first log to show a cache in that job on that pool."""
    with transaction.atomic():
        _update(repository, job, log_state=LogState.READ, log=findings.to_json(), log_rules=log_rules)
        return bool(findings.restores or findings.counters or findings.gpu) and _learn(repository, job, findings)


def store_log_absence(repository: Repository, job: Job, state: LogState) -> None:
    """Remembers that GitHub has no log, so that nobody asks again. One that was read before is kept."""
    with transaction.atomic():
        bulk.lock(repository)
        if Job.objects.filter(repository=repository, github_id=job.github_id).exclude(log_state=LogState.READ).exists():
            _update(repository, job, log_state=state)


def _update(repository: Repository, job: Job, **values: object) -> None:
    with transaction.atomic(savepoint=False):
        bulk.lock(repository)
        Job.objects.filter(repository=repository, github_id=job.github_id).update(**values)
        marks.touch(repository, [job.day])
    for name, value in values.items():
        setattr(job, name, value)


def _learn(repository: Repository, job: Job, findings: LogFindings) -> bool:
    workflow_id = Run.objects.values_list("workflow_id", flat=True).get(repository=repository, github_id=job.run_id)
    texts = texts_of([job.labels_id, job.group_id])
    pool = pool_name(json.loads(texts[job.labels_id]), texts[job.group_id] or None, job.run_id)
    hints, _ = JobHints.objects.get_or_create(
        repository=repository, workflow_id=workflow_id, name_id=job.name_id, pool_id=intern(repository, [pool])[pool]
    )
    first_cache = bool(findings.restores or findings.counters) and not hints.has_cache
    # The largest sighting wins: a sick machine shows fewer devices, and the order of logs must not matter.
    name, count = findings.gpu or ("", 0)
    more_gpus = (count, name) > (hints.gpu_count, hints.gpu_name)
    if more_gpus:
        hints.gpu_name, hints.gpu_count = name, count
    if first_cache or more_gpus:
        hints.has_cache |= first_cache
        hints.save()
        marks.touch_jobs(repository, Job.objects.filter(repository=repository, name_id=job.name_id))
    return first_cache
