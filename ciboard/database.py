"""Getting the database ready for a command, and saying why it is not."""

from django.conf import settings
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor


def is_embedded() -> bool:
    return connection.vendor == "sqlite"


def prepare(*, migrate: bool = False) -> None:
    """Migrates the embedded database. A shared one is migrated only when asked, as other machines may be using it."""
    executor = MigrationExecutor(connection)
    known = executor.loader.disk_migrations
    apps = {app for app, _ in known}
    if any(key not in known and key[0] in apps for key in executor.loader.applied_migrations):
        raise CommandError("A newer ciboard has written to this database. Upgrade this one.")
    if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
        return
    if not (migrate or is_embedded()):
        raise CommandError("The database needs migrating. Run: ciboard migrate")
    call_command("migrate", verbosity=0, skip_checks=True)


def explain(error: Exception) -> str:
    cause = str(error).strip().split("\n")[0].rstrip(".")
    if is_embedded():
        path = settings.DATABASES["default"]["NAME"]
        return f"Cannot use the database {path}: {cause}. Check that file and its disk, or set CIBOARD_HOME."
    return f"Cannot use Postgres: {cause}. Start it, or correct DATABASE_URL."
