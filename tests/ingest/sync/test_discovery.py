"""No run is lost, whatever GitHub's lists do, and looking again is free."""

import re

import pytest

from ingest.base import clock
from ingest.models import Job, Run, SyncState, Task
from ingest.sync import add_repository
from ingest.sync.coverage import coverage_of
from ingest.sync.fetcher import fetch
from ingest.sync.schedule import schedule
from tests.support import payloads
from tests.support.github_repository import refusal
from tests.support.syncing import NAME, add_idle_runs, add_runs, ago, fetch_later, gaps, stored, sync


def held():
    return set(Run.objects.values_list("github_id", flat=True))


def spread(count, days):
    return [ago(days=days * (index + 1) / count) for index in range(count)]


def test_runs_past_the_cap_of_a_filtered_list_are_found(github, hosted):
    add_idle_runs(hosted, [ago(days=20) + index / 10 for index in range(1150)])
    sync()
    assert held() == set(hosted.runs)
    assert not github.asked(r"/jobs")
    assert len(github.asked(r"runs\?(?!.*created)")) == 3  # one poll and one audit: the windows found them all


def test_a_second_sync_is_free_and_changes_nothing(github, hosted):
    add_idle_runs(hosted, spread(250, days=80))
    add_runs(hosted, [ago(days=1), ago(days=50)])
    sync()
    facts, _ = (list(Run.objects.values()), list(Job.objects.values())), github.requests.clear()
    sync()
    assert [seen.target for seen in github.billed() if "created" in seen.target or "/jobs" in seen.target] == []
    assert len(github.billed()) <= 1  # the audit's page, now that it checks 35 days and not 90
    assert (list(Run.objects.values()), list(Job.objects.values())) == facts


@pytest.mark.parametrize("indexed", [lambda run: False, lambda run: run["id"] % 50], ids=["empty", "partial"])
def test_the_audit_finds_what_a_stale_search_leaves_out(hosted, indexed):
    add_idle_runs(hosted, spread(330, days=60))
    hosted.indexed = indexed
    sync()
    assert held() == set(hosted.runs)


def test_the_audit_reads_on_when_our_runs_end_with_a_page(hosted):
    runs = add_idle_runs(hosted, spread(201, days=60))
    hosted.indexed = lambda run: run is not runs[-1]
    sync()
    assert held() == set(hosted.runs)


def test_more_than_a_thousand_runs_in_one_second_are_found(hosted):
    add_idle_runs(hosted, [ago(days=3)] * 1010)
    sync()
    assert held() == set(hosted.runs)


def test_runs_beyond_the_end_of_the_unfiltered_list_are_a_gap(hosted, monkeypatch):
    monkeypatch.setattr("ingest.sync.lists._LAST_PAGE", 2)
    add_idle_runs(hosted, spread(330, days=60))
    hosted.indexed = lambda run: False
    sync()
    assert gaps() == {"runs_unlisted": 1}


def test_since_is_kept_to_and_can_be_moved_back(hosted):
    recent, old = add_runs(hosted, [ago(days=2), ago(days=200)])
    sync(NAME, "--since", str(clock.to_date(clock.now() // clock.DAY - 90)))
    assert held() == {recent["run_id"]}
    sync(NAME, "--since", str(clock.to_date(clock.now() // clock.DAY - 201)))
    assert held() == {recent["run_id"], old["run_id"]}
    assert coverage_of(stored()).state == "current"


@pytest.mark.parametrize(("oldest", "claimed"), [(20, 90), (399, 399)])
def test_all_that_github_keeps_is_read_and_no_more_is_claimed(hosted, oldest, claimed):
    add_idle_runs(hosted, [ago(days=2), ago(days=oldest)])
    sync()
    assert held() == set(hosted.runs)
    assert (clock.today() - coverage_of(stored()).since).days == claimed


@pytest.mark.parametrize("outlasting", [0, 1])
def test_the_audit_works_where_github_keeps_only_a_week(github, hosted, outlasting):
    old = add_idle_runs(hosted, [ago(days=8 + index / 10) for index in range(150)])
    add_idle_runs(hosted, spread(230, days=6))
    sync()
    for run in old[: len(old) - outlasting]:
        del hosted.runs[run["id"]]
    github.requests.clear()
    sync()
    assert len(github.asked(r"runs\?(?!.*created)")) == 3  # Deleted runs alone do not have the list read through.
    (hidden,) = add_idle_runs(hosted, [ago(days=4.001)])
    hosted.indexed = lambda run: run is not hidden
    sync()
    assert hidden["id"] in held()


def test_a_late_rerun_far_down_the_list_is_noticed(hosted):
    add_idle_runs(hosted, spread(150, days=5))
    first = payloads.run(ago(days=28), conclusion="failure")
    hosted.add(first, payloads.job(first, steps=[("Test", "failure", 5)]))
    sync()
    second = payloads.rerun(first, ago(30), conclusion="success")
    hosted.add(second, payloads.job(second))
    sync()
    assert list(Job.objects.order_by("attempt").values_list("conclusion", flat=True)) == ["failure", "success"]


def test_what_happened_during_a_long_downtime_is_found(hosted):
    add_idle_runs(hosted, spread(120, days=5))
    sync()
    SyncState.objects.update(swept_at=clock.now() - 60 * clock.DAY)
    (missed,) = add_runs(hosted, [ago(days=55)])
    sync()
    assert missed["run_id"] in held()


def test_the_newest_week_comes_first_then_the_month_and_then_the_oldest(github, hosted, monkeypatch):
    monkeypatch.setattr("ingest.sync.pool.THREADS", 1)
    monkeypatch.setattr("ingest.sync.priority._SURVEYED", 0)
    jobs = {days: add_runs(hosted, [ago(days=days)])[0] for days in (3, 40, 1, 80, 6, 10, 20)}
    sync()
    order = [int(re.search(r"runs/(\d+)", seen.target)[1]) for seen in github.asked(r"/jobs\?")]
    assert order == [jobs[days]["run_id"] for days in (1, 3, 6, 20, 10, 80, 40)]


def test_a_poll_reads_on_until_it_meets_known_runs(github, hosted):
    add_idle_runs(hosted, [ago(days=1)])
    sync()
    add_idle_runs(hosted, [ago(minutes) for minutes in range(1, 231)])
    schedule()
    assert not Task.objects.exists()  # nothing is due yet
    SyncState.objects.update(polled_at=clock.now() - 61)
    github.requests.clear()
    schedule()
    fetch()
    assert held() == set(hosted.runs)
    assert len(github.asked("/runs")) == 3


def test_the_scheduler_sweeps_less_often_when_sweeps_are_dear(github, hosted):
    add_idle_runs(hosted, spread(150, days=30))
    github.limit(40)  # a fifth of it pays for less than one sweep an hour
    sync()
    SyncState.objects.update(sweep_began_at=clock.now() - 1801)
    schedule()
    assert not Task.objects.exists()
    SyncState.objects.update(sweep_began_at=clock.now() - 3 * clock.HOUR)
    schedule()
    assert Task.objects.get().kind == "repository"


def test_a_list_that_times_out_is_read_in_smaller_pages(github, hosted):
    add_idle_runs(hosted, spread(130, days=3))
    github.script(r"/runs\?.*per_page=100", refusal(502), forever=True)
    sync()
    assert held() == set(hosted.runs)


def test_one_unreadable_run_is_a_gap_and_spares_its_page(hosted):
    good, bad = add_runs(hosted, [ago(days=1), ago(days=2)])
    hosted.runs[bad["run_id"]]["run_attempt"] = "first"
    add_repository(NAME)
    for _ in range(6):
        fetch_later()
    assert held() == {good["run_id"]}
    assert gaps() == {"runs_failed": 1}
    assert not coverage_of(stored()).complete
