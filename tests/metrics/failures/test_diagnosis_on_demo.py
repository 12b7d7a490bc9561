"""Each event planted in the demo is found, and nothing else is."""

from datetime import UTC, datetime, timedelta

from ciboard.demo.history import generate
from ciboard.demo.load import load_demo
from ciboard.metrics.failures.causes import failure_causes
from ciboard.metrics.failures.health import health
from ciboard.metrics.failures.verdicts import job_verdict
from ciboard.metrics.flakiness.lookalikes import infrastructure_flakes
from ciboard.metrics.flakiness.ranking import flake_ranking
from ciboard.metrics.runners.live import stuck_jobs
from ciboard.metrics.runners.pools import pools
from ciboard.metrics.runners.schedules import silent_schedules
from ciboard.metrics.runners.suspects import runners
from ingest.base import clock
from tests.support.history import window


def test_a_month_of_the_demo(db, monkeypatch):
    # The history depends on the weekday and hour at which it ends, and so would a test of significance.
    now = datetime(2026, 6, 10, 12, tzinfo=UTC)
    monkeypatch.setattr(clock, "now", lambda: int(now.timestamp()))
    history = generate(now, days=30)
    seen = window(load_demo(history))
    check_failures(history.planted, seen)
    check_machines(history.planted, seen)


def check_failures(planted, seen):
    [red] = health(seen)
    assert (red.workflow, red.job, red.step) == planted.broken
    assert (red.last_good_commit, red.first_bad_commit) == (planted.last_good_commit, planted.bad_commits[0])
    assert job_verdict(seen.repository, red.execution_id).verdict == "broken_on_default_branch"

    statuses = {(row.workflow, row.job, row.step): row.status for row in flake_ranking(seen)}
    spots = planted.new_flake, planted.continuing_flake, planted.fixed_flake
    assert [statuses[spot] for spot in spots] == ["new", "continuing", "fixed"]
    assert planted.summary_job.job not in {job for _, job, _ in statuses}
    assert len(infrastructure_flakes(seen)) == 1

    [burst] = [cause.burst for cause in failure_causes(seen) if cause.burst]
    assert planted.outage[0] <= burst.began_at < burst.ended_at <= planted.outage[1] + timedelta(hours=1)


def check_machines(planted, seen):
    assert [(row.runner, row.main_cause) for row in runners(seen) if row.suspect] == [
        (planted.sick_runner, "gpu_hardware")
    ]
    rows = pools(seen)
    assert [row.pool for row in rows if row.backed_up] == [", ".join(sorted(planted.backed_up_labels))]
    assert [(row.executions, row.never_started) for row in rows if row.dead] == [(0, 1)]
    assert [row.workflow for row in stuck_jobs(seen)] == [planted.stuck.workflow]
    assert [row.workflow for row in silent_schedules(seen)] == [planted.silent_workflow]
