"""A link keeps what its number rests on: the executions, the days and the filters."""

import re
from datetime import timedelta
from urllib.parse import urlsplit

import pytest

from ciboard.digest import rendering
from ciboard.findings.weekly import weekly_digest
from ciboard.rollups.rebuilding import refresh
from ingest.base import clock
from tests.findings.test_fix_first import flake
from tests.support.attempts import GPU, attempts, day, series
from tests.support.browser import PHONE, assert_fits, sign_in, wait_for_charts
from tests.support.history import add_log, mark_synced
from tests.support.payloads import DAY, WORKFLOW
from tests.support.series import restored, store_series
from tests.support.visiting import address, open_url, show
from tests.web.pages.test_frame import query

API = "/api/v1/repos/acme/trainer"


def ids(page):
    return {int(row["id"]) for row in page.download("executions")}


def test_a_fix_opens_the_executions_of_all_its_jobs_with_their_hours(client, repository):
    flaked = [flake(repository, 8 * DAY, "train (a)"), flake(repository, 8 * DAY + 200, "train (b)", minutes=15)]
    flake(repository, 8 * DAY + 400, "evaluate", minutes=5)

    ranking = show(client, repository, "fixes")
    page = ranking.click('"Train" is flaky in train (a)', "#fix-first").click("2 executions", "#fix")

    assert "1.5 h in 2 executions" in ranking.one("#fix-first").text
    assert page.answer == "This fix counts 2 executions, with 1.5 GPU-hours charged to them."
    assert [(int(row["id"]), row["gpu_hours_charged"]) for row in page.download("executions")] == [
        (flaked[0]["id"], "1.0"),
        (flaked[1]["id"], "0.5"),
    ]
    assert page.click("Success").answer.startswith("0 of this fix's 2 executions match")
    assert page.click("Details").one("h1").text == "Train"
    assert show(client, repository, "executions", fix="gone").answer.startswith("That fix is not on the list")


def test_each_of_the_demos_fixes_adds_up_in_the_api(demo, admin_browser):
    api = f"/api/v1/repos/{demo.repository.full_name}"
    for fix in admin_browser.get(f"{api}/fix-first").json()["items"]:
        rows = admin_browser.get(f"{api}/executions", {"fix": fix["id"], "limit": 1000}).json()["items"]
        assert len(rows) == fix["executions"]
        assert sum(row["gpu_hours_charged"] for row in rows) == pytest.approx(fix["gpu_hours"], abs=0.02)
        assert all(row["gpu_hours_charged"] <= (row["gpu_hours"] or 0) + 1e-4 for row in rows)


def test_a_runners_failures_open_without_its_passes(client, repository):
    jobs = series(repository, 0, ".F.F", **GPU)

    assert ids(show(client, repository, "pools").click("2 of 4", "#runners")) == {jobs[1]["id"], jobs[3]["id"]}


def test_a_cause_with_no_message_opens_without_the_others_of_its_class(client, repository):
    silent, loud = series(repository, 0, "FF")
    add_log(repository, silent, "Starting")
    add_log(repository, loud, "Error: the frobnicator broke", "##[error]Process completed with exit code 1.")

    page = show(client, repository, "causes")

    opened = [ids(page.follow(a.attributes["href"])) for a in page.one("#causes").all("a") if a.text == "1"]
    assert sorted(opened, key=min) == [{silent["id"]}, {loud["id"]}]


def test_a_caches_misses_open_without_those_of_the_jobs_other_cache(client, repository):
    [first] = store_series(repository, [[("Restore wheels", "success", 1)]])
    [second] = store_series(repository, [[("Restore models", "success", 1)]], at=60)
    for job in (first, second):
        add_log(repository, job, *restored("miss"))

    page = show(client, repository, "caches")

    opened = [ids(page.follow(a.attributes["href"])) for a in page.one("#caches").all("a") if a.text == "1"]
    assert sorted(opened, key=min) == [{first["id"]}, {second["id"]}]


def test_the_digests_links_open_its_week_and_all_of_its_findings(admin_browser, repository):
    attempts(repository, -8 * DAY, ".", name="job0")
    for number in range(12):
        attempts(repository, 2 * DAY + 100 * number, "F.", name=f"job{number}", run={"head_branch": "topic"})
    mark_synced(repository)
    refresh(repository)
    digest = weekly_digest(repository, day(5))

    def opened(url):
        return open_url(admin_browser, urlsplit(url)._replace(scheme="", netloc="", fragment="").geturl())

    finding = next(each for each in digest.findings if each.job == "job0")
    assert "flaked in 1 of 2 executions" in finding.sentence
    assert "1 of 2" in opened(finding.page).one(".stats").text
    assert all({"since", "until"} <= query(each.page).keys() for each in digest.findings)

    more, url = re.search(r"And (\d+) more\.\s+(\S+)", rendering.as_text([digest])).groups()
    assert url in rendering.as_html([digest]).replace("&amp;", "&")
    rows = opened(url).one(f"#{urlsplit(url).fragment}").rows()
    assert [sentence for _, sentence in rows] == [each.sentence for each in digest.findings]
    assert len(rows) == 12 > int(more)


def test_filters_survive_a_job_a_step_the_commits_and_a_fix(client, repository):
    flake(repository, 8 * DAY)
    filters = {"days": "14", "event": "pull_request", "workflow": WORKFLOW, "gpu": "true"}

    job = show(client, repository, "durations", **filters).click("train", "#jobs")
    step = job.click("Train", "#steps")
    execution = step.click("failure", "#executions")
    for page in (job, step, execution):
        assert query(page.one(".nav").link("Flakiness")) == filters
    assert query(show(client, repository, "commits", branch="topic").one(".nav").link("Usage")) == {"branch": "topic"}

    ranking = show(client, repository, "fixes", **filters)
    del filters["days"]
    for text in ("is flaky", "Details"):
        kept = query(ranking.click(text, "#fix-first").one(".nav").link("Flakiness"))
        assert kept == filters | {"since": str(clock.today() - timedelta(13)), "until": str(clock.today())}


def test_from_after_to_is_swapped_and_said(client, repository):
    store_series(repository, [10, 10], every=5 * DAY)

    page = show(client, repository, "executions", days="custom", since=day(2), until=day(0))

    assert len(ids(page)) == 1
    assert "were swapped" in page.one("#swapped").text
    assert page.one("#filter-since").attributes["value"] == str(day(0))
    assert not page.click("Success").all("#swapped")


def test_stray_spaces_are_dropped_unless_a_name_has_them(client, repository):
    [plain], [spaced] = store_series(repository, [10], name="lint"), store_series(repository, [10], name="build ")

    for given, job in (({"branch": "main ", "job": "\u00a0lint "}, plain), ({"job": "build "}, spaced)):
        assert ids(show(client, repository, "executions", **given)) == {job["id"]}
        assert [row["id"] for row in client.get(f"{API}/executions", given).json()["items"]] == [job["id"]]
    assert len(ids(show(client, repository, "executions", branch=" "))) == 2


def test_the_series_filter_is_in_the_bar_when_it_is_set(client, repository):
    store_series(repository, [10])

    assert show(client, repository, "usage", series="test").one("#filter-series").attributes["value"] == "test"
    assert not show(client, repository, "usage").all("#filter-series")


@pytest.mark.system
def test_after_back_the_bar_shows_the_filters_of_the_figures(site, repository, page):
    store_series(repository, [10])
    refresh(repository)
    sign_in(page, site)
    page.goto(site + address(repository, "executions"))

    page.select_option("#filter-days", "90")
    page.fill("#filter-branch", "topic")
    page.get_by_role("button", name="Apply").click()
    page.wait_for_url("**branch=topic**")
    page.go_back()

    assert (page.input_value("#filter-days"), page.input_value("#filter-branch")) == ("30", "")
    # Playwright turns off the cache that keeps a page alive for Back, so the test sends that cache's event.
    page.fill("#filter-branch", "topic")
    page.evaluate("dispatchEvent(new PageTransitionEvent('pageshow', { persisted: true }))")
    assert page.input_value("#filter-branch") == ""


@pytest.mark.system
def test_on_a_phone_names_are_whole_and_red_jobs_keep_their_headings(site, repository, open_page):
    name = "gpu / against the reference (float16)"
    for at, path in enumerate((WORKFLOW, ".github/workflows/nightly.yml")):
        series(repository, 600 * at, "..FF", name=name, run={"path": path}, **GPU)
    refresh(repository)
    page = open_page(viewport=PHONE)
    sign_in(page, site)

    page.goto(site + address(repository, "durations"))
    wait_for_charts(page)
    rows = page.locator(".chart[data-height] .ytick").all_text_contents()
    assert sorted(row.replace(" ", "") for row in rows) == [
        f"{file}›{name}".replace(" ", "") for file in ("ci.yml", "nightly.yml")
    ]
    boxes = [name.bounding_box() for name in page.locator(".chart[data-height] .ytick").all()]
    assert all(0 < box["x"] < box["x"] + box["width"] < PHONE["width"] * 0.55 for box in boxes), "the bars lack room"
    assert_fits(page)

    page.goto(site + address(repository, "commits"))
    titles = page.locator("#red td").evaluate_all("cells => cells.map(td => getComputedStyle(td, '::before').content)")
    assert {'"Last good"', '"First bad"'} <= set(titles)


def test_a_hang_is_marked_off_the_scale_and_still_leads_to_its_execution(client, repository):
    *_, hang = store_series(repository, [10, 11, 12, 10, [("Test", "failure", 360)]])

    page = show(client, repository, "job", workflow=WORKFLOW, job="test")

    chart = page.one("#durations")
    arrow, top = chart.named_traces()["Off the scale"], chart.drawings()[0]["layout"]["yaxis"]["range"][1]
    assert 12 * 60 < arrow["y"][0] < top < 20 * 60
    assert arrow["text"] == ["6 h"]
    assert arrow["customdata"] == [address(repository, f"executions/{hang['id']}")]
