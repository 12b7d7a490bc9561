"""The home page: every repository that the visitor may see, with its state."""

from dataclasses import dataclass, replace

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from ciboard.access.models import PublishedMoney
from ciboard.access.visibility import visible_repositories
from ciboard.findings.standing import split_red
from ciboard.metrics.executions.commits import Commit, commits_of
from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.failures.health import RedJob, deciding_executions, health
from ciboard.metrics.judged import Judged
from ciboard.metrics.usage.prices import cost_words
from ciboard.metrics.usage.summary import Summary, summary
from ciboard.rollups.coverage import Coverage, coverage, is_being_rebuilt
from ciboard.rollups.models import Rollup
from ciboard.rollups.window import DEFAULT_DAYS, Filters, Naming, Window
from ciboard.text import formats
from ciboard.text.paths import Parameter, page_path
from ciboard.web.adding import AddForm, missing_token, owner_notices, unconfirmed
from ciboard.web.pages.parts.badges import Badge, sync_badge
from ciboard.web.pages.parts.branch_state import count_red
from ciboard.web.pages.parts.frame import NavLink, Page
from ciboard.web.pages.parts.unjudged import FLAKES, GPU_HOURS, TIMEOUTS, Lack
from ciboard.web.pages.parts.wording import beside_hours
from ciboard.web.stats import Stat
from ingest.github.app import app_in_use, has_variables, stored_app
from ingest.models import Repository, SyncState
from ingest.store import names

_PAGE_SIZE = 10
_MOST_RED = 3


@dataclass(frozen=True)
class Card:
    page: Page
    coverage: Coverage
    red: list[RedJob]
    red_aside: int
    is_green: bool
    figures: list[Stat]
    is_dismissable: bool

    @property
    def badge(self) -> Badge:
        return sync_badge(self.coverage, is_demo=self.page.repository.is_demo)

    @property
    def is_reading(self) -> bool:
        """Whether history or logs are still to come, even if the sync has stopped for now."""
        known = self.coverage
        if known.state in ("starting", "backfilling"):
            return True
        return known.state != "gone" and known.runs_listed > 0 and (known.behind or known.logs_left > 0)

    @property
    def will_change(self) -> bool:
        return self.is_reading or (self.coverage.days_pending > 0 and is_being_rebuilt(self.page.window))

    def first_red(self) -> list[tuple[RedJob, str, str, Commit]]:
        page, window = self.page, self.page.window
        return [
            (
                job,
                job_label(window, job.job, 48),
                page.execution_url(job.execution_id),
                commits_of(window)[job.first_bad_commit],
            )
            for job in self.red[:_MOST_RED]
        ]

    def more_red(self) -> int:
        return max(len(self.red) - _MOST_RED, 0)

    def grid_url(self) -> str:
        return self.page.link("commits")

    def links(self) -> list[NavLink]:
        failed = self.page.link("pulls", show="failed")
        shortcuts = {"This week": self.page.link(days=7), "Failed pull requests": failed}
        overview, *others = self.page.sidebar()
        return [overview, *(NavLink(title, url, False, "") for title, url in shortcuts.items()), *others]


@require_http_methods(["GET", "HEAD", "POST"])
def home(request: HttpRequest) -> HttpResponse:
    repositories, is_admin = visible_repositories(request.user), getattr(request.user, "is_admin", False)
    total, is_post = repositories.count(), request.method == "POST"
    if not request.user.is_authenticated and (is_post or not total):
        return redirect_to_login(request.get_full_path())
    if is_post and not is_admin:
        raise PermissionDenied
    form = AddForm(request.POST if is_post else None)
    if added := form.add():
        messages.success(request, f"{added} is added. The newest runs come first, usually within a minute.")
        # Among many, the new one might otherwise be on another page.
        return redirect(reverse("home", query={"name": added.removesuffix("*")} if total >= _PAGE_SIZE else None))

    wanted = names.clean(request.GET.get("name", "")).strip()[:255]
    listed = Paginator(_in_order(repositories.filter(full_name__icontains=wanted)), _PAGE_SIZE)
    shown = listed.get_page(request.GET.get("page"))
    cards = [_card(request, repository, is_admin=is_admin) for repository in shown]
    owners = owner_notices() if is_admin else []
    context = {
        "answer": _answer(cards, total) if cards else "",
        "cards": cards,
        "shown": shown,
        "total": total,
        "wanted": wanted,
        "owners": owners,
        "is_reading": any(card.will_change for card in cards) or any(not owner["error"] for owner in owners),
        "is_demo": total == 1 and repositories.filter(is_demo=True).exists(),
        "form": form,
        "unconfirmed_money": PublishedMoney.objects.filter(is_confirmed=False).select_related("repository"),
        "missing_token": missing_token() if is_admin else None,
        "is_new": is_admin and not (total or has_variables() or stored_app()),
        "has_app": is_admin and app_in_use() is not None,
    }
    return render(request, "home.html", context, status=400 if form.errors else 200)


def _in_order(repositories: QuerySet[Repository]) -> QuerySet[Repository]:
    """Those that cannot be read come first, and those without any history last."""
    failing = SyncState.objects.filter(repository=OuterRef("pk"), is_gone=False).exclude(error="")
    history = Rollup.objects.filter(repository=OuterRef("pk"))
    return repositories.order_by(Exists(failing).desc(), Exists(history).desc(), "full_name", "pk")


def _card(request: HttpRequest, repository: Repository, *, is_admin: bool) -> Card:
    window = Window(repository, Filters.last(), Naming.SERIES)
    page, (red, aside) = Page(request, repository, window, "overview", ""), split_red(window, health(window))
    return Card(
        page=page,
        coverage=coverage(repository),
        red=[job for job in red if not job.mirror] or red,
        red_aside=count_red(aside),
        is_green=not aside and not red and len(deciding_executions(window)) > 0,
        figures=_figures(repository.full_name, summary(window)) if len(window.executions) else [],
        is_dismissable=is_admin and repository.github_id is None and unconfirmed().filter(pk=repository.pk).exists(),
    )


def _figures(name: str, totals: Summary) -> list[Stat]:
    def counted(lack: Lack, label: str, count: int, judged: Judged, **selection: Parameter) -> Stat:
        of_all, url = f"of {formats.plural(totals.executions, 'execution')}", page_path(name, "executions", **selection)
        return replace(lack.stat(label, count, judged, of_all, url), count=judged.measured(count))

    cost = cost_words(totals.price, totals.gpu_hours, whole=True)
    hours = beside_hours(totals.gpu_hours, totals.gpu_hours_assumed, cost) if totals.gpu_executions else "no GPU job"
    restores = f"{totals.cache_hits:,} of {totals.cache_restores:,}" if totals.cache_restores else "no log shows any"
    unstarted = f"{totals.never_started:,} never started" if totals.never_started else ""
    if totals.wait_p95_seconds is None:
        unstarted = unstarted or "GitHub gave no times"
    return [
        GPU_HOURS.stat(
            "GPU-hours", totals.gpu_hours, totals.gpu_hours_judged, hours, page_path(name, "usage"), formats.hours
        ),
        counted(FLAKES, "Flakes", totals.flakes, totals.flakes_judged, flake=True),
        counted(TIMEOUTS, "Timeouts", totals.timeouts, totals.timeouts_judged, outcome="timeout"),
        Stat("Wait, p95", formats.duration(totals.wait_p95_seconds), unstarted, url=page_path(name, "pools")),
        Stat("Cache hits", formats.percent(totals.cache_hit_rate), restores, url=page_path(name, "caches")),
    ]


def _answer(cards: list[Card], total: int) -> str:
    red, period = [card for card in cards if card.red], f"Figures cover the last {DEFAULT_DAYS} days."
    here = " on this page" if total > len(cards) else ""
    if len(red) == 1:
        return f"The default branch of {red[0].page.repository} is red. {period}"
    if red:
        return f"{len(red)} of the {len(cards)} repositories{here} have a red default branch. {period}"
    if not any(card.is_green for card in cards):
        return period
    return (
        f"No default branch{here} is {'red' if all(card.is_green for card in cards) else 'known to be red'}. {period}"
    )
