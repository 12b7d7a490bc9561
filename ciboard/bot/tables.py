"""The tables of actions, made or only tried out."""

from collections.abc import Sequence
from typing import Any

from django.utils.html import format_html
from django.utils.safestring import mark_safe
from markdown_it import MarkdownIt

from ciboard.bot.dry_run import TrialAction
from ciboard.bot.reasons import SENTENCES
from ciboard.bot.record import RecordedAction
from ciboard.bot.wording import MARKER
from ciboard.text import formats
from ciboard.text.names import shorten
from ciboard.web.pages.parts import columns, costs, wording
from ciboard.web.pages.parts.badges import Badge
from ciboard.web.pages.parts.frame import Page
from ciboard.web.pages.pulls import result_badge
from ciboard.web.tables import Column, HtmlTable

_KINDS = {"comment": "Comment", "edit": "Edit", "rerun": "Re-run"}
_STATES = {"waiting": Badge("waiting", "wait"), "dropped": Badge("not sent", "cancelled")}


def actions(page: Page, rows: Sequence[RecordedAction]) -> HtmlTable[RecordedAction]:
    def on_github(row: RecordedAction) -> str | None:
        site = page.repository.html_url
        return f"{site}/pull/{row.pull_request}#issuecomment-{row.comment_id}" if site and row.comment_id else None

    shown: list[Column[RecordedAction]] = [
        *_what(page),
        Column(
            "state",
            "How it ended",
            text=lambda row: _ending(row).text,
            link=lambda row: page.run_url(row.run_id) if row.run_id else on_github(row),
            badge=lambda row: _ending(row).tone,
            note=lambda row: " ".join(filter(None, [_why(row), row.detail])),
        ),
        _hours("gpu_hours", note=lambda row: wording.notes(_cost(page, row, row.gpu_hours), _hours_note(row))),
        *columns.hidden("result", "reason", "detail", "expected_gpu_hours", "commit", "run_id", "body"),
    ]
    return HtmlTable("actions", shown, rows, page.request, title="Actions", empty="Nothing was done in this period.")


def trial(page: Page, rows: Sequence[TrialAction]) -> HtmlTable[TrialAction]:
    shown: list[Column[TrialAction]] = [
        *_what(page),
        Column(
            "real_result",
            "In reality",
            text=lambda row: (row.real_result or "not re-run") if row.run_id else "",
            link=lambda row: page.run_url(row.run_id) if row.run_id else None,
            badge=lambda row: result_badge(row.real_result, None).tone,
            note=lambda row: row.reason and f"Held back. {_why(row)}",
            hint="How the re-run ended, if somebody made one",
        ),
        _hours("expected_gpu_hours", note=lambda row: _cost(page, row, row.expected_gpu_hours)),
        *columns.hidden("reason", "head", "commit", "run_id", "body"),
    ]
    empty = "No pull request had a failure that called for a comment or a re-run."
    return HtmlTable("actions", shown, rows, page.request, title="What would have been done", empty=empty)


def _what(page: Page) -> list[Column[Any]]:
    return [
        Column("summary", "What", text=_summary),
        Column("at", "When"),
        Column("kind", "Action", lambda row: _KINDS[row.kind]),
        Column(
            "pull_request",
            "Pull request",
            text=lambda row: f"#{row.pull_request}" if row.pull_request else shorten(row.head, (), 28),
            link=lambda row: page.pull_url(row.pull_request, "" if row.pull_request else row.head),
            note=lambda row: row.commit[:7],
        ),
    ]


def _summary(row: RecordedAction | TrialAction) -> str:
    if not row.body:
        return format_html("{}", row.summary)
    # This preset escapes HTML, and makes no link that runs a script.
    html = mark_safe(MarkdownIt("js-default").render(row.body.removeprefix(MARKER)))
    return format_html('<details><summary>{}</summary><div class="comment">{}</div></details>', row.summary, html)


def _hours(key: str, **options: Any) -> Column[Any]:
    return Column(
        key, "GPU-hours", numeric=True, format=lambda hours: "" if hours is None else formats.hours(hours), **options
    )


def _cost(page: Page, row: RecordedAction | TrialAction, hours: float | None) -> str:
    return costs.of_selected(page, hours, whole=False, run_id=row.run_id)


def _hours_note(row: RecordedAction) -> str | None:
    return f"{formats.hours(row.expected_gpu_hours)} expected" if row.expected_gpu_hours else None


def _ending(row: RecordedAction) -> Badge:
    if row.result:
        return result_badge(row.result, None)
    if row.state == "done":
        return Badge("started", "info") if row.run_id else Badge("posted", "success")
    return _STATES.get(row.state, Badge("not made", "danger"))


def _why(row: RecordedAction | TrialAction) -> str:
    return SENTENCES[row.reason] if row.reason else ""
