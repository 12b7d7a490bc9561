"""Version 0.1.0 took any download by pip or uv for a cache, and so read all of that job's logs."""

from collections.abc import Iterable

from django.db import transaction

from ingest.logs import LogFindings
from ingest.models import Job, JobHints, Kind, LogState, Repository
from ingest.store import bulk, marks
from ingest.store.evidence import jobs_with_cache
from ingest.store.records import jobs_named
from ingest.sync import queue, ranks


def forget(repository: Repository) -> None:
    """A job keeps its mark only if one of its stored logs bears it out."""
    marked = JobHints.objects.filter(repository=repository, has_cache=True)
    for workflow_id, name_id in jobs_with_cache(repository):
        jobs = jobs_named(repository, workflow_id, name_id)
        if _shows_cache(jobs.filter(log_state=LogState.READ).values_list("pk", flat=True)):
            continue
        with transaction.atomic():
            bulk.lock(repository)
            marked.filter(workflow_id=workflow_id, name_id=name_id).update(has_cache=False)
            marks.touch_jobs(repository, jobs)
            waiting = queue.repository_queue(repository.pk).filter(ranks.of_cache_logs(), kind=Kind.LOG)
            for batch in bulk.batches(jobs.filter(log_state=LogState.UNREAD).values_list("github_id", flat=True)):
                waiting.filter(key__in=list(map(str, batch))).delete()


def _shows_cache(job_keys: Iterable[int]) -> bool:
    logs = (Job.objects.filter(pk__in=batch).values_list("log", flat=True) for batch in bulk.batches(job_keys, 100))
    return any(LogFindings.from_json(log or {}).shows_cache for batch in logs for log in batch)
