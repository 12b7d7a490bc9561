"""Calling the default branch red or green, and no more than a page's filters and days can show."""

from collections.abc import Sequence

from django.utils.html import format_html

from ciboard.metrics.failures.health import RedJob, health
from ciboard.rollups.window import DEFAULT_DAYS, Filters, Window
from ciboard.text import formats
from ciboard.text.paths import page_path
from ciboard.web.pages.parts import wording
from ciboard.web.pages.parts.frame import Page
from ingest.base import clock


def count_red(jobs: Sequence[RedJob]) -> int:
    """Summary jobs count only where nothing else is red."""
    return sum(not job.mirror for job in jobs) or len(jobs)


def is_red(window: Window, branch: str) -> str:
    """Such as "main is red", to be followed by the reason."""
    return format_html("{}{} {} red", "With these filters, " * window.filters.is_narrowed, branch, _verb(window))


def no_red_job(page: Page, window: Window, branch: str) -> str:
    """For a window in which none is red. One may still be, among the jobs that its filters or its days leave out."""
    filters = window.filters
    whole = Filters.last(max(filters.days, DEFAULT_DAYS), min(filters.until, clock.today()))
    if whole != filters and (red := health(Window(page.repository, whole, window.naming))):
        count = formats.plural(count_red(red), "job")
        return format_html(
            "Each job shown here passed its latest run, but {} {} red in {}.",
            branch,
            _verb(window),
            wording.link(count, page_path(page.repository.full_name, "commits", since=whole.since, until=whole.until)),
        )
    jobs = "matching job" if filters.is_narrowed else "job"
    return format_html("{} {} green: each {} passed its latest run.", branch, _verb(window), jobs)


def _verb(window: Window) -> str:
    return "is" if window.filters.until >= clock.today() else "ended this period"
