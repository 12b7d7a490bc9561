"""`ciboard subscribe`: send an address the weekly digest or the monthly report, or list who gets them."""

from argparse import ArgumentParser
from difflib import get_close_matches
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.utils import timezone

from ciboard.access.visibility import visible_repositories
from ciboard.digest import schedule, subscriptions
from ciboard.digest.models import WEEKDAYS, Mail, Subscription
from ciboard.management.base import DatabaseCommand, stored_repository
from ingest.models import Repository

_WEEKDAYS = [day.lower() for day in WEEKDAYS]


class Command(DatabaseCommand):
    help = "Send an address the weekly digest or the monthly report. With no address, list the subscribers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("address", nargs="?", metavar="ADDRESS")
        parser.add_argument("names", nargs="*", metavar="OWNER/REPO", help="to add to what it gets")
        parser.add_argument("--all", action="store_true", help="every repository, later ones too")
        parser.add_argument("--monthly", action="store_true", help="add the monthly report, and not the weekly digest")
        parser.add_argument("--weekly", action="store_true", help="add the weekly digest, as is the default at first")
        parser.add_argument("--weekday", type=str.lower, choices=_WEEKDAYS, metavar="DAY", help="initially monday")
        parser.add_argument("--hour", type=int, metavar="H", help="from 0 to 23; initially 8")
        parser.add_argument("--time-zone", metavar="ZONE", help="such as Europe/Berlin; initially UTC")

    def handle(self, *, address: str | None, names: list[str], weekday: str | None, **options: Any) -> str:
        hour, zone = options["hour"], options["time_zone"]
        if address is None:
            if options["all"] or options["monthly"] or options["weekly"] or (weekday, hour, zone) != (None, None, None):
                raise CommandError("Give the address to subscribe: ciboard subscribe ADDRESS OWNER/REPO")
            active = Subscription.objects.filter(is_active=True)
            return (
                "\n".join(map(_describe, active)) or "Nobody is subscribed. Run: ciboard subscribe ADDRESS OWNER/REPO"
            )
        if hour is not None and not 0 <= hour <= 23:
            raise CommandError(f"--hour must be from 0 to 23, not {hour}.")
        subscription = subscriptions.of_address(subscriptions.checked_address(address))
        repositories = [_allowed(subscription, name) for name in names]
        if not (repositories or options["all"] or subscription.is_active):
            raise CommandError("Name at least one repository, or give --all.")
        subscriptions.subscribe(
            subscription,
            None if options["all"] else subscriptions.add(subscription, repositories),
            weekly=options["weekly"] or None,
            monthly=options["monthly"] or None,
            weekday=_WEEKDAYS.index(weekday) if weekday else None,
            hour=hour,
            time_zone=None if zone is None else _time_zone(zone),
        )
        if settings.EMAIL_FILE_PATH:
            return f"{_describe(subscription)}\nEMAIL_URL is not set, so mail is written to {settings.EMAIL_FILE_PATH}"
        return _describe(subscription)


def _allowed(subscription: Subscription, name: str) -> Repository:
    repository = stored_repository(name)
    if subscription.member and repository not in visible_repositories(subscription.member):
        raise CommandError(f"The member {subscription.recipient} may not see {repository}. Change that under Members.")
    return repository


def _time_zone(name: str) -> str:
    zones = {zone.lower(): zone for zone in subscriptions.time_zones()}
    if name.lower() in zones:
        return zones[name.lower()]
    close = get_close_matches(name.lower()[:64], zones, n=1, cutoff=0.5)
    raise CommandError(
        f"{name!r} is not a time zone. Give one such as {zones[close[0]] if close else 'Europe/Berlin'}."
    )


def _describe(subscription: Subscription) -> str:
    next_at = schedule.next_at(subscription, timezone.now())
    refused = subscription.mails.filter(state=Mail.State.REFUSED).values_list("error", flat=True).first()
    return (
        f"{subscription.recipient} gets {subscription.reach} on {subscription.schedule}. "
        f"Next: {next_at:%Y-%m-%d %H:%M} UTC.{f' The last mail was refused. {refused}' if refused else ''}"
    )
