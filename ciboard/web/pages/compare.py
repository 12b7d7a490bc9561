"""Two periods, the time before and after a commit, or two branches."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from django.http import HttpResponse
from django.utils.html import format_html

from ciboard.metrics.compare.differences import ComparedSeries, Comparison, SeriesDifference, Side, series_of, summed_up
from ciboard.metrics.compare.measures import MeasureName
from ciboard.metrics.compare.sides import CompareParameters, Mode, sides_of
from ciboard.metrics.parameters import BadParameterError
from ciboard.metrics.usage.prices import cost_words
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.pages.parts import columns, wording
from ciboard.web.pages.parts.basis import basis
from ciboard.web.pages.parts.filters import read_choice, read_parameters
from ciboard.web.pages.parts.frame import Chip, Page, repository_page
from ciboard.web.stats import Stat
from ciboard.web.tables import Column, HtmlTable
from ingest.base import clock

_MODES: dict[Mode, str] = {"periods": "Two periods", "commit": "Before and after a commit", "branches": "Two branches"}
_ASKING = {
    "commit": "Give a commit of the default branch. The period says how many days to take each way.",
    "branches": "Give two branches of this repository. A fork's branch cannot be compared.",
}
_MEASURES: dict[MeasureName, tuple[str, Callable[[float | None], str]]] = {
    "duration_seconds": ("Median duration", formats.duration),
    "wait_seconds": ("Median wait", formats.duration),
    "failure_rate": ("Failures", formats.percent),
    "timeout_rate": ("Timeouts", formats.percent),
    "flake_rate": ("Flakes", formats.percent),
    "cache_hit_rate": ("Cache hits", formats.percent),
    "cache_restore_rate": ("Cache restores", formats.percent),
    "gpu_hours_per_run": ("GPU-hours a run", formats.hours),
}
_TONES = {"better": "success", "worse": "failure"}
# Listed among the real changes where they are one, but not worth a column.
_ONLY_IN_CSV = ("timeout_rate", "cache_restore_rate", "gpu_hours_per_run")


@repository_page("compare", "Compare", needs_executions=False)
def show(page: Page) -> HttpResponse:
    query, asked = page.request.GET, read_choice(page.request.GET, "mode", {name: name for name in _MODES})
    mode = asked or ("commit" if query.get("commit") else "branches" if query.get("base") else "periods")
    context: dict[str, Any] = {
        "mode": mode,
        "chips": [Chip(title, page.link("compare", mode=name), name == mode) for name, title in _MODES.items()],
        "kept": [(name, text) for name, text in page.given.items() if (name, mode) != ("branch", "branches")],
        "base": query.get("base") or page.repository.default_branch,
    }
    if (mode == "commit" and not query.get("commit")) or (mode == "branches" and not query.get("base")):
        return page.render("pages/compare.html", answer=_ASKING[mode], **context)
    try:
        sides = sides_of(page.window, **dict(read_parameters(CompareParameters, query)))
    except BadParameterError as error:
        response = page.render("pages/compare.html", error=error.remedy.replace("`", ""), **context)
        response.status_code = 400
        return response
    rows = series_of(sides)
    whole = summed_up(sides, rows)
    return page.render(
        "pages/compare.html",
        **context,
        answer=_answer(page, whole),
        basis=basis(
            replace(page.window.filters, since=whole.before.since, until=whole.after.until),
            ["branch"] * (whole.mode == "branches"),
        ),
        stats=_stats(whole),
        tables=[*_changes_tables(page, whole), _series_table(page, rows)],
    )


def _names(whole: Comparison) -> tuple[str, str]:
    if whole.mode == "branches":
        return one_line(whole.before.branch or "", 40), one_line(whole.after.branch or "", 40)
    return "Before", "After"


def _days(side: Side) -> str:
    return f"{formats.day(side.since)} to {formats.day(side.until)} {side.until.year}"


def _answer(page: Page, whole: Comparison) -> str:
    what = f"{_days(whole.after)} against {_days(whole.before)}"
    if whole.commit:
        what = format_html("After commit {} against before", wording.commit_link(page, whole.commit))
    elif whole.mode == "branches":
        what = " against ".join(reversed(_names(whole)))
    verdicts, series = Counter(each.verdict for each in whole.changes), f"{whole.compared:,} of {whole.series:,} series"
    if not whole.compared:
        found = "no series ran often enough on both sides to tell a change from chance."
    elif verdicts:
        worse, better = formats.plural(verdicts["worse"], "real change"), formats.count(verdicts["better"])
        found = f"{worse} for the worse and {better} for the better, in the {series} that ran often enough."
    else:
        found = f"no change is sure in the {series} that ran often enough."
    found += f" Unclear: {formats.plural(len(whole.unclear), 'difference')}." * bool(whole.unclear)
    cause = "Whatever else changed at that time is in them too." if whole.commit and verdicts else ""
    missing = whole.before.missing or whole.after.missing
    unread = f"The totals may be too low. {missing}" if missing else ""
    return wording.sentences([format_html("{}: {}", what, found), cause, unread])


def _stats(whole: Comparison) -> list[Stat]:
    def stat(name: str, side: Side) -> Stat:
        cost = cost_words(side.price, side.gpu_hours, whole=True)
        beside = wording.beside_hours(side.gpu_hours, side.gpu_hours_assumed, cost)
        so_far = " so far" * (side.until >= clock.today())
        note = wording.notes(formats.plural(side.executions, "execution"), _days(side) + so_far, beside)
        return Stat(f"{name}: GPU-hours", formats.hours(side.gpu_hours if side.executions else None), note)

    return list(map(stat, _names(whole), (whole.before, whole.after)))


def _changes_tables(page: Page, whole: Comparison) -> Iterator[HtmlTable[SeriesDifference]]:
    def figure(key: str, title: str) -> Column[SeriesDifference]:
        return Column(
            key,
            title,
            numeric=True,
            text=lambda row: _MEASURES[row.measure][1](getattr(row, key)),
            note=lambda row: f"of {getattr(row, f'{key}_count'):,}",
        )

    shown: list[Column[SeriesDifference]] = [
        *columns.job_columns(page),
        Column("measure", "Measure", format=lambda name: _MEASURES[name][0]),
        *map(figure, ("before", "after"), _names(whole)),
        Column("verdict", "Verdict", badge=lambda row: _TONES.get(row.verdict, "cancelled")),
        *columns.hidden("before_count", "after_count"),
    ]
    about = "Large enough to matter, and unlikely by chance, given how much days differ and how many series there are."
    empty = "None stands out from chance." if whole.compared else "Not measured: too few executions."
    yield HtmlTable("real", shown, whole.changes, page.request, empty=empty, title="Real changes", description=about)
    if whole.unclear:
        about = "Each would stand out alone, but among so many series some do by luck. A longer period may tell."
        yield HtmlTable("unclear", shown, whole.unclear, page.request, title="Unclear", description=about, page_size=10)


def _series_table(page: Page, rows: Sequence[ComparedSeries]) -> HtmlTable[ComparedSeries]:
    shown: list[Column[ComparedSeries]] = [
        *columns.job_columns(page),
        Column(
            "executions_after",
            "Executions",
            numeric=True,
            note=lambda row: f"was {row.executions_before:,}",
        ),
        *(column for name in _MEASURES for column in _measure_columns(name)),
        columns.hours_column(
            "gpu_hours_after", "GPU-hours", note=lambda row: f"was {formats.hours(row.gpu_hours_before)}"
        ),
        *columns.hidden("executions_before", "gpu_hours_before"),
    ]
    about = "A figure without colour may differ by chance alone, or rests on too few executions to tell."
    return HtmlTable("series", shown, rows, page.request, empty="No job ran.", title="Every series", description=about)


def _measure_columns(name: MeasureName) -> list[Column[ComparedSeries]]:
    title, write = _MEASURES[name]

    def part(field: str) -> Callable[[ComparedSeries], Any]:
        return lambda row: getattr(row.differences.get(name), field, None)

    def words(value: float | None) -> str:
        return columns.NONE if value is None else write(value)

    def note(row: ComparedSeries) -> str | None:
        found = row.differences.get(name)
        if found is None or found.before is None:
            return None
        return (
            f"{found.verdict}, was {write(found.before)}" if found.verdict in _TONES else f"was {write(found.before)}"
        )

    return [
        Column(
            f"{name}_after",
            title,
            part("after"),
            numeric=True,
            format=words,
            badge=lambda row: _TONES.get(part("verdict")(row)),
            note=note,
            hidden=name in _ONLY_IN_CSV,
        ),
        *(Column(f"{name}_{field}", field, part(field), numeric=True, hidden=True) for field in ("before", "verdict")),
    ]
