"""The formats as template filters, which need no `load`: `{{ job.p50|duration }}`, `{{ n|plural:"job" }}`."""

from collections.abc import Callable
from datetime import UTC, datetime

from django import template
from django.utils.html import format_html

from ciboard.text import formats

register = template.Library()


def _lenient(write: Callable[..., str]) -> Callable[..., str]:
    # A template passes "" for an attribute of None.
    return lambda value, argument=None: write(None if value == "" else value, *([] if argument is None else [argument]))


for _name in ("duration", "hours", "count", "money", "plural"):
    register.filter(_name, _lenient(getattr(formats, _name)))


@register.filter
def rate(hits: int | None, total: int | None) -> str:
    return formats.rate(hits, total) if total else formats.NOT_MEASURED


@register.filter
def when(moment: datetime | None) -> str:
    """As `ago`, with the exact time on hover."""
    if not moment:
        return formats.NOT_MEASURED
    exact = f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, formats.ago(moment))
