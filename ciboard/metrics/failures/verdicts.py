"""A verdict on a failed job, run or commit, for bots that decide on re-runs."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ciboard.metrics.executions.commit_runs import commit_starts_with
from ciboard.metrics.failures.hindsight import RERUN_DAYS, Hindsight, Since
from ciboard.metrics.failures.precedents import HISTORY_DAYS, Opinion, Precedents, VerdictName
from ciboard.metrics.failures.widespread import OtherFailure
from ciboard.rollups.codes import FAILED, PASSED
from ciboard.rollups.judging.context import JobContext
from ciboard.rollups.judging.retries import same_code
from ciboard.rollups.table import Row
from ciboard.rollups.window import Filters, Naming, Window
from ciboard.text.names import with_short_commits
from ingest.base import clock
from ingest.base.clock import HOUR, to_date
from ingest.models import Job, LogState, Repository, Run
from ingest.store import bulk
from ingest.store.records import jobs_of_runs, runs_by_id

_LEAST_EXCUSABLE_FIRST = ("new", "unknown", "broken_on_default_branch", "timeout", "known_flaky", "infrastructure")
# The token may never be allowed to read annotations, so wait only this long for them.
_ANNOTATIONS_SECONDS = 300


@dataclass(frozen=True)
class JobVerdict:
    """`verdict` is null for a job that has not failed. While `pending`, something is still to be read: ask again.

    Of `reruns` after similar failures, `reruns_passed` passed. A `mirror` only reports another job's failure.
    The verdict is that of the time, but `rerun_advised` holds now: it is false once something has happened `since`.
    `own_fault` says whether the change caused it, and is null where that is unknown. It too is of the time.
    `failed_elsewhere` has the other changes on which the job was failing in the same way; three make it `widespread`.
    """

    id: int
    run_id: int
    workflow: str | None
    job: str | None
    verdict: VerdictName | None
    own_fault: bool | None
    widespread: bool | None
    pending: bool
    rerun_advised: bool
    evidence: list[str]
    reruns: int
    reruns_passed: int
    mirror: bool
    since: Since | None
    failed_elsewhere: list[OtherFailure]


@dataclass(frozen=True)
class Verdict:
    """Of a run or commit: the most serious among its `jobs`, which are the failures not since re-run.

    `verdict` is null where nothing has failed. A re-run is advised only if it is for every job, and nothing is pending.
    `own_fault` is true if it is for any job, and false if it is for all; `widespread` is true if it is for all.
    `since` and `failed_elsewhere` are those of the first job.
    """

    commit: str
    run_ids: list[int]
    verdict: VerdictName | None
    own_fault: bool | None
    widespread: bool | None
    pending: bool
    rerun_advised: bool
    evidence: list[str]
    reruns: int
    reruns_passed: int
    since: Since | None
    failed_elsewhere: list[OtherFailure]
    jobs: list[JobVerdict]


def job_verdict(repository: Repository, job_id: int) -> JobVerdict | None:
    """A copy that "Re-run failed jobs" listed gets the verdict of the job that ran."""
    job = Job.objects.filter(repository=repository, github_id=job_id).first()
    return _verdicts_by_id(repository, [job])[job_id] if job else None


def job_verdicts(repository: Repository, job_ids: Iterable[int]) -> dict[int, JobVerdict]:
    """What `job_verdict` gives for each, by the id asked for; an id of no job is left out.

    The way to judge many: the history is read once for all, so ask for a whole page's failures in one call.
    """
    jobs = Job.objects.filter(repository=repository, github_id__in=bulk.among(job_ids))
    return _verdicts_by_id(repository, list(jobs))


def run_verdict(repository: Repository, run_id: int) -> Verdict | None:
    run = Run.objects.filter(repository=repository, github_id=run_id).first()
    return _combined(repository, [run]) if run else None


def commit_verdict(repository: Repository, sha: str) -> Verdict | None:
    """Over the newest run of each workflow, branch and event. `sha` may be a unique prefix of seven or more digits."""
    runs = list(Run.objects.filter(commit_starts_with(sha), repository=repository).order_by("created_at", "github_id"))
    if len({run.commit for run in runs}) != 1:
        return None
    ran = [run for run in runs if run.conclusion != "skipped"] or runs
    return _combined(repository, list({same_code(run): run for run in ran}.values()))


def own_fault_now(verdict: Verdict | JobVerdict) -> bool | None:
    """A verdict is of its time. What looked like a flake then, and has stayed red, excuses nothing."""
    is_refuted = verdict.verdict == "known_flaky" and verdict.since and verdict.since.kind == "stayed_red"
    return None if is_refuted and not verdict.widespread else verdict.own_fault


def _verdicts_by_id(repository: Repository, asked: list[Job]) -> dict[int, JobVerdict]:
    originals = {job.github_id: _original(job) for job in asked}
    runs = runs_by_id(repository, {job.run_id for job in asked})
    jobs = [job for job in originals.values() if job.run_id in runs]
    judged = {each.id: each for each in _judge(JobContext(repository, runs.values(), jobs), jobs)} if jobs else {}
    return {id_: judged.get(job.github_id) or _without_run(job) for id_, job in originals.items()}


def _original(job: Job) -> Job:
    if not job.is_copy:
        return job
    alike = Job.objects.filter(repository_id=job.repository_id, run_id=job.run_id, name_id=job.name_id, is_copy=False)
    return alike.filter(attempt__lt=job.attempt).order_by("attempt", "github_id").last() or job


def _without_run(job: Job) -> JobVerdict:
    opinion = Opinion(None if job.conclusion in PASSED else "unknown", ["Its run is not read yet."], pending=True)
    return _job_verdict(job, None, None, opinion)


def _combined(repository: Repository, runs: list[Run]) -> Verdict:
    records = [job for job in jobs_of_runs(repository, {run.github_id for run in runs}) if not job.is_copy]
    newest: dict[tuple[int, int], int] = {}
    for job in records:
        newest[job.run_id, job.name_id] = max(job.attempt, newest.get((job.run_id, job.name_id), 0))
    latest = [job for job in records if job.attempt == newest[job.run_id, job.name_id]]
    troubled = [job for job in latest if job.status == "completed" and job.conclusion not in PASSED]
    context = JobContext(repository, runs, troubled)
    troubled = [job for job in troubled if not context.config(job).ignored]
    counted = [run for run in runs if not context.rules.ignores_workflow(context.texts[run.workflow_id])]

    jobs = [job for job in _judge(context, troubled) if job.verdict]
    jobs.sort(key=lambda job: (job.mirror, *_severity(job), not (job.since and job.since.kind == "stayed_red"), job.id))
    opinions = [
        Opinion(
            job.verdict,
            [f"{with_short_commits(job.job or '')}: {job.evidence[0]}", *job.evidence[1:]],
            job.rerun_advised,
            job.reruns,
            job.reruns_passed,
            job.pending,
            job.own_fault,
            job.widespread,
            job.failed_elsewhere,
        )
        for job in jobs
        if not job.mirror
    ]
    explained = {job.run_id for job in jobs if not job.mirror}
    waits = [run for run in counted if _is_unsettled(run, latest)]
    for run in counted:
        if run.conclusion in FAILED and run.github_id not in explained:
            opinions.append(Opinion("unknown", [f"Run {run.github_id} failed, but no job is known that says why."]))
    pending = bool(waits) or any(opinion.pending for opinion in opinions)
    deciding = min(opinions, key=_severity, default=Opinion(None, ["Nothing has failed."]))
    return Verdict(
        commit=runs[0].commit,
        run_ids=sorted(run.github_id for run in runs),
        verdict=deciding.verdict,
        own_fault=_settled_by(True, [opinion.own_fault for opinion in opinions]),
        widespread=_settled_by(False, [opinion.widespread for opinion in opinions]),
        pending=pending,
        rerun_advised=bool(opinions) and not pending and all(opinion.rerun_advised for opinion in opinions),
        evidence=[*deciding.evidence, *(f"Run {run.github_id} is unfinished, or not fully read." for run in waits)],
        reruns=deciding.reruns,
        reruns_passed=deciding.reruns_passed,
        since=jobs[0].since if explained and deciding is opinions[0] else None,
        failed_elsewhere=deciding.failed_elsewhere,
        jobs=jobs,
    )


def _severity(opinion: Opinion | JobVerdict) -> tuple[int, bool, bool]:
    return _LEAST_EXCUSABLE_FIRST.index(opinion.verdict or "unknown"), opinion.own_fault is False, opinion.rerun_advised


def _settled_by(value: bool, answers: list[bool | None]) -> bool | None:
    """`value` if any answer is that, its opposite if all are, and otherwise unknown."""
    if value in answers:
        return value
    return None if None in answers or not answers else not value


def _is_unsettled(run: Run, latest: list[Job]) -> bool:
    own = [job for job in latest if job.run_id == run.github_id and job.attempt >= run.attempt]
    if run.status != "completed" or (run.conclusion in ("failure", "timed_out") and not own):
        return True
    # GitHub leaves some jobs of a finished run unfinished for ever.
    return clock.now() - run.updated_at < HOUR and any(job.status != "completed" for job in own)


def _judge(context: JobContext, jobs: list[Job]) -> list[JobVerdict]:
    suspects = [job for job in jobs if job.is_execution and job.conclusion not in PASSED]
    rows: dict[int, Row] = {}
    precedents = hindsight = None
    if suspects:
        days = [day for job in suspects for day in _days_of(job, context.runs[job.run_id])]
        last = max(*days, min(max(days) + RERUN_DAYS, clock.now() // clock.DAY))
        window = Window(context.repository, Filters(to_date(min(days) - HISTORY_DAYS), to_date(last)), Naming.NEWEST)
        positions = np.flatnonzero(np.isin(window.executions["id"], [job.github_id for job in suspects]))
        rows = {row["id"]: row for row in window.executions.rows(positions)}
        window.texts(row[column] for row in rows.values() for column in ("failed_step", "signature"))
        series = [row["job"] for row in rows.values()]
        precedents, hindsight = Precedents(window, series), Hindsight(window, context, series)
    verdicts = []
    for job in jobs:
        row, config = rows.get(job.github_id), context.config(job)
        opinion, since = _without_history(job, row, ignored=config.ignored), None
        if opinion is None:
            assert row is not None
            assert precedents is not None
            assert hindsight is not None
            opinion, since = hindsight.review(job, row, precedents.judge(row, clock.now()))
        verdicts.append(
            _job_verdict(job, config.workflow, config.job, opinion, since, mirror=bool(row and row["mirror"]))
        )
    return verdicts


def _days_of(job: Job, run: Run) -> tuple[int, int]:
    first = job.day or run.created_at // clock.DAY
    return first, max(first, (job.completed_at or 0) // clock.DAY)


def _without_history(job: Job, row: Row | None, *, ignored: bool) -> Opinion | None:
    """The opinion where earlier failures do not matter. None for a failure whose evidence is complete."""
    if job.status != "completed":
        return Opinion(None, ["It has not finished."], pending=True)
    if job.conclusion in PASSED or (not job.is_execution and job.conclusion not in FAILED):
        return Opinion(None, ["It did not fail."])
    if not job.is_execution:
        return Opinion("unknown", ["It failed without running on a runner."])
    if ignored:
        return Opinion("unknown", ["The rules file says to ignore this job."])
    if row is None or (job.log_state == LogState.READ and not row["log_read"]):
        return Opinion("unknown", ["Its figures are not calculated yet."], pending=True)
    if row["mirror"]:
        return None
    just_ended = clock.now() - (job.completed_at or 0) < _ANNOTATIONS_SECONDS
    if job.annotations is None and just_ended and not row["failure_class"]:
        return Opinion("unknown", ["Its annotations, which show whether it timed out, are not read yet."], pending=True)
    if not row["red"]:
        return Opinion(None, ["It was cancelled before any step had failed."])
    if job.conclusion == "failure" and job.log_state == LogState.UNREAD and not row["failure_class"]:
        return Opinion("unknown", ["Its log is not read yet."], pending=True)
    return None


def _job_verdict(
    job: Job,
    workflow: str | None,
    name: str | None,
    opinion: Opinion,
    since: Since | None = None,
    *,
    mirror: bool = False,
) -> JobVerdict:
    return JobVerdict(job.github_id, job.run_id, workflow, name, mirror=mirror, since=since, **vars(opinion))
