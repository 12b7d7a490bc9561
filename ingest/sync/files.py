"""Reading the workflow files that runs used: one listing for a commit, and each blob once."""

from collections.abc import Iterable
from functools import partial

from django.db.models import Exists, Max, OuterRef, Q

from ingest.base import clock
from ingest.github import Client, Refused, Reply, api, graphql
from ingest.models import Job, Kind, Run, Task
from ingest.store import bulk, store_listings, store_workflow_file, store_workflow_ref
from ingest.store.default_branch import runs_on_tip
from ingest.store.definitions import ON_DAY, StoredFiles
from ingest.store.files import listings_holding, runs_calling
from ingest.store.records import jobs_of_runs, runs_by_id
from ingest.sync import plan, priority, queue, tip
from ingest.sync.handler import Batch, Done, Fetch, Handler, Scope, by_graphql


def _base(scope: Scope, source: str) -> str:
    return api.by_name(source) if source else scope.base


def _place(scope: Scope, source: str) -> graphql.Place:
    return graphql.Place(source) if source else graphql.Place(scope.repository.full_name, scope.repository.github_id)


def _prepare_listings(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    return [tip.prepare(scope) if task.key == tip.KEY else _listing_at(scope, task.key) for task in tasks]


def _listing_at(scope: Scope, key: str) -> Fetch:
    source, _, ref = key.partition(":")
    return partial(api.workflow_files, base=_base(scope, source), ref=ref.partition(ON_DAY)[0])


def _join_listings(scope: Scope, tasks: list[Task], _: set[int]) -> list[Batch]:
    def folder(key: str) -> tuple[graphql.Place, str]:
        source, _, ref = key.partition(":")
        return _place(scope, source), ref.partition(ON_DAY)[0]

    def ask(client: Client, folders: list[tuple[graphql.Place, str]]) -> list[Reply | None]:
        return [None if files is None else Reply(files, "") for files in graphql.workflow_files(client, folders)]

    # The tip's is free while its ETag holds.
    return by_graphql({task: None if task.key == tip.KEY else folder(task.key) for task in tasks}, ask)


def _save_listings(scope: Scope, done: Done) -> None:
    repository, replies = scope.repository, {task.key: reply for task, reply in done}
    if tip.KEY in replies:
        tip.save(scope, replies.pop(tip.KEY))
    listings = {key.partition(":")[::2]: reply.data for key, reply in replies.items()}
    store_listings(repository, listings)
    # Runs that made the same calls need the same blobs, so one of each will do.
    callers = runs_calling(repository, [ref for source, ref in listings if source])
    if ids := [alike["one"] for alike in callers.values("called_id").annotate(one=Max("github_id"))]:
        plan.for_files(repository, list(runs_by_id(repository, ids).values()))
    own = Run.objects.filter(repository=repository, workflow_ref__in=[ref for source, ref in listings if not source])
    replan(scope, own.values_list("github_id", flat=True))


def _listing_refused(scope: Scope, task: Task, refusal: Refused) -> bool:
    source, _, ref = task.key.partition(":")
    if task.key == tip.KEY or (refusal.lacks_permission and not source):
        tip.forget(scope)
        # The default branch may have no workflows today and some tomorrow, so each sweep asks again.
        return not refusal.lacks_permission
    users = Run.objects.filter(repository=scope.repository, workflow_ref=ref)
    is_merge = not source and users.filter(Q(merge_commit=ref) | Q(event="pull_request")).exclude(commit=ref).exists()
    if refusal.is_absent or is_merge:
        store_listings(scope.repository, {(source, ref): {}})
    if is_merge:  # The head commit stands in.
        replan(scope, list(users.values_list("github_id", flat=True)))
    return is_merge


def _prepare_blobs(scope: Scope, tasks: list[Task]) -> list[Fetch | None]:
    return [partial(api.blob, base=_base(scope, task.data["source"]), sha=task.key) for task in tasks]


def _join_blobs(scope: Scope, tasks: list[Task], _: set[int]) -> list[Batch]:
    return by_graphql({task: (_place(scope, task.data["source"]), task.key) for task in tasks}, graphql.blobs)


def _save_blobs(scope: Scope, done: Done) -> None:
    for task, content in done:
        store_workflow_file(scope.repository, task.key, task.data["path"], content)
    priority.note_files(scope.repository, scope.rules, {task.key for task, _ in done})
    files = StoredFiles(scope.repository)
    stored = {task.key: files.workflow(task.key, task.data["path"]) for task, _ in done}
    if callers := [sha for sha, workflow in stored.items() if workflow and workflow.local_calls]:
        _plan_called(scope, callers)
        tip.plan_blobs(scope)


def _plan_called(scope: Scope, callers: list[str]) -> None:
    """Only a file's content tells which others it calls."""
    repository = scope.repository
    listings = {
        ref: id_ for sha in callers for ref, id_ in listings_holding(repository, sha).values_list("ref", "files_id")
    }
    has_jobs = Exists(Job.objects.filter(repository=repository, run_id=OuterRef("github_id")))
    users = Run.objects.filter(has_jobs, repository=repository).values_list("workflow_id", "workflow_ref", "github_id")
    # Runs of one workflow with the same files need the same blobs, so one of each will do.
    rows = (row for refs in bulk.batches(listings) for row in users.filter(workflow_ref__in=refs))
    ids = {(workflow_id, listings[ref]): run_id for workflow_id, ref, run_id in rows}.values()
    plan.for_files(repository, plan.not_ignored(scope.rules, runs_by_id(repository, ids).values()))


def _save_pins(scope: Scope, done: Done) -> None:
    """Such a run used the files of the default branch as it then was, and GitHub does not say which commit that is."""
    repository = scope.repository
    if queue.pending(repository).filter(kind=Kind.WINDOW).exists():  # the run that tells may not be listed yet
        queue.add([queue.new(repository, Kind.PIN, task.key, task.rank, delay=1) for task, _ in done])
        return
    on_default = runs_on_tip(repository)
    runs = runs_by_id(repository, (int(task.key) for task, _ in done))
    for run in runs.values():
        before = on_default.filter(created_at__lte=run.created_at).values_list("commit", flat=True).first()
        today = f"{repository.default_branch}{ON_DAY}{clock.today()}}}"
        store_workflow_ref(repository, run, run.workflow_ref or before or today)
    replan(scope, runs)


def replan(scope: Scope, run_ids: Iterable[int]) -> None:
    for batch in bulk.batches(run_ids, 200):
        jobs = jobs_of_runs(scope.repository, batch)
        runs = runs_by_id(scope.repository, {job.run_id for job in jobs})
        plan.for_jobs(scope.repository, scope.rules, runs.values(), jobs)


LISTING = Handler(_prepare_listings, _save_listings, "Contents", _listing_refused, _join_listings)
BLOB = Handler(_prepare_blobs, _save_blobs, "Contents", join=_join_blobs)
PIN = Handler(lambda _, tasks: [None] * len(tasks), _save_pins, "Contents")
