import pytest

from tests.support.attempts import GPU, PULL, attempts, failed_test, series
from tests.support.history import annotate
from tests.support.payloads import DAY, WORKFLOW
from tests.support.queues import declare

RULES = '[[runner]]\nlabel = "a100*"\nhourly_price = 40\n[[runner]]\nlabel = "h100*"\nhourly_price = 80'


@pytest.fixture
def jobs(repository):
    """Each takes one GPU-hour, at 10 dollars."""
    declare(RULES)
    flake, _ = attempts(repository, 8 * DAY, "F.", log=failed_test(), run=PULL, **GPU)
    (late,) = series(repository, 9 * DAY, "C", **GPU)
    annotate(repository, late, "The job has exceeded the maximum execution time of 15m0s")
    return flake


def test_money_stands_beside_gpu_hours_on_every_page(repository, jobs, visit):
    for name, parameters, where, words in [
        ("", {}, ".stats", "3 h $30.00"),
        ("durations", {}, "#jobs", "3 h $30.00"),
        ("job", {"workflow": WORKFLOW, "job": "test"}, ".stats", "3 h $30.00"),
        ("usage", {}, ".stats", "67% of the GPU-hours; $20.00"),
        ("flakiness", {}, ".answer", "1 GPU-hour ($10.00)"),
        ("flakiness", {}, "#ranking", "1 h $10.00"),
        ("timeouts", {}, ".answer", "1 GPU-hour ($10.00)"),
        ("causes", {}, "#causes", "1 h $10.00"),
        ("executions", {}, ".answer", "3 GPU-hours ($30.00)"),
        ("pulls", {}, "#pulls", "2 h $20.00"),
        ("pulls/by-head", {"head": "feature"}, ".stats", "2 h $20.00"),
        (f"runs/{jobs['run_id']}", {}, "main", "2 h $20.00"),
        (f"executions/{jobs['id']}", {}, "main", "1 h of GPU time ($10.00)"),
        ("digest", {}, "main", "3 h of GPU time for $30.00"),
    ]:
        assert words in visit(repository, name, **parameters).every(where).text, name
    assert "$30.00" in visit(repository).follow("/").one(".figures").text


def test_a_cost_that_is_estimated_or_partial_says_so(repository, jobs, visit):
    series(repository, DAY, ".", **GPU | {"labels": ["h100-4gpu"]})
    assert "1 h about $12.50" in visit(repository, "flakiness").one("#ranking").text
    assert "4 h $50.00" in visit(repository, "durations").one("#jobs").text

    series(repository, DAY, ".", **GPU | {"labels": ["l4-4gpu"]})
    assert "5 h $50.00 where priced" in visit(repository, "durations").one("#jobs").text
