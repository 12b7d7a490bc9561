"""`ciboard token`: create, list and revoke API tokens."""

from datetime import datetime, timedelta
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from ciboard.access import tokens
from ciboard.access.models import ApiToken
from ciboard.management.base import DatabaseCommand, stored_repository


class Command(DatabaseCommand):
    help = "Create, list and revoke API tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        create = actions.add_parser("create", help="print a new token as the last line")
        create.add_argument("name", metavar="NAME", help="what will use it")
        create.add_argument(
            "--repo", action="append", default=[], metavar="OWNER/REPO", help="limit it to this repository; repeatable"
        )
        create.add_argument("--expires-days", type=int, metavar="N", help="default: it does not expire")
        create.add_argument("--write", action="store_true", help="let it add repositories")
        actions.add_parser("list", help="list the tokens, without their secrets")
        revoke = actions.add_parser("revoke", help="stop a token from working")
        revoke.add_argument("name", metavar="ID_OR_NAME")

    def handle(self, *, action: str, **options: Any) -> str:
        if action == "create":
            return self._create(options["name"], options["repo"], options["expires_days"], options["write"])
        return _listing() if action == "list" else _revoke(options["name"])

    def _create(self, name: str, repositories: list[str], days: int | None, can_write: bool) -> str:
        if days is not None and not 1 <= days <= tokens.LONGEST_LIFE_DAYS:
            raise CommandError(f"--expires-days must be from 1 to {tokens.LONGEST_LIFE_DAYS}, or left out.")
        try:
            token, secret = tokens.create_token(
                name,
                repositories=[stored_repository(each) for each in repositories],
                expires_at=timezone.now() + timedelta(days=days) if days else None,
                can_write=can_write,
            )
        except ValueError as error:
            raise CommandError(error) from None
        # On standard error, so that TOKEN=$(ciboard token create NAME) holds the token alone.
        self.stderr.write(f"Created token {token.pk}. Copy it now: it cannot be shown again.", style_func=str)
        return secret


def _listing() -> str:
    rows = [
        (
            str(token.pk),
            token.name,
            token.last_characters,
            token.state,
            "write" if token.can_write else "read",
            str(token.owner or "-"),
            _day(token.expires_at),
            _day(token.last_used_at),
            token.reach,
        )
        for token in ApiToken.objects.select_related("owner").prefetch_related("repositories")
    ]
    if not rows:
        return "No tokens. Make one with: ciboard token create NAME"
    rows.insert(0, ("ID", "NAME", "ENDS", "STATE", "SCOPE", "OWNER", "EXPIRES", "LAST USED", "REPOSITORIES"))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _day(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d}" if moment else "never"


def _revoke(wanted: str) -> str:
    matches = [token for token in ApiToken.objects.filter(revoked_at=None) if wanted in (str(token.pk), token.name)]
    matches = [token for token in matches if str(token.pk) == wanted] or matches
    if not matches:
        raise CommandError(f"No unrevoked token has the id or name {wanted!r}. See: ciboard token list")
    if len(matches) > 1:
        ids = ", ".join(str(token.pk) for token in matches)
        raise CommandError(f"Several tokens are named {wanted!r}. Give the id of one: {ids}.")
    tokens.revoke(matches[0])
    return f"Revoked token {matches[0].pk}, {matches[0].name}."
