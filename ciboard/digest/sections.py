"""One repository's digest in words, which the HTML, the text and the Markdown all lay out. All of it is plain text."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from ciboard.findings.fix_first.entries import Fix
from ciboard.findings.fixed.returns import Returned
from ciboard.findings.news import KIND_LABELS
from ciboard.findings.weekly import Trend, WeeklyDigest
from ciboard.metrics.usage.prices import cost_words
from ciboard.metrics.usage.summary import can_compare, judged_for
from ciboard.runtime.server import site_url
from ciboard.text import formats
from ciboard.text.names import shorten_all
from ciboard.text.paths import page_path
from ciboard.text.untrusted import one_line

_MOST_FINDINGS = {"new": 6, "continuing": 4, "fixed": 4}
_MOST_GAPS = 3
_LONGEST_REASON = 360
_LONGEST_PATH = 500
_LEAST_HOURS = 0.1


@dataclass(frozen=True)
class Line:
    label: str
    text: str
    url: str


@dataclass(frozen=True)
class Group:
    status: str
    title: str
    lines: list[Line]
    more: int
    url: str  # of them all


@dataclass(frozen=True)
class Action:
    title: str
    url: str
    gain: str
    action: str
    evidence: str


@dataclass(frozen=True)
class Figure:
    """`before` is empty where there is nothing to compare with. The bars' widths are percentages."""

    label: str
    url: str
    value: str
    before: str
    width: int
    width_before: int
    trend: Trend | None


@dataclass(frozen=True)
class Section:
    repository: str
    url: str
    period: str
    headline: str
    warning: str
    scale: str
    new: list[Group]
    actions: list[Action]
    figures_title: str
    figures: list[Figure]
    older: list[Group]
    jobs: list[Figure]
    coverage: str


def section(digest: WeeklyDigest) -> Section:
    """A quiet week's section is brief."""
    new, continuing, fixed = (_group(digest, status) for status in _MOST_FINDINGS)
    ran = digest.summary.executions > 0
    return Section(
        repository=one_line(digest.repository, 140),
        url=_url(digest, "overview"),
        period=f"{digest.since.day} {digest.since:%b} to {digest.until.day} {digest.until:%b %Y}",
        headline=_capitalized(digest),
        warning=digest.warning or "",
        scale=_scale(digest),
        new=new,
        actions=_actions(digest),
        figures_title="Compared with the week before" if digest.previous else "This week",
        figures=_figures(digest) if ran else [],
        older=fixed if digest.quiet else continuing + fixed,
        jobs=[] if digest.quiet and digest.summary.gpu_executions else _jobs(digest),
        coverage=_coverage(digest),
    )


def _capitalized(digest: WeeklyDigest) -> str:
    # A branch's name keeps its case.
    starts_with_name = not digest.warning and digest.headline.split(",")[0].endswith(" is red")
    return digest.headline if starts_with_name else digest.headline[:1].upper() + digest.headline[1:]


def _url(digest: WeeklyDigest, page: str, **parameters: str) -> str:
    return _link(page_path(digest.repository, page, since=digest.since, until=digest.until, **parameters), digest)


def _link(path: str, digest: WeeklyDigest) -> str:
    """A very long name can make a link larger than the rest of the mail, so a long link leads to the overview."""
    overview = page_path(digest.repository, since=digest.since, until=digest.until)
    return site_url() + (path if len(path) <= _LONGEST_PATH else overview)


def _scale(digest: WeeklyDigest) -> str:
    week = digest.summary
    if not week.executions:
        return ""
    text = f"{formats.plural(week.runs, 'run')}, {formats.plural(week.executions, 'execution')}"
    if week.gpu_hours_judged.known:
        text += f", {formats.hours(week.gpu_hours)} of GPU time"
    if cost := cost_words(week.price, week.gpu_hours, whole=True):
        text += f" for {cost}"
    if week.gpu_hours_assumed:
        text += f" ({formats.hours(week.gpu_hours_assumed)} assuming one GPU)"
    if digest.gpu_hours_wasted:
        wasted = "at least " * digest.may_waste_more + formats.hours(digest.gpu_hours_wasted)
        text += f". Of that, {wasted} went to flakes, timeouts and cancelled jobs"
    return f"{text}.{_returned(digest.returned)}"


def _returned(week: Returned) -> str:
    """Nothing, unless the saving stands out from chance, and is worth a sentence."""
    if week.gpu_hours_returned <= max(week.gpu_hours_margin, _LEAST_HOURS):
        return ""
    hours = f"{formats.hours(week.gpu_hours_returned)} (± {formats.hours(week.gpu_hours_margin)})"
    money = f", or about {formats.money(week.cost_returned, week.currency or '')}" if week.cost_returned else ""
    return f" {formats.plural(week.fixes, 'earlier fix')} returned {hours} this week{money}."


def _group(digest: WeeklyDigest, status: str) -> list[Group]:
    """Each kind gets a line before any gets a second, so that a hundred red jobs do not hide a sick runner."""
    found = [each for each in digest.findings if each.status == status]
    seen: Counter[str] = Counter()
    turns = []
    for at, each in enumerate(found):
        seen[each.kind] += 1
        turns.append((seen[each.kind], at))
    shown = [found[at] for at in sorted(at for _, at in sorted(turns)[: _MOST_FINDINGS[status]])]
    lines = [Line(KIND_LABELS[each.kind], one_line(each.sentence, None), _link(each.page, digest)) for each in shown]
    title = digest.title_of(status)
    return (
        [Group(status, title, lines, len(found) - len(shown), _url(digest, "findings") + f"#{status}")] if lines else []
    )


def _actions(digest: WeeklyDigest) -> list[Action]:
    return [
        Action(
            title=one_line(fix.title, None),
            url=_link(fix.finding_page, digest),
            gain=_gain(fix),
            action=one_line(fix.action, None) + " The link leads to the patch." * bool(fix.patch),
            evidence=one_line("".join(fix.evidence[:1]), None),
        )
        for fix in digest.actions
    ]


def _gain(fix: Fix) -> str:
    if fix.wait_hours:
        return f"{formats.hours(fix.wait_hours)} of waiting"
    if not fix.gpu_hours_per_week:
        return ""
    money = f" ({formats.money(fix.cost_per_week, fix.currency or '')})" if fix.cost_per_week else ""
    return f"{'up to ' if fix.at_most else ''}{formats.hours(fix.gpu_hours_per_week)} of GPU time{money} a week"


def _figures(digest: WeeklyDigest) -> list[Figure]:
    rows: tuple[tuple[str, str, str, Callable[[float | None], str]], ...] = (
        ("Median GPU job", "durations", "gpu_p50_seconds", formats.duration),
        ("Flakes", "flakiness", "flakes", formats.count),
        ("Cache hit rate", "caches", "cache_hit_rate", formats.percent),
        ("Timeouts", "timeouts", "timeouts", formats.count),
        ("Wait for a runner, p95", "pools", "wait_p95_seconds", formats.duration),
    )
    figures = []
    for label, page, name, write in rows if digest.summary.gpu_executions else rows[1:]:
        judged = judged_for(digest.summary, name)
        value, before = judged.measured(getattr(digest.summary, name)), None
        if digest.previous and can_compare(digest.summary, digest.previous, name):
            before = getattr(digest.previous, name)
        if judged.unknown and value is not None:
            label += f" ({judged.note})"
        full = 1 if name == "cache_hit_rate" else max(value or 0, before or 0) if digest.previous else 0
        if name == "cache_hit_rate" and value is not None:
            label += f", of {formats.plural(digest.summary.cache_restores, 'restore')}"
        trend = getattr(digest.trends, name, None)
        figures.append(_figure(label, _url(digest, page), value, before, full, write, trend))
    return figures


def _jobs(digest: WeeklyDigest) -> list[Figure]:
    longest = max((each or 0 for job in digest.jobs for each in (job.p50_seconds, job.previous_p50_seconds)), default=0)
    names = shorten_all(job.series for job in digest.jobs)
    return [
        _figure(
            names[job.series],
            _url(digest, "job", workflow=job.workflow, job=job.series),
            job.p50_seconds,
            job.previous_p50_seconds,
            longest,
            formats.duration,
        )
        for job in digest.jobs
    ]


def _figure(
    label: str,
    url: str,
    value: float | None,
    before: float | None,
    full: float,
    write: Callable[[float | None], str],
    trend: Trend | None = None,
) -> Figure:
    width, width_before = (max(round(100 * each / full), 1) if each and full else 0 for each in (value, before))
    return Figure(label, url, write(value), "" if before is None else write(before), width, width_before, trend)


def _coverage(digest: WeeklyDigest) -> str:
    known = digest.coverage
    parts = ["Days are in UTC."]
    if known.as_of:
        parts.append(f"GitHub was last read on {known.as_of:%Y-%m-%d at %H:%M}.")
    if known.runs_listed:
        logs = f", and {known.logs_read:,} of {known.logs_wanted:,} needed logs" if known.logs_wanted else ""
        parts.append(f"Of all history, {known.runs_read:,} of {known.runs_listed:,} runs are read{logs}.")
    for gap in known.gaps[:_MOST_GAPS]:
        parts.append(
            f"{gap.kind.replace('_', ' ').capitalize()} ({gap.count:,}): {one_line(gap.reason, _LONGEST_REASON)}"
        )
    if len(known.gaps) > _MOST_GAPS:
        parts.append(f"The Data page lists {formats.plural(len(known.gaps) - _MOST_GAPS, 'more gap')}.")
    if known.days_pending:
        parts.append(f"The figures of {formats.plural(known.days_pending, 'day')} are being brought up to date.")
    if known.days_outdated:
        parts.append(
            f"Until then, an earlier version's figures are shown for {formats.plural(known.days_outdated, 'day')}."
        )
    if known.days_failed:
        parts.append(f"The figures of {formats.plural(known.days_failed, 'day')} could not be calculated.")
    if digest.summary.executions and not digest.previous:
        parts.append("There is no comparison, since the data does not cover both weeks.")
    return " ".join(parts)
