"""The pull requests that ran jobs in a window."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, cast

import numpy as np
from django.db.models import QuerySet

from ciboard.metrics.executions.listing import lacks_number
from ciboard.metrics.failures.verdicts import JobVerdict, job_verdicts, own_fault_now
from ciboard.metrics.pulls.pushes import Ending, Result, counted, endings
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.changes import head_of
from ciboard.rollups.table import Table
from ciboard.rollups.window import Naming, Window
from ciboard.stats.groups import Groups, pair
from ingest.base.clock import to_datetime
from ingest.models import Kind, PullRequest, Repository, Run, Task, TaskState
from ingest.store import bulk
from ingest.store.pulls import PULL_EVENTS, pull_requests_of
from ingest.store.records import runs_by_id

State = Literal["open", "merged", "closed"]

# Each verdict searches the history, and older pull requests are seldom still waiting for one.
MOST_JUDGED = 100
# Above every number, so that one column can tell pull requests by number or by head.
_BY_HEAD = 2**31
# The fields that tell a run's push, and how it ended.
_OF_PUSH = ("github_id", "event", "branch", "fork", "commit", "actor", "pull_request", "created_at")
_OF_ENDING = ("workflow_id", "status", "conclusion", "updated_at")


@dataclass(frozen=True)
class About:
    """`head` is the branch, after `OWNER/REPO:` for a fork's.

    Where GitHub's list of pull requests cannot be read, `state` and often `number` are null, and the title and author
    are those of its runs.
    """

    number: int | None
    head: str
    title: str
    author: str
    state: State | None
    html_url: str | None


@dataclass(frozen=True)
class Pull(About):
    __doc__ = f"""{About.__doc__}
    The counts are of the window. `result`, `wait_seconds` and `own_fault` are of its newest push there, whatever the
    other filters. `own_fault` is true if one of that push's failures is its own, and false if none is. It is worked
    out for the {MOST_JUDGED} failed pull requests that were pushed last.
    """

    pushes: int
    executions: int
    gpu_hours: float
    gpu_hours_assumed: float
    last_pushed_at: datetime
    result: Result | None
    wait_seconds: int | None
    own_fault: bool | None


def pulls(window: Window) -> list[Pull]:
    """The last pushed first."""
    repository, everything = window.repository, window.unfiltered().named_by(Naming.SERIES)
    with_heads = not has_list(repository)
    table = _of_pulls(window, window.executions, with_heads=with_heads)
    groups = Groups(_keys(table))
    keys = np.array(groups.keys, np.int64)
    pushes, newest = _pushes(everything, keys)
    if window.filters.is_narrowed:
        pushes = _pushes(window, keys)[0]
    runs = runs_by_id(repository, newest["run_id"].tolist())
    newest_runs = [runs[id_] for id_ in newest["run_id"].tolist()]
    whole = _whole_pushes(repository, newest_runs)
    ended = endings(whole, everything.executions)
    # A label or an edit starts runs on a commit long after it was pushed.
    pushed_at = [min(each.created_at for each in (run, *runs)) for run, runs in zip(newest_runs, whole, strict=True)]
    order = sorted(range(len(keys)), key=lambda at: -pushed_at[at])
    judged = [at for at in order if ended[at].failing][:MOST_JUDGED]
    verdicts = job_verdicts(repository, (id_ for at in judged for id_ in ended[at].failing))
    listed = PullRequest.objects.filter(repository=repository, number__in=bulk.among(keys[keys < _BY_HEAD].tolist()))
    records = {each.number: each for each in listed}
    counts, hours = groups.count(), groups.sum(table.gpu_hours())
    assumed = groups.sum(table.gpu_hours(), table["gpus_assumed"])
    return [
        Pull(
            **vars(about(repository, key if key < _BY_HEAD else None, records.get(key), run)),
            pushes=int(pushes[at]),
            executions=counts[at],
            gpu_hours=round(hours[at], 4),
            gpu_hours_assumed=round(assumed[at], 4),
            last_pushed_at=to_datetime(pushed_at[at]),
            result=ended[at].result,
            wait_seconds=ended[at].wait_seconds,
            own_fault=own_fault_of(ended[at], verdicts),
        )
        for at in order
        for key, run in [(groups.keys[at], newest_runs[at])]
    ]


def has_list(repository: Repository) -> bool:
    """Whether GitHub's list of pull requests was read, and can still be."""
    trouble = failed_readings().filter(repository=repository)
    return PullRequest.objects.filter(repository=repository).exists() and not trouble.exists()


def failed_readings() -> QuerySet[Task]:
    return Task.objects.filter(kind=Kind.PULLS, state__in=[TaskState.REFUSED, TaskState.FAILED])


def about(repository: Repository, number: int | None, record: PullRequest | None, run: Run | None) -> About:
    """From GitHub's record or, lacking that, from one of its runs."""
    source: Any = record or run
    state: State | None = None
    if record:
        state = "merged" if record.merged_at else "closed" if record.closed_at else "open"
    return About(
        number=number,
        head=head_of(source),
        title=source.title,
        author=record.author if record else source.actor,
        state=state,
        html_url=f"{repository.html_url}/pull/{number}" if number and repository.html_url else None,
    )


def own_fault_of(ending: Ending, verdicts: Mapping[int, JobVerdict]) -> bool | None:
    """A summary job that only repeats another's failure has no say."""
    judged = (verdicts[id_] for id_ in ending.failing if id_ in verdicts)
    answers = {own_fault_now(each) for each in judged if each.verdict and not each.mirror}
    return True if True in answers else False if answers == {False} and not ending.unexplained else None


def _keys(table: Table) -> Column:
    return np.where(table["pull_request"] > 0, table["pull_request"], table["head"].astype(np.int64) + _BY_HEAD)


def _of_pulls(window: Window, table: Table, *, with_heads: bool = True) -> Table:
    return table.where((table["pull_request"] > 0) | (lacks_number(window, table) & with_heads))


def _is_queued(window: Window, table: Table) -> Column:
    return np.isin(table["event"], window.ids_of("merge_group"))


def _pushes(window: Window, keys: Column) -> tuple[Column, dict[str, Column]]:
    """For each key, its count of pushes, and columns of its newest run: the merge queue's only if it has no other."""
    tables = [
        each.where(np.isin(_keys(each), keys))
        for each in (_of_pulls(window, window.runs), _of_pulls(window, window.executions))
    ]
    columns = {
        name: np.concatenate([each[name] for each in tables]).astype(np.int64)
        for name in ("commit", "run_created", "run_id")
    }
    places = np.searchsorted(keys, np.concatenate([_keys(each) for each in tables]))
    pushed = ~np.concatenate([_is_queued(window, each) for each in tables])
    counts = np.bincount(np.unique(pair(places, columns["commit"])[pushed]) >> 32, minlength=len(keys))
    order = np.lexsort((columns["run_id"], columns["run_created"], pushed))
    newest = order[Groups(places[order]).last_row()]
    return counts, {name: column[newest] for name, column in columns.items()}


def _whole_pushes(repository: Repository, samples: list[Run]) -> list[list[Run]]:
    """For each run, all that the same push started."""
    runs: list[Run] = []
    for commits in bulk.batches({run.commit for run in samples}):
        found = Run.objects.filter(repository=repository, commit__in=commits, event__in=PULL_EVENTS)
        # There are thousands, and tuples with the same attributes load in half the time that models take.
        runs += cast("Iterable[Run]", found.values_list(*_OF_PUSH, *_OF_ENDING, named=True))
    numbers = pull_requests_of(repository, runs)

    def push_of(run: Run) -> tuple[str, object]:
        """One commit can be the head of several pull requests."""
        return run.commit, numbers.get(run.github_id) or (run.fork, run.branch)

    alike = defaultdict(list)
    for run in counted(repository, runs):
        alike[push_of(run)].append(run)
    return [alike[push_of(run)] for run in samples]
