"""Which annotations and logs are read, and what happens when they cannot be."""

import re

import pytest
from django.core.management import CommandError

from ciboard.metrics.caches.rates import caches
from ciboard.rollups.codes import Outcome
from ciboard.rollups.window import Filters, Window
from ingest.models import Job, JobHints, Repository, Run, SyncState, Task
from ingest.store import store
from ingest.store.active_rules import apply_rules_file
from ingest.sync import add_repository, reread_logs
from ingest.sync.coverage import coverage_of
from ingest.sync.fetcher import fetch
from ingest.sync.sampling import sample_rank
from tests.support import payloads
from tests.support.github import BROKEN, CUT, FORBIDDEN
from tests.support.github_repository import PLAIN_WORKFLOW, refusal
from tests.support.history import add_log, window
from tests.support.syncing import NAME, add_runs, ago, fetch_later, gaps, stored, sync
from tests.support.tasks import sweep

FAILS, CANCELLED = [("Test", "failure", 5)], [("Test", "cancelled", 5)]
HIT = "2026-01-01T00:00:00.0000000Z Cache restored from key: wheels\n"
MISS = "2026-01-01T00:00:00.0000000Z Cache not found for input keys: wheels\n"


def asked_for(github, what):
    return [int(re.search(rf"(\d+)/{what}", seen.target)[1]) for seen in github.asked(f"/{what}")]


def ids(*jobs):
    return sorted(job["id"] for job in jobs)


def test_logs_are_read_of_what_went_wrong_and_not_of_plain_cancellations(github, hosted):
    github.graphql = None
    (failed,) = add_runs(hosted, [0], FAILS)
    timed_out, superseded = add_runs(hosted, [1, 2], CANCELLED)
    (failed_first,) = add_runs(hosted, [3], FAILS + CANCELLED)
    hosted.annotations[timed_out["id"]] = [
        payloads.annotation("The job has exceeded the maximum execution time of 5m0s")
    ]
    hosted.annotations[superseded["id"]] = [payloads.annotation("Canceling since a higher priority waiting request")]
    (unexplained,) = add_runs(hosted, [4], CANCELLED)
    sync()
    assert sorted(asked_for(github, "annotations")) == ids(failed, timed_out, superseded, failed_first, unexplained)
    assert sorted(asked_for(github, "logs")) == ids(failed, timed_out, failed_first, unexplained)


def test_without_annotations_the_log_tells_a_lost_runner(github, hosted):
    hosted.default_log = "2026-01-01T00:00:00.0000000Z ##[error]The runner has received a shutdown signal.\n"
    github.script("/annotations", FORBIDDEN, forever=True)
    jobs = add_runs(hosted, [0, 1], CANCELLED)
    sync()
    jobs += add_runs(hosted, [2], CANCELLED)
    sync()
    assert sorted(asked_for(github, "logs")) == ids(*jobs)
    assert window(Repository.objects.get()).executions["outcome"].tolist() == [Outcome.FAILURE] * 3


DOWNLOADS = "Downloading a.whl (2.0 MB)\nPrepared 4 packages in 2s\nInstalled 4 packages in 9ms\n"


@pytest.mark.parametrize(
    ("more", "is_cache"),
    [("", False), ("Using cached a.whl\nInstalled 4 packages in 9ms\n", False), ("Using cached b.whl\n" * 2, True)],
)
def test_an_installer_has_every_log_read_only_if_it_mostly_hits(github, hosted, more, is_cache):
    hosted.default_log = DOWNLOADS + more
    add_runs(hosted, range(20))
    sync()
    assert len(asked_for(github, "logs")) in ([20] if is_cache else range(3, 7))


def test_what_an_earlier_version_took_for_a_cache_is_forgotten(github, hosted):
    for workflow, text in (("pip", DOWNLOADS), ("real", HIT)):
        run = payloads.run(path=f".github/workflows/{workflow}.yml")
        hosted.add(run, job := payloads.job(run, "of the same name"))
        hosted.logs[job["id"]] = text
    sync()
    real = JobHints.objects.get()
    pip = Run.objects.exclude(workflow_id=real.workflow_id).get().workflow_id
    JobHints.objects.create(repository=stored(), workflow_id=pip, name_id=real.name_id, pool_id=0, has_cache=True)
    SyncState.objects.update(plan_version=0)
    sync()
    assert list(JobHints.objects.filter(has_cache=True)) == [real]


def test_passes_sampled_before_their_version_was_known_are_not_sampled_again(github, hosted):
    github.graphql = None
    github.script("/contents/", FORBIDDEN, forever=True)
    add_runs(hosted, range(20))
    sync()
    first = asked_for(github, "logs")
    github.behave()
    sync()
    assert (asked_for(github, "logs"), gaps()) == (first, {})


def test_a_copied_job_costs_no_request(github, hosted):
    github.graphql = None
    run = payloads.run()
    job = payloads.job(run, steps=FAILS)
    hosted.add(payloads.rerun(run, 60), job, job | {"id": 7, "run_attempt": 2})
    sync()
    assert asked_for(github, "logs") == asked_for(github, "annotations") == [job["id"]]


def test_passing_logs_are_sampled_for_each_version_of_the_workflow(github, hosted):
    old, new = add_runs(hosted, range(20)), add_runs(hosted, range(20, 40), head_sha=payloads.sha("new"))
    hosted.files_at[payloads.sha("new")] = {payloads.WORKFLOW: PLAIN_WORKFLOW + "# changed"}
    sync()
    read = set(asked_for(github, "logs"))
    assert all(3 <= len(read & set(ids(*jobs))) <= 8 for jobs in (old, new))


def test_once_a_job_shows_a_cache_all_its_logs_are_read(github, hosted):
    hosted.default_log = HIT
    jobs = add_runs(hosted, range(10)) + add_runs(hosted, [11], CANCELLED)
    sync()
    jobs += add_runs(hosted, [20]) + add_runs(hosted, [21], CANCELLED)
    sync()
    assert sorted(asked_for(github, "logs")) == ids(*jobs)


def test_a_hit_rate_on_too_small_a_quota_is_blind_to_outcome_and_says_what_it_rests_on(github, hosted, monkeypatch):
    """A fifth of the executions fail, and only they miss. Failures' logs are all read, which must not skew the rate."""
    hosted.default_log, jobs = HIT, []
    for index in range(10):
        run = payloads.run(index, id=100 + index, head_sha=payloads.sha("same"))
        for leg in range(100):
            fails = (index + leg) % 5 == 0
            steps = [("Test", "failure" if fails else "success", 5)]
            jobs.append(payloads.job(run, f"leg {leg}", steps, id=1000 + index * 100 + leg))
            hosted.logs[jobs[-1]["id"]] = MISS if fails else HIT
            hosted.add(run, jobs[-1])
    github.script("/annotations", FORBIDDEN, forever=True)
    monkeypatch.setattr("ingest.sync.zips.is_worth_it", lambda *_: False)
    github.limit(900)
    add_repository(NAME)
    fetch(seconds=600)
    sweep("rollups.sweep_days")

    coverage, rows = coverage_of(stored()), caches(Window(stored(), Filters.last(30)))
    assert coverage.state == "backfilling"
    assert 500 < coverage.logs_read < 700 < coverage.logs_wanted == 1000
    assert coverage.expected_finish is not None
    read = Job.objects.filter(log_state="read")
    assert read.filter(conclusion="success").count() / read.count() < 0.7  # what the logs in hand would say
    hits, misses = sum(row.hits for row in rows), sum(row.misses for row in rows)
    assert abs(hits / (hits + misses) - 0.8) < 0.06
    assert all(row.hits + row.misses == row.logs_read <= row.executions == 10 for row in rows)
    assert 150 < hits + misses < coverage.logs_read


def test_cache_logs_are_asked_for_in_the_order_of_their_rank(github, hosted, monkeypatch):
    monkeypatch.setattr("ingest.sync.pool.THREADS", 1)
    monkeypatch.setattr("ingest.sync.zips.is_worth_it", lambda *_: False)
    hosted.default_log = HIT
    add_runs(hosted, [0])
    sync()
    # In one run, so that all are known before the first log is asked for.
    hosted.add(run := payloads.run(1), *(payloads.job(run, wait=wait) for wait in range(20)))
    github.requests.clear()
    sync()
    order = asked_for(github, "logs")
    assert order == sorted(order, key=sample_rank)
    assert len(order) == 20


def test_a_log_that_appears_after_a_404_is_read(hosted, monkeypatch):
    monkeypatch.setattr("ingest.sync.evidence.LOG_WAITS", (0.01, 30, 30))
    (job,) = add_runs(hosted, [ago(10)], FAILS)
    hosted.logs[job["id"]] = 404
    sync()
    assert gaps() == {"logs_not_ready": 1}
    del hosted.logs[job["id"]]
    fetch_later()
    assert (Job.objects.get().log_state, gaps()) == ("read", {})


def test_missing_and_expired_logs_are_remembered(github, hosted, monkeypatch):
    monkeypatch.setattr("ingest.sync.evidence.LOG_WAITS", (0.01, 30))
    fresh, old, expired = add_runs(hosted, [ago(10), 0, 1], FAILS)
    hosted.logs = {fresh["id"]: 404, old["id"]: 404, expired["id"]: 410}
    for _ in range(3):
        sync()
    assert sorted(asked_for(github, "logs")) == ids(fresh, fresh, fresh, old, expired)
    assert gaps() == {"logs_missing": 2, "logs_expired": 1}
    assert (coverage_of(stored()).logs_wanted, coverage_of(stored()).logs_read) == (3, 0)


def test_an_expired_link_is_replaced_and_a_broken_download_repeated(github, hosted):
    hosted.default_log = HIT
    add_runs(hosted, [0], FAILS)
    github.script("signature", refusal(403, "AuthenticationFailed"), BROKEN, CUT)
    sync()
    assert len(Job.objects.get().log["restores"]) == 1
    assert (len(github.asked("/logs")), len(github.downloads)) == (2, 4)


@pytest.mark.parametrize(("answer", "links_each"), [(BROKEN, 1), (refusal(403, "Blocked by policy"), 2)])
def test_a_blocked_log_host_is_named_and_costs_a_few_requests_in_all(github, hosted, answer, links_each):
    add_runs(hosted, range(12), FAILS)
    github.script("signature", answer, forever=True)
    with pytest.raises(CommandError) as failed:
        sync()
    assert f"failed at {github.downloads[0].headers['Host']}: " in str(failed.value)
    assert (len(github.asked("/logs")), gaps()) == (3 * links_each, {"details_failed": 12})
    fetch_later()
    assert len(github.asked("/logs")) == 6 * links_each
    github.behave()
    sync()
    assert (coverage_of(stored()).logs_read, gaps()) == (12, {})


def test_one_blocked_log_holds_no_other_back(github, hosted):
    add_runs(hosted, range(6), FAILS)
    github.script("signature", *[BROKEN] * 5)
    with pytest.raises(CommandError):
        sync()
    assert (coverage_of(stored()).logs_read, gaps()) == (5, {"details_failed": 1})


def test_refused_annotations_cost_one_request_until_the_token_changes(github, hosted, settings):
    add_runs(hosted, range(40), CANCELLED)
    github.script("/annotations", FORBIDDEN, forever=True)
    assert "Checks permission" in sync()
    assert (len(github.asked("/annotations")), gaps()) == (1, {"annotations_refused": 40})

    add_runs(hosted, [50], CANCELLED)
    Task.objects.create(repository=stored(), kind="poll")
    fetch()
    assert (len(github.asked("/annotations")), gaps()) == (1, {"annotations_refused": 41})
    fetch_later()  # a day on
    assert (len(github.asked("/annotations")), gaps()) == (2, {"annotations_refused": 41})

    github.behave()
    github.tokens.add("a-classic-token")
    settings.GITHUB_TOKEN = "a-classic-token"
    fetch()
    assert not Job.objects.filter(annotations=None).exists()
    assert gaps() == {}


def test_logs_are_read_again_under_new_rules_only_when_asked(github, hosted, settings, tmp_path):
    hosted.default_log = "2026-01-01T00:00:00.0000000Z weights found in the store\n"
    add_runs(hosted, [0], FAILS)
    sync()
    settings.RULES_FILE = tmp_path / "rules.toml"
    settings.RULES_FILE.write_text('[[cache]]\nname = "weights"\nhit = "weights found"\nmiss = "no weights"\n')
    apply_rules_file()
    sync()
    assert len(github.asked("/logs")) == 1
    assert reread_logs(stored()) == 1
    fetch()
    assert len(Job.objects.get().log["restores"]) == 1
    assert reread_logs(stored()) == 0


def test_failures_read_first_do_not_stand_for_jobs_that_run_once_a_day(repository):
    """Half of the legs fail, and only they miss. Reading in order of rank has got half-way."""
    run, earlier = payloads.run(), payloads.run(-payloads.DAY)
    firsts = [payloads.job(earlier, f"leg {leg}") for leg in range(24)]
    jobs = [
        payloads.job(run, f"leg {leg}", [("Test", "failure" if leg % 2 else "success", 5)], id=1000 + leg)
        for leg in range(24)
    ]
    store(repository, [earlier, run], firsts + jobs)
    for job in firsts + jobs:
        if job in firsts or job["conclusion"] == "failure" or sample_rank(job["id"]) < 2**30:
            add_log(repository, job, f"Cache hit: {'true' if job['conclusion'] == 'success' else 'false'}")

    rows = caches(window(repository, since=payloads.START.date()))

    # In order of rank, 5 passes and 9 of the 12 failures come before the first log that is unread.
    assert (sum(row.hits for row in rows), sum(row.misses for row in rows)) == (5, 9)
