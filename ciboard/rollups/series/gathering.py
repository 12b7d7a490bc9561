"""Reading each workflow's history of names out of the blocks."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.blocks.pieces import Pieces
from ciboard.rollups.blocks.reading import load_day
from ciboard.rollups.codes import Outcome, StepResult
from ciboard.rollups.judging.step_kinds import StepKind, step_kind
from ciboard.rollups.models import Rollup
from ciboard.rollups.series.history import Named, Sample, WorkflowHistory
from ciboard.rollups.series.names import shape
from ciboard.rollups.table import Table
from ciboard.stats.grouped_rows import GroupedRows, marked
from ciboard.stats.groups import Groups
from ingest.models import Repository
from ingest.store.names import texts_of

# Only the newest days that hold this many are read. Older names stay in the series that they were in.
_MOST_EXECUTIONS = 2_000_000
_PASSES_TIMED = 5
_PRESENCE = ("workflow", "job", "run_id", "run_created", "event", "on_default_branch")

# Whether an execution passed, and the ids of the steps that it ran.
_Steps = tuple[bool, list[int]]


def workflow_histories(repository: Repository) -> Iterator[WorkflowHistory]:
    days: list[dict[str, Column]] = []
    early: dict[int, _Steps] = {}
    late: dict[int, _Steps] = {}
    unfinished: list[int] = []
    for block in _newest_blocks(repository):
        runs, executions = Table("runs", block), Table("executions", block)
        unfinished += runs["run_id"][~runs["finished"]].tolist()
        days += _appearances(executions, Table("unstarted", block))
        for job, steps in _steps_of_each_job(executions).items():
            # A pass shows all the steps, so it is preferred to a failure of any day.
            if job not in late or steps[0] > late[job][0]:
                late[job] = steps
            if job not in early or steps[0] >= early[job][0]:
                early[job] = steps
    if not days:
        return
    rows = {name: np.concatenate([day[name] for day in days]) for name in days[0]}
    rows["finished"] = ~np.isin(rows["run_id"], unfinished)
    order = np.lexsort((rows["run_id"], rows["run_created"]))
    step_ids = (id_ for samples in (early, late) for _, ids in samples.values() for id_ in ids)
    texts = texts_of(
        [*(id_ for name in ("workflow", "job", "event") for id_ in np.unique(rows[name]).tolist()), *step_ids]
    )
    workflows = Groups(rows["workflow"])
    by_workflow = GroupedRows(workflows, order)
    for at, workflow in enumerate(workflows.keys):
        own = {name: column[by_workflow.of(at)] for name, column in rows.items()}
        yield _history(texts[workflow], own, early, late, texts)


def _newest_blocks(repository: Repository) -> Iterator[Pieces]:
    left = _MOST_EXECUTIONS
    for day in list(Rollup.heads.filter(repository=repository).order_by("-day").values_list("day", flat=True)):
        block = load_day(repository, day)
        left -= block.starts("executions")[-1]
        yield block
        if left <= 0:
            return


def _appearances(ran: Table, waited: Table) -> list[dict[str, Column]]:
    """A job that never got a runner was in its run all the same."""
    nothing = np.zeros(len(waited), np.int32)
    of_executions = {
        "labels": ran["labels"],
        "definition": ran["definition"],
        "passed_seconds": np.where(ran["outcome"] == Outcome.SUCCESS, ran["duration"], -1),
    }
    of_unstarted = {"labels": waited["pool"], "definition": nothing, "passed_seconds": nothing - 1}
    return [
        {name: table[name] for name in _PRESENCE} | more
        for table, more in ((ran, of_executions), (waited, of_unstarted))
    ]


def _steps_of_each_job(table: Table) -> dict[int, _Steps]:
    """Of its last pass that day, or else its last execution."""
    jobs, passed = table.groups("job"), table["outcome"] == Outcome.SUCCESS
    last_pass = jobs.last_row(passed)
    chosen = table.where(marked(np.where(last_pass >= 0, last_pass, jobs.last_row()), len(table)))
    steps, ids = chosen.steps("step", "result"), defaultdict(list)
    ran = steps["result"] != StepResult.UNCOUNTED
    for owner, step in zip(chosen.step_owners()[ran].tolist(), steps["step"][ran].tolist(), strict=True):
        ids[owner].append(step)
    outcomes = zip(chosen["job"].tolist(), chosen["outcome"].tolist(), strict=True)
    return {job: (outcome == Outcome.SUCCESS, ids[at]) for at, (job, outcome) in enumerate(outcomes)}


def _history(
    path: str, rows: dict[str, Column], early: dict[int, _Steps], late: dict[int, _Steps], texts: dict[int, str]
) -> WorkflowHistory:
    """The rows are in the order of their runs."""
    begins_run = np.concatenate([[True], rows["run_id"][1:] != rows["run_id"][:-1]])
    run = np.cumsum(begins_run) - 1
    jobs = Groups(rows["job"])
    by_job = GroupedRows(jobs, np.arange(len(run)))

    def sample(steps: _Steps | None, seconds: Column) -> Sample:
        passed, ids = steps or (False, [])
        work = frozenset(shape(texts[id_]) for id_ in ids if step_kind(texts[id_]) is not StepKind.SETUP)
        return Sample(work, passed, float(np.median(seconds)) if len(seconds) else None)

    names = []
    for at, job in enumerate(jobs.keys):
        own = by_job.of(at)
        seconds, definitions = rows["passed_seconds"][own], rows["definition"][own]
        seconds, definitions = seconds[seconds >= 0], definitions[definitions > 0]
        labels, counts = np.unique(rows["labels"][own], return_counts=True)
        names.append(
            Named(
                job,
                texts[job],
                _as_bits(run[own]),
                sample(early.get(job), seconds[:_PASSES_TIMED]),
                sample(late.get(job), seconds[-_PASSES_TIMED:]),
                labels=int(labels[counts.argmax()]),
                definition=int(definitions[-1]) if len(definitions) else 0,
            )
        )
    created = rows["run_created"][begins_run].tolist()
    on_default_branch, finished = (_as_bits(run[rows[name]]) for name in ("on_default_branch", "finished"))
    by_event = {texts[id_]: _as_bits(run[rows["event"] == id_]) for id_ in np.unique(rows["event"]).tolist()}
    return WorkflowHistory(path, created, on_default_branch, finished, by_event, names)


def _as_bits(runs: Column) -> int:
    bits = marked(runs, int(runs.max(initial=0)) + 1)
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")
