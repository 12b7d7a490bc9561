"""One pull request: each of its pushes, whose fault their failures are, and what is still to come."""

from dataclasses import dataclass
from datetime import date, datetime

from ciboard.metrics.failures.hindsight import RERUN_DAYS
from ciboard.metrics.failures.verdicts import JobVerdict, job_verdicts
from ciboard.metrics.pulls.listing import About, about, own_fault_of
from ciboard.metrics.pulls.outlook import JobOutlook, outlook
from ciboard.metrics.pulls.pushes import Result, counted, endings, is_live, of_pushes
from ciboard.metrics.usage.prices import Price, price_of
from ciboard.rollups.window import Filters, Naming, Window
from ingest.base import clock
from ingest.base.clock import DAY, to_date, to_datetime
from ingest.models import PullRequest, Repository, Run
from ingest.store.pulls import runs_of_head, runs_of_pull

# A re-run can begin after `RERUN_DAYS`, and its last job five days later.
_DAYS_AFTER = RERUN_DAYS + 5


@dataclass(frozen=True)
class Push:
    """A head commit, or one that the merge queue made. `failures` are those that no later execution has replaced.

    `queued_seconds` and `running_seconds` are summed over its executions. `wait_seconds` is the length of its longest
    first attempt, and null unless it ran to a result. `unexplained_run_ids` failed with no job that says why.
    """

    commit: str
    title: str
    pushed_at: datetime
    merge_queue: bool
    run_ids: list[int]
    result: Result | None
    own_fault: bool | None
    wait_seconds: int | None
    queued_seconds: int | None
    running_seconds: int | None
    executions: int
    gpu_hours: float
    failures: list[JobVerdict]
    unexplained_run_ids: list[int]


@dataclass(frozen=True)
class PullDetail(About):
    __doc__ = f"""{About.__doc__}
    `pushes` come newest first. Its executions lie between `first_day` and `last_day`. `unfinished` has its jobs
    that are queued or running now.
    """

    first_day: date
    last_day: date
    executions: int
    gpu_hours: float
    gpu_hours_assumed: float
    price: Price | None
    pushes: list[Push]
    unfinished: list[JobOutlook]


def pull_detail(repository: Repository, number: int) -> PullDetail | None:
    record = PullRequest.objects.filter(repository=repository, number=number).first()
    runs = runs_of_pull(repository, number)
    return _detail(repository, number, record, runs) if record or runs else None


def head_detail(repository: Repository, head: str) -> PullDetail | None:
    """For runs whose pull request's number is unknown. Git allows no colon in a branch's name."""
    fork, _, branch = head.rpartition(":")
    runs = runs_of_head(repository, fork, branch)
    return _detail(repository, None, None, runs) if runs else None


def _by_push(runs: list[Run]) -> list[list[Run]]:
    """Oldest first, as the runs come. A commit that is pushed again takes its later place."""
    by_commit: dict[str, list[Run]] = {}
    head = ""
    for run in runs:
        if run.event != "merge_group" and run.commit != head:
            head = run.commit
            by_commit[head] = by_commit.pop(head, [])
        by_commit.setdefault(run.commit, []).append(run)
    return list(by_commit.values())


def _detail(repository: Repository, number: int | None, record: PullRequest | None, runs: list[Run]) -> PullDetail:
    today = clock.now() // DAY
    first, last = (runs[0].created_at // DAY, runs[-1].created_at // DAY) if runs else (today, today)
    window = Window(
        repository, Filters(to_date(first), to_date(max(last, min(last + _DAYS_AFTER, today)))), Naming.SERIES
    )
    groups = _by_push(counted(repository, runs))
    table, places = of_pushes(groups, window.executions)
    ended, live = endings(groups, table), {run.github_id for run in runs if is_live(run)}
    verdicts = job_verdicts(repository, (id_ for each in ended for id_ in each.failing))

    def total(column: str, at: int) -> int | None:
        known = table[column][(places == at) & (table[column] >= 0)]
        return int(known.sum()) if len(known) else None

    pushes = []
    for at, (group, ending) in enumerate(zip(groups, ended, strict=True)):
        failures = sorted((verdicts[id_] for id_ in ending.failing), key=lambda each: (each.mirror, each.id))
        pushes.append(
            Push(
                commit=group[0].commit,
                title=max(run.commit_title for run in group),
                pushed_at=to_datetime(group[0].created_at),
                merge_queue=all(run.event == "merge_group" for run in group),
                run_ids=[run.github_id for run in group],
                result=ending.result,
                own_fault=own_fault_of(ending, verdicts),
                wait_seconds=ending.wait_seconds,
                queued_seconds=total("wait", at),
                running_seconds=total("duration", at),
                executions=int((places == at).sum()),
                gpu_hours=round(float(table.gpu_hours()[places == at].sum()), 4),
                failures=failures,
                unexplained_run_ids=ending.unexplained,
            )
        )
    # A merge queue's run has the queue's branch and title.
    newest = max(runs, key=lambda run: (run.event != "merge_group", run.created_at), default=None)
    return PullDetail(
        **vars(about(repository, number, record, newest)),
        first_day=window.filters.since,
        last_day=window.filters.until,
        executions=len(table),
        gpu_hours=round(float(table.gpu_hours().sum()), 4),
        gpu_hours_assumed=round(float(table.gpu_hours()[table["gpus_assumed"]].sum()), 4),
        price=price_of(repository, table),
        pushes=pushes[::-1],
        unfinished=outlook(repository, live) if live else [],
    )
