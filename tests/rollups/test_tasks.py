"""Keeping the figures current by tasks alone: nothing here refreshes them directly."""

import threading
from datetime import UTC, datetime

import pytest
import time_machine
from django.db import connection

from ciboard.celery import send
from ciboard.metrics.usage.summary import summary
from ciboard.rollups import rebuilding
from ciboard.rollups.blocks import layout, reading
from ciboard.rollups.coverage import coverage
from ciboard.rollups.table import Table
from ciboard.rollups.window import Filters, Window
from ingest.base import clock
from ingest.models import DayMark, Job
from ingest.store import store, touch_all
from ingest.work.queues import Queue, waiting
from tests.support.history import mark_synced
from tests.support.payloads import job, run
from tests.support.syncing import ago
from tests.support.tasks import lose_all_messages, sweep, work

SWEEP = "rollups.sweep_days"


@pytest.fixture
def traveller():
    with time_machine.travel(datetime.now(UTC).replace(hour=12), tick=False) as traveller:
        yield traveller


def add(repository, days):
    push = run(ago(minutes=60, days=days))
    store(repository, [push], [made := job(push)])
    return made


def executions(repository, days=100):
    return summary(Window(repository, Filters.last(days))).executions


def test_today_waits_for_no_backlog_of_history(repository, traveller):
    for days in range(2, 62):
        add(repository, days)
    send(SWEEP)
    work(most=3)
    assert waiting(Queue.HISTORY) == 58

    add(repository, 0)
    send(SWEEP)

    assert work(most=2) == [(SWEEP, []), ("rollups.rebuild_day", [repository.pk, clock.now() // clock.DAY])]
    assert (executions(repository, days=1), waiting(Queue.HISTORY)) == (1, 58)


def test_a_day_that_keeps_changing_rests_for_under_half_a_minute(repository, traveller, monkeypatch):
    add(repository, 0)
    moments = iter([0, 3600])
    with monkeypatch.context() as patch:
        patch.setattr("ciboard.rollups.rebuilding.monotonic", lambda: next(moments))  # a build of an hour
        sweep(SWEEP)
    add(repository, 0)
    sweep(SWEEP)
    assert executions(repository) == 1
    traveller.shift(20)
    sweep(SWEEP)
    assert executions(repository) == 2


def test_a_worker_that_ends_after_a_command_built_the_same_day_leaves_it_complete(repository, monkeypatch):
    mark_synced(repository)
    add(repository, days=3)
    build_day = rebuilding.build_day

    def overtaken(*day):
        monkeypatch.setattr(rebuilding, "build_day", build_day)
        rebuilding.refresh(repository)
        assert coverage(repository).complete
        return build_day(*day)

    monkeypatch.setattr(rebuilding, "build_day", overtaken)
    rebuilding.rebuild_if_due(*next(rebuilding.due_days(recent=False)))

    assert rebuilding.build_day is build_day
    assert coverage(repository).complete


def test_lost_messages_lose_no_work(repository):
    add(repository, 0), add(repository, 9)
    send(SWEEP)
    work(most=1)
    lose_all_messages()
    sweep(SWEEP)
    assert executions(repository) == 2


def test_a_new_layout_serves_the_old_figures_meanwhile_and_says_so(repository, traveller, monkeypatch, admin_browser):
    mark_synced(repository)
    add(repository, 0), add(repository, 9)
    sweep(SWEEP)
    traveller.shift(300)
    reading.forget_blocks()
    monkeypatch.setattr(layout, "LAYOUT", layout.LAYOUT + 1)

    assert executions(repository) == 2
    known = admin_browser.get("/api/v1/repos/acme/trainer/summary").json()["coverage"]
    assert (known["days_outdated"], known["complete"]) == (2, False)
    assert "the earlier version's are shown for 2 days" in admin_browser.get("/repos/acme/trainer/").text

    sweep(SWEEP, "rollups.sweep_series")
    assert (coverage(repository).days_outdated, coverage(repository).complete) == (0, True)
    assert "earlier version" not in admin_browser.get("/repos/acme/trainer/").text


def test_columns_and_tables_that_an_old_block_lacks_read_as_unknown(repository, monkeypatch):
    add(repository, 0)
    sweep(SWEEP)
    added = {"warm_up": layout.SECONDS, "rate": "<f4", "team": layout.NAME}
    monkeypatch.setitem(layout.TABLES, "executions", added | layout.TABLES["executions"])
    monkeypatch.setitem(layout.TABLES, "notes", {"id": "<i8"})
    blocks = reading.load_blocks(repository, 0, 10**6)

    found = {name: str(Table("executions", blocks)[name].tolist()) for name in (*added, "duration")}
    assert found == {"warm_up": "[-1]", "rate": "[nan]", "team": "[0]", "duration": "[600]"}
    assert len(Table("notes", blocks)["id"]) == 0


def test_a_day_that_fails_is_named_holds_up_no_other_and_is_tried_again(repository, traveller, admin_browser):
    mark_synced(repository)
    add(repository, 0)
    damaged = Job.objects.filter(github_id=add(repository, 60)["id"])
    steps, day = damaged.values_list("steps", "day").get()
    damaged.update(steps=b"damaged")
    sweep(SWEEP, SWEEP)

    assert (executions(repository), coverage(repository).days_failed) == (1, 1)
    assert DayMark.objects.get(day=day).tries == 1
    assert "The figures of 1 day could not be calculated" in admin_browser.get("/repos/acme/trainer/").text
    assert f"{clock.to_date(day):%-d %b %Y}" in admin_browser.get("/repos/acme/trainer/data").text

    damaged.update(steps=steps)
    traveller.shift(60)
    sweep(SWEEP)
    assert (executions(repository), coverage(repository).days_failed) == (2, 0)


def test_a_cold_read_keeps_no_warm_one_waiting_and_is_made_once(transactional_db, repository, monkeypatch):
    add(repository, 0), add(repository, 9)
    sweep(SWEEP)
    assert executions(repository, days=2) == 1
    loading, go_on, loads, answers = threading.Event(), threading.Event(), [], []

    def slowly(*stored, unpack=reading.unpack):
        loads.append(stored)
        loading.set()
        go_on.wait(60)
        return unpack(*stored)

    def read(days):
        answers.append(executions(repository, days))
        connection.close()

    monkeypatch.setattr(reading, "unpack", slowly)
    cold, warm = [threading.Thread(target=read, args=[30]) for _ in range(3)], threading.Thread(target=read, args=[2])
    for thread in cold:
        thread.start()
    loading.wait(60)
    warm.start()
    warm.join(20)
    meanwhile = list(answers)
    go_on.set()
    for thread in (*cold, warm):
        thread.join()
    assert (meanwhile, answers, len(loads)) == ([1], [1, 2, 2, 2], 1)


def test_a_rebuilt_block_takes_its_predecessors_place_in_memory(repository, traveller):
    add(repository, 0)
    reading.forget_blocks()
    for _ in range(3):
        touch_all(repository)
        traveller.shift(20)
        sweep(SWEEP)
        assert executions(repository) == 1
    assert len(reading._cache) == 1
