import pytest

from ciboard.access.models import User
from ciboard.bot.models import Switches
from ingest.models import Repository
from tests.support.browser import sign_in
from tests.support.visiting import HOSTILE, address, show

API = "/api/v1/repos/acme/trainer/acting"


def save(client, repository, **form):
    return client.post(address(repository, "acting/switches"), {"gpu_hours_per_day": 8} | form, follow=True)


def test_an_admin_tries_it_switches_it_on_and_sees_how_it_went(world, visit, admin_browser):
    world.push(1, "network")
    world.push(3, novel="bug")
    world.wait(5)
    page = visit(world.repository, "pulls").click("Comments and re-runs")
    assert page.answer == "Acting is off: ciboard writes nothing to this repository."
    trial = page.click("See the dry run")
    assert "would have commented on 2 pull requests and re-run 1 run." in trial.answer
    assert "1 of the comments would at first have said only that the cause is not known." in trial.answer
    assert "re-run 0 runs" in trial.follow("?gpu_hours_per_day=0.5&only_with_answer=true").answer

    save(admin_browser, world.repository, comments="on", reruns="on")
    run = world.push(2, "network")
    world.sweep(2)
    world.finish_rerun(run, "pass")
    page = visit(world.repository, "acting")
    assert page.answer.endswith("In this period 100% (1 of 1) of its re-runs passed.")
    assert [(row[2], row[4]) for row in page.one("#actions").rows()] == [("Comment", "posted"), ("Re-run", "passed")]
    assert page.one("#actions").link("posted") == "https://github.com/acme/trainer/pull/2#issuecomment-4000000000"
    assert "#### Not caused by this change" in page.download("actions")[0]["body"]

    totals = admin_browser.get(API).json()
    assert (totals["gpu_hours_per_day"], totals["gpu_hours_today"], totals["pass_rate"]) == (8, 1, 1)
    listed = admin_browser.get(f"{API}/actions").json()["items"]
    assert [(row["kind"], row["state"], row["result"]) for row in listed] == [
        ("comment", "done", None),
        ("rerun", "done", "passed"),
    ]
    world.wait(1440)
    assert admin_browser.get(f"{API}/actions?days=1").json()["items"] == []


def test_names_stay_text_on_both_pages_and_strangers_get_no_switches_or_troubles(world, client, visit):
    world.github.token_may_write = False
    world.switch(comments=True)
    world.push(1, **{HOSTILE: "network"})
    world.sweep()
    visit(world.repository, "acting/dry-run").assert_inert()
    client.logout()
    page = show(client, world.repository, "acting")
    page.assert_inert()
    assert (page.all("#switches"), "held up" in page.text, "dry run" in page.text) == ([], False, False)


def test_the_dry_run_is_for_members_even_where_the_repository_is_public(repository, client):
    Repository.objects.update(is_public=True)
    urls = address(repository, "acting/dry-run"), f"{API}/dry-run"
    assert [client.get(url).status_code for url in urls] == [302, 401]
    client.force_login(viewer := User.objects.create(email="viewer@example.com", is_limited=True))
    assert [client.get(url).status_code for url in urls] == [403, 403]
    assert "Only an admin" not in client.get(urls[0]).text
    viewer.repositories.add(repository)
    assert [client.get(url).status_code for url in urls] == [200, 200]


@pytest.mark.parametrize("budget", ["-1", "nan", "1e9"])
def test_a_bad_budget_changes_nothing(world, admin_browser, budget):
    reply = save(admin_browser, world.repository, reruns="on", gpu_hours_per_day=budget)
    assert ("Nothing was changed" in reply.text, Switches.objects.count()) == (True, 0)
    for url in (address(world.repository, "acting/dry-run"), f"{API}/dry-run"):
        assert admin_browser.get(url, {"gpu_hours_per_day": budget}).status_code == 400


def test_a_repository_that_is_not_synced_cannot_be_switched_on(world, admin_browser):
    Repository.objects.update(is_demo=True)
    assert "acts only on repositories that it syncs" in save(admin_browser, world.repository, comments="on").text
    assert not Switches.objects.exists()


@pytest.mark.system
def test_the_dry_run_leaves_room_for_its_last_column(site, world, page):
    world.push(1, "network", novel="bug")
    world.push(1, "network", path=".github/workflows/other.yml")
    world.sweep()
    sign_in(page, site)
    page.set_viewport_size({"width": 1200, "height": 900})
    page.goto(site + address(world.repository, "acting/dry-run", gpu_hours_per_day=0))
    assert "Held back" in page.inner_text("#actions")
    assert page.locator(".table-scroll").evaluate("table => table.scrollWidth - table.clientWidth") == 0
