"""Every form, sent twice over real HTTP, as a double click does."""

import re
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from datetime import timedelta
from urllib.parse import urljoin

import pytest
import requests
from django.contrib.sessions.models import Session
from django.utils import timezone

from ciboard.access import links, members, tokens
from ciboard.access.models import ApiToken, Link, Submission, User
from ciboard.digest.models import Subscription
from ingest.models import Owner, Repository
from tests.support.browser import PHONE, assert_fits, sign_in

NEW = {"password": "another long phrase", "repeated": "another long phrase"}


class Browser:
    """`timing` is when the second click comes: while the first is handled, or once its answer is lost or read."""

    def __init__(self, site, timing="read"):
        self.site, self.timing, self.session = site, timing, requests.Session()
        self.session.trust_env = False
        self.session.headers.update({"Accept": "text/html", "Connection": "close"})

    def get(self, url, **options):
        return self.session.get(urljoin(self.site, url), **options)

    def draw_form(self, page, **values):
        return {"csrfmiddlewaretoken": re.search(r'csrfmiddlewaretoken" value="(\w+)', self.get(page).text)[1]} | values

    def post(self, url, form):
        return self.session.post(urljoin(self.site, url), form)

    def twice(self, method, url, form=None):
        """The page that the second click ends on."""
        request = requests.Request(method, urljoin(self.site, url), data=form)
        first, unread = self.session.prepare_request(request), Browser(self.site).session
        if self.timing == "handled":
            with ThreadPoolExecutor() as pool:
                pool.submit(unread.send, first.copy(), allow_redirects=False)
                return self.session.send(first)
        (self.session if self.timing == "read" else unread).send(first, allow_redirects=False)
        return self.session.send(self.session.prepare_request(request))

    def double_click(self, url, page=None, **values):
        reply = self.twice("POST", url, self.draw_form(page or url, **values))
        assert (reply.status_code, bool(reply.history)) == (200, True), url
        return reply.text


def shown(text):
    return re.search(r'class="copy"><code>(.*?)<', text)[1]


@pytest.mark.parametrize("timing", ["handled", "lost", "read"])
def test_every_form_acts_once_and_says_that_it_did(site, admin, github, settings, timing):
    browser, guest, anywhere = Browser(site, timing), Browser(site, timing), "/settings/account/"
    click = browser.double_click
    first_hop = browser.get(links.sign_in_url(site), allow_redirects=False)
    assert browser.twice("GET", first_hop.headers["Location"]).url == f"{site}/"
    assert "Sign in to ciboard" in click("/sign-out/", anywhere)
    assert "Sign out" in click("/sign-in/", email=admin.email, password="a long phrase")
    assert "is saved" in click(anywhere, email=admin.email, current_password="a long phrase", **NEW)

    token = tokens.authenticate(shown(click("/settings/tokens/", name="bot")))
    assert token == ApiToken.objects.get()
    assert click(f"/settings/tokens/{token.pk}/revoke/", anywhere).count("is revoked") == 1

    invitation = shown(click("/settings/members/", email="new@example.com", role="viewer"))
    assert "Your password is set" in guest.double_click(invitation, **NEW)
    member = f"/settings/members/{User.objects.get(email='new@example.com').pk}/"
    assert "Your password is set" in guest.double_click(shown(click(f"{member}link/", member)), **NEW)
    assert click(member, role="limited").count("is saved") == 1
    assert "is removed" in click(f"{member}remove/", member)

    assert click("/", name="acme/new").count("is added") == 1
    added = Repository.objects.get()
    assert click("/repos/acme/new/data/visibility", anywhere, visibility="public").count("is now public") == 1
    assert click("/repos/acme/new/data/sync", anywhere).count("Sync requested") == 1
    click("/repos/acme/new/digest/subscribe", anywhere)
    assert click("/settings/digest", follows_all="on", weekday=1, hour=1, time_zone="UTC").count("is saved") == 1
    subscription = Subscription.objects.get()
    assert click(f"/settings/digest/{subscription.pk}/end", anywhere).count("is unsubscribed") == 1
    assert "No more digests" in guest.twice("POST", f"/unsubscribe/{subscription.secret}").text
    assert "is dismissed" in click(f"/dismiss/repository/{added.pk}/", anywhere)
    owner = Owner.objects.create(name="acm", since=0)
    assert "no longer followed" in click(f"/dismiss/owner/{owner.pk}/", anywhere)

    settings.PUBLIC_URL, settings.EMAIL_FILE_PATH = site, None
    assert "on its way" in guest.double_click("/sign-in/forgot/", email=admin.email)
    assert Link.objects.count() == 1


def test_a_used_link_is_spent_for_any_other_browser_and_soon_for_its_own(site, admin):
    own, other = Browser(site), Browser(site)
    other.get("/sign-in/")
    url = links.sign_in_url(site)
    assert Browser(site).get(url).url == f"{site}/"
    assert [each.get(url).status_code for each in (other, Browser(site))] == [410, 410]

    url = links.issue(admin, Link.Purpose.RESET, site)
    form, before = own.draw_form(url, **NEW), own.session.cookies.copy()
    own.post(url, form)
    assert other.post(url, form).status_code == 403
    assert other.post(url, other.draw_form("/sign-in/", **NEW)).status_code == 410
    own.session.cookies = before
    assert own.post(url, form | {"password": "a different phrase"}).status_code == 410

    url = links.issue(admin, Link.Purpose.RESET, site)
    form, before = own.draw_form(url, **NEW), own.session.cookies.copy()
    own.post(url, form)
    Submission.objects.update(made_at=timezone.now() - timedelta(minutes=2))
    own.session.cookies = before
    assert own.post(url, form).status_code == 410


def test_a_new_secret_is_in_the_clear_only_on_its_own_sessions_page(site, admin):
    own, other = Browser(site), Browser(site)
    for each in (own, other):
        each.get(links.sign_in_url(site))
    reply = own.post("/settings/tokens/", own.draw_form("/settings/tokens/", name="bot"))
    secret, carrier = shown(reply.text), reply.history[0].cookies["ciboard_shown_once"]
    stored = str([*Submission.objects.values(), *(each.get_decoded() for each in Session.objects.all())])
    assert secret not in stored + carrier
    assert carrier not in stored
    assert own.session.cookies["ciboard_session"] not in stored
    assert secret not in other.get("/settings/tokens/", cookies={"ciboard_shown_once": carrier}).text


def test_a_form_drawn_anew_or_sent_again_after_another_acts_again(site, admin, repository):
    browser, url = Browser(site), "/repos/acme/trainer/data/visibility"
    browser.get(links.sign_in_url(site))
    private, public = (browser.draw_form("/settings/account/", visibility=each) for each in ("private", "public"))
    for form in (private, public, private):
        browser.post(url, form)
        assert Repository.objects.get().is_public == (form is public)
    for _ in range(2):
        browser.post("/settings/tokens/", browser.draw_form("/settings/tokens/", name="bot"))
    assert ApiToken.objects.count() == 2


def test_few_repeats_may_wait_for_a_slow_answer(site, admin):
    browser, url = Browser(site), "/settings/tokens/"
    browser.get(links.sign_in_url(site))
    form = browser.draw_form(url, name="bot")
    browser.post(url, form)
    answer = Submission.objects.latest("id").answer
    Submission.objects.update(answer="")
    with ThreadPoolExecutor(12) as pool:
        replies = [pool.submit(browser.session.post, site + url, form, allow_redirects=False) for _ in range(12)]
        try:
            assert "This was already sent" in next(as_completed(replies, 20)).result().text
        finally:
            Submission.objects.update(answer=answer)
    assert {reply.result().status_code for reply in replies} == {302, 429}
    assert ApiToken.objects.count() == 1


@pytest.mark.system
def test_reloading_and_double_clicking_on_a_phone(open_page, site, admin, monkeypatch):
    page, guest = open_page(viewport=PHONE), open_page(viewport=PHONE)
    sign_in(page, site)
    page.goto(f"{site}/settings/tokens/")
    page.get_by_label("Name").fill("bot")
    page.get_by_role("button", name="Create token").click()
    secret = page.locator(".copy code").inner_text()
    page.reload()
    assert (ApiToken.objects.get(), page.locator(".copy").count()) == (tokens.authenticate(secret), 0)

    address = "someone.with.a.rather.long.name@contractors.example.com"
    page.goto(f"{site}/settings/members/")
    page.get_by_label("Email").fill(address)
    page.get_by_role("button", name="Make an invitation link").click()
    first = page.locator(".copy code").inner_text()
    page.reload()
    assert guest.goto(first).ok
    page.goto(f"{site}/settings/members/{User.objects.get(email=address).pk}/")
    page.get_by_role("button", name="Make a new invitation link").click()
    invitation = page.locator(".copy code").inner_text()
    page.reload()
    assert guest.goto(invitation).ok
    for label in ("New password", "New password again"):
        guest.get_by_label(label, exact=True).fill(NEW["password"])
    # The server is slow, so the second click comes after the link is spent and before the answer.
    save = members.set_credentials
    monkeypatch.setattr(members, "set_credentials", lambda *given: (time.sleep(1), save(*given)))
    guest.evaluate("for (const wait of [0, 600]) setTimeout(() => document.querySelector('.primary').click(), wait)")
    guest.get_by_text("Your password is set.").wait_for()

    subscription = Subscription.objects.create(member=User.objects.get(email=address), is_active=True)
    subscription.mails.create(week=timezone.now(), due_at=timezone.now(), subject="trainer: a quiet week", error="550")
    for path in ("members/", "digest", "tokens/"):
        page.goto(f"{site}/settings/{path}")
        assert_fits(page)
        assert set(
            page.locator(".table-scroll").evaluate_all("all => all.map(e => e.scrollWidth - e.clientWidth)")
        ) == {0}
    page.get_by_label("Account menu").click()
    assert page.get_by_role("link", name="API docs").get_attribute("href") == "/api/v1/docs"
