"""Storing workflow files, and which commit held which."""

import json
from collections.abc import Collection, Mapping
from functools import reduce
from operator import or_

from django.db import transaction
from django.db.models import Q, QuerySet

from ingest.models import CodeOwnersFile, Name, Repository, Run, WorkflowFile, WorkflowListing
from ingest.store import bulk, marks
from ingest.store.names import clean, intern
from ingest.workflows import WorkflowError, parse_workflow
from ingest.workflows.code_owners import MOST_BYTES

# Enough of an oversized file for the reader to refuse it again.
_MOST_BYTES = 2**20 + 1


def store_listings(repository: Repository, listings: Mapping[tuple[str, str], Mapping[str, str]]) -> None:
    """By source and ref, each path's blob hash. One that is empty, where GitHub has none to give, replaces nothing."""
    texts = {key: _listing_text(files) for key, files in listings.items()}
    with transaction.atomic():
        bulk.lock(repository)
        ids, key = intern(repository, texts.values()), ["repository_id", "source", "ref"]
        rows = [
            WorkflowListing(repository_id=repository.pk, source=source, ref=ref, files_id=ids[text])
            for (source, ref), text in texts.items()
        ]
        bulk.upsert([row for row in rows if row.files_id], key, ["files_id"])
        bulk.upsert([row for row in rows if not row.files_id], key)
        _touch_users(repository, rows)


def store_listing_in_place(repository: Repository, ref: str, files: Mapping[str, str]) -> None:
    """For a ref that moves, and that no run used. Even an empty listing replaces the last."""
    text = _listing_text(files)
    row = WorkflowListing(repository_id=repository.pk, source="", ref=ref, files_id=intern(repository, [text])[text])
    bulk.upsert([row], ["repository_id", "source", "ref"], ["files_id"])
    marks.touch_newest(repository)


def store_workflow_file(repository: Repository, sha: str, path: str, content: bytes) -> str:
    """Returns why the file cannot be used, or the empty text."""
    try:
        parse_workflow(content, path)
        error = ""
    except WorkflowError as refusal:
        error = clean(refusal)
    row = WorkflowFile(repository_id=repository.pk, sha=sha, path=path, content=content[:_MOST_BYTES], error=error)
    with transaction.atomic():
        bulk.lock(repository)
        bulk.upsert([row], ["repository_id", "sha"])
        _touch_users(repository, list(listings_holding(repository, sha)))
        marks.touch_newest(repository)
    return error


def store_code_owners(repository: Repository, path: str, content: bytes) -> None:
    row = CodeOwnersFile(repository_id=repository.pk, path=path, content=content if len(content) < MOST_BYTES else b"")
    row.save()


def store_workflow_ref(repository: Repository, run: Run, ref: str) -> None:
    """Settles which files are read, for a run that may not have used those of its head commit."""
    rows = Run.objects.filter(repository=repository, github_id=run.github_id)
    with transaction.atomic():
        bulk.lock(repository)
        rows.update(workflow_ref=ref)
        marks.touch_runs(repository, rows)
    run.workflow_ref = ref


def listings_holding(repository: Repository, sha: str) -> QuerySet[WorkflowListing]:
    listings = WorkflowListing.objects.filter(repository=repository)
    holding = Name.objects.filter(id__in=listings.values("files_id"), text__contains=sha)
    return listings.filter(files_id__in=holding.values("id"))


def runs_calling(repository: Repository, refs: Collection[str]) -> QuerySet[Run]:
    """Those that called a reusable workflow at any of these commits. No index serves this, so ask for many at once."""
    runs = Run.objects.filter(repository=repository)
    if not refs:
        return runs.none()
    calls = Name.objects.filter(id__in=runs.values("called_id"))
    found: list[int] = []
    for batch in bulk.batches(refs, 100):
        found += calls.filter(reduce(or_, (Q(text__contains=ref) for ref in batch))).values_list("id", flat=True)
    return runs.filter(called_id__in=bulk.among(found))


def _listing_text(files: Mapping[str, str]) -> str:
    return json.dumps(dict(files), sort_keys=True) if files else ""


def _touch_users(repository: Repository, listings: list[WorkflowListing]) -> None:
    runs = Run.objects.filter(repository=repository)
    for refs in bulk.batches(listing.ref for listing in listings if not listing.source):
        marks.touch_runs(repository, runs.filter(workflow_ref__in=refs))
    marks.touch_runs(repository, runs_calling(repository, [listing.ref for listing in listings if listing.source]))
