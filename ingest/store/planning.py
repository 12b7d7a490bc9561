"""Keeping Postgres's planner aware of a repository that is growing fast.

It takes one that its statistics lack for a single row, and then reads all of its jobs to find one run's. Autovacuum
renews them only when a table has grown by a tenth, which is late for a repository that is added beside large ones.
"""

from collections import Counter

from django.db import connection, transaction

from ingest.models import Job, Repository, Run

_FIRST_ROWS = 1000
# By repository, in this process. After a restart it begins again, which costs a few needless analyses.
_stored = Counter[int]()


def note_new_rows(repository: Repository, count: int) -> None:
    """Has runs and jobs analysed each time that the count doubles, once the transaction has ended."""
    before = _stored[repository.pk]
    _stored[repository.pk] = after = before + count
    if connection.vendor == "postgresql" and (before // _FIRST_ROWS).bit_length() < (after // _FIRST_ROWS).bit_length():
        transaction.on_commit(_analyse, robust=True)


def _analyse() -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"ANALYZE (SKIP_LOCKED) {Run._meta.db_table}, {Job._meta.db_table}")
