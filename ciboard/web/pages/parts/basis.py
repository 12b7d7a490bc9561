"""The line under a page's answer that names the days and the filters behind it."""

from collections.abc import Collection

from django.utils.html import format_html, format_html_join

from ciboard.rollups.window import Filters
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts.filters import workflow_label
from ingest.base import clock

_NAMED = ("workflow", "job", "series", "branch", "event", "pool")


def basis(filters: Filters, leaving_out: Collection[str] = ()) -> str:
    """`leaving_out` are the filters that the page ignores, or names in its title."""
    named = [
        f"{name} “{one_line(workflow_label(value) if name == 'workflow' else value)}”"
        for name in _NAMED
        if name not in leaving_out and (value := getattr(filters, name)) is not None
    ]
    if filters.gpu is not None and "gpu" not in leaving_out:
        named.insert(0, "GPU jobs" if filters.gpu else "jobs without a GPU")
    only = format_html_join(", ", "<strong>{}</strong>", ((each,) for each in named))
    return format_html("Covers {}{}.", _period(filters), only and format_html(", and only {}", only))


def _period(filters: Filters) -> str:
    since, until = filters.since, filters.until
    if until == clock.today():
        return "today" if filters.days == 1 else f"the last {formats.count(filters.days)} days"
    first = formats.day(since) + (f" {since.year}" if since.year != until.year else "")
    last = f"{formats.day(until)} {until.year}"
    return format_html("<strong>{}</strong>", last if since == until else f"{first} to {last}")
