from datetime import timedelta

from ciboard.access.models import User
from ingest.base import clock
from ingest.sync.fetcher import fetch
from tests.support import payloads
from tests.support.attempts import GPU, series
from tests.support.github import FORBIDDEN
from tests.support.syncing import NAME, stored, sync
from tests.support.visiting import HOSTILE, open_url

DATA = f"/repos/{NAME}/data"


def test_a_gap_has_its_reason_and_syncing_again_closes_it(github, hosted, visit, admin_browser):
    github.limit(5000)
    hosted.add(run := payloads.run(conclusion="failure"), payloads.job(run, steps=[("Test", "failure", 5)]))
    github.script("/annotations", FORBIDDEN, forever=True)
    since = clock.today() - timedelta(20)
    sync(NAME, f"--since={since}")
    page = visit(stored(), "data")
    [(gap, count, reason)] = page.one("#gaps").rows()
    assert (gap, count) == ("annotations refused", "1")
    assert "Checks permission" in reason
    assert "of 5,000" in page.one("#quota").text

    github.behave()
    admin_browser.post(f"{DATA}/sync")
    while fetch():
        pass
    assert visit(stored(), "data").answer == f"The data is complete: 1 run since {since:%-d %b %Y}, with no gaps."


def test_syncing_without_a_token_says_why_not(repository, admin_browser):
    assert "GITHUB_TOKEN is not set" in admin_browser.post(f"{DATA}/sync", follow=True).text


def test_it_says_why_a_job_counts_as_gpu(repository, visit):
    series(repository, 0, ".", name="train", **GPU)
    series(repository, 0, ".", name=HOSTILE)
    page = visit(repository, "data")
    on_gpu, plain = page.one("#jobs").rows()
    assert on_gpu[:3] == ["train ci.yml", "4 × A100", "The label a100-4gpu means 4 × A100."]
    assert plain[1] == "none"
    page.assert_inert()


def test_an_admin_opens_it_to_strangers_who_see_no_quota_or_settings(repository, admin_browser):
    assert admin_browser.post(f"{DATA}/visibility", {"visibility": "yes"}).status_code == 400
    assert "is now public" in admin_browser.post(f"{DATA}/visibility", {"visibility": "public"}, follow=True).text
    stranger = type(admin_browser)()
    page = open_url(stranger, DATA)
    assert page.answer == "Nothing has been read from GitHub yet."
    assert not page.all("#quota") + page.all("#settings")
    admin_browser.post(f"{DATA}/visibility", {"visibility": "private"})
    assert stranger.get(DATA).status_code == 302


def test_a_viewer_sees_the_quota_and_no_controls(repository, client):
    client.force_login(User.objects.create(email="viewer@example.com"))
    page = open_url(client, DATA)
    assert "Not measured" in page.one("#quota").text
    assert not page.one("#settings").all("form")
    assert [page.follow(a.attributes["href"]).one("h1").text for a in page.one("#settings").all("a")] == [
        "API tokens",
        "Mail",
    ]
