"""Where each job is defined, why it counts as a GPU job or not, and which jobs are legs of one matrix."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ciboard.metrics.durations.percentiles import JobDuration, durations
from ciboard.rollups.judging.context import JobConfig, JobContext
from ciboard.rollups.window import Window
from ingest.models import Job, Repository
from ingest.store import bulk
from ingest.store.records import runs_by_id


@dataclass(frozen=True)
class JobFacts:
    """By the job's newest execution. `file` and `line` are null where its definition could not be read."""

    workflow: str
    job: str
    gpu: bool
    gpu_model: str | None
    gpu_count: int | None
    evidence: list[str]
    pool: str
    file: str | None
    line: int | None


def job_facts(window: Window) -> list[JobFacts]:
    """GPU jobs first, then by name."""
    executions = window.executions
    jobs = executions.groups("job")
    newest, names = executions["id"][jobs.last_row()].tolist(), window.job_names(jobs.keys)
    configs = configs_of(window.repository, newest)
    rows = [
        replace(facts_of(configs[id_]), job=names[job].job)
        for job, id_ in zip(jobs.keys, newest, strict=True)
        if id_ in configs
    ]
    return sorted(rows, key=lambda row: (not row.gpu, row.workflow, row.job))


def facts_of(config: JobConfig) -> JobFacts:
    gpu, spec = config.gpu, config.spec
    file, line = (spec.file, spec.line) if spec and spec.line else (None, None)
    return JobFacts(
        config.workflow, config.job, gpu.present, gpu.model, gpu.count, list(gpu.evidence), config.pool, file, line
    )


def configs_of(repository: Repository, job_ids: Iterable[int]) -> dict[int, JobConfig]:
    """By GitHub's job id, in a few queries."""
    fields = ("github_id", "run_id", "attempt", "name_id", "labels_id", "group_id")
    rows = Job.objects.filter(repository=repository, github_id__in=bulk.among(job_ids)).values(*fields)
    # Steps and logs play no part in a `JobConfig`, and are most of a row.
    jobs = [Job(**row, steps=b"") for row in rows]
    if not jobs:
        return {}
    context = JobContext(repository, runs_by_id(repository, {job.run_id for job in jobs}).values(), jobs)
    context.definitions.load_own_files(context.runs.values())
    return {job.github_id: context.config(job) for job in jobs if job.run_id in context.runs}


def matrix_legs(window: Window, workflow: str, job: str) -> list[JobDuration]:
    """The job and its sibling legs, by name; empty if it has none. Without the workflow file, legs are told by name."""
    window = window.changed(workflow=workflow, job=None, series=None)
    executions = window.executions
    jobs = executions.groups("job")
    defined = jobs.last_row(executions["definition"] > 0)
    definitions = np.where(defined >= 0, executions["definition"][defined], 0).tolist()
    texts = {id_: name.job for id_, name in window.job_names(jobs.keys).items()}
    families = {
        texts[id_]: definition or texts[id_].partition(" (")[0]
        for id_, definition in zip(jobs.keys, definitions, strict=True)
    }
    legs = {name for name, family in families.items() if family == families.get(job)}
    if len(legs) < 2:
        return []
    return sorted((row for row in durations(window) if row.job in legs), key=lambda row: row.job)


def with_legs(window: Window) -> Window:
    """Widens a window of one job to the jobs that share its definition, and so its limit."""
    own, wide = window.executions, window.changed(job=None, series=None)
    table = wide.executions
    legs = np.isin(table["definition"], np.unique(own["definition"][own["definition"] > 0]))
    return wide.narrowed(np.isin(table["job"], np.union1d(table["job"][legs], own["job"])))
