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
    return Subscription.objects.filter(Q(member=None, address=address) | Q(member__email=address))


def of_address(address: str) -> Subscription:
    """A member's address stands for the member, who then gets one mail, and only of what they may see."""
    hand_to_members()
    if member := User.objects.filter(email=address).first():
        return of_member(member)
    return Subscription.objects.filter(address=address).first() or Subscription(address=address)


def hand_to_members() -> None:
    """Makes a subscription that the operator gave to an address that of the member who has the address."""
    given = Subscription.objects.filter(member=None, is_active=True)
    for member in User.objects.filter(email__in=given.values("address")):
        with transaction.atomic():
            if subscription := given.select_for_update().filter(address=member.email).first():
                _hand_over(subscription, member)


def _hand_over(given: Subscription, member: User) -> None:
    own = of_member(member)
    if own.pk is None:
        given.member, given.address = member, ""
    else:
        given.is_active = False  # It stays, for its mails and their links to unsubscribe.
        if own.is_active:
            both = None if given.follows_all else add(own, list(given.repositories.all()))
            subscribe(own, both, weekly=given.gets_weekly or None, monthly=given.gets_monthly or None)
    given.save()


@transaction.atomic
def subscribe(
    subscription: Subscription,
    repositories: Iterable[Repository] | None,
    *,
    weekly: bool | None = None,
    monthly: bool | None = None,
    weekday: int | None = None,
    hour: int | None = None,
    time_zone: str | None = None,
) -> None:
    """None stands for all repositories, later ones too, and leaves a kind of mail or a part of the schedule as it is.

    One that begins, or begins again, gets only the kinds that are asked for: by default the weekly digest.
    """
    before = subscription.is_active, subscription.schedule
    if not subscription.is_active:
        subscription.gets_weekly, subscription.gets_monthly = not monthly, False
    subscription.gets_weekly = subscription.gets_weekly if weekly is None else weekly
    subscription.gets_monthly = subscription.gets_monthly if monthly is None else monthly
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
    """Ends every mail to its recipient."""
    subscription.is_active = False
    reaching(subscription.recipient).update(is_active=False)
