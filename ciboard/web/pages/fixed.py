"""What has been fixed, and what that returned."""

from collections.abc import Sequence

from django.http import HttpResponse

from ciboard.findings.fixed.measuring import DAYS_COUNTED
from ciboard.findings.fixed.returns import Fixed, Returned, fixed, total_of
from ciboard.text import formats
from ciboard.web.pages.fixes import finding_chips
from ciboard.web.pages.parts import columns
from ciboard.web.pages.parts.filters import FILTERS, PERIOD
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.tables import Column, HtmlTable

_OFFERED = (*PERIOD, "workflow")


@repository_page("fixed", "Fixed", filters=_OFFERED, unnamed=set(FILTERS).difference(_OFFERED), needs_executions=False)
def show(page: Page) -> HttpResponse:
    rows = fixed(page.window)
    total = total_of(rows)
    answer = f"No fix is known to have returned anything {page.scope}."
    if total.fixes:
        back = total.fixes - len({row.id for row in rows if row.back_at is None})
        stayed = f"{formats.plural(total.fixes, 'finding')} stayed away {page.scope}"
        stayed += f", though {formats.count(back)} came back." if back else "."
        answer = f"{stayed} {returned_words(total)}"
    table = fixes_table(page, rows, with_title=True)
    return page.render("pages/fixed.html", answer=answer, chips=finding_chips(page, "fixed"), table=table)


def returned_words(what: Fixed | Returned) -> str:
    hours, margin = what.gpu_hours_returned, what.gpu_hours_margin
    if not hours and not margin:
        return ""
    amount = f"{formats.hours(hours)} of GPU time, give or take {formats.hours(margin)}"
    if hours <= margin:
        return f"No saving stands out from chance: {amount}."
    money = f" That is about {formats.money(what.cost_returned, what.currency or '')}." if what.cost_returned else ""
    return f"It has returned {amount}.{money}" if isinstance(what, Fixed) else f"That returned {amount}.{money}"


def fixes_table(page: Page, rows: Sequence[Fixed], *, with_title: bool) -> HtmlTable[Fixed]:
    shown: list[Column[Fixed]] = [
        Column("title", "Finding", link=lambda row: row.page, hidden=not with_title),
        Column("stopped_at", "Stopped", format=formats.day, note=_other_days),
        columns.commit_column(page, "commit", "First clean commit"),
        Column("work", "Work since", numeric=True, hint="Jobs, runs or commits: the finding's unit of work"),
        Column(
            "gpu_hours_returned",
            "Returned",
            numeric=True,
            format=formats.hours,
            note=lambda row: f"± {formats.hours(row.gpu_hours_margin)}" if row.gpu_hours_margin else None,
        ),
        Column(
            "forecast_gpu_hours",
            "Forecast",
            numeric=True,
            text=lambda row: columns.NONE if row.forecast_gpu_hours is None else formats.hours(row.forecast_gpu_hours),
            hint="What the replay promised for the same work",
        ),
        Column(
            "cost_returned",
            "Money",
            numeric=True,
            text=lambda row: formats.money(row.cost_returned, row.currency or "") if row.currency else columns.NONE,
            hidden=not any(row.currency for row in rows),
        ),
        *columns.hidden("gpu_hours_margin", "back_at", "id"),
    ]
    method = (
        f"What the work since would have cost at the rate before, less what it did, for {DAYS_COUNTED} days at most. "
        "The margin holds in 19 cases of 20."
    )
    empty = "A finding shows here once it has stayed away for longer than chance explains."
    return HtmlTable("fixed", shown, rows, page.request, title="Fixes", description=method, empty=empty)


def _other_days(row: Fixed) -> str:
    first, last = formats.day(row.earliest_at), formats.day(row.latest_at)
    notes = [
        f"between {first} and {last}" * (first != last),
        f"back on {formats.day(row.back_at)}" if row.back_at else "",
    ]
    return "; ".join(filter(None, notes))
