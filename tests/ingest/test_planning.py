from django.db import connection

from ingest.models import Job, Repository
from ingest.store import bulk, names, store
from tests.support.payloads import job, run


def fill(repository, runs):
    made = [run() for _ in range(runs)]
    store(repository, made, [job(each, f"shard {shard}") for each in made for shard in range(5)])
    return [each["id"] for each in made]


def test_a_new_repositorys_jobs_are_found_by_their_run_and_not_by_reading_them_all(
    repository, django_capture_on_commit_callbacks
):
    fill(repository, 100)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE ingest_job")  # As autovacuum did, long before.
    added = Repository.objects.create(host="github.com", github_id=2, full_name="acme/server")

    with django_capture_on_commit_callbacks(execute=True):
        ids = fill(added, 400)

    plan = Job.objects.filter(repository=added, run_id__in=bulk.among(ids[:2])).explain()
    assert any("run_id" in line for line in plan.splitlines() if "Index Cond" in line or "USING INDEX" in line), plan


def test_more_names_than_one_query_takes_are_all_found_again(repository):
    texts = [f"runner-{number}" for number in range(5001)]

    ids = names.intern(repository, texts)

    assert names.texts_of(ids.values()) == {id_: text for text, id_ in ids.items()}
    assert len(set(ids.values()) - {0}) == len(texts)
