"""`ciboard unsubscribe`: stop an address's digest, or take repositories out of it."""

from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from ciboard.digest import subscriptions
from ciboard.management.base import DatabaseCommand, stored_repository


class Command(DatabaseCommand):
    help = "Stop sending an address the weekly digest."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("address", metavar="ADDRESS")
        parser.add_argument("names", nargs="*", metavar="OWNER/REPO", help="take out only these")

    def handle(self, *, address: str, names: list[str], **options: Any) -> str:
        address, unwanted = subscriptions.checked_address(address), {stored_repository(name) for name in names}
        active = subscriptions.reaching(address).filter(is_active=True)
        if not active:
            raise CommandError(f"{address} is not subscribed. To see who is, run: ciboard subscribe")
        kept = []
        for subscription in active:
            if unwanted and (rest := [each for each in subscription.covered() if each not in unwanted]):
                subscriptions.subscribe(subscription, rest)
                kept.append(subscription.reach)
            else:
                subscriptions.unsubscribe(subscription)
        return f"{address} now gets {', '.join(kept)}." if kept else f"{address} is unsubscribed."
