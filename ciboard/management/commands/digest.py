"""`ciboard digest`: print or mail the digest of the last seven whole days."""

from argparse import ArgumentParser
from typing import Any, get_args

from django.conf import settings
from django.core.management import CommandError

from ciboard.digest import mailing, rendering
from ciboard.digest.delivery import fresh_digest
from ciboard.digest.subscriptions import checked_address
from ciboard.management.base import DatabaseCommand, stored_repository


class Command(DatabaseCommand):
    help = "Print, or mail, the digest of the last seven whole days."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", metavar="OWNER/REPO")
        parser.add_argument("--format", choices=get_args(rendering.Format), default="text", help="default: text")
        parser.add_argument("--to", metavar="ADDRESS", help="mail it once, as HTML and text, instead of printing it")

    def handle(self, *, name: str, to: str | None, **options: Any) -> str:
        repository = stored_repository(name)
        if to is None:
            return rendering.render(fresh_digest(repository), options["format"])
        address = checked_address(to)
        try:
            letter = rendering.letter([fresh_digest(repository)])
            mailing.send(mailing.compose(letter, address, mailing.new_message_id()))
        except mailing.Refused as refusal:
            raise CommandError(refusal) from None
        if settings.EMAIL_FILE_PATH:
            return f"EMAIL_URL is not set, so the mail was written to {settings.EMAIL_FILE_PATH}"
        return f"Sent to {address}."
