from random import Random

import pytest

from ciboard.metrics.compare.differences import compared_series, comparison
from ciboard.metrics.parameters import BadParameterError
from ingest.store import store
from tests.support import payloads
from tests.support.attempts import GPU, day, series
from tests.support.history import add_log, mark_synced, window
from tests.support.payloads import DAY
from tests.support.visiting import HOSTILE


def history(repository, days, jobs, runs_a_day=8, **fields):
    """`jobs` has each name's minutes and failure rate. Whole days are slow or quick, and have long or short queues."""
    runs, rows = [], []
    for number in days:
        for index in range(runs_a_day):
            runs.append(run := payloads.run(number * DAY + index * DAY // runs_a_day, **fields))
            for name, (minutes, rate) in jobs.items():
                daily, luck = Random(f"{name} {number}"), Random(f"{name} {run['id']}")
                length = minutes * daily.uniform(0.93, 1.07) * luck.uniform(0.95, 1.05)
                steps = [("Test", "failure" if luck.random() < rate else "success", length)]
                rows.append(payloads.job(run, name, steps, wait=daily.uniform(1, 20) + luck.random(), **GPU))
    store(repository, runs, rows)
    return runs


def changes(found):
    return {(each.job, each.measure, each.verdict) for each in found.changes}


STEADY = {f"suite-{letter * 3}": (30, 0.1) for letter in "abcdefgh"}


def test_planted_changes_stand_apart_from_the_noise_of_days(repository, visit):
    history(repository, range(-18, -4), STEADY | {"train": (30, 0), "evaluate": (10, 0.5)})
    history(repository, range(-4, 10), STEADY | {"train": (42, 0), "evaluate": (10, 0.05)})
    mark_synced(repository)

    found = comparison(window(repository, since=day(-4), until=day(9)))

    assert changes(found) == {
        ("train", "duration_seconds", "worse"),
        ("train", "gpu_hours_per_run", "worse"),
        ("evaluate", "failure_rate", "better"),
    }
    assert (found.before.since, found.before.until, found.compared, found.before.missing) == (
        day(-18),
        day(-5),
        10,
        None,
    )
    assert (found.changes[0].before, found.changes[0].after) == pytest.approx((1800, 2520), rel=0.04)
    page = visit(repository, "", since=day(-4), until=day(9)).click("Compare periods")
    assert "2 real changes for the worse and 1 for the better, in the 10 of 10 series" in page.answer
    assert [row["duration_seconds_verdict"] for row in page.download("series")].count("noise") == 9


def test_a_commit_parts_its_own_day_and_follows_a_new_name(repository, visit):
    before = history(repository, range(5), {"train (v1.0)": (30, 0)})
    series(repository, 5 * DAY, "..", name="train (v1.0)", steps=[("Test", "success", 30)])
    (first, *_) = series(repository, 5 * DAY + 200, "...", name="train (v1.1)", steps=[("Test", "success", 15)])
    history(repository, range(6, 10), {"train (v1.1)": (15, 0)})

    page = visit(repository, f"commits/{first['head_sha']}").click("Compare the weeks")

    row = page.download("series")
    assert [(each["executions_before"], each["executions_after"]) for each in row] == [(str(len(before) + 2), "35")]
    assert row[0]["duration_seconds_verdict"] == "better"
    assert "Whatever else changed" in page.answer


def test_two_branches_with_a_handful_of_runs(repository, visit):
    history(repository, range(8), {"train": (30, 0), "lint": (2, 0), HOSTILE: (5, 0)})
    history(repository, [8], {"train": (20, 0), "lint": (2, 0)}, 6, head_branch="faster")
    history(repository, [9], {HOSTILE: (50, 0)}, 2, head_branch="faster")

    rows = compared_series(window(repository, branch="faster"), base="main")

    verdicts = {
        row.job[:5]: (row.differences["duration_seconds"].verdict, row.differences["wait_seconds"].verdict)
        for row in rows
    }
    assert verdicts == {"train": ("better", "too_few"), "lint": ("noise", "too_few"), HOSTILE[:5]: ("too_few",) * 2}
    visit(repository, "compare", branch="faster", base="main").assert_inert()


def test_cache_rates_count_restores_and_missing_steps_are_no_fall_in_flakes(repository):
    for number in range(10):
        for job in series(repository, number * DAY, "..."):
            add_log(
                repository, job, "Cache restored from key: k" if number < 5 else "Cache not found for input keys: k"
            )
    series(repository, 9 * DAY + 500, "F", steps=[], conclusion="failure")

    (row,) = compared_series(window(repository, since=day(5), until=day(9)))

    assert vars(row.differences["cache_hit_rate"]) == {
        "before": 1,
        "after": 0,
        "before_count": 15,
        "after_count": 15,
        "verdict": "worse",
    }
    assert (row.differences["flake_rate"].after, row.differences["flake_rate"].verdict) == (None, "too_few")


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"base": "main"}, "base"),
        ({"commit": "abcdef1"}, "commit"),
        ({"commit": "abcdef1", "before_since": day(0)}, "commit"),
        ({"before_until": day(5)}, "before_until"),
        ({"before_since": day(6)}, "before_since"),
    ],
)
def test_sides_that_make_no_sense_are_refused(repository, visit, options, name):
    with pytest.raises(BadParameterError) as refusal:
        comparison(window(repository, since=day(5)), **options)
    assert refusal.value.name == name
    assert "Give" in visit(repository, "compare", 400, since=day(5), **options).one(".tone-danger").text


def test_a_side_that_is_not_over_says_so(repository, visit):
    series(repository, 0, "." * 10, every=DAY)
    assert visit(repository, "compare", days=7).text.count(" so far") == 1


def test_a_difference_that_only_stands_out_alone_is_unclear_and_not_noise(repository, visit):
    for number in range(10):
        series(repository, number * DAY, "...." if number < 5 else ["FF..", "F...", "FFF.", "F...", "FF.."][number - 5])

    page = visit(repository, "compare", since=day(5), until=day(9))

    assert page.answer.partition(": ")[2].startswith("no change is sure in the 1 of 1 series")
    assert page.one("#unclear").rows()[0][1:] == ["Failures", "0% of 20", "45% of 20", "unclear"]
