"""Turning a day's judged jobs into the tables of `layout`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ciboard.rollups.blocks.layout import NEVER_SAMPLED, TABLES, Block, columns_from_rows
from ciboard.rollups.blocks.step_table import StepTable
from ciboard.rollups.changes import head_of
from ciboard.rollups.codes import CLASS_NAMES, UNKNOWN, Outcome, RestoreResult
from ciboard.rollups.judging.context import JobConfig, JobContext
from ciboard.rollups.judging.outcomes import Judged, start_of
from ciboard.rollups.judging.retries import RetryResult
from ingest.models import Job, LogState, Repository, Run
from ingest.store.names import intern, intern_children
from ingest.store.pulls import pull_requests_of
from ingest.sync.sampling import sample_rank

Row = dict[str, Any]

_DEFAULT_BRANCH_EVENTS = ("push", "schedule", "workflow_dispatch")


@dataclass(frozen=True)
class Day:
    """Some of a day's runs."""

    context: JobContext
    runs: list[Run]
    executions: list[tuple[Judged, RetryResult]]
    not_run: list[Job]
    with_cache: set[tuple[int, int]]  # by workflow and name
    digests: dict[int, int]


def tabulate(day: Day) -> Block:
    writer = _Writer(day)
    steps = StepTable(day.context, day.executions, [writer.job_id(judged) for judged, _ in day.executions])
    for position, (judged, retry_result) in enumerate(day.executions):
        writer.add_execution(judged, retry_result, steps, position)
    for job in day.not_run:
        writer.add_job_not_run(job)
    for run in day.runs:
        writer.add_run(run)
    writer.rows["digests"] = [{"run_id": id_, "digest": digest} for id_, digest in day.digests.items()]
    return {table: columns_from_rows(table, rows) for table, rows in writer.rows.items()} | {"steps": steps.columns}


def on_default_branch(repository: Repository, run: Run) -> bool:
    return not run.fork and run.branch == repository.default_branch and run.event in _DEFAULT_BRANCH_EVENTS


class _Writer:
    def __init__(self, day: Day) -> None:
        self._day, self._context = day, day.context
        self.rows: dict[str, list[Row]] = {table: [] for table in TABLES if table != "steps"}
        repository = day.context.repository
        configs = {judged.config: judged.run for judged, _ in day.executions}
        configs |= {day.context.config(job): day.context.runs[job.run_id] for job in day.not_run}
        self._ids = intern(repository, self._texts(list(configs)))
        self._job_ids = intern_children(repository, ((run.workflow_id, each.job) for each, run in configs.items()))
        self._pulls = pull_requests_of(repository, day.context.runs.values())
        self._of_run = {id_: self._run_columns(run) for id_, run in day.context.runs.items()}

    def job_id(self, judged: Judged) -> int:
        return self._job_ids[judged.run.workflow_id, judged.config.job]

    def add_run(self, run: Run) -> None:
        state = {"attempts": run.attempt, "finished": run.status == "completed"}
        ending = {"passed": run.conclusion == "success", "cancelled": run.conclusion == "cancelled"}
        self.rows["runs"].append(self._of_run[run.github_id] | state | ending)

    def add_job_not_run(self, job: Job) -> None:
        config = self._context.config(job)
        row = self._job_columns(job, config)
        if job.conclusion == "skipped":
            self._add_skip_cache(row, config, RestoreResult.HIT)
        # Other apps' check runs are listed among the jobs too; they ask for no runner.
        elif job.conclusion in ("cancelled", "failure") and (
            job.group_id or self._context.texts[job.labels_id] != "[]"
        ):
            waited = max(job.completed_at - job.created_at, 0) if job.completed_at and job.created_at else None
            self.rows["unstarted"].append(row | {"pool": self._ids[config.labels], "waited": _known(waited)})

    def add_execution(self, judged: Judged, retry_result: RetryResult, steps: StepTable, position: int) -> None:
        job, config, log, failure = judged.job, judged.config, judged.log, judged.failure
        base = self._job_columns(job, config)
        step_ids, has_cache = steps.ids[position], (judged.run.workflow_id, job.name_id) in self._day.with_cache
        is_read, is_awaited = job.log_state == LogState.READ, has_cache and job.log_state == LogState.UNREAD
        rank = NEVER_SAMPLED if not (is_read or is_awaited) else 1 + sample_rank(job.github_id) if has_cache else 0
        failed_step = step_ids[judged.failed_steps[0]] if judged.failed_steps else 0
        proof = retry_result.passed_by.get(judged.failed_steps[0]) if judged.failed_steps else None
        retry = retry_result.retry
        self.rows["executions"].append(
            {
                **base,
                "attempt": job.attempt,
                "duration": _known(judged.duration),
                "wait": _known(judged.wait),
                "outcome": int(judged.outcome),
                "labels": self._ids[config.labels],
                "self_hosted": config.self_hosted,
                "runner": job.runner_id,
                "definition": self._ids[_definition(config)],
                "gpu_model": self._ids[config.gpu.model or ""],
                "gpus_assumed": config.gpu.present and config.gpu.count is None,
                "price": _or_nan(config.hourly_price),
                "limit": _or_nan(judged.limit_minutes),
                "limit_source": int(judged.limit_source),
                "breach": judged.breach,
                "step_breach": judged.step_breach,
                "step_limit": _or_nan(judged.step_limit_minutes),
                "inferred": judged.inferred,
                "near_miss": judged.near_miss,
                "silent": _known(log.silent_seconds if log else None),
                "failed_step": failed_step,
                "failure_class": CLASS_NAMES.index(failure.failure_class) if failure else 0,
                "signature": self._ids[failure.signature] if failure else 0,
                "red": judged.red,
                "latest": retry_result.latest,
                "mirror": retry_result.mirror,
                "flake": proof is not None,
                "flake_known_at": (proof.completed_at or 0) if proof else 0,
                "flake_passed_id": proof.github_id if proof else 0,
                "passed_in_other_run": retry_result.passed_in_other_run,
                "retried_at": (retry.job.completed_at or retry.start) if retry else 0,
                "retry_passed": retry is not None and retry.outcome == Outcome.SUCCESS,
                "setup_seconds": steps.setup_seconds[position],
                "build_seconds": steps.build_seconds[position],
                "steps_timed": steps.are_timed[position],
                "annotated": bool(job.annotations),
                "log_read": log is not None,
                "sampled": is_read,
                "sample_rank": rank,
                "log_awaited": is_awaited,
                "cache_missed": log is not None and any(each.result in ("miss", "error") for each in log.restores),
                "step_count": len(step_ids),
            }
        )
        for test in failure.tests if failure else ():
            self.rows["failed_tests"].append(
                base | {"step": failed_step, "test": self._ids[test], "flake": proof is not None}
            )
        self._add_skip_cache(base, config, RestoreResult.MISS)
        if is_read:
            self._add_caches(base | {"sample_rank": rank, "unsampled": False}, judged, step_ids)

    def _add_caches(self, base: Row, judged: Judged, step_ids: list[int]) -> None:
        assert judged.log is not None
        for restore in judged.log.restores:
            self.rows["restores"].append(
                base
                | {
                    "step": step_ids[restore.step] if restore.step is not None and restore.step < len(step_ids) else 0,
                    "tool": self._ids[restore.tool],
                    "result": int(RestoreResult[restore.result.upper()]),
                    "size": _count(restore.size),
                    "prefix_match": restore.prefix_match,
                    "passed_seconds": _known(judged.duration if judged.outcome == Outcome.SUCCESS else None),
                }
            )
        for counter in judged.log.counters:
            counts = {"tool": self._ids[counter.tool], "hits": _count(counter.hits), "misses": _count(counter.misses)}
            self.rows["counters"].append(base | counts)

    def _add_skip_cache(self, base: Row, config: JobConfig, result: RestoreResult) -> None:
        if config.skip_cache:
            unknown = {"step": 0, "size": UNKNOWN, "prefix_match": False, "passed_seconds": UNKNOWN}
            known = {"tool": self._ids[config.skip_cache], "result": int(result), "sample_rank": 0, "unsampled": False}
            self.rows["restores"].append(base | unknown | known)

    def _texts(self, configs: list[JobConfig]) -> Iterator[str]:
        for run in self._context.runs.values():
            yield from (run.event, run.commit, head_of(run), "" if run.fork else run.branch)
        for config in configs:
            yield from (config.pool, config.labels, config.gpu.model or "", config.skip_cache or "")
            yield _definition(config)
        for judged, _ in self._day.executions:
            if judged.failure:
                yield from (judged.failure.signature, *judged.failure.tests)
            if judged.log:
                yield from (restore.tool for restore in judged.log.restores)
                yield from (counter.tool for counter in judged.log.counters)

    def _run_columns(self, run: Run) -> Row:
        return {
            "run_id": run.github_id,
            "run_created": run.created_at,
            "workflow": run.workflow_id,
            "event": self._ids[run.event],
            "branch": 0 if run.fork else self._ids[run.branch],
            "head": self._ids[head_of(run)],
            "pull_request": self._pulls.get(run.github_id, 0),
            "commit": self._ids[run.commit],
            "on_default_branch": on_default_branch(self._context.repository, run),
        }

    def _job_columns(self, job: Job, config: JobConfig) -> Row:
        run = self._context.runs[job.run_id]
        return {
            **self._of_run[job.run_id],
            "id": job.github_id,
            "start": start_of(job, run),
            "job": self._job_ids[run.workflow_id, config.job],
            "pool": self._ids[config.pool],
            "gpus": min(config.gpu.count or 1, 0xFFFF) if config.gpu.present else 0,
        }


def _definition(config: JobConfig) -> str:
    return f"{config.spec.file}#{config.spec.key}" if config.spec and config.spec.key else ""


def _known(seconds: int | None) -> int:
    return UNKNOWN if seconds is None else min(seconds, 2**31 - 1)


def _count(number: int | None) -> int:
    """A log can print any number."""
    return UNKNOWN if number is None else min(number, 2**48)


def _or_nan(number: float | None) -> float:
    return math.nan if number is None else number
