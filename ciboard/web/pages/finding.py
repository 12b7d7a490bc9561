"""One finding: how it stands, its evidence over time, and what members have decided."""

from collections.abc import Sequence
from urllib.parse import urlencode

import plotly.graph_objects as go
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect
from django.utils.html import format_html

from ciboard.access.guards import signed_in
from ciboard.access.visibility import is_member_of, may_triage
from ciboard.findings.fix_first.entries import Ranked
from ciboard.findings.fixed.reviewing import DAYS_FOLLOWED
from ciboard.findings.following import DayOfFinding, Followed, as_followed, days_of, find, left_to_fix
from ciboard.findings.models import FindingState
from ciboard.findings.remembering import remember
from ciboard.findings.standing import red_now
from ciboard.rollups.window import Filters
from ciboard.runtime.server import site_url
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ciboard.web.charts import COLORS, Chart, figure
from ciboard.web.pages.finding_forms import DECISIONS
from ciboard.web.pages.fixed import fixes_table, returned_words
from ciboard.web.pages.parts import wording
from ciboard.web.pages.parts.figures import DAY_BAR_WIDTH, SMALL, dashed_line, day_label
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.pages.parts.verdict import not_here

# GitHub refuses an address of over about 8,000 characters, and each of these can take nine.
_LONGEST_ISSUE_TITLE, _LONGEST_ISSUE_TEXT = 150, 600


@repository_page("finding", "Finding", filters=(), needs_executions=False)
def show(page: Page, finding_id: str) -> HttpResponse:
    request, repository = page.request, page.repository
    if (found := find(page.window, finding_id)) is None:
        return not_here(page, f"finding {finding_id}")
    state, listed = found
    can_decide, asked = may_triage(request.user, repository), request.POST.get("do")
    forms = {
        name: decision(request.POST if name == asked else None, repository, state)
        for name, decision in DECISIONS.items()
    }
    if request.method == "POST":
        if not can_decide:
            raise PermissionDenied
        if asked not in forms:
            return HttpResponseBadRequest(f"Send `do` as one of {', '.join(forms)}.\n", content_type="text/plain")
        if forms[asked].is_valid():
            if (saved := state if state.pk else remember(page.window, finding_id)) is None:
                return not_here(page, f"finding {finding_id}")
            forms[asked].carry_out(saved, signed_in(request))
            return redirect(request.get_full_path())
    now, is_member = as_followed(repository, state), is_member_of(request.user, repository)
    fix = left_to_fix(page.window, now, listed)
    has_more_red = (state.is_expected or state.is_snoozed) and not set(red_now(state)) <= set(state.red_jobs)
    more = "A job that was not red then is red now, and that is still told." * has_more_red
    left = "It has shown again since, so Fix first still lists it." * (fix is not None and now.status == "fixed")
    response = page.render(
        "pages/finding.html",
        heading=listed.fix.title if listed else state.title,
        above=wording.link("Fix first", page.fixes_url()),
        answer=wording.sentences([_answer(page, now, listed), left, more]),
        finding=now,
        fix=fix,
        chart=_chart(page, state, now),
        fixes=fixes_table(page, now.fixes, with_title=False),
        state=state if is_member else None,
        notes=state.notes.select_related("author") if is_member and state.pk else (),
        has_more_red=has_more_red,
        forms=forms if can_decide else None,
        new_issue_url=_new_issue_url(page, now),
    )
    response.status_code = 400 if request.method == "POST" else 200
    return response


def _answer(page: Page, now: Followed, listed: Ranked | None) -> str:
    last = now.fixes[-1] if now.fixes else None
    if last and now.status == "fixed":
        commit = format_html(", with commit {}", wording.commit_link(page, last.commit)) if last.commit else ""
        return format_html("It stopped on {}{}. {}", formats.day(last.stopped_at), commit, returned_words(last))
    said = []
    if now.status == "expected":
        said.append("It is marked as expected, so it stays out of the headline, the digest and the alerts.")
    elif now.snoozed_until:
        said.append(f"It is snoozed until {formats.day(now.snoozed_until)}.")
    if last and last.back_at:
        said.append(f"It stopped on {formats.day(last.stopped_at)}, and is back since {formats.day(last.back_at)}.")
    if listed is None:
        said.append("Fix first does not list it for this period, but it cannot be shown to have stopped.")
    elif hours := listed.fix.gpu_hours_per_week:
        cost = formats.money(listed.fix.cost_per_week, listed.fix.currency or "") if listed.fix.cost_per_week else ""
        said.append(f"A fix would save {'up to ' * listed.fix.at_most}{wording.gpu_hours(hours, cost=cost)} a week.")
    return " ".join(said) or f"It has affected {formats.plural(listed.fix.executions if listed else 0, 'execution')}."


def _chart(page: Page, state: FindingState, now: Followed) -> Chart:
    period = Filters.last(DAYS_FOLLOWED, page.window.filters.until)
    days = days_of(page.window.changed(since=period.since), state)
    in_hours = any(day.gpu_hours for day in days)
    bars = go.Bar(
        x=[day.day.isoformat() for day in days],
        y=[day.gpu_hours if in_hours else day.affected for day in days],
        width=DAY_BAR_WIDTH,
        marker={"color": COLORS["flake"]},
        hovertext=list(map(_hover, days)),
        hoverinfo="text",
    )
    drawing = figure(
        *([bars] if days else []),
        height=SMALL,
        xaxis={"type": "date", "tickformat": "%-d %b"},
        yaxis={"rangemode": "tozero"},
        **_marks(now),
    )
    title = "GPU-hours that it cost" if in_hours else "Jobs that it struck"
    return Chart(
        "evidence", title, drawing, "By day, before any hour goes to another finding.", "", "No work to judge."
    )


def _hover(day: DayOfFinding) -> str:
    return f"{day_label(day.day)}<br>In {day.affected:,} of {day.work:,}<br>{formats.hours(day.gpu_hours)}"


def _marks(now: Followed) -> dict[str, Sequence[object]]:
    moments = [("Stopped", "success", each.stopped_at) for each in now.fixes]
    moments += [("Back", "failure", each.back_at) for each in now.fixes if each.back_at]
    shapes, notes = [], []
    for label, tone, moment in moments:
        x = moment.date().isoformat()
        shapes.append(dashed_line(x, tone))
        notes.append({"x": x, "xanchor": "left", "yref": "paper", "y": 1, "text": label, "showarrow": False})
    return {"shapes": shapes, "annotations": notes}


def _new_issue_url(page: Page, now: Followed) -> str:
    """The advice quotes logs and names, so it goes in a block of code, where it pings nobody."""
    if not page.repository.html_url:
        return ""
    body = f"    {one_line(now.action, _LONGEST_ISSUE_TEXT)}\n\nThe evidence: {site_url()}{now.page}"
    query = urlencode({"title": one_line(now.title, _LONGEST_ISSUE_TITLE), "body": body})
    return f"{page.repository.html_url}/issues/new?{query}"
