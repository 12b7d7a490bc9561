"""How many requests a repository's waiting tasks will take, with all that their answers will call for."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from django.db.models import BigIntegerField, Count, Exists, F, OuterRef, QuerySet, TextField
from django.db.models.functions import Cast

from ingest.github import api
from ingest.models import Job, Kind, Repository, Run, WorkflowListing
from ingest.store import bulk
from ingest.store.evidence import jobs_with_cache
from ingest.sync import batching, queue, zips
from ingest.sync.lease import budget_of
from ingest.sync.sampling import sample_rank

# No more tasks than this are just counted.
_FEW = 10
# The sizes of the samples, and the least for each workflow and conclusion.
_RUNS, _LEAST_RUNS, _LOGS = 400, 3, 200
_RUNS_IN_VIEW = 20_000

# A run's workflow and conclusion.
_Sort = tuple[int, str]


@dataclass
class _Attempt:
    jobs: int = 0
    executions: int = 0
    setbacks: int = 0  # executions that did not succeed, whose annotations are read
    logs_waiting: int = 0  # that a zip may hold
    # Those that every such run will call for. The sample of passes is left out, since it soon has enough.
    logs_wanted: int = 0


def requests_left(repository: Repository, waiting: Mapping[Kind, int]) -> int:
    if sum(waiting.values()) <= _FEW:
        return sum(waiting.values())
    sizes = batching.SIZES if budget_of(repository.full_name).graphql_closed_until <= time.time() else {}
    left = sum(n / sizes.get(kind, 1) for kind, n in waiting.items() if kind not in (Kind.JOBS, Kind.LOG, Kind.PIN))
    if waiting.get(Kind.JOBS):
        left += _for_runs(repository, sizes.get(Kind.ANNOTATIONS, 1))
        left += _unlisted_commits(repository) / sizes.get(Kind.LISTING, 1)
    if waiting.get(Kind.LOG):
        left += waiting[Kind.LOG] * _for_each_log(repository, waiting[Kind.LOG])
    return max(math.ceil(left), 1)


def _for_runs(repository: Repository, annotations_at_once: int) -> float:
    """An unread run is taken to cost what those of its workflow and conclusion did."""
    counts = _unread_runs(repository).values_list("workflow_id", "conclusion").annotate(n=Count("*"))
    unread = {(workflow_id, conclusion): n for workflow_id, conclusion, n in counts}
    sample, cached = _read_runs(repository, unread), jobs_with_cache(repository)
    by_run = defaultdict(list)
    for (run_id, _), attempt in _attempts(repository, {id_: sort[0] for id_, sort in sample.items()}, cached).items():
        by_run[run_id].append(attempt)
    costs = defaultdict(list)
    for run_id, sort in sample.items():
        attempts = by_run[run_id]
        pages = max(math.ceil(sum(each.jobs for each in attempts) / api.PAGE), 1)
        logs = sum(_for_logs(each.logs_wanted, each.executions) for each in attempts)
        costs[sort].append(pages + logs + sum(each.setbacks for each in attempts) / annotations_at_once)
    with_cache = {workflow_id for workflow_id, _ in cached}

    def cost(sort: _Sort) -> float:
        return fmean(costs[sort]) if sort in costs else 2 if sort[0] in with_cache or sort[1] == "failure" else 1

    return sum(n * cost(sort) for sort, n in unread.items())


def _for_each_log(repository: Repository, waiting: int) -> float:
    """The logs of a zip share its request."""
    tasks = queue.pending(repository).filter(kind=Kind.LOG)
    # An odd stride does not fall into step with a matrix's legs.
    every = tasks.alias(rest=F("id") % (waiting // _LOGS | 1)).filter(rest=0)[: 3 * _LOGS]
    alone = {int(key): goes_alone for key, goes_alone in every.values_list("key", "goes_alone")}
    jobs = Job.objects.filter(repository=repository, github_id__in=bulk.among(alone))
    rows = list(jobs.values_list("github_id", "run_id", "attempt"))
    attempts = _attempts(repository, {run_id: 0 for _, run_id, _ in rows}, set())

    def share(job_id: int, attempt: _Attempt) -> float:
        together = 1 if alone[job_id] else max(attempt.logs_waiting, 1)
        return _for_logs(together, attempt.executions) / together

    return fmean([share(job_id, attempts[run_id, number]) for job_id, run_id, number in rows] or [1])


def _for_logs(wanted: int, executions: int) -> int:
    return 1 if zips.is_worth_it(wanted, executions) else wanted


def _unread_runs(repository: Repository) -> QuerySet[Run]:
    keys = queue.pending(repository).filter(kind=Kind.JOBS).values(run=Cast("key", BigIntegerField()))
    return Run.objects.filter(repository=repository, github_id__in=keys)


def _unlisted_commits(repository: Repository) -> int:
    listed = WorkflowListing.objects.filter(repository=repository, source="", ref=OuterRef("workflow_ref"))
    return _unread_runs(repository).filter(~Exists(listed)).values("workflow_ref").distinct().count()


def _read_runs(repository: Repository, unread: Mapping[_Sort, int]) -> dict[int, _Sort]:
    """A sample, with most from the sorts of which most are unread."""
    has_jobs = Exists(Job.objects.filter(repository=repository, run_id=OuterRef("github_id")))
    runs = Run.objects.filter(has_jobs, repository=repository, status="completed").order_by("-created_at")
    rows = runs.values_list("github_id", "workflow_id", "conclusion")[:_RUNS_IN_VIEW]
    total = sum(unread.values())
    room = Counter({sort: max(_RUNS * n // total, _LEAST_RUNS) for sort, n in unread.items()})
    sample = {}
    for run_id, workflow_id, conclusion in sorted(rows, key=lambda row: sample_rank(row[0])):
        if room[workflow_id, conclusion]:
            room[workflow_id, conclusion] -= 1
            sample[run_id] = workflow_id, conclusion
    return sample


def _attempts(
    repository: Repository, workflows: Mapping[int, int], cached: set[tuple[int, int]]
) -> dict[tuple[int, int], _Attempt]:
    """Of the runs whose workflows are given, by run and number."""
    task = queue.repository_queue(repository.pk).filter(kind=Kind.LOG, key=Cast(OuterRef("github_id"), TextField()))
    jobs = Job.objects.filter(repository=repository, run_id__in=bulk.among(workflows))
    rows = jobs.annotate(alone=task.values("goes_alone")[:1]).values_list(
        "run_id", "attempt", "name_id", "conclusion", "is_copy", "runner_id", "log_state", "alone"
    )
    attempts: dict[tuple[int, int], _Attempt] = defaultdict(_Attempt)
    for run_id, number, name_id, conclusion, is_copy, runner_id, log_state, alone in rows:
        attempt, is_wanted = attempts[run_id, number], bool(log_state) or alone is not None
        attempt.jobs += 1
        if is_wanted or (runner_id and conclusion != "skipped" and not is_copy):
            attempt.executions += 1
            attempt.setbacks += conclusion != "success"
            attempt.logs_waiting += alone is False and not log_state
            attempt.logs_wanted += (workflows[run_id], name_id) in cached or (is_wanted and conclusion != "success")
    return attempts
