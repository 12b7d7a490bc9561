"""The digest in the browser: a preview, one's own subscription, past mails, and unsubscribing."""

from django.conf import settings
from django.contrib import messages
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods, require_POST

from ciboard.access.guards import member_required, repository_view, signed_in
from ciboard.access.models import RefusedReset, User
from ciboard.access.visibility import visible_repositories
from ciboard.alerts.models import Channel
from ciboard.alerts.pages import digest_and_alerts
from ciboard.alerts.posting import last_error
from ciboard.digest import rendering, schedule, subscriptions
from ciboard.digest.delivery import BODY_KEPT_DAYS
from ciboard.digest.forms import SubscriptionForm
from ciboard.digest.models import Mail, Subscription
from ciboard.findings.weekly import weekly_digest
from ciboard.text.paths import page_path
from ciboard.web.pages.parts.frame import Page, repository_page
from ingest.models import Repository

_MOST_MAILS = 52


@repository_page("digest", "Digest", filters=(), needs_executions=False)
def preview(page: Page) -> HttpResponse:
    digests, user = [weekly_digest(page.repository)], page.request.user
    weekly = Subscription.objects.filter(is_active=True, gets_weekly=True)
    own = weekly.filter(member=user).first() if isinstance(user, User) else None
    return page.render(
        "digest/preview.html",
        answer="The mail that subscribers would get today, of the last seven whole days.",
        chips=digest_and_alerts(page),
        subject=rendering.subject(digests),
        body=rendering.html_body(digests),
        subscription=own if own and own.covered().filter(pk=page.repository.pk).exists() else None,
    )


@member_required
@require_POST
@repository_view
def follow(request: HttpRequest, repository: Repository) -> HttpResponse:
    member = signed_in(request)
    if not member.email:
        messages.error(request, "Give your account an email address first, and then subscribe.")
        return redirect("account")
    subscription = subscriptions.of_member(member)
    subscriptions.subscribe(subscription, subscriptions.add(subscription, [repository]), weekly=True)
    return redirect(page_path(repository.full_name, "digest"))


@never_cache
@member_required
def own_subscription(request: HttpRequest) -> HttpResponse:
    member = signed_in(request)
    subscription = subscriptions.of_member(member)
    form = SubscriptionForm(request.POST or None, member, subscription)
    if form.is_valid():
        chosen = form.cleaned_data
        subscriptions.subscribe(
            subscription,
            None if chosen["follows_all"] else chosen["repositories"],
            weekly=chosen["mails"] != "monthly",
            monthly=chosen["mails"] in ("monthly", "both"),
            weekday=chosen["weekday"],
            hour=chosen["hour"],
            time_zone=chosen["time_zone"],
        )
        messages.success(request, "Your subscription is saved.")
        return redirect("digest-settings")
    listed = _mails(member).select_related("subscription__member").defer("html", "text").annotate(has_body=~Q(html=""))
    recent = listed.order_by("-id")[:_MOST_MAILS]
    visible = _visible_ids(member)
    context = {
        "form": form,
        "subscription": subscription,
        "next_at": schedule.next_at(subscription, timezone.now()) if subscription.is_active else None,
        "mails": [(mail, visible is None or visible.issuperset(mail.repository_ids)) for mail in recent],
        "body_kept_days": BODY_KEPT_DAYS,
        "alert_errors": _alert_errors() if member.is_admin else [],
        "subscribers": _subscribers() if member.is_admin else None,
        "mail_folder": settings.EMAIL_FILE_PATH,
        "refused_resets": RefusedReset.objects.select_related("user") if member.is_admin else None,
        "links_are_guessed": not settings.PUBLIC_URL,
    }
    return render(request, "digest/settings.html", context)


@member_required
@require_POST
def end_subscription(request: HttpRequest, subscription_id: int) -> HttpResponse:
    member = signed_in(request)
    managed = Subscription.objects.all() if member.is_admin else Subscription.objects.filter(member=member)
    subscription = get_object_or_404(managed, pk=subscription_id)
    subscriptions.unsubscribe(subscription)
    messages.success(request, f"{subscription.recipient} is unsubscribed.")
    return redirect("digest-settings")


@never_cache
@member_required
def kept_mail(request: HttpRequest, mail_id: int) -> HttpResponse:
    member = signed_in(request)
    mail, visible = get_object_or_404(_mails(member).exclude(html=""), pk=mail_id), _visible_ids(member)
    if visible is not None and not visible.issuperset(mail.repository_ids):
        raise Http404
    return HttpResponse(mail.html)


@never_cache
@csrf_exempt  # A mail provider posts here with no cookie (RFC 8058); the secret in the address is the proof.
@require_http_methods(["GET", "HEAD", "POST"])
def unsubscribe(request: HttpRequest, secret: str) -> HttpResponse:
    subscription = Subscription.objects.filter(secret=secret).first()
    if subscription and request.method == "POST":
        subscriptions.unsubscribe(subscription)
    gets_mail = subscription and subscriptions.reaching(subscription.recipient).filter(is_active=True).exists()
    context = {"subscription": subscription, "gets_mail": gets_mail}
    return render(request, "digest/unsubscribe.html", context, status=200 if subscription else 404)


def _alert_errors() -> list[str]:
    own = Channel.objects.exclude(error="").values_list("repository__full_name", "error")
    default = last_error() if settings.ALERT_WEBHOOK_URL else ""
    return [default] * bool(default) + [f"{name}: {error}" for name, error in own]


def _mails(member: User) -> QuerySet[Mail]:
    return Mail.objects.all() if member.is_admin else Mail.objects.filter(subscription__member=member)


def _visible_ids(member: User) -> set[int] | None:
    """The ids of the repositories that the member may see. None means all, even those since removed."""
    if member.is_admin or not member.is_limited:
        return None
    return set(visible_repositories(member).values_list("pk", flat=True))


def _subscribers() -> QuerySet[Subscription]:
    latest = Mail.objects.filter(subscription=OuterRef("pk")).order_by("-id").values("state")[:1]
    return Subscription.objects.filter(is_active=True).select_related("member").annotate(last_state=Subquery(latest))
