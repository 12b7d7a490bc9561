import hashlib
import hmac
import json
from urllib.parse import urlencode

import pytest
from django.db.models.signals import post_init
from django.test import Client
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.base import clock
from ingest.models import Job, Repository, Run, SyncState, Task
from ingest.models.steps import unpack_steps
from ingest.store import store
from ingest.store.names import texts_of
from ingest.sync.fetcher import fetch
from ingest.sync.schedule import schedule
from ingest.webhooks import MOST_BYTES
from tests.support import payloads
from tests.support.github_repository import Answer
from tests.support.syncing import ago, fetch_later, stored, sync

SECRET = "It's a Secret to Everybody"


@pytest.fixture(autouse=True)
def followed(hosted, settings):
    settings.GITHUB_WEBHOOK_SECRET = SECRET
    sync()


def post(body, event, signature=None, content_type="application/json"):
    if signature is None:
        signature = "sha256=" + hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": signature}
    return Client(enforce_csrf_checks=True).post("/webhooks/github", body, content_type, headers=headers).status_code


def body_of(subject, repository_id=1):
    event = "workflow_job" if "run_id" in subject else "workflow_run"
    return json.dumps({event: subject, "repository": {"id": repository_id}}).encode(), event


def deliver(subject, **fields):
    return post(*body_of(subject, **fields))


def test_the_signature_in_githubs_documentation_is_accepted():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert post(b"Hello, World!", "ping", signature) == 200


@pytest.mark.parametrize("signature", ["", "sha256=", "sha256=" + "0" * 64, "sha256=é"])
def test_a_wrong_signature_is_refused(signature):
    assert post(*body_of(payloads.run()), signature) == 403
    assert not Run.objects.exists()


def test_all_is_refused_when_no_secret_is_set(settings):
    settings.GITHUB_WEBHOOK_SECRET = ""
    body, event = body_of(payloads.run())
    assert post(body, event, "sha256=" + hmac.new(b"", body, hashlib.sha256).hexdigest()) == 403


def test_bad_bodies_are_refused_and_other_repositories_ignored():
    assert post(b" " * (MOST_BYTES + 1), "workflow_run") == 413
    for body in (b"", b"[]", b"\xff", b"[" * 100_000, b'{"repository": {"id": 1}, "workflow_run": 5}'):
        assert post(body, "workflow_run") == 400
    assert deliver(payloads.run(created_at="never", run_started_at=None, updated_at=None)) == 400
    assert deliver(payloads.run(), repository_id=2) == deliver(payloads.run(), repository_id=2**80) == 200
    assert Client().get("/webhooks/github").status_code == 405
    assert not Run.objects.exists()


def test_a_delivery_as_a_form_is_understood():
    body, event = body_of(payloads.run())
    assert post(urlencode({"payload": body}).encode(), event, None, "application/x-www-form-urlencoded") == 202
    assert Run.objects.exists()


def test_a_run_is_stored_with_no_request_and_its_jobs_are_fetched_afterwards(github, hosted):
    run = payloads.run(ago(20))
    hosted.add(run, payloads.job(run))
    github.requests.clear()
    assert deliver(run) == deliver(run) == 202
    assert (Run.objects.count(), Task.objects.filter(kind="jobs").count(), github.requests) == (1, 1, [])
    fetch()
    assert Job.objects.get().status == "completed"


def test_a_job_whose_run_and_ending_are_never_delivered_is_followed_up(hosted):
    run = payloads.run(ago(20))
    job = payloads.job(run, steps=[("Test", "failure", 5)])
    hosted.add(run, job)
    deliver(job | {"status": "queued", "conclusion": None, "completed_at": None, "steps": []})
    fetch_later()
    assert (Run.objects.get().status, Job.objects.get().log_state) == ("completed", "read")


def unfold(hosted, *, lost=(), legs=3):
    """A run's whole life, delivered but for the (leg or "run", status) in `lost`."""
    deliver(payloads.job(payloads.run(ago(30)), "of an earlier run"))
    Task.objects.filter(kind="count").delete()
    run = payloads.run(ago(20), updated_at=payloads.stamp(ago(1)))
    jobs = [payloads.job(run, f"leg {leg}") for leg in range(legs)]
    for status in ("queued", "in_progress", "completed"):
        state = {} if status == "completed" else {"status": status, "conclusion": None, "completed_at": None}
        subjects = {leg: job | state for leg, job in enumerate(jobs)} | {"run": run | state}
        hosted.add(subjects["run"], *(subjects[leg] for leg in range(legs)))
        for name, subject in subjects.items():
            if (name, status) not in lost:
                deliver(subject)
        for _ in range(2):
            fetch_later()
        yield sorted(Job.objects.filter(run_id=run["id"]).values_list("status", flat=True))


WHOLE = [[status] * 3 for status in ("queued", "in_progress", "completed")]


def test_a_run_that_is_delivered_whole_costs_no_request_but_for_logs(github, hosted):
    github.requests.clear()
    assert list(unfold(hosted)) == WHOLE
    assert not github.billed("/runs/[0-9]+(/jobs|$)|/annotations")
    assert Job.objects.filter(log_state="read").count() == 3
    assert not Task.objects.filter(kind__in=["count", "jobs"]).exists()


@pytest.mark.parametrize(
    "lost",
    [
        [(0, "in_progress")],
        [(0, "completed")],
        [(0, "queued"), (0, "in_progress"), (0, "completed")],
        [("run", "completed")],
    ],
)
def test_a_lost_delivery_is_found_without_a_poll(hosted, lost):
    assert list(unfold(hosted, lost=lost)) == WHOLE
    assert Run.objects.get().status == "completed"


def test_without_graphql_a_delivered_run_costs_one_request(github, hosted):
    github.graphql = None
    assert list(unfold(hosted, lost=[(0, "completed")])) == WHOLE
    assert len(github.asked("/runs/[0-9]+(/jobs|$)")) == 1


def test_a_job_delivered_without_its_steps_is_asked_for(hosted):
    run = payloads.run(ago(20))
    hosted.add(run, job := payloads.job(run))
    deliver(job | {"steps": []})
    deliver(run)
    fetch_later()
    assert Job.objects.get().steps


@pytest.mark.parametrize("fault", ["first step only", "no runner", "no conclusion"])
def test_a_job_delivered_in_part_is_asked_for(hosted, fault):
    run = payloads.run(ago(20))
    hosted.add(run, job := payloads.job(run, steps=[("Set up job", "success", 1), ("Test", "success", 10)]))
    if fault == "first step only":
        deliver(job | {"status": "in_progress", "conclusion": None, "completed_at": None, "steps": job["steps"][:1]})
    lacks = {"no runner": {"steps": [], "runner_name": None}, "no conclusion": {"conclusion": None}}
    deliver(job | lacks.get(fault, {"steps": []}))
    deliver(run)
    fetch_later()
    assert (len(unpack_steps(Job.objects.get().steps)), Job.objects.get().conclusion) == (2, "success")


def test_a_count_that_lacks_the_newest_attempt_is_not_believed(github, hosted):
    first = payloads.run(ago(40))
    second = payloads.rerun(first, ago(20))
    hosted.add(second, old := payloads.job(first), payloads.job(second))
    counts = {name: {"totalCount": n} for name, n in (("listed", 1), ("running", 0), ("completed", 1))}
    github.script("/graphql", Answer(200, {"data": {"nodes": [{"status": "COMPLETED", **counts}]}}))
    deliver(old)
    deliver(second)
    fetch_later()
    assert sorted(Job.objects.values_list("attempt", flat=True)) == [1, 2]


def test_while_deliveries_come_polls_are_five_minutes_apart():
    deliver(payloads.job(payloads.run(ago(20))))
    for age, polls in ((100, 0), (301, 1)):
        SyncState.objects.update(polled_at=clock.now() - 61, listed_at=clock.now() - age)
        schedule()
        assert Task.objects.filter(kind="poll").count() == polls


def test_a_delivery_loads_no_more_jobs_however_large_its_run():
    run = payloads.run(ago(20), status="in_progress", conclusion=None)
    jobs = [payloads.job(run, f"leg {leg}") for leg in range(300)]
    store(stored(), [run], jobs[1:])
    loaded = []

    def note(instance, **_):
        loaded.append(instance)

    post_init.connect(note, sender=Job)
    try:
        assert deliver(jobs[0]) == deliver(run | {"status": "completed", "conclusion": "success"}) == 202
    finally:
        post_init.disconnect(note, sender=Job)
    assert (len(loaded), Job.objects.count()) == (1, 300)


def history():
    """The states that a run goes through, failing and then passing, each with its jobs at that time."""
    failed = payloads.run(ago(200), id=1, conclusion="failure", updated_at=payloads.stamp(ago(180)))
    lint, test = payloads.job(failed, "lint", id=11), payloads.job(failed, steps=[("Test", "failure", 5)], id=12)
    passed = payloads.rerun(failed, ago(100), conclusion="success", updated_at=payloads.stamp(ago(80)))
    copy, again = lint | {"id": 21, "run_attempt": 2}, payloads.job(passed, id=22)

    def running(each):
        return each | {"status": "in_progress", "conclusion": None, "completed_at": None, "steps": []}

    return [
        (running(failed), [running(lint), running(test)]),
        (failed, [lint, test]),
        (running(passed), [lint, test, copy, running(again)]),
        (passed, [lint, test, copy, again]),
    ]


STATES = history()
DELIVERIES = [subject for run, jobs in STATES for subject in (run, *jobs)]


def facts():
    jobs = Job.objects.order_by("github_id")
    names = texts_of(job.name_id for job in jobs)
    runs = list(Run.objects.values_list("github_id", "attempt", "status", "conclusion", "created_at", "updated_at"))
    return runs, [
        (
            job.github_id,
            names[job.name_id],
            job.conclusion,
            job.completed_at,
            job.is_copy,
            len(job.steps),
            job.annotations,
        )
        for job in jobs
    ]


def test_any_order_of_polls_and_deliveries_ends_in_the_same_facts(hosted, monkeypatch):
    monkeypatch.setattr("ingest.sync.deliveries.TICK", 0.05)

    def play(events):
        Repository.objects.all().delete()
        hosted.runs.clear()
        hosted.jobs.clear()
        sync()
        for event in events:
            if event < len(DELIVERIES):
                assert deliver(DELIVERIES[event]) == 202
            else:  # a poll, which may be answered from any moment of the run's life
                run, jobs = STATES[event - len(DELIVERIES)]
                hosted.jobs.clear()
                hosted.add(run, *jobs)
                sync()
        hosted.add(STATES[-1][0], *STATES[-1][1])
        sync()
        return facts()

    expected = play([])
    assert [(job[0], job[4]) for job in expected[1]] == [(11, False), (12, False), (21, True), (22, False)]

    @settings(max_examples=6)
    @given(st.lists(st.integers(0, len(DELIVERIES) + len(STATES) - 1), min_size=3, max_size=8))
    def check(events):
        assert play(events) == expected

    check()
