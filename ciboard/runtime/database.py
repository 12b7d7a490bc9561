"""Getting the database ready for a command, and saying why it is not."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress

from django.conf import settings
from django.core.management import CommandError, call_command, load_command_class
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor

from ingest.work.storage import write_fault

_LOCK_KEY = zlib.crc32(b"ciboard.migrate")
_LONGEST_MIGRATION = 3600


def is_embedded() -> bool:
    return connection.vendor == "sqlite"


def prepare(*, migrate: bool = False) -> None:
    """Migrates the embedded database. A shared one is migrated only when asked, as other machines may be using it."""
    with holding_schema() as executor:
        if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
            return
        if not (migrate or is_embedded()):
            raise CommandError("The database needs migrating. Run: ciboard migrate")
        # Django's own command, since ciboard's would wait for the lock that is held here.
        call_command(load_command_class("django.core", "migrate"), verbosity=0, skip_checks=True)


@contextmanager
def holding_schema() -> Iterator[MigrationExecutor]:
    """No other process migrates meanwhile. Raises if a newer version has migrated the database."""
    try:
        # Where nothing can be written nobody migrates, and taking the lock would fail a command that only reads.
        with nullcontext() if is_embedded() and write_fault() else _one_at_a_time():
            executor = MigrationExecutor(connection)
            known = executor.loader.disk_migrations
            apps = {app for app, _ in known}
            if any(key not in known and key[0] in apps for key in executor.loader.applied_migrations):
                raise CommandError("A newer ciboard has written to this database. Upgrade this one.")
            yield executor
    except sqlite3.Error as error:  # the lock's, which Django does not wrap
        raise CommandError(explain(error)) from None


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Two first starts must not both create the tables. Either lock ends with its process, however that ends."""
    if is_embedded():
        # Taken before the database is opened, since two cannot switch it to WAL at once either.
        with closing(sqlite3.connect(settings.HOME / "start.lock", timeout=_LONGEST_MIGRATION)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK_KEY])
        try:
            yield
        finally:
            with suppress(Error):  # A lost connection has freed it already.
                cursor.execute("SELECT pg_advisory_unlock(%s)", [_LOCK_KEY])


def explain(error: Exception) -> str:
    cause = str(error).strip().split("\n")[0].rstrip(".")
    if is_embedded():
        path = settings.DATABASES["default"]["NAME"]
        remedy = write_fault() or "Check that file and its disk, or set CIBOARD_HOME."
        return f"Cannot use the database {path}: {cause}. {remedy}"
    return f"Cannot use Postgres: {cause}. Start it, or correct DATABASE_URL."
