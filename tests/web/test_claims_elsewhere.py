"""The fleet, Fixed and the replays say no more than is known, as the other pages do."""

import time

import pytest

from ciboard.rollups.rebuilding import refresh
from ingest.models import SyncState
from ingest.store import store
from ingest.sync.fetcher import fetch
from ingest.sync.schedule import schedule
from tests.support import payloads
from tests.support.attempts import GPU, day, series
from tests.support.browser import sign_in
from tests.support.github import BROKEN
from tests.support.history import mark_synced
from tests.support.syncing import add_runs, ago, fetch_later, sync
from tests.support.visiting import address, open_url


@pytest.fixture
def history(repository):
    """A success and a failure on a GPU."""
    mark_synced(repository)
    series(repository, 0, ".F", **GPU)
    refresh(repository)
    return repository


def test_the_fleet_says_that_github_cannot_be_reached(github, hosted, admin_browser, monkeypatch):
    monkeypatch.setattr("ingest.sync.outcomes.FIRST_BACKOFF", 60)
    add_runs(hosted, [ago(days=1)])
    sync()
    SyncState.objects.update(polled_at=time.time() - 61)
    github.script("", BROKEN, forever=True)
    schedule()
    fetch()
    fetch_later()
    assert "GitHub cannot be reached" in open_url(admin_browser, "/").text
    assert "GitHub cannot be reached" in open_url(admin_browser, "/fleet/").text


def test_the_fleet_shows_no_unknown_waste_as_0(visit, repository):
    mark_synced(repository)
    run = payloads.run(conclusion="failure")
    store(repository, [run], [payloads.job(run, conclusion="failure", **GPU) | {"steps": []}])
    usage = visit(repository, "usage")
    assert "the wasted part is not measured" in usage.answer
    assert "wasted 0%." not in usage.follow("/fleet/").answer


def test_the_fleets_answer_names_a_past_period(admin_browser, history):
    heading = open_url(admin_browser, f"/fleet/?since={day(0)}&until={day(0)}").one(".page-heading")
    assert f"{day(0).day} {day(0):%b %Y}" in heading.text


def test_fixed_names_no_filter_that_it_ignores(visit, history):
    heading = visit(history, "fixed", event="push", gpu=True, job="test").one(".page-heading").text
    assert "only" not in heading
    assert "with these filters" not in heading


def test_what_if_names_the_workflow_that_it_is_limited_to(visit, history):
    assert "workflow “ci.yml”" in visit(history, "what-if", workflow=payloads.WORKFLOW).one(".basis").text


@pytest.mark.system
@pytest.mark.parametrize(("name", "field"), [("pool", "#count"), ("acting/dry-run", "#budget")])
def test_after_back_a_replays_form_shows_the_choice_of_the_figures(site, repository, page, name, field):
    series(repository, 0, "." * 25, **GPU)
    refresh(repository)
    sign_in(page, site)
    page.goto(site + address(repository, name, runners=2))
    before = page.input_value(field)
    page.fill(field, "7")
    page.press(field, "Enter")
    page.wait_for_url("**=7**")
    page.go_back()
    assert page.input_value(field) == before


def test_the_digest_says_when_more_may_be_wasted(visit, repository):
    mark_synced(repository)
    series(repository, ago(days=3), "CF", **GPU)
    assert "Of that, at least 1 h went to flakes" in visit(repository, "digest").text
