"""Every number that is a link leads to exactly what it counts. The pages and links are those that Chromium shows."""

import re
from functools import cache
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.http import HttpResponse
from django.template.loader import render_to_string
from django.urls import resolve

from ciboard.text import formats
from ciboard.web.pages import executions
from ciboard.web.pages.parts.execution_list import ExecutionList
from ciboard.web.pages.parts.frame import Page
from tests.support.browser import PHONE, sign_in
from tests.support.visiting import address, open_url

pytestmark = [pytest.mark.system, pytest.mark.slow]

WIDE = {"width": 1280, "height": 900}
# Marked links, and any other to a list of executions whose text starts as a count does: "12", "3 of 50", "9 failures".
COUNTS = r"""() => [...document.querySelectorAll("main a")]
  .filter((a) => a.dataset.count || (/\/executions$/.test(a.pathname)
    && !a.closest(".chip, th") && !a.querySelector("time")
    && /^[\d,]+($| of | [a-z]{4})|\([\d,]+ of /.test(a.textContent.trim())))
  .map((a) => {
    a.scrollIntoViewIfNeeded();
    const box = a.getClientRects()[0];
    const hit = box && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return { url: a.pathname + a.search + a.hash, count: a.dataset.count, text: a.closest("td, li, p, dd").innerText,
      clickable: a.contains(hit) };
  })"""
# `all` are the navigation without filters, a page's views, and the next page of a table that has counts.
ONWARD = """() => {
  const links = (selector) => [...document.querySelectorAll(selector)]
    .filter((a) => a.origin === location.origin).map((a) => a.pathname + a.search);
  const views = links(":is(.choices a, .chip):not([aria-current], .removable *), .card:has([data-count]) [rel=next]");
  return { all: [...(location.search ? [] : links(".sidebar a")), ...views], others: links("a:not(.menu a)") };
}"""
HOURS = "() => [...document.querySelectorAll('#outcomes a')].map((a) => [a.pathname + a.search, a.textContent])"
CHARTS = "() => [...document.querySelectorAll('.chart + script')].map((script) => JSON.parse(script.textContent))"


@cache
def route(url):
    return resolve(urlsplit(url).path).view_name


@cache
def subject(url):
    """Each job, pool and finding has a visit of its own. Of the hundreds of other pages, one stands for its kind."""
    parts = urlsplit(url)
    naming = {"job": ("workflow", "job"), "pool": ("pool",)}.get(route(url), ())
    return parts.path if route(url) == "finding" else (route(url), *map(dict(parse_qsl(parts.query)).get, naming))


def points(chart):
    """The link and the value of each bar or cell that counts executions or their hours, and whether it is hours."""
    axis = chart["layout"].get("yaxis", {})  # One of durations has its own texts for ticks.
    for trace in chart["data"]:
        if trace["type"] == "heatmap" and "ticktext" not in trace.get("colorbar", {}):
            for urls, values in zip(trace["customdata"], trace["z"], strict=True):
                yield from ((url, value, False) for url, value in zip(urls, values, strict=True) if url)
        elif trace["type"] == "bar" and "orientation" not in trace and "ticktext" not in axis:
            is_hours = axis.get("ticksuffix") == " h"
            yield from ((*pair, is_hours) for pair in zip(trace.get("customdata", []), trace["y"], strict=False))


def promises_of(page):
    """Each link of the open page, with the count or the hours that it promises. The page is left at the other width."""
    if links := page.evaluate(COUNTS):
        page.set_viewport_size(WIDE if page.viewport_size == PHONE else PHONE)
        links += page.evaluate(COUNTS)
    for link in links:
        assert link["count"], f"{page.url} has a count that is not marked: {link}"
        assert link["clickable"], f"{page.url} hides or covers {link}"
        assert f"{int(link['count']):,}" in re.findall(r"\d[\d,]*\d|\d", link["text"]), f"{page.url}: {link}"
        yield link["url"], int(link["count"])
    yield from page.evaluate(HOURS)
    for chart in page.evaluate(CHARTS):
        yield from ((url, formats.hours(value) if is_hours else value) for url, value, is_hours in points(chart))


def listed(document, url):
    """How many the list at `url` holds."""
    table_id = urlsplit(url).fragment or "executions"
    table = document.one(f"#{table_id}")
    if footer := table.all(".card-footer"):
        rows = number(r"of ([\d,]+)", footer[0].text)
    elif table_id == "unstarted":  # A row stands for all the times that a job never started.
        rows = sum(int(row[2]) for row in table.rows())
    else:
        rows = len(table.rows()) if table.all("tbody") else 0
    if "cache_result" in url:  # These count restores, and the page says so where they are not one to a row.
        return (number(r"hold ([\d,]+)", document.answer) or rows) + number(r"([\d,]+) skipped", document.answer)
    return rows


def number(pattern, text):
    return int(found[1].replace(",", "")) if (found := re.search(pattern, text)) else 0


def only_the_list(page, template, render=Page.render, **context):
    """A list gives its length under its first row. The rest of its page would take four times as long."""
    if page.name != "executions":
        return render(page, template, **context)
    table = render_to_string("parts/table.html", {"table": context["executions"]})
    return HttpResponse(f'<p class="answer">{context["answer"]}</p>{table}')


def test_every_counted_link_of_the_demo_opens_what_it_counts(site, demo, open_page, admin_browser, monkeypatch):
    repository, planted = demo.repository, demo.planted
    flaky = {"workflow": planted.continuing_flake.workflow, "job": planted.continuing_flake.job}
    telling = [
        address(repository, "step", **flaky, step=planted.continuing_flake.step),
        address(repository, "fixes", days=7, event="pull_request"),
    ]
    # Drawing the charts would take most of the time, so their links are read from their data.
    page = open_page(java_script_enabled=False, viewport=WIDE)
    page.context.unroute_all()  # so that it keeps the stylesheets. It still cannot resolve any other host.
    promised, counting, pages = {}, set(), ["/", *telling]
    sign_in(page, site)
    for path in pages:
        assert page.goto(site + path).ok, path
        for url, promise in promises_of(page):
            promised.setdefault(url, set()).add(promise)
            counting.add(route(path))
        if path not in telling:
            onward = page.evaluate(ONWARD)
            pages += [url for url in dict.fromkeys(onward["all"]) if url not in pages]
            for url in onward["others"]:
                is_figures = not url.startswith(("/api/", "/settings/")) and route(url) != "executions"
                if is_figures and subject(url) not in map(subject, pages):
                    pages.append(url)
    assert counting >= {"home", "overview", "fixes", "flakiness", "timeouts", "causes", "caches", "usage", "pools"}
    assert counting >= {"durations", "what-if", "pulls", "pull", "job", "step", "pool", "finding"}
    assert len(promised) > 300

    monkeypatch.setattr(executions, "ExecutionList", lambda *given, **_: ExecutionList(*given, page_size=1))
    monkeypatch.setattr(Page, "render", only_the_list)
    wrong = []
    for url, promises in promised.items():
        document = open_url(admin_browser, url)
        hours = re.search(r"used (\S+) GPU-hour", document.answer)
        if not promises <= (found := {listed(document, url), hours and f"{hours[1]} h"}):
            wrong.append(f"{url} promised {promises}, and has {found}")
    assert not wrong, "\n".join(wrong)
