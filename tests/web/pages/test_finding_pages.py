from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from django.test import Client

from ciboard.access.models import User
from ciboard.digest.sections import section
from ciboard.findings.fix_first import fix_first
from ciboard.findings.fixed.reviewing import review
from ciboard.findings.models import FindingState, Note
from ciboard.findings.urgent import urgent
from ciboard.findings.weekly import weekly_digest
from ciboard.rollups.rebuilding import refresh
from ciboard.rollups.window import Filters, Window
from ingest.base import clock
from ingest.models import Repository
from tests.support import browser, payloads
from tests.support.attempts import GPU, series
from tests.support.flaky_history import Flaky, date_of, simulate
from tests.support.history import mark_synced
from tests.support.payloads import DAY
from tests.support.pull_requests import gpu, push
from tests.support.visiting import HOSTILE, Document, address, open_url


def minutes_ago(minutes):
    return (clock.now() - int(payloads.START.timestamp())) // 60 - minutes


@pytest.fixture
def canary(repository, visit):
    """The address of a finding that no review has met: a job that is red on purpose."""
    series(repository, minutes_ago(6 * DAY + 60), "F" * 25, every=360, name="canary", **GPU)
    mark_synced(repository)
    return visit(repository, "fixes").one("#fix-first").link("canary is red")


def member(**fields):
    client = Client()
    client.force_login(User.objects.create(email=f"member-{User.objects.count()}@example.com", **fields))
    return client


@pytest.mark.parametrize("decision", [{"do": "expect"}, {"do": "snooze", "until": "2999-01-01"}])
def test_what_is_set_aside_leaves_headline_digest_and_alerts_and_is_one_click_away(
    repository, canary, visit, admin_browser, decision
):
    def told():
        digest = weekly_digest(repository)
        places = [visit(repository, "").answer, open_url(admin_browser, "/").one("main").text, digest.headline]
        lists = [digest.actions, digest.findings, urgent(repository)]
        return ["main is red" in places[0], "canary" in places[1], "is red" in places[2], *map(bool, lists)]

    assert all(told())
    assert admin_browser.post(canary, decision).status_code == 302
    assert not any(told())
    overview = visit(repository, "")
    assert overview.answer == "No job is red on main, but for 1 job set aside."
    assert overview.click("1 job set aside").click("canary").url == canary.partition("?")[0]
    admin_browser.post(canary, {"do": "bring_back"})
    assert all(told())


def test_a_sibling_that_breaks_later_is_still_news(repository, visit, admin_browser):
    def run(at, stable):
        push(
            repository,
            at,
            [gpu("tests (nightly)", 5, "F"), gpu("tests (stable)", 5, stable)],
            event="push",
            branch="main",
        )

    for at in range(minutes_ago(2 * DAY), minutes_ago(DAY), 300):
        run(at, ".")
    mark_synced(repository)
    url = visit(repository, "fixes").one("#fix-first").link("is red")
    admin_browser.post(url, {"do": "expect"})
    for at in (minutes_ago(60), minutes_ago(40)):
        run(at, "F")

    assert visit(repository, "").answer.startswith("main is red: tests (stable)")
    assert [each.name for each in urgent(repository)] == ["tests (stable)"]
    assert "is red" in visit(repository, "fixes").one("#fix-first").text
    assert "Mark as expected" in open_url(admin_browser, url).one("#owner").text
    assert "is red now, and that is still told" in open_url(admin_browser, url).answer
    admin_browser.post(url, {"do": "expect"})
    assert urgent(repository) == []


def test_one_that_stopped_and_is_listed_again_says_both(repository, visit):
    for days, outcomes in ((3, "FFF"), (2, "...")):
        series(repository, minutes_ago(days * DAY), outcomes, **GPU)
        refresh(repository)
        review(repository)
    series(repository, minutes_ago(DAY), "FF", **GPU)

    page = visit(repository, "fixes").click("is red")
    assert page.answer.endswith("It has shown again since, so Fix first still lists it.")
    assert "in 2 runs in a row" in page.one("#fix").text
    review(repository)
    assert "though 1 came back" in visit(repository, "fixed").answer


def test_a_snooze_ends_on_its_day(repository, canary, admin_browser):
    admin_browser.post(canary, {"do": "snooze", "until": clock.today() + timedelta(1)})
    assert urgent(repository) == []
    FindingState.objects.update(snoozed_until=clock.today())
    assert len(urgent(repository)) == 1


def test_only_the_role_decides_and_only_members_see_notes_and_owners(repository, canary, admin_browser):
    Repository.objects.update(is_public=True)
    triager, viewer = member(can_triage=True), member()
    outsider = member(can_triage=True, is_limited=True)
    assert [each.post(canary, {"do": "take"}).status_code for each in (viewer, outsider, Client())] == [403] * 3
    for decision in ({"do": "take"}, {"do": "note", "note": HOSTILE}, {"do": "link", "issue": "https://example.com/7"}):
        assert triager.post(canary, decision).status_code == 302

    page = open_url(viewer, canary)
    page.assert_inert()
    assert (page.link("Its issue"), page.one("#owner").all("form")) == ("https://example.com/7", [])
    assert "canary" in open_url(triager, address(repository, "fixes")).click("Mine").one("#findings").text
    assert "@example.com has it" in open_url(viewer, address(repository, "fixes")).one("#fix-first").text
    owner = str(FindingState.objects.get().owner)
    triager.post(canary, {"do": "expect"})
    others = [address(repository, page) for page in ("", "fixes", "fixes/set-aside", "fixes/mine")]
    others += [address(repository, "fixes/set-aside", csv="findings"), f"/api/v1/repos/{repository}/findings"]
    for stranger in (outsider, Client()):
        for url in (canary, *others):
            text = stranger.get(url).text
            assert not any(secret in text for secret in (owner, "onerror", "example.com/7")), url


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ({"do": "snooze", "until": "2001-01-01"}, "Choose a day after today"),
        ({"do": "link", "issue": "javascript:alert(1)"}, "whole address"),
        ({"do": "assign", "owner": "9" * 30}, "Select a valid choice"),
        ({"do": "note", "note": "kept " * 3000}, "at most 10000 characters"),
    ],
)
def test_bad_input_is_named_and_nothing_typed_is_lost(canary, admin_browser, decision, message):
    response = admin_browser.post(canary, decision)
    assert (response.status_code, Note.objects.count()) == (400, 0)
    assert message in Document(response).one(".field-error").text
    assert decision["do"] == "assign" or [*decision.values()][1].strip() in response.text


def test_a_new_issue_is_prefilled(repository, canary, admin_browser):
    Repository.objects.update(html_url="https://github.com/acme/trainer")
    url = urlsplit(open_url(admin_browser, canary).link("Open a new issue"))
    query = parse_qs(url.query)
    assert (url.path, query["title"]) == ("/acme/trainer/issues/new", ["canary is red on the default branch"])
    assert query["body"][0].endswith(canary.partition("?")[0])


def test_the_digests_fixes_are_the_pages_and_it_gives_the_wasted_hours(repository):
    simulate(repository, [Flaky("train", 0.3), Flaky("export", 0.1)], range(-8, 10), 4)
    refresh(repository)
    digest = weekly_digest(repository)
    assert digest.actions == fix_first(Window(repository, Filters.last()), 5) != []
    assert "went to flakes, timeouts and cancelled jobs." in section(digest).scale


@pytest.mark.system
def test_a_member_takes_a_flake_its_fix_lands_and_ciboard_counts_the_return(repository, page, site):
    flaky = Flaky("train", 0.4, fixed_on=-5)
    simulate(repository, [flaky], range(-25, -5), 24)
    refresh(repository)
    browser.sign_in(page, site)
    page.goto(site + address(repository, "fixes", until=date_of(-6)))
    page.click("#fix-first >> text=is flaky in train")
    page.click("text=Take it")
    page.fill("#id_note", "The seed is not set.")
    page.click("text=Add note")
    assert page.inner_text("#notes .note") == "The seed is not set."
    browser.assert_accessible(page)

    simulate(repository, [flaky], range(-5, 10), 24)
    refresh(repository)
    review(repository)
    page.goto(site + address(repository, "fixes"))
    assert "is flaky" not in page.inner_text("#fix-first")
    page.click("a.chip >> text=Fixed")
    stopped, hours = (page.inner_text(f"#fixed tbody td:nth-child({column})") for column in (2, 5))
    assert stopped.splitlines()[0] == f"{date_of(-5).day} {date_of(-5):%b}"
    assert float(hours.split()[0]) == pytest.approx(flaky.hours_spared, rel=0.15)
    page.set_viewport_size(browser.PHONE)
    assert page.locator("#fixed tbody td:nth-child(5)").bounding_box()["x"] < 100
    page.click("#fixed >> text=is flaky in train")
    assert "Owner has it" in page.inner_text("#owner")
    assert browser.wait_for_charts(page) == 1
