import pytest

from tests.support.browser import PHONE, assert_accessible, assert_fits, wait_for_charts
from tests.support.gallery import MARKUP

pytestmark = [pytest.mark.system, pytest.mark.urls("tests.support.gallery")]


def first_bar_color(page):
    return page.locator("#slowest .point path").first.evaluate("bar => bar.style.fill")


@pytest.mark.parametrize("options", [{}, {"color_scheme": "dark", "viewport": PHONE}])
def test_every_part_is_accessible_and_fits(open_page, site, options):
    page = open_page(**options)
    page.goto(f"{site}/gallery/")
    assert wait_for_charts(page) == 4
    assert_fits(page)
    assert_accessible(page)


def test_charts_keep_names_as_text_follow_the_theme_and_link_only_to_this_site(page, site):
    page.goto(f"{site}/gallery/")
    wait_for_charts(page)
    names = page.locator("#slowest .ytick").all_text_contents()
    assert {"var(--text)", "3.10"} < set(names)
    assert any(name.startswith("<a href=") for name in names)

    def point_at(index):
        box = page.locator("#slowest .point").nth(index).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    page.mouse.move(*point_at(0))
    assert page.locator("#slowest .hovertext").text_content() == MARKUP

    assert first_bar_color(page) == "rgb(31, 165, 140)"
    page.get_by_label("Theme").select_option("dark")
    page.locator("#slowest .point path[style*='rgb(63, 196, 171)']").first.wait_for()

    visited = []
    page.on("request", lambda request: visited.append(request.url) if request.is_navigation_request() else None)
    for index in (1, 2, 3, 0):
        page.mouse.move(*point_at(index))
        page.wait_for_timeout(350)  # Quicker clicks are a double click to plotly.
        page.mouse.click(*point_at(index))
    page.wait_for_url("**/?clicked=1")
    assert visited == [f"{site}/gallery/?clicked=1"]
    assert page.get_by_label("Theme").input_value() == "dark"


def test_tables_and_filters_work_without_javascript(open_page, site):
    page = open_page(java_script_enabled=False)
    page.goto(f"{site}/gallery/")
    assert "needs JavaScript" in page.locator("#slowest").inner_html()
    assert not page.locator("#slowest .chart").is_visible()
    page.get_by_label("Show", exact=True).select_option("GPU only")
    page.get_by_role("button", name="Apply").click()
    page.get_by_role("link", name="Median", exact=True).click()
    page.get_by_label("Search Jobs").fill("shard 5")
    page.keyboard.press("Enter")
    page.get_by_text("that match").wait_for()
    assert page.locator("#jobs tbody a").first.inner_text() == "gpu-tests (a10g, shard 5)"
    assert page.get_by_label("Show", exact=True).input_value() == "true"


def test_progress_outlasts_a_busy_server(page, site):
    page.goto(f"{site}/gallery/")
    page.evaluate("window.isFirstLoad = true")
    page.route("**/gallery/", lambda route: route.fulfill(status=429), times=1)
    page.context.add_cookies([{"name": "stage", "value": "Halfway", "url": site}])
    page.get_by_text("Halfway").wait_for()
    assert page.evaluate("window.isFirstLoad")
    page.problems = [each for each in page.problems if "429" not in each]


def test_progress_refreshes_until_the_work_is_done(page, site):
    page.goto(f"{site}/gallery/")
    page.context.add_cookies([{"name": "stage", "value": "Halfway", "url": site}])
    page.get_by_text("Halfway").wait_for()
    with page.expect_navigation():
        page.context.add_cookies([{"name": "synced", "value": "1", "url": site}])
    assert page.locator("#sync").count() == 0
