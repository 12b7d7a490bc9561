"""What needs attention now: red and broken jobs, queues, stuck jobs, sick runners and silent schedules."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.utils.html import format_html

from ciboard.findings.standing import pool_id, red_id, runner_id, set_aside
from ciboard.metrics.failures.health import RedJob
from ciboard.metrics.failures.outages import outages
from ciboard.metrics.runners.live import StuckJob, stuck_jobs
from ciboard.metrics.runners.pools import troubled_pools
from ciboard.metrics.runners.schedules import silent_schedules
from ciboard.metrics.runners.suspects import suspects
from ciboard.rollups.window import JobName
from ciboard.text import formats
from ciboard.text.names import shorten_all
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts import columns, wording
from ciboard.web.pages.parts.filters import workflow_label
from ciboard.web.pages.parts.frame import Page
from ciboard.web.tables import Column, HtmlTable

_MOST_OF_A_KIND = 3
_OUTAGE = "failing for everybody"
_STUCK = {
    "past_limit": "has run for {}, past its limit",
    "past_usual": "has run for {}, far longer than usual",
    "queued": "has been queued for {}",
    "waiting": "has waited {} for an approval or a concurrency group",
}


class Alarm(NamedTuple):
    kind: str
    tone: str
    subject: str
    url: str
    text: str


def red_table(page: Page, rows: Sequence[RedJob]) -> HtmlTable[RedJob]:
    shown: list[Column[RedJob]] = [
        *columns.job_columns(page),
        Column(
            "step",
            "Failed step",
            text=lambda row: "another job failed" if row.mirror else row.step or "no step",
            link=lambda row: page.execution_url(row.execution_id),
            note=lambda row: None if row.mirror else row.signature,
        ),
        Column(
            "streak",
            "Red for",
            text=lambda row: formats.plural(row.streak, "run") + (" or more" if row.open_ended else ""),
            badge=lambda row: "cancelled" if row.mirror else "failure",
            note=_when,
        ),
        Column("first_bad_commit", "Commits", text=lambda row: _commits(page, row)),
        *columns.hidden("last_good_commit", "since", "failure_class", "signature"),
    ]
    title = f"Red on {one_line(page.repository.default_branch)}"
    return HtmlTable("red", shown, rows, page.request, title=title, page_size=5)


def _when(row: RedJob) -> str:
    since, last = formats.ago(row.since), formats.ago(row.last_red_at)
    return format_html(
        '<span class="nowrap">first failed {}</span><br><span class="nowrap">last ran {}</span>', since, last
    )


def _commits(page: Page, row: RedJob) -> str:
    good = wording.commit_link(page, row.last_good_commit) if row.last_good_commit else "none found"
    compare = wording.link("Compare", row.compare_url) if row.compare_url else ""
    bad = wording.commit_link(page, row.first_bad_commit)
    earlier = " or before" * row.open_ended
    return format_html('<div class="prose">Last good: {}<br>First bad: {}{} {}</div>', good, bad, earlier, compare)


def alarms(page: Page) -> list[Alarm]:
    """A few of each kind, and a count of the rest."""
    found, aside = [], set_aside(page.repository)
    kinds = (_outages(page, aside), _pools(page, aside), _runners(page, aside), _stuck(page), _silent(page))
    for kind in map(list, kinds):
        names = shorten_all(alarm.subject for alarm in kind[:_MOST_OF_A_KIND])
        found += [alarm._replace(subject=names[alarm.subject]) for alarm in kind[:_MOST_OF_A_KIND]]
        if rest := kind[_MOST_OF_A_KIND:]:
            url = page.link("causes" if rest[0].kind == _OUTAGE else "pools")
            found.append(rest[0]._replace(subject=f"{formats.count(len(rest))} more", url=url, text=""))
    return found


def _outages(page: Page, aside: set[str]) -> Iterator[Alarm]:
    for row in outages(page.window):
        if red_id(page.window.series_called(JobName(row.workflow, row.job))) in aside:
            continue
        text = (
            f"failed in “{one_line(row.step)}” on {formats.count(row.changes)} different changes within a day, and has "
            f"not passed since. Last failed {formats.ago(row.last_failed_at)}."
        )
        yield Alarm(_OUTAGE, "failure", row.job, page.execution_url(row.execution_id), text)


def _pools(page: Page, aside: set[str]) -> Iterator[Alarm]:
    for row in troubled_pools(page.window):
        queue = f"{formats.plural(row.waiting_now, 'job')} queued, the oldest for "
        queue += formats.duration(row.oldest_queued_seconds)
        if row.dead:
            unanswered = queue if row.waiting_now else f"{formats.plural(row.never_started, 'job')} never started"
            yield Alarm("no runner", "failure", row.pool, page.link("pools"), f"is not picking up jobs: {unanswered}.")
        elif row.backed_up and pool_id(row.pool) not in aside:
            yield Alarm("backed up", "warning", row.pool, page.link("pools"), f"has {queue}.")


def _runners(page: Page, aside: set[str]) -> Iterator[Alarm]:
    for row in suspects(page.window):
        if runner_id(row.runner) in aside:
            continue
        failures = page.executions_url(runner=row.runner, failed=True)
        text = format_html(
            "failed {} of {}, where other runners would fail about {}. Last seen {}.",
            wording.counted(row.failures, failures),
            wording.counted(row.executions, page.executions_url(runner=row.runner), "execution"),
            formats.count(row.expected_failures),
            formats.ago(row.last_seen_at),
        )
        yield Alarm("failing runner", "failure", row.runner, failures, text)


def _stuck(page: Page) -> Iterator[Alarm]:
    """A run that GitHub left unfinished long ago holds no runner, so only the pools page lists it."""
    for row in stuck_jobs(page.window):
        if row.job is not None:
            yield Alarm("stuck", "warning", row.job, page.run_url(row.run_id), _stuck_text(row))


def _stuck_text(row: StuckJob) -> str:
    return _STUCK[row.reason].format(formats.duration(row.age_seconds)) + "."


def _silent(page: Page) -> Iterator[Alarm]:
    for row in silent_schedules(page.window):
        text = (
            f"ran every {formats.duration(row.usual_gap_seconds)}, but not for {formats.duration(row.silent_seconds)}."
        )
        yield Alarm("not running", "warning", workflow_label(row.workflow), page.run_url(row.last_run_id), text)
