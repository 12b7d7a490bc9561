from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciboard.metrics.durations.percentiles import daily_durations, daily_step_durations, durations, step_durations
from ciboard.metrics.executions.listing import newest
from ciboard.metrics.usage.summary import summary
from ciboard.rollups.judging.step_kinds import step_kind
from ciboard.stats.groups import Groups
from ingest.store import store
from tests.support.history import window
from tests.support.payloads import DAY, START, job, run

FOUR_GPUS = {"labels": ["4-gpu-h100"], "runner_group_name": "Default", "runner_name": "box-1"}
SOME_GPUS = {"labels": ["self-hosted", "gpu"], "runner_group_name": "Default", "runner_name": "box-2"}


@pytest.fixture
def history(repository):
    fork = {"event": "pull_request", "head_repository": {"id": 2, "full_name": "other/trainer"}}
    runs = [run(), run(DAY), run(DAY + 60), run(2 * DAY, **fork), run(2 * DAY, path=".github/workflows/docs.yml")]
    never = {"conclusion": "cancelled", "runner_name": None, "runner_group_name": None, "labels": ["4-gpu-h100"]}
    jobs = [
        job(runs[0], "train", [("Install", "success", 2), ("Train", "success", 8)], wait=1, **FOUR_GPUS),
        job(runs[1], "train", [("Install", "success", 4), ("Train", "success", 16)], wait=2, **FOUR_GPUS),
        job(runs[2], "train", [("Install", "success", 5), ("Train", "failure", 55)], wait=3, **FOUR_GPUS),
        job(runs[3], "train", [("Install", "success", 6), ("Train", "success", 24)], wait=10, **FOUR_GPUS),
        job(runs[2], "train", [], **never),
        job(runs[0], "smoke", [("Test", "success", 30)], **SOME_GPUS),
        job(runs[4], "build", [("Build", "success", 3)]),
        job(runs[4], "deploy", [], conclusion="skipped"),
    ]
    store(repository, runs, jobs)
    return repository


def test_durations_cover_successes_while_waits_and_hours_cover_all(history):
    train, smoke, build = durations(window(history))

    assert (train.job, train.gpu_model, train.gpu_count, train.executions, train.successes) == (
        "train",
        "H100",
        4,
        4,
        3,
    )
    assert (train.p50_seconds, train.p95_seconds, train.wait_p50_seconds) == (1200, 1740, 150)
    assert (train.gpu_hours, train.gpu_hours_assumed, train.never_started) == (8, 0, 1)
    assert (smoke.gpu_count, smoke.gpu_hours, smoke.gpu_hours_assumed) == (None, 0.5, 0.5)
    assert (build.gpu, build.gpu_hours) == (False, 0)


@pytest.mark.parametrize(
    ("filters", "runs", "executions", "never_started"),
    [
        ({}, 5, 6, 1),
        ({"gpu": True}, 4, 5, 1),
        ({"gpu": False}, 1, 1, 0),
        ({"branch": "main"}, 4, 5, 1),
        ({"event": "pull_request"}, 1, 1, 0),
        ({"job": "train", "event": "push"}, 3, 3, 1),
        ({"workflow": ".github/workflows/docs.yml"}, 1, 1, 0),
        ({"workflow": ".github/workflows/docs.yml", "job": "train"}, 0, 0, 0),
        ({"branch": ""}, 0, 0, 0),
        ({"job": "nul \0"}, 0, 0, 0),
        ({"until": START.date()}, 1, 2, 0),
        ({"since": date.min, "until": date.max}, 5, 6, 1),
    ],
)
def test_filters_combine(history, filters, runs, executions, never_started):
    totals = summary(window(history, **filters))
    assert (totals.runs, totals.executions, totals.never_started) == (runs, executions, never_started)


def test_a_job_that_never_got_a_runner_belongs_to_the_pool_with_its_labels(history):
    seen = window(history, job="train")
    pool = newest(seen, seen.executions, 1)[0].pool

    totals = summary(window(history, pool=pool))
    assert (totals.executions, totals.never_started) == (4, 1)


def test_an_empty_window_has_unknowns_not_zeros(history):
    totals = summary(window(history).previous())
    assert (totals.executions, totals.gpu_p50_seconds, totals.cache_hit_rate) == (0, None, None)


def test_by_day_and_by_step(history):
    seen = window(history, job="train")

    assert [(row.executions, row.p50_seconds) for row in daily_durations(seen)] == [(1, 600), (2, 1200), (1, 1800)]
    assert [(row.step, row.kind, row.p50_seconds) for row in step_durations(seen)] == [
        ("Install", "setup", 240),
        ("Train", "work", 960),
    ]
    assert [row.p50_seconds for row in daily_step_durations(seen)] == [120, 240, 360, 480, 960, 1440]


@pytest.mark.parametrize("metric", [step_durations, daily_step_durations])
def test_steps_are_listed_alike_whether_jobs_are_taken_singly_or_together(history, metric, monkeypatch):
    together = list(metric(window(history)))
    monkeypatch.setattr("ciboard.metrics.durations.percentiles._MOST_EXECUTIONS", 1)
    assert list(metric(window(history))) == together
    assert len({(row.workflow, row.job) for row in together}) > 1


def test_paging_executions_neither_repeats_nor_skips(history):
    seen, found, before = window(history), [], None
    while page := newest(seen, seen.executions, 4, before):
        found += page
        before = int(page[-1].started_at.timestamp()), page[-1].id

    assert found == newest(seen, seen.executions, 100)
    assert len({each.id for each in found}) == 6


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 3, 9, 2**40]), st.integers(-1, 100) | st.integers(0, 2**31 - 1)), max_size=40
    )
)
def test_grouped_percentiles_are_numpys(rows):
    keys, values = np.array([key for key, _ in rows], np.int64), np.array([value for _, value in rows], np.int32)
    groups = Groups(keys)

    for share, found in zip((0.5, 0.95), groups.percentiles(values, (0.5, 0.95)), strict=True):
        known = [values[(keys == key) & (values >= 0)] for key in groups.keys]
        assert found == [pytest.approx(np.quantile(each.astype(float), share)) if len(each) else None for each in known]


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("Set up job", "SETUP"),
        ("Run actions/checkout", "SETUP"),
        ("Install test tools", "SETUP"),
        ("Post Restore weights", "SETUP"),
        ("Install and test", "WORK"),
        ("Test the cache", "WORK"),
        ("Run pytest tests/test_download.py", "WORK"),
        ("Post training checks", "WORK"),
        ("Build kernels", "BUILD"),
    ],
)
def test_step_kinds(name, kind):
    assert step_kind(name).name == kind
