"""A repository that is added beside others is read through the right indexes."""

from types import SimpleNamespace

import pytest
from django.db import ProgrammingError, connection

from ingest.models import Job, Repository
from ingest.store import bulk, planning, store
from tests.support.payloads import job, run
from tests.support.syncing import add_runs, ago, sync

# Postgres counts only the changes that were committed.
pytestmark = pytest.mark.django_db(transaction=True)


def on_postgres(statement):
    if connection.vendor == "postgresql":
        connection.cursor().execute(statement)


def fill(repository, runs):
    made = [run() for _ in range(runs)]
    store(repository, made, [job(each, f"shard {shard}") for each in made for shard in range(5)])
    on_postgres("SELECT pg_stat_force_next_flush()")
    return [each["id"] for each in made]


def test_after_a_turn_of_fetching_a_new_repositorys_jobs_are_found_by_their_run(hosted, monkeypatch):
    monkeypatch.setattr(planning, "MOST_UNSEEN_ROWS", 1000)
    old, added = (Repository.objects.create(host="other", github_id=id_, full_name=f"acme/{id_}") for id_ in (1, 2))
    fill(old, 100)
    on_postgres("ANALYZE ingest_job")  # As autovacuum did, long before.
    ids = fill(added, 400)
    add_runs(hosted, [ago(days=1)])

    sync()

    plan = Job.objects.filter(repository=added, run_id__in=bulk.among(ids[:2])).explain()
    assert any("run_id" in line for line in plan.splitlines() if "Index Cond" in line or "USING INDEX" in line), plan


def test_statistics_that_cannot_be_renewed_stop_no_sync(hosted, monkeypatch, caplog):
    def refuse(execute, statement, *rest):
        if "pg_stat" in statement:
            raise ProgrammingError("permission denied")
        return execute(statement, *rest)

    monkeypatch.setattr(planning, "connection", SimpleNamespace(vendor="postgresql", cursor=connection.cursor))
    add_runs(hosted, [ago(days=1)])

    with connection.execute_wrapper(refuse):
        sync()

    assert Job.objects.count() == 1
    assert "did not renew its statistics: permission denied" in caplog.text
