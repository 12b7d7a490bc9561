"""Which workflows' history is read first: a few runs of each, then those that use GPUs. Only order depends on it."""

import json
from collections.abc import Iterable, Mapping

from ingest.base import clock
from ingest.models import Job, Kind, Repository, Run, SyncState
from ingest.rules import Rules
from ingest.store import bulk, names
from ingest.store.default_branch import current_workflows
from ingest.sync import queue, ranks
from ingest.workflows import detect_gpu, inspect_workflow, pool_labels

# This many of each workflow's successful runs are read before the rest, to show what those will hold and cost.
_SURVEYED = 3


def ranks_of(repository: Repository, runs: list[Run]) -> dict[int, int]:
    """For reading their jobs, by run. To be called under the repository's lock."""
    found = {run.github_id: ranks.of_run(run.updated_at) for run in runs}
    if not (past := [run for run in runs if clock.now() - run.updated_at >= ranks.LIVE]):
        return found
    state = SyncState.objects.filter(pk=repository.pk)
    on_gpus, before = state.values_list("gpu_workflows", "surveyed").first() or ([], {})
    paths, surveyed = names.texts_of(run.workflow_id for run in past), dict(before)
    for run in past:
        path = paths[run.workflow_id]
        if run.conclusion == "success" and (place := surveyed.get(path, 0)) < _SURVEYED:
            found[run.github_id], surveyed[path] = ranks.SURVEY + 1 + place, place + 1
        elif path in on_gpus:
            found[run.github_id] = ranks.of_run(run.updated_at, on_gpus=True)
    if surveyed != before:
        state.update(surveyed=surveyed)
    return found


def note_jobs(repository: Repository, rules: Rules, runs: Mapping[int, Run], jobs: Iterable[Job]) -> None:
    if (known := _known_while_backfilling(repository)) is None:
        return
    kinds = {(runs[job.run_id].workflow_id, job.labels_id, job.group_id): job for job in jobs}
    texts = names.texts_of(id_ for kind, job in kinds.items() for id_ in (*kind, job.name_id))
    found = set()
    for kind, job in kinds.items():
        path, labels, group = (texts[id_] for id_ in kind)
        if path not in known and path not in found:
            asked = json.loads(labels)
            detected = detect_gpu(pool_labels(asked, job.run_id), group or None, None)
            if rules.gpu(detected, asked, group or None, path, texts[job.name_id]).present:
                found.add(path)
    _promote(repository, known, found)


def note_files(repository: Repository, rules: Rules, shas: set[str]) -> None:
    """The default branch's files tell of the GPUs that labels do not show."""
    if (known := _known_while_backfilling(repository)) is None:
        return
    current = current_workflows(repository)
    paths = [path for path, sha in current.listing.items() if sha in shas and path not in known]
    workflows = {path: workflow for path in paths if (workflow := current.workflow(path))}
    inspected = {path: inspect_workflow(each, current.called, rules.gpu) for path, each in workflows.items()}
    _promote(repository, known, {path for path, each in inspected.items() if any(job.gpu for job in each.jobs)})


def _known_while_backfilling(repository: Repository) -> list[str] | None:
    state = SyncState.objects.filter(pk=repository.pk, is_backfilled=False)
    return state.values_list("gpu_workflows", flat=True).first()


def _promote(repository: Repository, known: list[str], paths: set[str]) -> None:
    if not paths:
        return
    SyncState.objects.filter(pk=repository.pk).update(gpu_workflows=sorted({*known, *paths}))
    ids = [id_ for path in paths for id_ in names.find(repository, path)]
    runs = Run.objects.filter(repository=repository, workflow_id__in=bulk.among(ids))
    times = {str(run_id): at for run_id, at in runs.values_list("github_id", "updated_at")}
    tasks = queue.with_keys(repository, Kind.JOBS, times)
    for task in tasks:
        task.rank = min(task.rank, max(ranks.of_run(times[task.key], on_gpus=True), ranks.HISTORY))
    queue.rerank(tasks)
