"""The billed requests of live runs with webhooks and by polling alone, and a delivery's time in a large run."""

import argparse
import hashlib
import hmac
import json
import os
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from statistics import median

import requests

from benchmarks import dashboard, scratch
from benchmarks.history import Payload
from benchmarks.standin import NAME
from tests.support import payloads
from tests.support.github import TOKEN, GitHub

_SECRET = "only-for-benchmarks"
_JOBS, _FAILING = 4, 0.1
# For the last follow-ups by polling.
_SETTLING_SECONDS = 300
_LARGE_RUN = 770


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=60)
    parser.add_argument("--minutes", type=float, default=6, help="over which they begin; each takes up to 5")
    parser.add_argument("--lost", type=float, default=0.01, help="the share of deliveries that never arrive")
    scratch.add_checkout_argument(parser)
    parser.set_defaults(home=None, database_url=None)
    arguments = parser.parse_args()
    with scratch.installation(arguments), ExitStack() as stack:
        (polled, polling), (hooked, board) = (stack.enter_context(_following()) for _ in range(2))
        dice, sent = random.Random(1), 0
        for at, run, job in sorted(_events(arguments.runs, arguments.minutes), key=lambda event: event[0]):
            time.sleep(max(at - _now(), 0) * 60)
            for github in (polled, hooked):
                hosted = github.repositories[0]
                hosted.add(*((hosted.runs[run["id"]], job) if job else (run,)))
            if dice.random() >= arguments.lost:
                sent += 1
                _deliver(board, job or run)
        time.sleep(_SETTLING_SECONDS)

        held = [each.table("summary")["executions"] for each in (polling, board)]
        if held != [arguments.runs * _JOBS] * 2:
            sys.exit(f"Of {arguments.runs * _JOBS} executions, polling found {held[0]} and webhooks {held[1]}.")
        alone, beside = (len(github.billed()) - len(github.billed("/logs")) for github in (polled, hooked))
        print(f"Billed, logs aside: {alone} by polling alone, {beside} with {sent} deliveries: {beside / alone:.2f}")
        _time_large_run(board)


@contextmanager
def _following() -> Iterator[tuple[GitHub, dashboard.Dashboard]]:
    with GitHub() as github, tempfile.TemporaryDirectory() as home:
        github.repository(NAME)
        shutil.copytree(os.environ["CIBOARD_HOME"], home, dirs_exist_ok=True)  # whose tables are made
        variables = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN, "GITHUB_WEBHOOK_SECRET": _SECRET}
        with dashboard.up(CIBOARD_HOME=home, **variables) as board:
            while board.table("summary")["coverage"]["state"] != "current":
                time.sleep(0.5)
            github.requests.clear()
            yield github, board


def _now() -> float:
    """In the minutes of `payloads`."""
    return float(time.time() - payloads.START.timestamp()) / 60


def _events(runs: int, minutes: float) -> Iterator[tuple[float, Payload, Payload | None]]:
    """Each change of a run or of one of its jobs, with its time. Three runs share a commit."""
    dice, first = random.Random(0), _now()
    unfinished: Payload = {"conclusion": None, "completed_at": None, "steps": []}
    for number in range(runs):
        at = first + minutes * number / runs
        run = payloads.run(at, head_sha=payloads.sha(number // 3), head_branch=f"change-{number // 3}")
        yield at, run | {"status": "queued", "conclusion": None, "updated_at": payloads.stamp(at)}, None
        yield (
            at + 0.1,
            run | {"status": "in_progress", "conclusion": None, "updated_at": payloads.stamp(at + 0.1)},
            None,
        )
        end, conclusion = at, "success"
        for leg in range(_JOBS):
            wait, length = dice.uniform(0.1, 1), dice.uniform(1, 4)
            result = "failure" if dice.random() < _FAILING else "success"
            job = payloads.job(run, f"test ({leg})", [("Test", result, length)], wait)
            yield at, run, job | unfinished | {"status": "queued", "started_at": job["created_at"], "runner_name": None}
            yield at + wait, run, job | unfinished | {"status": "in_progress"}
            yield at + wait + length, run, job
            end, conclusion = max(end, at + wait + length), min(conclusion, result)
        yield end + 0.02, run | {"conclusion": conclusion, "updated_at": payloads.stamp(end + 0.02)}, None


def _deliver(board: dashboard.Dashboard, subject: Payload) -> float:
    """Returns the seconds that it took."""
    event = "workflow_job" if "run_id" in subject else "workflow_run"
    body = json.dumps({event: subject, "repository": {"id": 1}}).encode()
    signature = "sha256=" + hmac.new(_SECRET.encode(), body, hashlib.sha256).hexdigest()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": signature, "Content-Type": "application/json"}
    response = requests.post(f"{board.url}/webhooks/github", body, headers=headers, timeout=dashboard.PATIENCE)
    response.raise_for_status()
    return response.elapsed.total_seconds()


def _time_large_run(board: dashboard.Dashboard) -> None:
    run = payloads.run(_now() - 20, status="in_progress", conclusion=None)
    _deliver(board, run)
    seconds = [_deliver(board, payloads.job(run, f"leg {leg}")) for leg in range(_LARGE_RUN)]
    first, last = (1000 * median(part) for part in (seconds[:100], seconds[-100:]))
    print(f"A run of {_LARGE_RUN} jobs: the slowest delivery took {max(seconds):.2f} s")
    print(f"The median was {first:.0f} ms for the first 100, and {last:.0f} ms for the last")


if __name__ == "__main__":
    main()
