"""Phrases that several pages use."""

from collections.abc import Iterable

from django.utils.html import format_html, format_html_join

from ciboard.metrics.durations.regressions import Regression
from ciboard.metrics.executions.commits import commits_of
from ciboard.metrics.executions.job_labels import job_label
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts.frame import Page

ASSUMED = "assuming 1 GPU"


def link(text: str, url: str | None) -> str:
    return format_html('<a href="{}">{}</a>', url, one_line(text)) if url else one_line(text)


def counted(count: int, url: str, noun: str = "") -> str:
    """A number that leads to exactly that many executions."""
    text = formats.plural(count, noun) if noun else formats.count(count)
    return format_html('<a href="{}" data-count="{}">{}</a>', url, count, text)


def job_link(page: Page, workflow: str, job: str) -> str:
    return link(job_label(page.window, job), page.job_url(workflow, job))


def commit_link(page: Page, sha: str, url: str | None = None) -> str:
    """With its date and title."""
    about = commits_of(page.window)[sha].about
    return format_html("{}{}", link(sha[:7], url or page.commit_url(sha)), about and f" ({about})")


def sentences(parts: Iterable[str]) -> str:
    """Escapes each, unless it is marked safe, and leaves out the empty."""
    return format_html_join(" ", "{}", ((part,) for part in parts if part))


def gpu_hours(hours: float, assumed: float = 0, cost: str = "") -> str:
    """Such as "12.5 GPU-hours", with their cost and the part that rests on an assumed count."""
    number = formats.hours(hours).removesuffix(" h")
    amount = f"{number} GPU-hour{'' if number == '1' else 's'}"
    return f"{amount} ({beside})" if (beside := beside_hours(hours, assumed, cost)) else amount


def beside_hours(hours: float, assumed: float, cost: str) -> str:
    return notes(cost, assumed_part(hours, assumed))


def notes(*parts: str | None) -> str:
    return ", ".join(filter(None, parts))


def assumed_part(hours: float, assumed: float) -> str:
    if not assumed:
        return ""
    return f"{'all' if assumed >= hours else formats.hours(assumed)} {ASSUMED}"


def usual_duration(median: float | None, successes: int) -> str:
    if median is None:
        return ""
    if successes == 1:
        return f"Its only success took {formats.duration(median)}."
    return f"It takes a median of {formats.duration(median)} over {formats.plural(successes, 'success')}."


def limit(minutes: float | None) -> str:
    return "unknown" if minutes is None else formats.duration(60 * minutes)


def shift(row: Regression) -> str:
    """Such as "35% slower"."""
    size = abs(row.after_seconds - row.before_seconds)
    amount = formats.duration(size) if row.change_share is None else formats.percent(abs(row.change_share))
    return f"{amount} {'slower' if row.after_seconds > row.before_seconds else 'faster'}" + (
        f" over {row.shards} shards" if row.shards > 1 else ""
    )


def from_to(before: float | None, after: float | None) -> str:
    return f"{formats.duration(before)} → {formats.duration(after)}"


def gpus(present: bool, count: int | None, model: str | None) -> str:
    if not present:
        return "none"
    return f"{count} × {model or 'GPU'}" if count else f"{model or 'GPU'}, count unknown"
