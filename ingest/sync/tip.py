"""Keeping the default branch's workflow files current. A listing that has not changed costs no quota."""

from functools import partial

from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.github import Reply, api
from ingest.models import Kind, ListPage, Repository, Run
from ingest.store import bulk
from ingest.store.default_branch import TIP, TIP_EVENTS, current_workflows
from ingest.store.definitions import StoredFiles
from ingest.store.files import store_listing_in_place
from ingest.sync import queue, ranks
from ingest.sync.handler import Fetch, Scope

KEY = f":{TIP}"
_RANK = ranks.at(ranks.Band.LIVE_RUNS)


def ask(repository: Repository) -> None:
    queue.add([queue.new(repository, Kind.LISTING, KEY, _RANK, goes_alone=True)])


def ask_if_moved(repository: Repository, changed: list[Run]) -> None:
    """A job may run under a new name at once, so the files should not wait for the next sweep."""
    recent = (run for run in changed if run.created_at > clock.now() - HOUR)
    if any(run.branch == repository.default_branch and run.event in TIP_EVENTS and not run.fork for run in recent):
        ask(repository)


def prepare(scope: Scope) -> Fetch:
    etag = ListPage.objects.filter(repository=scope.repository, key=KEY).values_list("etag", flat=True).first()
    return partial(api.workflow_files, base=scope.base, ref=scope.repository.default_branch, etag=etag or "")


def save(scope: Scope, reply: Reply) -> None:
    if reply.data is not None:
        store_listing_in_place(scope.repository, TIP, reply.data)
        page = ListPage(repository=scope.repository, key=KEY, etag=reply.etag, total=0)
        bulk.upsert([page], ["repository_id", "key"], ["etag"])
    plan_blobs(scope)


def forget(scope: Scope) -> None:
    """Files that can no longer be kept current must not pass for it."""
    save(scope, Reply({}, ""))


def plan_blobs(scope: Scope) -> None:
    """An ignored workflow's file is wanted only if another calls it."""
    repository, files = scope.repository, StoredFiles(scope.repository)
    listing = current_workflows(repository).listing
    paths = [path for path in listing if not scope.rules.ignores_workflow(path)]
    if len(paths) < len(listing):
        paths += files.called_from(paths, listing)
    wanted = {listing[path]: path for path in paths}
    lacking = files.lacking(wanted)
    queue.add([queue.new(repository, Kind.BLOB, sha, _RANK, source="", path=wanted[sha]) for sha in lacking])
