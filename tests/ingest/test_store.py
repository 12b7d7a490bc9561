import pytest

from ingest.base.clock import DAY as DAY_SECONDS
from ingest.models import DayMark, Job, Name, Run
from ingest.models.steps import step_identities, unpack_steps
from ingest.store import PayloadError, bulk, store
from ingest.store.names import intern, texts_of
from tests.support.history import annotate, stored
from tests.support.payloads import DAY, START, job, rerun, run, stamp

FIRST_DAY = int(START.timestamp()) // DAY_SECONDS


def versions(repository):
    marks = DayMark.objects.filter(repository=repository)
    return {day - FIRST_DAY: version for day, version in marks.values_list("day", "version")}


def test_storing_again_changes_nothing(repository):
    push = run()
    jobs = [job(push), job(push, "lint")]
    first = store(repository, [push], jobs)
    marks, names = versions(repository), Name.objects.count()

    again = store(repository, [push], jobs)

    assert (len(first.runs), len(first.jobs)) == (1, 2)
    assert (again.runs, again.jobs) == ([], [])
    assert (versions(repository), Name.objects.count()) == (marks, names)


def test_a_late_report_never_moves_a_job_or_run_backwards(repository):
    push = run()
    done = job(push)
    store(repository, [push], [done])

    queued = done | {"status": "queued", "conclusion": None, "completed_at": None, "steps": [], "runner_name": ""}
    store(repository, [push | {"status": "in_progress", "conclusion": None, "updated_at": stamp(99)}], [queued])

    assert stored(repository, done).conclusion == "success"
    assert Run.objects.get().status == "completed"


def test_a_rerun_reopens_its_run_but_keeps_its_creation_time(repository):
    push = run(conclusion="failure")
    store(repository, [push])
    store(repository, [rerun(push, 3 * DAY, status="queued", conclusion=None, created_at=stamp(3 * DAY))])

    row = Run.objects.get()
    assert (row.attempt, row.status, row.created_at) == (2, "queued", START.timestamp())


def test_steps_and_annotations_outlive_githubs_forgetting_them(repository):
    push = run()
    failed = job(push, steps=[("Build", "success", 1), ("Test", "failure", 2)])
    store(repository, [push], [failed])
    annotate(repository, failed, "Process completed with exit code 1.")

    store(repository, [push], [failed | {"steps": [], "completed_at": stamp(5)}])

    row = stored(repository, failed)
    assert len(unpack_steps(row.steps)) == 2
    assert row.annotations[0]["message"] == "Process completed with exit code 1."


@pytest.mark.parametrize("copy_first", [False, True])
def test_a_job_carried_into_a_later_attempt_is_a_copy(repository, copy_first):
    push = run()
    original = job(push)
    copy = original | {"id": original["id"] + 10**6, "run_attempt": 2, "created_at": stamp(60)}
    for payload in [copy, original] if copy_first else [original, copy]:
        store(repository, [push], [payload])

    assert [row.is_copy for row in Job.objects.order_by("attempt")] == [False, True]


def test_a_copy_is_known_without_its_original_by_ending_before_its_attempt_began(repository):
    push = run()
    second = rerun(push, 60)
    store(repository, [second], [job(push, "kept", run_attempt=2), job(second, "ran again")])

    names = texts_of(Job.objects.values_list("name_id", flat=True))
    assert {names[row.name_id]: row.is_copy for row in Job.objects.all()} == {"kept": True, "ran again": False}


def test_a_late_pass_marks_the_day_of_the_failure(repository):
    push = run()
    store(repository, [push], [job(push, steps=[("Test", "failure", 1)])])
    before = versions(repository)[0]

    same_commit = run(3 * DAY, head_sha=push["head_sha"])
    store(repository, [same_commit], [job(same_commit)])

    assert versions(repository) == {0: before + 1, 3: 1}


def test_text_that_postgres_refuses_is_stored_with_a_mark_in_its_place(repository):
    push = run(display_title="nul \0", head_branch="half \ud800")
    store(repository, [push], [job(push, "a\0b" + "x" * 9000)])

    assert Run.objects.values_list("title", "branch").get() == ("nul \ufffd", "half \ufffd")
    assert texts_of([Job.objects.get().name_id])[Job.objects.get().name_id].startswith("a\ufffdb")


@pytest.mark.parametrize("damage", [{"id": None}, {"id": 2**70}, {"steps": [3]}, {"run_id": "seven"}])
def test_a_damaged_object_is_refused_and_its_page_is_not_half_stored(repository, damage):
    push = run()
    with pytest.raises(PayloadError, match="A job from GitHub cannot be read"):
        store(repository, [push], [job(push), job(push) | damage])

    assert not Run.objects.exists()


def test_a_workflow_path_loses_its_repository_and_ref(repository):
    store(repository, [run(path="acme/trainer/.github/workflows/gpu.yml@main")])

    workflow_id = Run.objects.get().workflow_id
    assert texts_of([workflow_id])[workflow_id] == ".github/workflows/gpu.yml"


def test_steps_keep_their_identity_when_an_action_is_bumped():
    names = [
        "Run actions/cache@v4",
        "Run actions/cache@v3",
        "Post Run actions/cache@v4",
        "Run npm i left-pad@2",
        "Test",
    ]
    assert step_identities(names) == [
        "Run actions/cache",
        "Run actions/cache #2",
        "Post Run actions/cache",
        "Run npm i left-pad@2",
        "Test",
    ]


@pytest.mark.parametrize("count", [1, 20])
def test_few_and_many_rows_are_written_alike(repository, count):
    """On Postgres, many go as one JSON text."""
    text, steps = "a \\ 'b' \"c\" %s \\x00 \n é 🙂", bytes(range(256))
    fields = {"run_id": 2**62 + 1, "attempt": 1, "name_id": 0, "day": 0, "labels_id": 0, "group_id": 0, "runner_id": 0}
    fields |= {"status": text, "steps": steps, "log": {text: [text, None, 1.5]}, "annotations": None, "is_copy": True}
    rows = [Job(repository=repository, github_id=id_, conclusion=end, **fields) for end in "ab" for id_ in range(count)]
    bulk.upsert(rows, ["repository_id", "github_id"], ["conclusion"])
    assert list(Job.objects.filter(conclusion="b", annotations__isnull=True).values(*fields)) == [fields] * count


def test_more_names_than_one_query_takes_are_all_found_again(repository):
    texts = [f"runner-{number}" for number in range(5001)]

    ids = intern(repository, texts)

    assert texts_of(ids.values()) == {id_: text for text, id_ in ids.items()}
    assert len(set(ids.values()) - {0}) == len(texts)
