"""What the commands share."""

import gc
from collections.abc import Iterable
from typing import Any

from django.core.management import BaseCommand, CommandError

from ciboard.rollups.coverage import failed_days
from ciboard.runtime import database
from ciboard.text.formats import first_of
from ingest.models import Repository


class DatabaseCommand(BaseCommand):
    """A command that needs the tables to be there and current."""

    requires_system_checks = ()
    migrates = False

    def run_from_argv(self, argv: list[str]) -> None:
        gc.freeze()  # What is imported stays, so the collector need not go through it, now and again and at the end.
        super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> str | None:
        database.prepare(migrate=self.migrates)
        return super().execute(*args, **options)


def require_figures(repositories: Iterable[Repository]) -> None:
    """For after a rebuild: raises if a day's figures could not be worked out."""
    lines = [
        f"Could not calculate the figures of {repository} for {first_of(map(str, days[:5]), len(days))}."
        for repository in repositories
        if (days := failed_days(repository))
    ]
    if lines:
        raise CommandError(f"{' '.join(lines)} The other days are done. Please report this as a bug in ciboard.")


def stored_repository(name: str) -> Repository:
    repository = Repository.objects.named(name)
    if repository is None:
        known = ", ".join(Repository.objects.values_list("full_name", flat=True)[:10]) or "none"
        raise CommandError(f"{name} has not been added (added so far: {known}). Add it with: ciboard sync OWNER/REPO")
    return repository
