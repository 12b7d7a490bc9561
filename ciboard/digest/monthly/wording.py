"""The monthly report in words, which its page and both parts of its mail lay out. All of it is plain text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ciboard.findings.monthly import MonthlyReport, Spending, month_before
from ciboard.metrics.fleet.totals import FleetUsage
from ciboard.text import formats
from ciboard.text.paths import page_path
from ciboard.text.untrusted import one_line

_MOST_NAMED = 3


class Cell(NamedTuple):
    text: str
    note: str = ""
    path: str = ""


@dataclass(frozen=True)
class Grid:
    """Its first column names each row, and the rest are figures."""

    id: str
    title: str
    about: str
    headings: list[str]
    rows: list[list[Cell]]

    def labelled_rows(self) -> list[list[tuple[str, Cell]]]:
        return [list(zip(self.headings, row, strict=True)) for row in self.rows]


@dataclass(frozen=True)
class Sheet:
    month: str
    headline: str
    warning: str
    figures: list[tuple[str, Cell]]
    grids: list[Grid]


def sheet(report: MonthlyReport) -> Sheet:
    say = _Words(report)
    grids = [say.repositories(), say.models(), say.fixed(), say.next_fixes()] if report.repositories else []
    return Sheet(f"{report.since:%B %Y}", say.headline(), say.warning(), say.figures(), grids)


def _hours(usage: FleetUsage) -> str:
    return formats.hours(usage.gpu_hours)


def _cost(usage: FleetUsage) -> str:
    return formats.money(usage.cost, usage.currency or "")


def _money(amount: float | None, currency: str | None) -> str:
    return formats.money(amount, currency or "") if amount else ""


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


class _Words:
    def __init__(self, report: MonthlyReport) -> None:
        self._report, self._before = report, f"{month_before(report.since):%b}"
        self._has_money = any(row.month.usage.cost is not None for row in report.repositories)

    def headline(self) -> str:
        report, now = self._report, self._report.month.usage
        if not now.executions:
            return "No job is known to have run."
        if not now.gpu_hours:
            return f"{formats.plural(now.executions, 'execution')} ran, with no GPU time that could be measured."
        said = f"{_hours(now)} of GPU time{'' if report.is_over else ' so far'}"
        then = report.before.usage.gpu_hours if report.before else None
        if then and report.is_over and not any(row.missing for row in report.repositories):
            change = formats.percent(abs(now.gpu_hours / then - 1))
            said += f", {change} {'more' if now.gpu_hours > then else 'less'} than in {month_before(report.since):%B}"
        wasted = f"Of that, {'at least ' * now.may_waste_more}{formats.percent(now.wasted_share)} was wasted."
        said += f". {'The wasted part is not measured.' if now.wasted_share is None else wasted}"
        return said if now.cost is None else f"{said} Runners with a price cost {_cost(now)}."

    def warning(self) -> str:
        short = [f"{one_line(row.repository)}: {row.missing}" for row in self._report.repositories if row.missing]
        more = f" And {len(short) - _MOST_NAMED:,} more." if short[_MOST_NAMED:] else ""
        return f"These figures may be too low. {' '.join(short[:_MOST_NAMED])}{more}" if short else ""

    def figures(self) -> list[tuple[str, Cell]]:
        report = self._report
        if not report.month.usage.executions:
            return []
        return list(zip(self._headings(), self._spending(report.month, report.before), strict=True))

    def repositories(self) -> Grid:
        period = {"since": self._report.since, "until": self._report.until}
        rows = [
            [
                Cell(one_line(row.repository), row.missing or "", page_path(row.repository, "usage", **period)),
                *self._spending(row.month, row.before),
            ]
            for row in self._report.repositories
        ]
        about = "Wasted hours went to flakes, timeouts, and superseded or cancelled jobs."
        about += " Cost includes CPU runners." * self._has_money
        return Grid("repositories", "By repository", about, ["Repository", *self._headings()], rows)

    def models(self) -> Grid:
        rows = [
            [Cell(one_line(row.model or "unknown model")), *self._usage(row.month, row.before)]
            for row in self._report.models
        ]
        about = "" if rows else "No GPU job ran."
        return Grid("models", "By GPU model", about, ["Model", *self._headings()[:-1]], rows)

    def fixed(self) -> Grid:
        total = self._report.returned
        rows = [
            [
                Cell(one_line(each.title, 160), one_line(each.repository), each.page),
                Cell(formats.day(each.stopped_at), f"back on {formats.day(each.back_at)}" if each.back_at else ""),
                Cell(
                    formats.hours(each.gpu_hours_returned),
                    _joined(f"± {formats.hours(each.gpu_hours_margin)}", _money(each.cost_returned, each.currency)),
                ),
            ]
            for each in self._report.fixed
        ]
        about = "No fix is known to have returned anything in this month."
        if rows:
            money = f", or about {amount}" if (amount := _money(total.cost_returned, total.currency)) else ""
            hours = f"{formats.hours(total.gpu_hours_returned)} (± {formats.hours(total.gpu_hours_margin)})"
            about = f"{formats.plural(total.fixes, 'fix')} returned {hours} of GPU time in this month{money}."
        return Grid("fixed", "What was fixed", about, ["Finding", "Stopped", "Returned"], rows)

    def next_fixes(self) -> Grid:
        rows = [
            [
                Cell(one_line(each.title, 160), one_line(each.repository), each.finding_page),
                Cell(
                    "up to " * each.at_most + formats.hours(each.gpu_hours_per_week),
                    _money(each.cost_per_week, each.currency),
                ),
            ]
            for each in self._report.next_fixes
        ]
        about = "The top of Fix first, as of today." if rows else "Fix first lists nothing that would save GPU time."
        return Grid("next", "What is next", about, ["Finding", "Saves a week"], rows)

    def _headings(self) -> list[str]:
        return ["GPU-hours", *["Cost"] * self._has_money, "Wasted", "Waiting"]

    def _was(self, before: FleetUsage | None, write: Callable[[FleetUsage], str]) -> str:
        return f"{self._before}: {write(before)}" if before else ""

    def _usage(self, now: FleetUsage, before: FleetUsage | None) -> list[Cell]:
        assumed = f"{formats.hours(now.gpu_hours_assumed)} assuming 1 GPU" if now.gpu_hours_assumed else ""
        priced = "" if now.priced_share in (None, 1) else f"for {formats.percent(now.priced_share)} of the hours"
        cost = Cell(
            _cost(now), _joined(self._was(before if before and before.cost is not None else None, _cost), priced)
        )
        share = formats.percent(now.wasted_share) if now.wasted_share else ""
        wasted = Cell(
            "at least " * (now.may_waste_more and now.gpu_hours_wasted is not None)
            + formats.hours(now.gpu_hours_wasted),
            _joined(
                ", ".join(filter(None, [share, _money(now.cost_wasted, now.currency)])),
                self._was(before, lambda each: formats.hours(each.gpu_hours_wasted)),
            ),
        )
        return [Cell(_hours(now), _joined(self._was(before, _hours), assumed)), *[cost] * self._has_money, wasted]

    def _spending(self, now: Spending, before: Spending | None) -> list[Cell]:
        notes = (
            f"p95 {formats.duration(now.wait_p95_seconds)}" if now.wait_p95_seconds else "",
            f"{now.never_started:,} never started" if now.never_started else "",
            f"{self._before}: {formats.hours(before.wait_hours)}" if before and before.wait_hours is not None else "",
        )
        usage = self._usage(now.usage, before.usage if before else None)
        return [*usage, Cell(formats.hours(now.wait_hours), _joined(*notes))]
