"""Building a day's block: judging the runs whose facts have changed, and keeping the rows of the others."""

import numpy as np

from ciboard.rollups.blocks import layout
from ciboard.rollups.blocks.digests import SameCode, all_runs, in_batches, runs_of_day
from ciboard.rollups.blocks.layout import Block
from ciboard.rollups.blocks.merging import MergedDay
from ciboard.rollups.blocks.pieces import NO_PIECES
from ciboard.rollups.blocks.reading import load_day
from ciboard.rollups.blocks.storing import PackedDay, packed_day
from ciboard.rollups.blocks.tabulate import Day, tabulate
from ciboard.rollups.judging.context import JobContext
from ciboard.rollups.judging.outcomes import judge
from ciboard.rollups.judging.retries import RetryIndex
from ingest.base.clock import DAY
from ingest.models import Job, Repository
from ingest.store import bulk
from ingest.store.evidence import jobs_with_cache


def build_day(repository: Repository, day: int, afresh: bool) -> PackedDay:
    """With `afresh`, or after a change of layout, nothing is kept of the last block."""
    old = NO_PIECES if afresh else load_day(repository, day, layout=layout.LAYOUT)
    runs, digests = (old.joined("digests", name, old.all_of("digests")).tolist() for name in ("run_id", "digest"))
    unchanged, new = _judge_changes(repository, day, dict(zip(runs, digests, strict=True)))
    return packed_day(repository.pk, day, MergedDay(old, np.array(unchanged, np.int64), new))


def _judge_changes(repository: Repository, day: int, built_from: dict[int, int]) -> tuple[list[int], list[Block]]:
    """The ids of the runs that are as they were, and the rows of the others.

    Facts are hashed before they are judged, so one that changes in between has its run judged again next time.
    """
    unchanged, changed = [], []
    for group in runs_of_day(repository, day):
        if built_from.get(group.runs[0].github_id) == group.digest:
            unchanged += [run.github_id for run in group.runs]
        else:
            changed.append(group)
    return unchanged, [_judge(repository, day, batch) for batch in in_batches(changed, lambda group: group.jobs)]


def _judge(repository: Repository, day: int, groups: list[SameCode]) -> Block:
    digests = {run.github_id: group.digest for group in groups for run in group.runs}
    runs = {run.github_id: run for run in all_runs(groups)}
    # News of an unfinished job marks no day, so no row may depend on one.
    jobs = list(Job.objects.filter(repository=repository, run_id__in=bulk.among(runs), status="completed"))

    context = JobContext(repository, runs.values(), jobs)
    retry_index = RetryIndex(context, jobs)
    own = (job for job in jobs if job.day == day and job.run_id in digests)
    counted = [job for job in own if not job.is_copy and not context.config(job).ignored]
    executions = [judge(context, job) for job in counted if job.is_execution]
    created = (runs[id_] for id_ in digests if runs[id_].created_at // DAY == day)
    return tabulate(
        Day(
            context,
            runs=[run for run in created if not context.rules.ignores_workflow(context.texts[run.workflow_id])],
            executions=[(judged, retry_index.result_for(judged)) for judged in executions],
            not_run=[job for job in counted if not job.is_execution],
            with_cache=jobs_with_cache(repository),
            digests=digests,
        )
    )
