"""Telling each channel, in one message, what the latest looks at its repositories found.

An alert is marked only once the webhook has taken it, so a crash in between repeats a message and never loses one.
"""

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.forms import model_to_dict

from ciboard.alerts import chats
from ciboard.alerts.models import Alert, Channel, Webhook
from ciboard.alerts.tracking import worth_telling
from ciboard.alerts.wording import message, trial_message
from ingest.base import clock
from ingest.github.encryption import decrypt
from ingest.models import Repository
from ingest.work.retries import TryLater, attempt

_CLAIM_SECONDS = 120
_BETWEEN_POSTS = 600
_UNREADABLE = "The channel's address was stored under another CIBOARD_SECRET_KEY."


def with_a_channel() -> QuerySet[Repository]:
    """Their own, or the default."""
    real = Repository.objects.filter(is_demo=False)
    return real if settings.ALERT_WEBHOOK_URL else real.filter(alert_channel__isnull=False)


def post_due(checked_since: int, repository_id: int | None = None) -> None:
    """To that repository's channel, or the default. What a look found before `checked_since` may no longer hold."""
    checked = Repository.objects.filter(alert_check__checked_at__gte=checked_since)
    if repository_id is not None:
        attempt(
            Channel.objects.filter(pk=repository_id),
            lambda claim: _tell(checked.filter(pk=repository_id), claim.row),
            claim_seconds=_CLAIM_SECONDS,
        )
    elif settings.ALERT_WEBHOOK_URL:
        Webhook.objects.get_or_create(pk=1)
        others = checked.filter(alert_channel=None)
        attempt(Webhook.objects.all(), lambda _: _tell(others, None), claim_seconds=_CLAIM_SECONDS)


def post_trial(repository: Repository) -> str:
    """To where its alerts go. Returns what went wrong, if anything."""
    return post_text(trial_message(repository), Channel.objects.filter(repository=repository).first())


def post_text(text: str, channel: Channel | None = None) -> str:
    """None is the default channel. Returns what went wrong, if anything."""
    address = address_of(channel)
    return chats.post(address, text) if address else _UNREADABLE


def address_of(channel: Channel | None) -> str | None:
    return decrypt(channel.encrypted_address) if channel else settings.ALERT_WEBHOOK_URL


def last_error() -> str:
    """Why the latest post to the default channel failed; empty if it did not."""
    return Webhook.objects.values_list("error", flat=True).first() or ""


def _tell(repositories: QuerySet[Repository], channel: Channel | None) -> float:
    now = clock.now()
    due = [alert for repository in repositories for alert in worth_telling(repository, now)]
    if not due:
        return 0
    if error := post_text(message(due), channel):
        raise TryLater(f"{error} {'Give the address again.' if channel else 'Check CIBOARD_ALERT_WEBHOOK_URL.'}")
    with transaction.atomic():
        for alert in due:
            told = {"recovered_at" if alert.announced_at else "announced_at": now}
            # A look may have dropped it during the post. It must come back, or its recovery would never be told.
            whole = model_to_dict(alert, exclude=["id", "repository"]) | told
            Alert.objects.update_or_create(told, whole, repository_id=alert.repository_id, key=alert.key)
    return _BETWEEN_POSTS
