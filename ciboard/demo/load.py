"""Storing the made-up history through the same functions as a real one."""

import hashlib
from datetime import UTC, datetime

from django.db import transaction

from ciboard.demo.history import LIKE, History, generate
from ciboard.rollups.rebuilding import refresh
from ingest.logs import read_log
from ingest.models import Job, LogState, Name, Repository
from ingest.store import (
    bulk,
    log_steps,
    store,
    store_annotations,
    store_listings,
    store_log_absence,
    store_logs,
    store_pulls,
    store_workflow_file,
)
from ingest.store.files import store_code_owners

_CODE_OWNERS = b"""\
* @demo/maintainers
/tests/ops/ @demo/kernels
/tests/distributed/ @demo/distributed
"""


def load_demo(history: History | None = None) -> Repository:
    """Replaces any earlier demo, so that it always ends now."""
    history = history or generate(datetime.now(UTC), like=LIKE)
    with transaction.atomic():
        Repository.objects.filter(is_demo=True).delete()
        repository = Repository.objects.create(
            host="demo",
            github_id=history.repository["id"],
            full_name=history.repository["full_name"],
            default_branch=history.repository["default_branch"],
            is_demo=True,
        )
        _store_workflows(repository, history.workflows)
        store_code_owners(repository, ".github/CODEOWNERS", _CODE_OWNERS)
        store_pulls(repository, history.pulls)
        store(repository, runs=history.runs)
        for page in bulk.batches(history.jobs):
            store(repository, jobs=page)
        _store_evidence(repository, history)
    refresh(repository)
    return repository


def _store_workflows(repository: Repository, commits: dict[str, dict[str, bytes]]) -> None:
    files = {content: path for listing in commits.values() for path, content in listing.items()}
    hashes = {content: hashlib.sha1(content, usedforsecurity=False).hexdigest() for content in files}
    for content, path in files.items():
        store_workflow_file(repository, hashes[content], path, content)
    listings = {
        ("", commit): {path: hashes[content] for path, content in each.items()} for commit, each in commits.items()
    }
    store_listings(repository, listings)


def _store_evidence(repository: Repository, history: History) -> None:
    names = dict(Name.objects.filter(repository=repository).values_list("id", "text"))
    logs = []
    for job in Job.objects.filter(repository=repository):
        if not job.is_execution:
            continue
        failed = job.conclusion != "success"
        if failed:
            store_annotations(repository, job, history.annotations.get(job.github_id, []))
        if (log := history.logs.get(job.github_id)) is None:
            store_log_absence(repository, job, LogState.MISSING)
        else:
            logs.append((job, read_log([log], log_steps(job, names), failed=failed)))
    store_logs(repository, logs)
