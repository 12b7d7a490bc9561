import pytest

from ciboard.rollups.rebuilding import refresh
from ingest.store import store
from tests.support.browser import sign_in, wait_for_charts
from tests.support.payloads import DAY, job, rerun, run
from tests.support.series import GPU
from tests.support.visiting import address, show


def spots(rows):
    return {(row["workflow"], row["job"], row.get("step")): row for row in rows}


def test_the_core_pages_show_what_the_demo_planted(client, demo):
    planted = demo.planted
    overview, durations, flakiness, caches, timeouts = (
        show(client, demo.repository, name) for name in ("", "durations", "flakiness", "caches", "timeouts")
    )

    assert overview.one(".notices").text.startswith("Made-up data.")
    assert spots(overview.download("red"))[planted.broken]["first_bad_commit"] == planted.bad_commits[0]
    assert all(each in overview.one("#now").text for each in ("backed up", planted.sick_runner, "not running"))
    assert len(overview.drawings()) == 4
    assert spots(durations.download("changes"))[planted.slowdown]["commit"] == planted.slowdown_commit
    assert spots(flakiness.download("ranking"))[planted.continuing_flake]["status"] == "continuing"
    assert planted.tolerated_failure.step in flakiness.click("Hidden failures").one("#hidden").text
    assert "Passed when re-run" in flakiness.click("Infrastructure").one("#lost").text
    tests = flakiness.click("Tests")
    assert "@demo/kernels" in next(row for row in tests.one("#tests").rows() if "test_rotary.py" in row[0])
    assert "test_resharding" in tests.one("#slowest").rows()[0][0]
    assert planted.cache_drop.step in caches.one("#drops").text
    assert "ccache" in caches.one("#compilers").text
    assert {row["job"]: row["kind"] for row in timeouts.download("advice")}[planted.hang.job] == "hung"
    assert "Hung" in timeouts.click(planted.hang.job, "#advice").one("#findings").text


@pytest.mark.system
def test_a_large_overview_fetches_its_fixes(page, site, repository, monkeypatch):
    monkeypatch.setattr("ciboard.web.pages.overview.LARGE", 1)
    second = rerun(first := run(9 * DAY), 9 * DAY + 60)
    store(repository, [second], [job(first, steps=[("Test", "failure", 30)], **GPU), job(second, **GPU)])
    refresh(repository)
    sign_in(page, site)
    page.set_default_timeout(60_000)

    page.goto(site + address(repository), wait_until="commit")

    assert '"Test" is flaky' in page.locator("#fix-first li").inner_text()
    assert wait_for_charts(page) == 2
