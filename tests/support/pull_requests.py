"""Runs of pull requests, written in a line each. Times are minutes, as in `payloads`."""

from ingest.store import store
from tests.support import payloads

GPU_FILE, LINT_FILE = ".github/workflows/gpu.yml", ".github/workflows/lint.yml"
# Two GPUs, so half an hour is one GPU-hour.
ON_GPUS = {"labels": ["2-gpu-h100"], "runner_group_name": "Default", "runner_name": "box-1"}
_ENDINGS = {".": "success", "F": "failure", "C": "cancelled"}


def gpu(name, minutes, ending=".", after=0):
    """A job that is created `after` minutes into its attempt, and starts at once."""
    return name, minutes, ending, after, ON_GPUS


def cpu(name, minutes, ending=".", after=0):
    return name, minutes, ending, after, {}


def push(repository, at, *attempts, path=GPU_FILE, commit=None, branch=None, event="pull_request", **fields):
    """Each attempt is a list of jobs, and begins five hours after the one before. Returns the run."""
    head = {"head_sha": payloads.sha(at if commit is None else commit), "head_branch": branch or f"change-{at}"}
    run, jobs = payloads.run(at, path=path, event=event, **head), []
    for number, attempt in enumerate(attempts):
        run = payloads.rerun(run, at + 300 * number) if number else run
        for name, minutes, ending, after, machine in attempt:
            released = run | {"run_started_at": payloads.stamp(at + 300 * number + after)}
            jobs.append(payloads.job(released, name, [(f"Run {name}", _ENDINGS[ending], minutes)], 0, **machine))
    endings = {job[2] for job in attempts[-1]} if attempts else set()
    run |= {"conclusion": _ENDINGS[next((each for each in "FC" if each in endings), ".")], **fields}
    store(repository, [run], jobs)
    return run


def lint(repository, at, *endings, name="lint", minutes=3, path=LINT_FILE, **fields):
    """On the commit of the push at that time, with one attempt for each ending."""
    return push(repository, at, *([cpu(name, minutes, ending)] for ending in endings), path=path, **fields)


GPU_WORKFLOW = """\
on:
  pull_request:
jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - run: ruff check
  train:  # <b>slow</b>
    runs-on: 2-gpu-h100
    steps:
      - run: pytest
"""
CANCELLING = GPU_WORKFLOW.replace("jobs:", "concurrency: {group: '${{ github.ref }}', cancel-in-progress: true}\njobs:")


def failing_lint(repository, pushes=20, every=3):
    """Over ten days. `train` takes two GPU-hours whether or not `lint`, beside it, fails."""
    for number in range(pushes):
        ending = "." if number % every else "F"
        push(repository, number * 10 * payloads.DAY // pushes, [cpu("lint", 3, ending), gpu("train", 60)])


def fork(owner):
    """For a run. None is a deleted fork."""
    return {"head_repository": owner and {"id": 99, "full_name": f"{owner}/trainer"}}
