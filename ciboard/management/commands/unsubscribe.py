"""`ciboard unsubscribe`: stop an address's digest, or take repositories out of it."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from ciboard.digest import subscriptions
from ciboard.management.base import DatabaseCommand, stored_repository


class Command(DatabaseCommand):
    help = "Stop sending an address the weekly digest and the monthly report."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("address", metavar="ADDRESS")
        parser.add_argument("names", nargs="*", metavar="OWNER/REPO", help="take out only these")

    def handle(self, *, address: str, names: list[str], **options: Any) -> str:
        address, unwanted = subscriptions.checked_address(address), {stored_repository(name) for name in names}
        subscription = subscriptions.of_address(address)
        if not subscription.is_active:
            raise CommandError(f"{address} is not subscribed. To see who is, run: ciboard subscribe")
        if unwanted and (rest := [each for each in subscription.covered() if each not in unwanted]):
            subscriptions.subscribe(subscription, rest)
            return f"{address} now gets {subscription.reach}."
        subscriptions.unsubscribe(subscription)
        return f"{address} is unsubscribed."
