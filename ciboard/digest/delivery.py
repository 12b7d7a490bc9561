"""Sending what is due.

A mail is first entered for its period, then claimed for a while, sent, and marked. A sender that dies leaves a claim
that runs out, so a mail is never lost; one that dies between sending and marking causes a second copy.
"""

import threading
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial

from cachetools import TTLCache, cached
from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from ciboard.digest import mailing, rendering, schedule, subscriptions
from ciboard.digest.models import Mail, Subscription
from ciboard.digest.monthly.rendering import letter as monthly_letter
from ciboard.findings.monthly import month_before, monthly_report
from ciboard.findings.weekly import WeeklyDigest, weekly_digest
from ciboard.rollups.rebuilding import refresh
from ciboard.runtime.server import site_url
from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.models import Repository
from ingest.work.claims import Claim
from ingest.work.retries import attempt, ready

BODY_KEPT_DAYS = 90
_CLAIM_SECONDS = 600
# Long, since a sender that keeps knocking is taken for a spammer.
_LONGEST_WAIT = 6 * HOUR
_UNSENT = (Mail.State.WAITING, Mail.State.REFUSED)
# The week, the one before, and the four weeks that their findings are judged against.
_DAYS_READ = 42


def enter_due_mails() -> None:
    subscriptions.hand_to_members()  # An older database or export may hold some that were never handed over.
    for subscription in Subscription.objects.filter(is_active=True):
        if schedule.due_at(subscription, timezone.now()) or schedule.report_due(subscription, timezone.now()):
            _enter(subscription.pk)


def ready_mail_ids() -> list[int]:
    return list(ready(Mail.objects.filter(state__in=_UNSENT)).order_by("id").values_list("id", flat=True))


def send(mail_id: int) -> None:
    unsent = Mail.objects.filter(pk=mail_id, state__in=_UNSENT)
    attempt(unsent, _deliver_or_mark, claim_seconds=_CLAIM_SECONDS, longest_wait=_LONGEST_WAIT)


def forget_old_bodies() -> None:
    """The rest of the row stays: it is small, and says what was sent to whom."""
    old = Mail.objects.filter(due_at__lt=timezone.now() - timedelta(BODY_KEPT_DAYS)).exclude(state__in=_UNSENT)
    old.exclude(html="").update(html="", text="")


def fresh_digest(repository: Repository, until: date | None = None) -> WeeklyDigest:
    refresh(repository, first_day=clock.day_number(until or clock.today()) - _DAYS_READ)
    return weekly_digest(repository, until)


@transaction.atomic
def _enter(subscription_id: int) -> None:
    subscription = Subscription.objects.select_for_update().filter(pk=subscription_id, is_active=True).first()
    if subscription and (due_at := schedule.due_at(subscription, timezone.now())):
        _replace_unsent(subscription, schedule.week_of(subscription, due_at), due_at, is_monthly=False)
    if subscription and (report := schedule.report_due(subscription, timezone.now())):
        _replace_unsent(subscription, *report, is_monthly=True)


def _replace_unsent(subscription: Subscription, period: date, due_at: datetime, *, is_monthly: bool) -> None:
    subscription.mails.filter(state__in=_UNSENT, is_monthly=is_monthly).update(state=Mail.State.DROPPED)
    subscription.mails.create(week=period, due_at=due_at, is_monthly=is_monthly, message_id=mailing.new_message_id())


def _deliver_or_mark(claim: Claim[Mail]) -> None:
    try:
        _deliver(claim)
    except Exception:
        _update(claim, state=Mail.State.REFUSED)
        raise


def _update(claim: Claim[Mail], **values: object) -> bool:
    """False, with nothing changed, once the claim has passed to another sender or the mail has been dropped."""
    return claim.renew() and bool(claim.held.filter(state__in=_UNSENT).update(**values))


def _deliver(claim: Claim[Mail]) -> None:
    mail, made_for, write = claim.row, None, None
    while True:
        # Read again once the figures are made: that takes time, in which their reader may leave or be limited.
        wants = {"gets_monthly" if mail.is_monthly else "gets_weekly": True}
        subscription = Subscription.objects.filter(pk=mail.subscription_id, is_active=True, **wants).first()
        repositories = list(subscription.covered(monthly=mail.is_monthly)) if subscription else []
        if not repositories or (seen := [(each.pk, each.hides_money) for each in repositories]) == made_for:
            break
        made_for, write = seen, _writer(claim, repositories)
    if subscription is None or write is None or not repositories:
        reason = "It had no repository that the subscriber may see." if subscription else "The subscription had ended."
        _update(claim, state=Mail.State.DROPPED, error=reason)
        claim.release()  # now, or the reason would be cleared as after a success
        return
    unsubscribe_url = site_url() + reverse("unsubscribe", args=[subscription.secret])
    message = mailing.compose(write(unsubscribe_url), subscription.recipient, mail.message_id, unsubscribe_url)
    kept = {"subject": message.subject, "text": message.body, "html": message.alternatives[0][0]}
    if _update(claim, **kept, repository_ids=[each.pk for each in repositories]):
        mailing.send(message)
        state = Mail.State.FILED if settings.EMAIL_FILE_PATH else Mail.State.SENT
        Mail.objects.filter(pk=mail.pk).update(state=state, sent_at=timezone.now())


def _writer(claim: Claim[Mail], repositories: list[Repository]) -> Callable[[str], rendering.Letter]:
    """Works out the figures. What it returns takes the link to unsubscribe."""
    mail, digests = claim.row, []
    for repository in repositories:
        if mail.is_monthly:
            refresh(repository, first_day=clock.day_number(month_before(mail.week)))
        else:
            digests.append(_shared_digest(repository, _last_whole_day(mail.due_at)))
        claim.renew()
    if mail.is_monthly:
        return partial(monthly_letter, monthly_report(repositories, mail.week))
    return partial(rendering.letter, digests)


@cached(
    TTLCache[object, WeeklyDigest](256, ttl=120),
    key=lambda repository, until: (repository.pk, repository.added_at, repository.hides_money, until),
    lock=threading.Lock(),
)
def _shared_digest(repository: Repository, until: date) -> WeeklyDigest:
    """Subscribers share repositories. `added_at` tells apart a new one that has been given a removed one's id."""
    return fresh_digest(repository, until)


def _last_whole_day(due_at: datetime) -> date:
    """As of when it was due, so that a late mail neither overlaps the next nor leaves a gap after the last."""
    return due_at.astimezone(UTC).date() - timedelta(1)
