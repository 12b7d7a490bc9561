import pytest

from ciboard.metrics.flakiness.lookalikes import infrastructure_flakes, suspected_flakes
from ciboard.metrics.flakiness.ranking import flake_ranking, flaky_tests
from tests.support.attempts import GPU, PULL, attempts, day, failed_test, series
from tests.support.flaky_history import Flaky, simulate
from tests.support.history import annotate, window
from tests.support.payloads import DAY


def test_no_flake_gives_no_rows(repository):
    for metric in (flake_ranking, flaky_tests, infrastructure_flakes, suspected_flakes):
        assert metric(window(repository)) == []
    series(repository, 0, ".FF.")
    for metric in (flake_ranking, flaky_tests, infrastructure_flakes, suspected_flakes):
        assert metric(window(repository)) == []


def test_hours_lost_rank_first_and_then_the_wilson_bound(repository):
    failed, passed = attempts(repository, 0, "F.", log=failed_test(), **GPU)
    attempts(repository, 0, "F.", name="once")
    attempts(repository, 0, "FFF.", name="often")
    first, *others = flake_ranking(window(repository))
    assert [row.job for row in others] == ["often", "once"]
    assert (first.executions, first.flakes, first.gpu_hours_lost) == (2, 1, 1.0)
    assert first.wilson_lower_bound == pytest.approx(0.0945, abs=1e-4)
    assert (first.failed_execution_id, first.passed_execution_id) == (failed["id"], passed["id"])
    assert first.tests == ["tests/test_model.py::test_a"]


@pytest.mark.parametrize(("flakes", "clean", "is_quiet"), [(3, 30, True), (3, 5, False), (1, 99, False)])
def test_one_bad_day_can_go_quiet_but_is_not_called_fixed(repository, flakes, clean, is_quiet):
    attempts(repository, 0, "F" * flakes + ".")
    series(repository, DAY, "." * clean)
    (row,) = flake_ranking(window(repository))
    assert (row.status, row.is_quiet, row.clean_executions) == ("continuing", is_quiet, clean + 1)


@pytest.mark.parametrize(("fixed_on", "status"), [(-1, "fixed"), (5, "continuing")])
def test_a_daily_flake_is_fixed_after_a_clean_week(repository, fixed_on, status):
    simulate(repository, [Flaky("train", 0.4, fixed_on)], range(-15, 10), 8)
    (row,) = flake_ranking(window(repository, since=day(-15)))
    assert (row.status, row.is_quiet) == (status, True)


@pytest.mark.parametrize(("outcomes", "every"), [("..F" * 14, 360), ("." * 42, 10)], ids=["not re-run", "one day"])
def test_clean_days_are_those_on_which_it_ran_and_cannot_have_shown(repository, outcomes, every):
    simulate(repository, [Flaky("train", 0.6)], range(-15, -1), 4)
    series(repository, -DAY, outcomes, every=every, name="train", **GPU)
    series(repository, 9 * DAY, ".", name="other")
    (row,) = flake_ranking(window(repository, since=day(-15)))
    assert (row.status, row.is_quiet) == ("continuing", True)


def test_the_same_failure_without_a_rerun_is_not_fixed(repository):
    attempts(repository, 0, "FFF.", log=failed_test())
    series(repository, DAY, "." * 30)
    attempts(repository, 5 * DAY, "F", log=failed_test())
    assert [(row.status, row.clean_executions) for row in flake_ranking(window(repository))] == [("continuing", 0)]


def test_a_week_reports_the_flake_that_went_quiet_the_week_before(repository):
    attempts(repository, 0, "FFF.")
    series(repository, 5 * DAY, "." * 30)
    assert [(row.is_quiet, row.flakes) for row in flake_ranking(window(repository, since=day(4)))] == [(True, 0)]


def test_new_needs_a_week_of_history_without_it(repository):
    attempts(repository, 8 * DAY, "F.")
    assert flake_ranking(window(repository, since=day(4)))[0].status == "continuing"
    series(repository, 0, ".")
    assert flake_ranking(window(repository, since=day(4)))[0].status == "new"


def test_suspected_flakes_stay_apart(repository):
    series(repository, 0, ".FC.FF.F")
    for at, outcome in ((0, "F"), (60, ".")):
        series(repository, at, outcome, run=PULL | {"head_sha": "a" * 40})
    [row] = suspected_flakes(window(repository))
    assert (row.step, row.suspected, row.lone_reds, row.passed_in_other_run) == ("Test", 2, 1, 1)
    assert flake_ranking(window(repository)) == []


def test_lost_runners_that_passed_on_rerun(repository):
    for at, outcomes in ((0, "F."), (100, "F")):
        lost = attempts(repository, at, outcomes, **GPU)[0]
        annotate(repository, lost, "The self-hosted runner: box-1 lost communication with the server.")
    [row] = infrastructure_flakes(window(repository))
    assert (row.lost_runners, row.reruns, row.flakes, row.gpu_hours_lost) == (2, 1, 1, 1.0)
