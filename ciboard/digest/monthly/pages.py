"""The monthly report in the browser, and subscribing to it."""

from datetime import date

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from ciboard.access.guards import member_required, signed_in
from ciboard.access.models import User
from ciboard.access.visibility import visible_repositories
from ciboard.digest import subscriptions
from ciboard.digest.models import Subscription
from ciboard.digest.monthly.wording import sheet
from ciboard.findings.monthly import month_after, month_before, monthly_report
from ciboard.metrics.parameters import BadParameterError, MonthParameter
from ciboard.rollups.models import Rollup
from ciboard.web.pages.parts.filters import read_parameters
from ciboard.web.stats import Stat
from ingest.base import clock


def show(request: HttpRequest) -> HttpResponse:
    visible, user = list(visible_repositories(request.user)), request.user
    if not visible and not user.is_authenticated:
        return redirect_to_login(request.get_full_path())
    try:
        month = read_parameters(MonthParameter, request.GET).first_day()
    except BadParameterError as error:
        return render(request, "monthly/page.html", {"error": error}, status=400)
    report = monthly_report(visible, month)
    words, later = sheet(report), month_after(report.since)
    own = (
        Subscription.objects.filter(member=user, is_active=True, gets_monthly=True) if isinstance(user, User) else None
    )
    has_earlier = Rollup.heads.filter(repository__in=visible, day__lt=clock.day_number(report.since)).exists()
    context = {
        "sheet": words,
        "stats": [Stat(label, cell.text, cell.note) for label, cell in words.figures],
        "earlier": _link(month_before(report.since)) if has_earlier else None,
        "later": _link(later) if later <= clock.today() else None,
        "json_url": reverse("api:report", query={"month": f"{report.since:%Y-%m}"}),
        "is_subscribed": own is not None and own.exists(),
    }
    return render(request, "monthly/page.html", context)


def _link(month: date) -> dict[str, str]:
    return {"text": f"{month:%B %Y}", "url": reverse("report", query={"month": f"{month:%Y-%m}"})}


@member_required
@require_POST
def follow(request: HttpRequest) -> HttpResponse:
    member = signed_in(request)
    if not member.email:
        messages.error(request, "Give your account an email address first, and then subscribe.")
        return redirect("account")
    subscription = subscriptions.of_member(member)
    subscriptions.subscribe(subscription, subscriptions.add(subscription, []), monthly=True)
    return redirect("report")
