"""The page of what was done on GitHub, with its switches, and the page of the dry run."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from ciboard.access.guards import admin_required, repository_view
from ciboard.access.visibility import is_member_of
from ciboard.bot import record, tables
from ciboard.bot.dry_run import DAYS, TrialAction, TrialParameters, dry_run
from ciboard.bot.forms import SwitchesForm
from ciboard.bot.planning import has_history
from ciboard.bot.reasons import Reason
from ciboard.bot.record import Acting
from ciboard.bot.switching import can_act, switch, switches_of
from ciboard.text import formats
from ciboard.text.formats import plural
from ciboard.text.paths import page_path
from ciboard.web.pages.parts.filters import PERIOD, read_parameters
from ciboard.web.pages.parts.frame import Page, repository_page
from ciboard.web.stats import Stat
from ingest.models import Repository

_ONLY_SYNCED = "ciboard acts only on repositories that it syncs from GitHub."


@repository_page("acting", "Acting on GitHub", filters=PERIOD, needs_executions=False)
def show(page: Page) -> HttpResponse:
    rows = record.actions_within(page.repository, page.window.filters)
    totals = record.totals(page.repository, rows)
    is_on = bool(totals.comments_since or totals.reruns_since)
    chosen = vars(totals) | {"comments": bool(totals.comments_since), "reruns": bool(totals.reruns_since)}
    return page.render(
        "bot/acting.html",
        answer=_answer(page.repository, totals),
        action="See the dry run" if is_member_of(page.request.user, page.repository) else None,
        action_url=page_path(page.repository.full_name, "dry-run"),
        stats=_stats(totals) if rows or is_on else [],
        table=tables.actions(page, rows),
        form=SwitchesForm(initial=chosen) if can_act(page.repository) else None,
        why_no_form=_ONLY_SYNCED,
    )


@repository_view
@admin_required
@require_POST
def set_switches(request: HttpRequest, repository: Repository) -> HttpResponse:
    form = SwitchesForm(request.POST)
    if not can_act(repository):
        messages.error(request, _ONLY_SYNCED)
    elif not form.is_valid():
        messages.error(request, f"Nothing was changed. GPU-hours a day: {form.errors['gpu_hours_per_day'][0]}")
    else:
        switch(repository, **form.cleaned_data)
        is_on = form.cleaned_data["comments"] or form.cleaned_data["reruns"]
        messages.success(request, "Saved." + " Runs that ended before it was switched on are left alone." * is_on)
    return redirect(page_path(repository.full_name, "acting"))


@repository_page("dry-run", "Dry run", filters=(), needs_executions=False)
def show_dry_run(page: Page) -> HttpResponse:
    # It takes seconds of a processor, and only those who run the repository have a use for it.
    if not page.request.user.is_authenticated:
        return redirect_to_login(page.request.get_full_path())
    if not is_member_of(page.request.user, page.repository):
        raise PermissionDenied
    switches = switches_of(page.repository)
    chosen: dict[str, Any] = {name: getattr(switches, name) for name in TrialParameters.model_fields}
    chosen |= read_parameters(TrialParameters, page.request.GET).model_dump(exclude_unset=True)
    rows = dry_run(page.repository, **chosen)
    made = Counter(row.kind for row in rows if not row.reason)
    unknown = sum(row.kind == "comment" and not row.has_answer for row in rows)
    caveat = f"{unknown:,} of the comments would at first have said only that the cause is not known. " * bool(unknown)
    return page.render(
        "bot/dry_run.html",
        above="Acting on GitHub",
        answer=f"In the last {DAYS} days ciboard would have commented on {plural(made['comment'], 'pull request')} "
        f"and re-run {plural(made['rerun'], 'run')}. {caveat}This page sends nothing to GitHub.",
        action="Actions and switches",
        action_url=page_path(page.repository.full_name, "acting"),
        chosen=chosen,
        stats=_trial_stats(rows),
        table=tables.trial(page, rows),
    )


def _answer(repository: Repository, totals: Acting) -> str:
    does = ["comments on pull requests with failures"] * bool(totals.comments_since)
    does += ["re-runs failed jobs"] * bool(totals.reruns_since)
    if not does:
        return "Acting is off: ciboard writes nothing to this repository."
    if not has_history(repository):
        return f"Once it has read the last week's runs, ciboard {' and '.join(does)}."
    passed = f" In this period {formats.rate(totals.reruns_passed, totals.reruns_finished)} of its re-runs passed."
    return f"ciboard {' and '.join(does)}." + passed * bool(totals.reruns_finished)


def _stats(totals: Acting) -> list[Stat]:
    finished = f"{totals.reruns_passed:,} of {totals.reruns_finished:,} that finished"
    return [
        Stat("Comments", formats.count(totals.comments), f"and {plural(totals.edits, 'edit')}"),
        Stat("Re-runs", formats.count(totals.reruns)),
        Stat("Re-runs that passed", formats.percent(totals.pass_rate), finished),
        Stat("GPU-hours today", formats.hours(totals.gpu_hours_today), f"of {formats.hours(totals.gpu_hours_per_day)}"),
    ]


def _trial_stats(rows: Sequence[TrialAction]) -> list[Stat]:
    kinds, reruns = Counter(row.kind for row in rows), [row for row in rows if row.kind == "rerun" and not row.reason]
    results = [row.real_result for row in reruns if row.real_result in ("passed", "failed")]
    over = sum(row.reason == Reason.OVER_BUDGET for row in rows)
    return [
        Stat("Comments", formats.count(kinds["comment"]), f"and {plural(kinds['edit'], 'edit')}"),
        Stat("Re-runs", formats.count(len(reruns)), f"and {over:,} more over the budget" if over else ""),
        Stat("GPU-hours", formats.hours(sum(row.expected_gpu_hours or 0 for row in reruns)), "expected of the re-runs"),
        Stat(
            "Re-runs that passed",
            formats.percent(results.count("passed") / len(results) if results else None),
            f"{results.count('passed'):,} of the {len(results):,} that people really made",
        ),
    ]
