from datetime import UTC, date, datetime, timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.test import Client

from ciboard.digest.models import Mail, Subscription
from ciboard.findings.fix_first import fix_first
from ciboard.findings.fixed.reviewing import review
from ciboard.findings.monthly import month_after, month_before, monthly_report
from ciboard.rollups.rebuilding import refresh
from ingest.base import clock
from ingest.models import Repository, SyncState
from tests.support import payloads
from tests.support.attempts import GPU, attempts, series
from tests.support.browser import PHONE, assert_accessible, assert_fits, sign_in
from tests.support.flaky_history import Flaky, simulate
from tests.support.history import mark_synced, window
from tests.support.payloads import DAY
from tests.support.queues import declare
from tests.support.tasks import sweep
from tests.support.visiting import open_url

MONTH = month_before(clock.today())
BEFORE = month_before(MONTH)


def at(day):
    return (day - payloads.START.date()).days * DAY


@pytest.fixture
def spent(repository, other):
    """Each execution is one GPU-hour on A100s, at 10 an hour; or two on H100s, which have no price."""
    declare('currency = "EUR"\n[[runner]]\nlabel = "a100*"\nhourly_price = 40')
    series(repository, at(BEFORE), "..", **GPU)
    attempts(repository, at(MONTH), "F.", **GPU)
    series(repository, at(month_after(MONTH)) - 30, "...", every=20, **GPU)
    own = {"run": {"head_repository": {"id": 2, "full_name": other.full_name}}, **GPU, "labels": ["h100-8gpu"]}
    series(other, at(BEFORE), ".", **own)
    series(other, at(MONTH), "...", **own)
    for each in (repository, other):
        mark_synced(each, since=clock.now() - 100 * clock.DAY)
        refresh(each)


def test_the_figures_by_repository_and_model_beside_the_month_before(spent, admin_browser):
    page = open_url(admin_browser, "/fleet/").click("Monthly report")

    assert page.answer == (
        f"10 h of GPU time, 150% more than in {BEFORE:%B}. Of that, 10% was wasted. Runners with a price cost €40.00."
    )
    was = f"{BEFORE:%b}"
    assert [row[:4] for row in page.one("#repositories").rows()] == [
        ["acme/hidden", f"6 h {was}: 2 h", "not measured", f"0 h {was}: 0 h"],
        ["acme/trainer", f"4 h {was}: 2 h", f"€40.00 {was}: €20.00", f"1 h 25%, €10.00; {was}: 0 h"],
    ]
    assert [row[:2] for row in page.one("#models").rows()] == [["H100", f"6 h {was}: 2 h"], ["A100", f"4 h {was}: 2 h"]]
    figures = admin_browser.get(page.link("JSON")).json()
    assert (figures["since"], figures["month"]["usage"]["priced_share"]) == (str(MONTH), 0.4)
    assert figures["month"]["wait_hours"] == pytest.approx(7 / 60, abs=1e-4)


def test_the_months_lead_back_only_as_far_as_the_history(spent, admin_browser):
    first = open_url(admin_browser, "/report/").click(f"← {BEFORE:%B}")

    assert [chip.text for chip in first.all(".chip")] == [f"{MONTH:%B %Y} →"]


def test_a_reader_gets_only_what_they_may_see(spent, member, other):
    client = Client()
    client.force_login(member)
    assert "acme/hidden" not in client.get("/api/v1/report").text
    assert [row[0] for row in open_url(client, "/report/").one("#repositories").rows()] == ["acme/trainer"]
    assert (Client().get("/report/").status_code, Client().get("/api/v1/report").status_code) == (302, 401)

    Repository.objects.update(is_public=True)
    assert "€" not in Client().get("/report/").text
    assert Client().get("/api/v1/report").json()["month"]["usage"]["cost"] is None


def test_a_month_that_is_not_whole_is_not_compared(spent, admin_browser, other):
    SyncState.objects.filter(repository=other).update(since=clock.day_number(BEFORE + timedelta(9)) * clock.DAY)
    report = monthly_report(Repository.objects.all())
    assert (report.before, [row.before is None for row in report.repositories]) == (None, [True, False])

    page = open_url(admin_browser, "/report/").click(f"{BEFORE:%B}")
    assert "may be too low. acme/hidden: Not all of the period has been read." in page.one(".banner").text
    assert " than in " not in page.answer
    assert [admin_browser.get(f"{url}?month=2026-13").status_code for url in ("/report/", "/api/v1/report")] == [
        400
    ] * 2


def test_one_that_has_long_been_unreadable_is_not_taken_for_idle(repository):
    mark_synced(repository, since=0, polled_at=clock.now() - 100 * clock.DAY)
    assert [row.missing for row in monthly_report([repository]).repositories] == [
        "Not all of the period has been read."
    ]


def test_a_crowded_pool_takes_no_place_among_the_next_five(repository):
    simulate(repository, [Flaky(name, 0.5) for name in ("train", "export", "serve", "tune", "score")], range(5, 9), 3)
    series(repository, at(MONTH), ".", **GPU)
    series(repository, 5 * DAY, "." * 60, name="queued", wait=200, **GPU | {"labels": ["self-hosted", "t4"]})
    month = window(repository, since=clock.today() - timedelta(29))
    assert fix_first(month)[4].kind == "pool_waits"
    assert len(monthly_report([repository]).next_fixes) == 5


def test_it_has_what_was_fixed_and_what_is_next(repository):
    simulate(repository, [Flaky("train", 0.4, fixed_on=-2), Flaky("evaluate", 0.3)], range(-15, 10), 6)
    refresh(repository)
    review(repository)

    report = monthly_report([repository], (clock.today() - timedelta(2)).replace(day=1))

    assert ["train" in each.title for each in report.fixed] == [True]
    assert report.returned.gpu_hours_returned == report.fixed[0].gpu_hours_returned > 0
    assert [each.job for each in report.next_fixes if each.kind == "flaky_step"] == ["evaluate"]


def run_at(*moments):
    for moment in moments:
        with time_machine.travel(moment, tick=False):
            sweep("digest.sweep_mails")


def test_the_mail_comes_once_on_the_second_and_ends_with_unsubscribing(spent, mailbox, member):
    second = datetime.combine(month_after(MONTH) + timedelta(1), datetime.min.time(), UTC) + timedelta(hours=8)
    client = Client()
    with time_machine.travel(second - timedelta(10)):
        client.force_login(member)
        assert "You get it by mail" in open_url(client, client.post("/report/subscribe").url).text
    run_at(second - timedelta(minutes=1))
    assert mailbox.messages == []
    run_at(second, second + timedelta(8))

    [message] = mailbox.messages
    text, html = (message.get_body([kind]).get_content() for kind in ("plain", "html"))
    assert message["Subject"].startswith(f"CI in {MONTH:%B %Y}: 4 h of GPU time")
    assert all("€40.00" in part and "acme/hidden" not in part for part in (text, html))
    Client().post(message["List-Unsubscribe"].strip("<> ").removeprefix("https://ci.example.com"))
    run_at(second + timedelta(40))
    assert len(mailbox.messages) == 1


def test_both_kinds_keep_their_own_schedule(repository, mailbox):
    # 2 March 2026 is a Monday, and so is due for both.
    with time_machine.travel(datetime(2026, 2, 27, tzinfo=UTC)):
        call_command("subscribe", "list@example.com", "--all", "--monthly", "--time-zone", "Pacific/Kiritimati")
        assert not Subscription.objects.get().gets_weekly
        call_command("subscribe", "list@example.com", "--weekly")
    run_at(*(datetime(2026, 3, day, hour, tzinfo=UTC) for day, hour in ((1, 17), (1, 18), (2, 18), (8, 18))))

    assert list(Mail.objects.filter(state="sent").order_by("id").values_list("is_monthly", "week")) == [
        (False, date(2026, 3, 2)),
        (True, date(2026, 2, 1)),
        (False, date(2026, 3, 9)),
    ]


@pytest.mark.system
def test_the_page_prints_without_the_sites_frame_and_fits_a_phone(site, spent, page):
    sign_in(page, site)
    page.goto(f"{site}/report/")
    assert_accessible(page)
    page.set_viewport_size(PHONE)
    assert_fits(page)

    page.set_viewport_size({"width": 680, "height": 900})
    page.emulate_media(media="print", color_scheme="dark")
    assert not page.locator(".topbar").is_visible()
    assert page.locator("#repositories thead").is_visible()  # Paper is as narrow as a phone, but keeps its tables.
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert page.evaluate("[...document.querySelectorAll('.table')].every(e => e.getBoundingClientRect().right <= 680)")
