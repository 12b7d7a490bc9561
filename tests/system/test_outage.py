"""What is said while GitHub is away, and how soon."""

import time

import pytest

from ciboard.doctor import syncing
from ingest.models import Budget, SyncState
from ingest.sync import add_repository, sweeps
from ingest.sync.coverage import coverage_of
from ingest.sync.fetcher import fetch
from ingest.sync.schedule import schedule
from tests.support.github import BROKEN
from tests.support.github_repository import Answer, refusal
from tests.support.syncing import NAME, add_runs, ago, fetch_later, stored, sync
from tests.support.visiting import open_url


@pytest.fixture
def usual_waits(github, monkeypatch):
    """So that each try falls in a turn of its own, as in use."""
    monkeypatch.setattr("ingest.sync.outcomes.FIRST_BACKOFF", 60)


@pytest.mark.parametrize("answer", [BROKEN, refusal(503), Answer(200, b"<html>A proxy's page</html>")])
def test_two_failed_polls_are_told_everywhere_until_one_succeeds(github, hosted, admin_browser, usual_waits, answer):
    add_runs(hosted, [ago(days=1)])
    sync()
    SyncState.objects.update(polled_at=time.time() - 61)
    github.script("", answer, forever=True)

    def api():
        return admin_browser.get(f"/api/v1/repos/{NAME}/summary").json()["coverage"]

    before = api()
    schedule()
    fetch()
    assert api()["state"] == "current"
    fetch_later()

    assert (api()["state"], api()["error_kind"], api()["as_of"]) == ("error", "unreachable", before["as_of"])
    for page in ("/", f"/repos/{NAME}/", f"/repos/{NAME}/data"):
        text = open_url(admin_browser, page).text
        assert "GitHub cannot be reached, so the data is as of" in text
        assert "up to date" not in text
    assert "Cannot reach 127.0.0.1" in next(syncing.check()).text

    SyncState.objects.update(polled_at=time.time() - 3600)
    sweeps.begin(SyncState.objects.get())
    for _ in range(7):
        fetch_later()
        assert api()["error_kind"] == "unreachable"

    github.behave()
    Budget.objects.update(retry_at=0, paused_until=0)
    fetch_later()
    assert (api()["state"], api()["error_kind"]) == ("current", None)


def test_a_first_sync_says_so_too(github, hosted, admin_browser, usual_waits):
    github.script("", BROKEN, forever=True)
    add_repository(NAME)
    fetch()
    fetch_later()
    assert "GitHub cannot be reached, so there is no data yet" in open_url(admin_browser, "/").text


def test_no_finish_is_promised_while_nothing_moves_unless_it_waits_for_github(hosted, settings):
    add_runs(hosted, [ago(days=1)])
    sync()
    settings.GITHUB_REQUESTS_PER_MINUTE = 60
    SyncState.objects.update(is_backfilled=False, tally={"requests_left": 100})
    assert coverage_of(stored()).expected_finish
    Budget.objects.update(answered_at=time.time() - 90)
    assert coverage_of(stored()).expected_finish is None
    Budget.objects.update(paused_until=time.time() + 600)
    assert coverage_of(stored()).expected_finish
