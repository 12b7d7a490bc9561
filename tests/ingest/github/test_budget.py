"""Pacing, the quota and throttles, as GitHub sees them."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from ingest.base import clock
from ingest.github import Allowance, Need, RateLimiter, rate_limiter
from ingest.models import Budget, Job, SyncState
from ingest.sync import add_repository
from ingest.sync.coverage import quota
from ingest.sync.fetcher import fetch
from ingest.sync.schedule import schedule
from tests.support.github_repository import refusal
from tests.support.syncing import NAME, add_runs, ago, stored, sync

SECONDARY = "You have exceeded a secondary rate limit"


def pause_after(status, body="", allowance=None, **headers):
    limiter = RateLimiter(allowance or Allowance(), 0, 0)
    limiter.note_answer(status, {name.replace("_", "-"): str(value) for name, value in headers.items()}, body)
    return max(limiter.allowance().paused_until - time.time(), 0)


def test_the_pace_is_never_exceeded(github, hosted, settings):
    settings.GITHUB_REQUESTS_PER_MINUTE = 3000
    add_runs(hosted, range(30))
    began = time.time()
    sync()
    assert len(github.requests) > 35
    assert all(seen.at - began >= index * 0.02 for index, seen in enumerate(github.requests))


def test_at_most_eight_requests_are_in_flight(github, hosted):
    github.latency = 0.04
    add_runs(hosted, range(40))
    sync()
    assert 2 <= github.most_in_flight <= 8


def test_the_reserve_is_left_and_history_leaves_room_for_new_runs(github, hosted, settings):
    settings.GITHUB_QUOTA_RESERVE_PERCENT = 20
    github.limit(100)
    add_runs(hosted, range(95))
    add_repository(NAME)
    fetch()
    assert 60 <= len(github.billed()) <= 66  # 100 less the reserve, less a fifth of the rest
    assert quota(stored()).paused_until is not None

    (new,) = add_runs(hosted, [ago(20)])
    SyncState.objects.update(polled_at=clock.now() - 61)
    schedule()
    fetch()
    assert Job.objects.filter(github_id=new["id"]).exists()

    add_runs(hosted, [ago(minutes) for minutes in range(20, 60)])
    add_repository(NAME)
    fetch()
    assert 76 <= len(github.billed()) <= 80


def test_sync_waits_for_the_quota_to_come_back(github, hosted):
    github.limit(20, seconds=1)
    add_runs(hosted, range(25))
    sync()
    assert Job.objects.count() == 25
    assert not [seen for seen in github.requests if seen.status == 403]


@pytest.mark.parametrize("status", [403, 429])
def test_a_throttle_with_no_retry_after_silences_the_next_fetcher_too(github, hosted, status):
    add_runs(hosted, [0])
    github.script("/runs", refusal(status, SECONDARY))
    add_repository(NAME)
    fetch()
    add_repository(NAME)
    fetch()
    assert github.requests[-1].status == status
    assert 50 < quota(stored()).paused_until.timestamp() - time.time() < 62
    Budget.objects.update(paused_until=0)
    fetch()
    assert Job.objects.count() == 1


def test_a_short_retry_after_is_waited_out(github, hosted):
    add_runs(hosted, [0])
    github.script("/runs", refusal(429, SECONDARY, retry_after=1))
    sync()
    refused, again = github.asked("/runs")[:2]
    assert again.at - refused.at >= 1
    assert Job.objects.count() == 1


def test_throttles_in_a_row_double_the_pause():
    assert pause_after(403, SECONDARY, Allowance(throttles=2)) == pytest.approx(240, abs=2)


def test_a_spent_quota_pauses_until_its_reset_even_if_our_clock_is_wrong():
    there = time.time() - 900
    headers = {"x_ratelimit_limit": 5000, "x_ratelimit_remaining": 0, "x_ratelimit_reset": int(there + 600)}
    pause = pause_after(403, "API rate limit exceeded", date=formatdate(there, usegmt=True), **headers)
    assert pause == pytest.approx(600, abs=3)


def test_a_missing_permission_is_no_throttle():
    assert pause_after(403, "Resource not accessible by integration", x_ratelimit_remaining=0) == 0


def test_an_answer_that_arrives_late_does_not_give_quota_back():
    limiter, reset = RateLimiter(Allowance(), 0, 10), str(int(time.time()) + 600)
    for remaining in ("10", "14"):
        limiter.note_answer(
            200, {"x-ratelimit-limit": "100", "x-ratelimit-remaining": remaining, "x-ratelimit-reset": reset}, ""
        )
    assert not limiter.is_open(Need.LIVE)
    assert limiter.is_open(Need.FINISHING)


def test_slow_answers_keep_the_pace_within_githubs_time(monkeypatch):
    """Eight threads could have answers of half a second at the full pace, and use 430 s of GitHub's time a minute."""
    now, spent = [1000.0], []
    monkeypatch.setattr(rate_limiter, "time", SimpleNamespace(time=lambda: now[0], monotonic=lambda: now[0]))
    limiter = RateLimiter(Allowance(), 860, 0)
    monkeypatch.setattr(limiter, "sleep", lambda seconds: now.__setitem__(0, now[0] + seconds))
    for seconds in [0.1, 0.9] * 300:
        with limiter.turn(Need.LIVE):
            spent.append((sent_at := now[0], seconds))
            now[0] += seconds
        now[0] = sent_at  # The next is another thread's.
    minutes = [sum(seconds for at, seconds in spent if start <= at < start + 60) for start, _ in spent]
    assert 80 < max(minutes) <= 90


def test_after_a_throttle_the_pace_halves_and_returns_by_degrees(time_machine):
    time_machine.move_to(1e9, tick=False)
    limiter, paces = RateLimiter(Allowance(), 860, 0), []
    for _ in range(2):
        limiter.note_answer(403, {"retry-after": "10"}, SECONDARY)
        time_machine.shift(10)
        paces.append(60 / limiter.allowance().interval(860))
    for _ in range(5):
        time_machine.shift(150)
        paces.append(60 / limiter.allowance().interval(860))
    assert paces == pytest.approx([426, 213, 301, 426, 602, 851, 851], abs=1)


def test_a_spent_quota_does_not_slow_the_pace():
    limiter, reset = RateLimiter(Allowance(), 860, 0), str(int(time.time()) + 5)
    headers = {"x-ratelimit-limit": "100", "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset}
    assert limiter.note_answer(403, headers, "API rate limit exceeded")
    assert limiter.allowance().interval(860) == Allowance().interval(860)
