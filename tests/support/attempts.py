"""Storing one-job runs, for histories in which only the order of outcomes matters."""

from datetime import UTC, datetime, timedelta

from ingest.store import store
from tests.support import payloads
from tests.support.history import add_log

GPU = {"labels": ["self-hosted", "a100-4gpu"], "runner_group_name": "Default", "runner_name": "box-1"}
PULL = {"event": "pull_request", "head_branch": "feature"}
_CONCLUSIONS = {".": "success", "F": "failure", "C": "cancelled"}


def failed_test(name="test_a"):
    return f"FAILED tests/test_model.py::{name} - AssertionError: differs"


def attempts(repository, at, outcomes, *, log=None, run=None, **fields):
    """One run with an attempt every half hour for each of `outcomes`: . passes, F fails, C is cancelled."""
    run, jobs = payloads.run(at, **run or {}), []
    for index, outcome in enumerate(outcomes):
        run = payloads.rerun(run, at + 30 * index) if index else run
        job = payloads.job(run, **{"steps": [("Test", _CONCLUSIONS[outcome], 15)]} | fields)
        run |= {"conclusion": job["conclusion"]}
        store(repository, runs=[run], jobs=[job])
        if log and outcome == "F":
            add_log(repository, job, log, "##[error]Process completed with exit code 1.")
        jobs.append(job)
    return jobs


def series(repository, at, outcomes, *, every=60, run=None, **fields):
    """A run of one attempt for each of `outcomes`."""
    runs = [payloads.run(at + every * index, **run or {}) for index in range(len(outcomes))]
    jobs = [
        payloads.job(each, **{"steps": [("Test", _CONCLUSIONS[outcome], 15)]} | fields)
        for each, outcome in zip(runs, outcomes, strict=True)
    ]
    store(repository, runs=runs, jobs=jobs)
    return jobs


def unfinished(repository, minutes_ago, status="queued", *, run=None, **fields):
    at = (datetime.now(UTC) - payloads.START).total_seconds() / 60 - minutes_ago
    run = payloads.run(at, **{"status": "in_progress", "conclusion": None} | (run or {}))
    idle = {} if status == "in_progress" else {"runner_name": None, "runner_group_name": None}
    job = payloads.job(run, steps=(), wait=0, status=status, conclusion=None, completed_at=None, **fields | idle)
    store(repository, runs=[run], jobs=[job])
    return job


def day(number):
    """The date that many days after the start of the test histories."""
    return (payloads.START + timedelta(number)).date()
