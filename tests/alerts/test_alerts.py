import re
import threading
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection

from ciboard.alerts import checking, posting, tasks
from ciboard.alerts.models import Alert, Check
from ciboard.celery import send
from ciboard.findings.urgent import urgent
from ingest.base import clock
from ingest.models import DayMark, Job, Kind, Repository, Stage, SyncState, Task
from ingest.store import store
from ingest.sync import queue, ranks
from ingest.work.claims import claim
from tests.support import payloads
from tests.support.alerting import NOW, synced
from tests.support.attempts import GPU, PULL, attempts, series, unfinished
from tests.support.payloads import DAY
from tests.support.tasks import sweep, work


def test_a_red_job_is_told_once_and_so_is_its_recovery(time, repository, webhook):
    _, red = series(repository, NOW - 120, ".F")
    time.passes(10)
    series(repository, NOW - 30, "F")
    time.passes(120, every=30)
    started = datetime.fromisoformat(red["started_at"])
    day = f"{started.day} {started:%b}"
    assert webhook.texts == [
        f"🔴 acme/trainer: test has been red on main for 1 run, in “Test”, since commit {red['head_sha'][:7]} "
        f"({day}, “A change”). It last ran on {day} at {started:%H:%M} UTC.\n"
        f"https://ci.example.com/repos/acme/trainer/executions/{red['id']}"
    ]
    series(repository, time.now - 20, ".")
    time.passes(120, every=15)
    assert webhook.texts[1:] == ["✅ acme/trainer: test is green again on main."]


def test_a_red_job_that_changes_its_name_is_told_once_and_recovers_under_the_new_one(time, repository, webhook):
    series(repository, NOW - 120, ".F", name="e2e (v1.0)")
    time.passes(10)
    series(repository, time.now - 20, "F", name="e2e (v1.1)")
    time.passes(120, every=30)
    series(repository, time.now - 20, ".", name="e2e (v1.1)")
    time.passes(45, every=15)
    assert webhook.texts[1:] == ["✅ acme/trainer: e2e (v1.1) is green again on main."]


def on_branches(repository, at, outcomes, **fields):
    for index, outcome in enumerate(outcomes):
        series(repository, at + index, outcome, run=PULL | {"head_branch": f"change-{at + index}"}, **fields)


def test_a_job_that_fails_on_a_fourth_change_is_told_and_recovers_by_a_pass(time, repository, webhook, visit):
    on_branches(repository, NOW - 200, ".FFF")
    series(repository, NOW - 150, "FF", every=1, run=PULL | {"head_branch": f"change-{NOW - 197}"})
    time.passes(10)
    assert webhook.texts == []
    on_branches(repository, NOW - 100, "F")
    on_branches(repository, NOW - 90, "F", steps=[("Build", "failure", 1)])
    time.passes(10)
    (told,) = webhook.texts
    assert "test has failed in “Test” on 4 different changes within a day, with no pass in between." in told
    assert "test failed in “Test” on 4 different changes" in visit(repository, "?event=push").one("#now").text
    time.passes(2 * DAY, every=DAY)
    assert (urgent(repository), len(webhook.texts)) == ([], 1)
    on_branches(repository, time.now - 20, ".")
    time.passes(45, every=15)
    assert webhook.texts[1:] == ["✅ acme/trainer: test has passed again."]


def test_a_run_of_failures_is_told_only_once_it_has_lasted_an_hour(time, repository, webhook):
    on_branches(repository, NOW - 30, "FFFF")
    time.passes(20)
    assert webhook.texts == []
    time.passes(60, every=10)
    assert len(webhook.texts) == 1


def test_jobs_that_fail_for_everybody_are_told_together_but_for_one_told_as_red(time, repository, webhook):
    for name in ("a", "b", "on main too"):
        on_branches(repository, NOW - 200, "FFFF", name=name)
    series(repository, NOW - 100, "F", name="on main too")
    time.passes(10)
    (told,) = webhook.texts
    assert told.count("on main too") == 1
    assert told.endswith("one change after another: a, b.\nhttps://ci.example.com/repos/acme/trainer/")


def test_history_is_not_told(time, repository, webhook):
    series(repository, NOW - 3 * DAY, ".F", name="long ago")
    series(repository, NOW - 200, ".F")
    SyncState.objects.update(is_backfilled=False)
    time.passes(30)
    series(repository, NOW - 60, ".")
    SyncState.objects.update(is_backfilled=True)
    time.passes(30)
    assert webhook.texts == []


@pytest.mark.parametrize(("first_sync", "logs"), [(True, 1), (True, 300), (False, 300)])
def test_logs_and_old_runs_that_are_still_to_be_read_hold_no_alert_back(time, repository, webhook, first_sync, logs):
    series(repository, NOW - 120, ".F")
    rank = ranks.of_cache_log(1, clock.now() // clock.DAY - 60)
    queue.add([queue.new(repository, Kind.LOG, key, rank) for key in range(logs)])
    queue.add([queue.new(repository, Kind.JOBS, 1, ranks.of_run(clock.now() - 60 * clock.DAY))])
    SyncState.objects.update(is_backfilled=not first_sync, stage=Stage.FIRST_LOOK)
    time.passes(10)
    assert [text[0] for text in webhook.texts] == ["🔴"]


@pytest.mark.parametrize(("first_sync", "unread"), [(True, 1), (False, 300)])
def test_nothing_is_judged_while_recent_runs_are_unread(time, repository, webhook, first_sync, unread):
    series(repository, NOW - 120, ".F")
    queue.add([queue.new(repository, Kind.JOBS, key, ranks.of_run(clock.now() - 600)) for key in range(unread)])
    SyncState.objects.update(is_backfilled=not first_sync, stage=Stage.FIRST_LOOK)
    time.passes(30)
    assert webhook.texts == []
    Task.objects.all().delete()
    time.passes(10)
    assert len(webhook.texts) == 1


def test_one_repositorys_fault_silences_no_other(time, repository, webhook):
    broken = synced(Repository.objects.create(host="github.com", github_id=2, full_name="acme/broken"))
    SyncState.objects.filter(repository=broken).update(tally={"unknown": 1})
    series(repository, NOW - 120, ".F")
    time.passes(10)
    assert len(webhook.texts) == 1
    assert Check.objects.exclude(error="").get().repository == broken


def test_a_post_during_a_look_is_not_undone(time, repository, webhook, monkeypatch):
    series(repository, NOW - 120, ".F")
    time.passes(5)

    def after_a_post(alert, *args, save=Alert.save, **options):
        monkeypatch.undo()
        posting.post_due(0)
        save(alert, *args, **options)

    monkeypatch.setattr(Alert, "save", after_a_post)
    time.passes(30)
    assert len(webhook.texts) == 1


def test_an_alert_that_a_look_drops_during_its_post_still_has_its_recovery_told(time, repository, webhook, monkeypatch):
    series(repository, NOW - 120, ".F")

    def during_a_look(text, channel, post=posting.post_text):
        monkeypatch.undo()
        series(repository, time.now - 20, ".")
        sweep("rollups.sweep_days")
        checking.check(repository.pk)
        return post(text, channel)

    monkeypatch.setattr(posting, "post_text", during_a_look)
    time.passes(60, every=10)
    assert [text[0] for text in webhook.texts] == ["🔴", "✅"]


def test_a_slow_pass_still_tells_of_its_first_repository(time, repository, webhook):
    series(repository, NOW - 120, ".F")
    time.passes(5)
    send("alerts.sweep_repositories")
    work(most=2)
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=10)):
        work()
    assert len(webhook.texts) == 1


def test_a_failure_of_todays_figures_is_told_in_place_of_what_the_old_ones_say(time, repository, webhook):
    series(repository, NOW - 120, ".F")
    time.passes(1, every=1)
    (green,) = series(repository, NOW - 30, ".")
    Job.objects.filter(github_id=green["id"]).update(steps=b"damaged")
    time.passes(30)
    [text] = webhook.texts
    assert "could not be calculated" in text


def test_a_new_days_first_run_hides_no_condition(time, repository):
    series(repository, NOW - 700, ".F")
    time.passes(5)
    series(repository, NOW - 20, ".", name="other")
    assert [each.kind for each in urgent(repository)] == ["red_job"]


def test_a_hundred_jobs_that_fail_over_half_an_hour_make_two_messages(time, repository, webhook):
    run = payloads.run(NOW - 20)
    for batch in range(5):
        jobs = [payloads.job(run, f"job {batch} {leg}", [("Test", "failure", 15)]) for leg in range(20)]
        store(repository, runs=[run], jobs=jobs)
        time.passes(5)
    time.passes(120, every=20)
    assert [re.search(r"(\d+) jobs are red on main", text)[1] for text in webhook.texts] == ["40", "60"]


def test_turning_alerts_on_for_many_repositories_makes_one_short_message(time, webhook):
    for number in range(2, 22):
        added = Repository.objects.create(host="github.com", github_id=number, full_name=f"acme/model-{number}")
        series(synced(added), NOW - 120, ".F", run={"head_repository": {"id": number, "full_name": added.full_name}})
    time.passes(30, every=10)
    [text] = webhook.texts
    assert len(text) < 2000
    assert text.count("🔴") + int(re.search(r"And (\d+) more", text)[1]) == 20


def test_a_job_that_keeps_changing_does_not_flap(time, repository, webhook):
    for outcome in "F.F.F.F.":
        series(repository, time.now - 20, outcome)
        time.passes(120, every=30)
    assert [text[0] for text in webhook.texts] == ["🔴", "✅", "🔴"]
    time.passes(360, every=120)
    assert [text[0] for text in webhook.texts[3:]] == ["✅"]


def test_a_known_flaky_step_must_fail_twice(time, repository, webhook):
    attempts(repository, NOW - DAY, "F.")
    series(repository, NOW - 60, "F")
    time.passes(15)
    assert webhook.texts == []
    series(repository, NOW - 20, "F")
    time.passes(15)
    assert "for 2 runs" in webhook.texts[0]


def test_missing_data_is_no_recovery(time, repository, webhook):
    series(repository, NOW - DAY - 60, ".")
    series(repository, NOW - 60, "F")
    time.passes(10)
    # The red day's figures go, as while they are being rebuilt, and leave an older green one on top.
    repository.rollup_set.filter(day=clock.now() // clock.DAY).delete()
    DayMark.objects.filter(day=clock.now() // clock.DAY).delete()
    time.passes(60, every=20)
    time.passes(12 * DAY, every=2 * DAY)
    assert [text[0] for text in webhook.texts] == ["🔴"]


def test_a_stalled_sync_is_told_and_ends_no_other_alert(time, repository, webhook):
    series(repository, NOW - 120, ".F")
    time.passes(10)
    time.passes(180, every=20, syncing=False)
    time.passes(60, every=20)
    assert len(webhook.texts) == 3
    assert "The sync has stalled" in webhook.texts[1]
    assert webhook.texts[2] == "✅ acme/trainer: The sync is running again."


def test_a_restart_that_catches_up_at_once_is_no_stall(time, webhook):
    time.passes(DAY, every=DAY, syncing=False)
    time.passes(30)
    assert webhook.texts == []


def test_a_sick_runner_recovers_by_passing(time, repository, webhook):
    series(repository, NOW - 600, "." * 40, every=10, run=PULL, **GPU | {"runner_name": "box-2"})
    series(repository, NOW - 200, "F" * 8, every=20, run=PULL, **GPU)
    time.passes(10)
    assert [(each.kind, each.name) for each in urgent(repository)] == [("sick_runner", "box-1")]
    time.passes(2 * DAY, every=DAY // 2)
    [text] = webhook.texts
    assert "Runner box-1 failed 8 of 8 executions" in text
    series(repository, time.now - 500, "." * 20, every=20, run=PULL, **GPU)
    time.passes(60, every=20)
    assert webhook.texts[1:] == ["✅ acme/trainer: Runner box-1 is passing again."]


def test_a_pool_recovers_by_picking_up_work_not_by_losing_its_queue(time, repository, webhook):
    series(repository, NOW - 300, ".", **GPU)
    queued = [unfinished(repository, 40, **GPU) for _ in range(3)]
    time.passes(10)
    ended = {"status": "completed", "conclusion": "cancelled", "completed_at": payloads.stamp(time.now)}
    store(repository, jobs=[job | ended for job in queued])
    time.passes(60, every=20)
    assert urgent(repository) == []
    [text] = webhook.texts
    assert "is backed up: 3 jobs waiting, the oldest for 50 min" in text
    series(repository, time.now - 20, ".", **GPU)
    time.passes(60, every=20)
    assert "has caught up" in webhook.texts[1]


@pytest.mark.parametrize("status", [500, 429, 302])
def test_a_failed_post_is_retried_ever_more_slowly(time, repository, webhook, status):
    series(repository, NOW - 120, ".F")
    webhook.status = status
    time.passes(5)
    time.passes(13, every=1)
    assert webhook.requests == 4  # after 0, 1, 3 and 7 minutes
    assert str(status) in posting.last_error()
    webhook.status = 200
    time.passes(30)
    assert (len(webhook.texts), posting.last_error()) == (1, "")


def test_the_address_is_never_logged(time, repository, webhook, caplog):
    series(repository, NOW - 120, ".F")
    webhook.stop()
    time.passes(10)
    assert "could not be reached" in caplog.text
    assert "very-secret" not in caplog.text + posting.last_error()


def test_names_cannot_ping_or_link(time, repository, webhook):
    name = "<!channel> @everyone <@U1> <https://evil.example|x> *b* `c`\n> {names}"
    series(repository, NOW - 60, "F", name=name, steps=[(name, "failure", 5)])
    time.passes(10)
    series(repository, time.now - 20, ".", name=name)
    time.passes(30)
    assert len(webhook.texts) == 2
    for text in webhook.texts:
        assert "channel" in text
        assert not re.search(r"[<>*`]|@\w|evil\.example|\n(?!https://ci)", text)


def test_schedulers_at_once_post_once(transactional_db, time, repository, webhook):
    series(repository, NOW - 120, ".F")
    time.passes(5)
    together = threading.Barrier(3)

    def scheduler():
        together.wait()
        tasks.check_repository(repository.pk)
        tasks.post(0)
        connection.close()

    threads = [threading.Thread(target=scheduler) for _ in range(3)]
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=5)):
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert len(webhook.texts) == 1


def test_a_scheduler_that_died_holds_the_others_up_only_briefly(time, repository, webhook):
    series(repository, NOW - 120, ".F")
    assert claim(Check.objects.filter(pk=Check.objects.create(repository=repository).pk), 300)
    time.passes(9, every=1)
    assert webhook.texts == []
    time.passes(1, every=1)
    assert len(webhook.texts) == 1


def test_the_demos_conditions_are_found_and_never_posted(demo, webhook, settings):
    found = urgent(demo.repository)
    assert [each.name for each in found if each.kind == "red_job"] == [demo.planted.broken.job]
    assert any(demo.planted.backed_up_labels[-1] in each.name for each in found if each.kind == "backed_up_pool")
    settings.ALERT_WEBHOOK_URL = webhook.url
    for minutes in (0, 10):
        with time_machine.travel(datetime.now(UTC) + timedelta(minutes=minutes)):
            sweep("alerts.sweep_repositories")
    assert webhook.requests == 0
