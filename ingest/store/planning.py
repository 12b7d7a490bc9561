"""Keeping Postgres's statistics up with a repository that is growing fast.

Postgres assumes that a repository missing from them has one row, and so reads all of its jobs to find one run's.
Autovacuum renews them only once a tenth of a table has changed, which is late for a repository added beside large ones.
"""

import logging

from django.db import Error, connection

from ingest.models import Job, Run

logger = logging.getLogger(__name__)

# Reading this many rows in vain takes a few milliseconds.
MOST_UNSEEN_ROWS = 5000


def renew_statistics() -> None:
    """Analyses runs and jobs, if enough have changed. That can take seconds, so call it with nothing held."""
    if connection.vendor != "postgresql":
        return
    try:
        with connection.cursor() as cursor:
            for table in (Run._meta.db_table, Job._meta.db_table):
                cursor.execute("SELECT pg_stat_get_mod_since_analyze(%s::regclass)", [table])
                if cursor.fetchone()[0] > MOST_UNSEEN_ROWS:
                    cursor.execute(f"ANALYZE (SKIP_LOCKED) {table}")
    except Error as error:  # Only speed depends on it.
        logger.warning("Postgres did not renew its statistics: %s", str(error).strip().partition("\n")[0])
