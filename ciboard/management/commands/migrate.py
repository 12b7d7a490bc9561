"""`ciboard migrate`"""

from typing import Any

from django.core.management.commands import migrate

from ciboard.runtime import database


class Command(migrate.Command):
    """Django's, behind the lock and the check that every other command starts with."""

    def handle(self, *args: Any, **options: Any) -> None:
        with database.holding_schema():
            super().handle(*args, **options)
