"""A day that is built change by change, and cut into pieces, equals one that is built at once and stored whole."""

import random
from datetime import timedelta
from functools import partial

import numpy as np
import pytest
import time_machine

from ciboard.rollups.blocks import build, digests, reading, storing
from ciboard.rollups.blocks.layout import TABLES
from ciboard.rollups.codes import StepResult
from ciboard.rollups.models import Rollup
from ciboard.rollups.rebuilding import refresh
from ciboard.rollups.table import Table
from ingest.base import clock
from ingest.models import Repository
from ingest.store import store, store_listings, store_pulls, store_workflow_file, touch_all
from tests.support.history import add_log, annotate, window
from tests.support.payloads import DAY, WORKFLOW, job, rerun, run, sha, stamp
from tests.support.queues import declare

FILE = "on: push\njobs:\n  train:\n    runs-on: self-hosted\n    timeout-minutes: {}\n"
LOGS = ["Cache hit: true", "Cache hit: false", "GPU 0: NVIDIA L4 (UUID: GPU-1)", "FAILED tests/a.py::test_b", "nothing"]


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr(storing, "_MOST_IN_ONE_ROW", 2)
    monkeypatch.setattr(storing, "_PIECE_ROWS", 4)
    monkeypatch.setattr(digests, "_JOBS_AT_ONCE", 8)
    return monkeypatch


def contents(repository):
    blocks = reading.load_blocks(repository, 0, 10**6)
    found = {
        (table, name): Table(table, blocks)[name]
        for table in TABLES.keys() - {"steps", "digests"}
        for name in TABLES[table]
    }
    found |= Table("executions", blocks).steps(*TABLES["steps"])
    return {key: str(values.tolist()) for key, values in found.items()}


def add_evidence(repository, attempt, made, line):
    store(repository, [attempt], [made])
    refresh(repository)
    if line:
        add_log(repository, made, line)
    else:
        annotate(repository, made, "The job has exceeded the maximum execution time of 20m0s")


def reports(dice, repository):
    """Of runs around two midnights, on a few commits, as calls in a random order."""
    calls = []
    for _ in range(8):
        event, branch = dice.choice([("push", "main"), ("pull_request", "topic")])
        attempts = [run(dice.choice([1, 2]) * DAY + dice.randint(-30, 30), event=event, head_branch=branch)]
        attempts[0]["head_sha"] = sha(dice.randrange(2))
        if dice.random() < 0.4:
            attempts.append(rerun(attempts[0], 2 * DAY + 60))
        for attempt in attempts:
            calls.append(partial(store, repository, [attempt]))
            for name in ("train", "lint"):
                ending = dice.choice(["success", "success", "failure", "cancelled"])
                steps = [("Fetch", "success", 1), ("Test", ending, dice.choice([9, 19]))][
                    dice.choice([0, 0, 0, 1, 2]) :
                ]
                made = job(attempt, name, steps, dice.randrange(20), labels=["self-hosted"])
                made |= {} if steps else {"runner_name": "", "conclusion": "cancelled"}
                calls.append(partial(store, repository, [], [made]))
                if dice.random() < 0.5:
                    calls.append(partial(add_evidence, repository, attempt, made, dice.choice([*LOGS, None])))
    for commit, text in enumerate(map(FILE.format, (10, 20))):
        calls.append(partial(store_workflow_file, repository, sha(text), WORKFLOW, text.encode()))
        calls.append(partial(store_listings, repository, {("", sha(commit)): {WORKFLOW: sha(text)}}))
    own = {"id": 1, "full_name": "acme/trainer"}
    pull = {"number": 7, "title": "A change", "state": "open", "user": {"login": "contributor-1"}}
    pull |= {"head": {"ref": "topic", "repo": own}, "base": {"ref": "main", "repo": own}}
    calls.append(partial(store_pulls, repository, [pull | {"created_at": stamp(0), "updated_at": stamp(0)}]))
    return dice.sample(calls, len(calls))


@pytest.mark.parametrize("seed", range(2))
def test_building_change_by_change_equals_building_at_once(repository, in_pieces, seed):
    in_pieces.setattr("ciboard.rollups.series.updating.update_now", lambda _: None)  # Only to save time.
    was_cut = False
    for position, report in enumerate(calls := reports(random.Random(seed), repository), 1):
        report()
        refresh(repository)
        if position % 6 == 0 or position == len(calls):
            piecewise = contents(repository)
            was_cut |= Rollup.heads.filter(pieces__gt=1).exists()
            with pytest.MonkeyPatch.context() as whole:
                whole.setattr(storing, "_MOST_IN_ONE_ROW", 10**6)
                whole.setattr(digests, "_JOBS_AT_ONCE", 10**6)
                touch_all(repository)
                refresh(repository)
            assert piecewise == contents(repository)
    assert was_cut


def test_counting_steps_by_their_shared_lists_equals_counting_them_one_by_one(repository, in_pieces):
    in_pieces.setattr(storing, "_PIECE_ROWS", 16)
    dice, runs = random.Random(1), [run(at) for at in (*range(0, 200, 10), DAY, DAY + 1)]
    lists = [[], *([("Fetch", "success", 1), ("Test", ending, 2)] for ending in ("success", "failure", "skipped"))]
    store(repository, runs, [job(each, name, dice.choice(lists)) for each in runs for name in ("train", "lint")])
    whole = window(repository).executions
    for table in (whole, whole.where(np.arange(len(whole)) % 3 > 0)):
        steps, starts = table.steps("step", "result"), table["start"][table.step_owners()].astype(np.int64)
        ids = np.unique(steps["step"]).tolist()[1:]
        after = [np.array(dice.choices(starts.tolist(), k=len(ids))) - dice.randrange(2) for _ in range(20)]
        counted = steps["result"] <= StepResult.FAILED
        assert table.step_counts(ids, StepResult.FAILED, after).tolist() == [
            [np.sum(counted & (steps["step"] == id_) & (starts > at)) for id_, at in zip(ids, moments, strict=True)]
            for moments in after
        ]


def add(repository, *minutes):
    runs = [run(at) for at in minutes]
    store(repository, runs, [job(each) for each in runs])
    return [each["id"] for each in runs]


def test_only_changed_runs_are_judged_again_unless_all_are_marked(repository, monkeypatch):
    judged, judge = [], build.judge
    monkeypatch.setattr(build, "judge", lambda context, job: judged.append(job.run_id) or judge(context, job))
    first = add(repository, 0, 10, 20)
    refresh(repository)
    second = add(repository, 30)
    refresh(repository)
    assert sorted(judged) == first + second

    judged.clear()
    touch_all(repository)
    refresh(repository)
    assert sorted(judged) == first + second


def test_a_new_default_branch_is_not_taken_for_unchanged(repository):
    add(repository, 0)
    assert window(repository).executions["on_default_branch"].tolist() == [True]
    Repository.objects.update(default_branch="trunk")
    add(repository, 10)
    assert window(Repository.objects.get()).executions["on_default_branch"].tolist() == [False, False]


@pytest.mark.parametrize("labels", [("trainer", "trainer-19876543210"), ("trainer-19876543210", "trainer")])
def test_a_runner_rule_goes_by_each_jobs_own_labels_whichever_is_judged_first(repository, labels):
    declare('[[runner]]\nlabel = "trainer-*"\ncount = 8')
    runs = [run(0), run(10)]
    store(repository, runs, [job(each, labels=[label]) for each, label in zip(runs, labels, strict=True)])
    assert dict(zip(labels, window(repository).executions["gpus"].tolist(), strict=True)) == {
        "trainer": 0,
        "trainer-19876543210": 8,
    }


def test_runs_that_share_a_label_with_one_of_their_ids_are_judged_together_as_apart(repository):
    for each in (run(0, id=19876543210), run(10, id=19876543299)):
        store(repository, [each], [job(each, labels=["h10019876543210"], runner_group_name="Default")])
        refresh(repository)
    apart = contents(repository)
    touch_all(repository)
    refresh(repository)
    assert contents(repository) == apart


@pytest.mark.parametrize("at", [DAY - 10, DAY + 10], ids=["before midnight", "after midnight"])
def test_a_job_that_never_finishes_does_not_keep_a_summary_from_being_a_mirror(repository, at):
    made = run(at, conclusion="failure")
    stuck = job(made, "stuck", status="queued", conclusion=None, completed_at=None, steps=[])
    failed = job(made, "train", [("Test", "failure", 20)])
    summary = job(made | {"run_started_at": stamp(at + 21)}, "summary", [("Check", "failure", 1)])
    store(repository, [made], [stuck, failed, summary])
    assert window(repository).executions["mirror"].tolist() == [False, True]


def test_a_window_outlives_a_rebuild_and_replaced_parts_are_deleted_later(repository, in_pieces):
    add(repository, *range(10, 20))
    earlier = window(repository).executions
    add(repository, 0)
    starts = window(repository).executions["start"].tolist()

    assert earlier["start"].tolist() == starts[1:]
    assert Rollup.objects.exclude(replaced_at=None).exists()
    with time_machine.travel(clock.to_datetime(clock.now()) + timedelta(minutes=11)):
        reading.forget_blocks()
        assert window(repository).executions["start"].tolist() == starts
    assert not Rollup.objects.exclude(replaced_at=None).exists()


def test_only_the_columns_that_are_asked_for_are_loaded(repository, in_pieces):
    add(repository, *range(8))
    reading.forget_blocks()
    assert len(set(window(repository).executions["start"].tolist())) == 8
    assert len(reading._cache) == 3  # the day's head, and that column of each of two pieces


def test_large_days_are_not_asked_for_one_by_one(repository, in_pieces, monkeypatch):
    add(repository, *range(4), *range(DAY, DAY + 4))
    cold = window(repository)
    reading.forget_blocks()
    monkeypatch.setattr(reading, "_load", lambda _: pytest.fail("A day had a query of its own."))
    assert cold.executions.days().count() == [4, 4]
