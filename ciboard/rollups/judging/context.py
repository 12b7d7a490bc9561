"""What a job's own record does not say: its definition, its pool and its GPUs."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ingest.models import Job, JobHints, Repository, Run
from ingest.models.steps import step_identities, unpack_steps
from ingest.store.active_rules import rules_in_force
from ingest.store.definitions import Definitions
from ingest.store.names import texts_of
from ingest.workflows import (
    Gpu,
    JobIndex,
    JobSpec,
    detect_gpu,
    is_self_hosted,
    pool_labels,
    pool_name,
    runner_ceiling_minutes,
)


@dataclass(frozen=True, eq=False)
class JobConfig:
    """What is the same for all jobs of one name, workflow version and pool. Compared by identity."""

    workflow: str
    job: str
    shown_name: str  # GitHub's, before any rename
    ignored: bool
    spec: JobSpec | None
    pool: str
    labels: str  # the pool less its group
    self_hosted: bool
    gpu: Gpu
    has_gpu_rule: bool  # one for the job, not for its runner
    ceiling_minutes: float
    hourly_price: float | None
    # The name of the cache that this job fills, where a rule says that its being skipped is a hit.
    skip_cache: str | None


class _Runner(NamedTuple):
    """Jobs that ask for equal ones share a `JobConfig`."""

    labels: tuple[str, ...]  # less what changes from run to run
    group_id: int
    rules: tuple[bool, ...]  # which runner rules cover it: they see the labels whole


class JobContext:
    """Loads the given jobs' names and definitions in a few queries, and works out each distinct case once."""

    def __init__(self, repository: Repository, runs: Collection[Run], jobs: Collection[Job]) -> None:
        self.repository = repository
        # With prices, whoever caused the rebuild: blocks are stored for all readers.
        self.rules = rules_in_force().for_repository(repository.full_name)
        self.runs = {run.github_id: run for run in runs}
        self.definitions = Definitions(repository, runs)
        hints = list(JobHints.objects.filter(repository=repository, gpu_count__gt=0))
        ids = {id_ for job in jobs for id_ in (job.name_id, job.labels_id, job.group_id)}
        ids.update(unpack_steps(b"".join(job.steps for job in jobs))["name"].tolist())
        self.texts = texts_of([*ids, *(run.workflow_id for run in runs), *(hint.pool_id for hint in hints)])
        self._seen_gpus = {
            (hint.workflow_id, hint.name_id, self.texts[hint.pool_id]): (hint.gpu_name, hint.gpu_count)
            for hint in hints
        }
        self._runners: dict[tuple[int, int, int | None], _Runner] = {}
        self._configs: dict[tuple[JobIndex | None, int, int, _Runner], JobConfig] = {}

    def config(self, job: Job) -> JobConfig:
        run, runner = self.runs[job.run_id], self._runner(job)
        key = self.definitions.index(run, job.attempt), run.workflow_id, job.name_id, runner
        if (config := self._configs.get(key)) is None:
            config = self._configs[key] = self._work_out(job, run, key[0], runner.labels)
        return config

    def step_names(self, name_ids: Iterable[int]) -> list[str]:
        return step_identities(self.texts[id_] for id_ in name_ids)

    def _runner(self, job: Job) -> _Runner:
        text = self.texts[job.labels_id]
        # A run's id is taken out of its own jobs' labels, and not out of another run's.
        key = job.labels_id, job.group_id, job.run_id if str(job.run_id) in text else None
        if (runner := self._runners.get(key)) is None:
            asked, group = json.loads(text), self.texts[job.group_id] or None
            covering = tuple(rule.covers(asked, group) for rule in self.rules.runners)
            runner = self._runners[key] = _Runner(pool_labels(asked, job.run_id), job.group_id, covering)
        return runner

    def _work_out(self, job: Job, run: Run, index: JobIndex | None, labels: tuple[str, ...]) -> JobConfig:
        workflow, name = self.texts[run.workflow_id], self.texts[job.name_id]
        asked, group = json.loads(self.texts[job.labels_id]), self.texts[job.group_id] or None
        spec = index.match(name, asked) if index else None
        pool = pool_name(asked, group, job.run_id)
        detected = detect_gpu(labels, group, spec, self._seen_gpus.get((run.workflow_id, job.name_id, pool)))
        return JobConfig(
            workflow=workflow,
            job=self.rules.rename(workflow, name),
            shown_name=name,
            ignored=self.rules.ignores_workflow(workflow) or self.rules.ignores_job(workflow, name),
            spec=spec,
            pool=pool,
            labels=pool_name(asked, None, job.run_id),
            self_hosted=is_self_hosted(labels, group),
            gpu=self.rules.gpu(detected, asked, group, workflow, name),
            has_gpu_rule=self.rules.sets_gpus_of(workflow, name),
            ceiling_minutes=runner_ceiling_minutes(labels, group),
            hourly_price=self.rules.hourly_price(asked, group, workflow, name),
            skip_cache=self.rules.skip_cache(workflow, name),
        )
