"""What is read first, and how well the rest is foretold."""

import time
from types import SimpleNamespace

import pytest

from ingest.base.clock import HOUR
from ingest.github import Allowance, Need, RateLimiter, rate_limiter
from ingest.models import Budget, Job, Run
from ingest.sync import add_repository
from ingest.sync.coverage import coverage_of
from ingest.sync.fetcher import fetch
from tests.support import payloads
from tests.support.github_repository import PLAIN_WORKFLOW
from tests.support.syncing import NAME, add_idle_runs, ago, stored

LINT, TRAIN = ".github/workflows/lint.yml", ".github/workflows/train.yml"
IN_CONTAINER = "on: push\njobs:\n  test:\n    runs-on: big\n    container: {image: cuda, options: --gpus all}\n"


def add(hosted, at, path, labels, legs=1, result="success"):
    run = payloads.run(at, path=path, conclusion=result, head_sha=payloads.sha(int(at) // 600))
    steps = [("Test", result, 5)]
    hosted.add(run, *(payloads.job(run, f"test ({leg})", steps, labels=labels) for leg in range(legs)))
    return run["id"]


@pytest.mark.parametrize(("label", "file"), [("gpu-h100", PLAIN_WORKFLOW), ("big", IN_CONTAINER)])
def test_a_month_of_gpu_runs_comes_before_the_other_runs_of_yesterday(github, hosted, label, file):
    hosted.files = {LINT: PLAIN_WORKFLOW, TRAIN: file + "    steps: [run: pytest]\n" * (file is IN_CONTAINER)}
    for index in range(300):
        add(hosted, ago(days=1, minutes=index), LINT, ["ubuntu-latest"])
    on_gpus = {add(hosted, ago(days=days), TRAIN, [label]) for days in range(2, 29)}
    github.limit(300)
    add_repository(NAME)
    fetch(seconds=600)
    read = set(Job.objects.values_list("run_id", flat=True))
    assert on_gpus <= read
    assert len(read) < 250


@pytest.mark.parametrize("has_graphql", [True, False])
def test_the_requests_left_include_what_unread_runs_will_call_for(github, hosted, has_graphql):
    """Most runs are skipped and cost nothing. Each of the others has a cache, and so its logs read."""
    github.graphql = github.graphql if has_graphql else None
    hosted.files = {TRAIN: PLAIN_WORKFLOW}
    hosted.default_log = "2026-01-01T00:00:00.0000000Z Cache restored from key: wheels\n"
    add_idle_runs(hosted, [ago(days=1 + index / 20) for index in range(300)])
    for index in range(200):
        add(hosted, ago(days=1 + index / 10), TRAIN, ["gpu"], 2, "success" if index % 4 else "failure")
    github.limit(150)
    add_repository(NAME)
    fetch(seconds=600)
    early, billed = coverage_of(stored()), len(github.billed())
    assert early.runs_listed == Run.objects.count() == 500
    github.limit(10_000)
    Budget.objects.update(resets_at=0)
    fetch(seconds=600)

    total, last = len(github.billed()), coverage_of(stored())
    assert early.requests_left == pytest.approx(total - billed, rel=0.15)
    assert early.progress == pytest.approx(billed / total, abs=0.06)
    assert early.runs_read / early.runs_listed > 0.6 > 0.35 > early.progress
    assert (last.requests_left, last.requests_made, last.progress) == (0, 0, 1)


@pytest.mark.parametrize(
    ("requests", "remaining", "seconds"),
    [
        (1000, 5000, 70),  # the pace
        (4400, 5000, 1400),  # The last are kept for new runs, and released by the second.
        (1000, 500, 1870),  # after the reset
        (10_000, 500, 1870 + 2 * HOUR),
    ],
)
def test_the_finish_follows_the_pace_and_the_quota(requests, remaining, seconds):
    allowance = Allowance(limit=5000, remaining=remaining, resets_at=time.time() + 1800)
    assert allowance.history_done_at(requests, 860, 10) - time.time() == pytest.approx(seconds, abs=5)


@pytest.mark.parametrize(("usual", "minutes"), [(0.01, 11.7), (0.5, 58.8)])
def test_a_few_slow_answers_hardly_move_the_finish(monkeypatch, usual, minutes):
    limiter, moments = RateLimiter(Allowance(), 0, 10), []
    for seconds in [usual] * 1500 + [8] * 7:
        moments += [0, seconds]
    monkeypatch.setattr(rate_limiter, "time", SimpleNamespace(time=time.time, monotonic=iter(moments).__next__))
    for _ in moments[::2]:
        with limiter.turn(Need.HISTORY):
            pass
    assert limiter.allowance().history_done_at(10_000, 860, 10) - time.time() == pytest.approx(minutes * 60, rel=0.1)


def test_with_neither_pace_nor_quota_in_the_way_there_is_no_telling():
    assert Allowance().history_done_at(1000, 0, 10) is None
    assert Allowance(limit=10**6, remaining=10**6, resets_at=time.time() + 60).history_done_at(1000, 0, 10) is None
