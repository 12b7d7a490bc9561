"""Beginning, changing and ending subscriptions, alike for the pages and the commands."""

from collections.abc import Iterable
from functools import cache
from zoneinfo import available_timezones

from django.core.exceptions import ValidationError
from django.core.management import CommandError
from django.core.validators import validate_email
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from ciboard.access.models import User
from ciboard.digest.models import Subscription
from ingest.models import Repository

_LONGEST_ADDRESS = 254


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def checked_address(text: str) -> str:
    """As typed on the command line, in lower case."""
    address = text.strip().lower()
    try:
        validate_email(address)
        if address.isprintable() and len(address) <= _LONGEST_ADDRESS:
            return address
    except ValidationError:
        pass
    raise CommandError(f"{text!r} is not an email address. Give one such as team@example.com, with no name before it.")


def of_member(member: User) -> Subscription:
    """Unsaved and inactive if there has been none."""
    return Subscription.objects.filter(member=member).first() or Subscription(member=member)


def reaching(address: str) -> QuerySet[Subscription]:
    return Subscription.objects.filter(Q(address=address) | Q(member__email=address))


def of_address(address: str) -> Subscription:
    """A member's address stands for the member, who then gets one mail, and only of what they may see."""
    member = User.objects.filter(email=address).first()
    return reaching(address).first() or Subscription(member=member, address="" if member else address)


@transaction.atomic
def subscribe(
    subscription: Subscription,
    repositories: Iterable[Repository] | None,
    *,
    weekday: int | None = None,
    hour: int | None = None,
    time_zone: str | None = None,
) -> None:
    """None stands for all repositories, later ones too, and leaves a part of the schedule as it is."""
    before = subscription.is_active, subscription.schedule
    subscription.weekday = subscription.weekday if weekday is None else weekday
    subscription.hour = subscription.hour if hour is None else hour
    subscription.time_zone = time_zone or subscription.time_zone
    subscription.is_active, subscription.follows_all = True, repositories is None
    if before != (True, subscription.schedule):
        subscription.scheduled_at = timezone.now()
    subscription.save()
    subscription.repositories.set(repositories or [])


def add(subscription: Subscription, repositories: list[Repository]) -> list[Repository] | None:
    """What to pass to `subscribe`, for these as well as what it covers now."""
    if not subscription.is_active:
        return repositories
    return None if subscription.follows_all else [*subscription.repositories.all(), *repositories]


def unsubscribe(subscription: Subscription) -> None:
    subscription.is_active = False
    Subscription.objects.filter(pk=subscription.pk).update(is_active=False)
