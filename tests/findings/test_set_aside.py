"""Whatever kind of finding is set aside, it leaves the digest and the overview's alarms."""

import pytest

from ciboard.findings.fix_first import fix_first
from ciboard.findings.models import FindingState
from ciboard.findings.remembering import remember, remember_test
from ciboard.findings.weekly import weekly_digest
from ciboard.rollups.window import Filters, Naming, Window
from tests.support.attempts import GPU, attempts, failed_test, series
from tests.support.history import add_log, mark_synced, window
from tests.support.payloads import DAY
from tests.support.visiting import address


def expect(repository, kind):
    month = Window(repository, Filters.last(), Naming.SERIES)
    if kind == "flaky_test":
        remember_test(month.changed(), "tests/test_model.py::test_a")
    (fix,) = (each for each in fix_first(month) if each.kind == kind)
    FindingState.objects.filter(pk=remember(month, fix.id).pk).update(is_expected=True)


@pytest.mark.parametrize(
    ("kind", "log"),
    {"flaky_step": failed_test(), "flaky_test": failed_test(), "infrastructure": "No space left on device"}.items(),
)
def test_its_flakes_are_no_news(repository, kind, log):
    mark_synced(repository)
    series(repository, -12 * DAY, "." * 84, every=360, **GPU)
    for number in range(14):
        attempts(repository, 3 * DAY + number * 700, "F.", log=log, **GPU)
    window(repository)
    assert "flak" in weekly_digest(repository).headline

    expect(repository, kind)

    digest = weekly_digest(repository)
    assert (digest.headline, digest.findings, digest.summary.flakes) == ("a quiet week", [], 14)


def test_a_cache_that_misses_leaves_the_subject(repository):
    mark_synced(repository)
    for number, at in enumerate(range(-6 * DAY, 10 * DAY, 360)):
        misses = at >= 4 * DAY
        (job,) = series(repository, at, ".", steps=[("Test", "success", (25 if misses else 15) + number % 2)], **GPU)
        add_log(repository, job, "Cache not found for input keys: pip" if misses else "Cache restored from key: pip")
    window(repository)
    assert "cache hits down" in weekly_digest(repository).headline

    expect(repository, "cache_misses")

    assert "cache" not in weekly_digest(repository).headline


def test_a_failing_runner_leaves_the_overview(repository, admin_browser):
    mark_synced(repository)
    for number in range(3):
        series(repository, 8 * DAY + number, ".." * 15 if number else "F." * 15, **GPU | {"runner_name": f"b{number}"})
    window(repository)
    assert "failing runner" in admin_browser.get(address(repository, "")).text

    expect(repository, "sick_runner")

    assert "failing runner" not in admin_browser.get(address(repository, "")).text
