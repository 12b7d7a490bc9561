"""Real Celery workers on their own Redis and Postgres, and what may befall them during a sync."""

import os
import signal
from collections import Counter

import pytest
import requests

from tests.support import payloads
from tests.support.services import wait_for
from tests.system.parts import Api, installation, new_token

pytestmark = pytest.mark.system

RUNS = 150
# The tasks that a fetcher has under way at once. Their answers are all that it can lose.
MOST_WASTED = 32
TABLES = ["summary", "durations", "flakiness", "timeouts", "caches", "usage", "executions?limit=1000"]


def make_history():
    """Run n takes n % 7 + 1 minutes. Every tenth fails and then passes, and is asked for only once all the same."""
    for number in range(RUNS + 1):
        run, steps = (
            payloads.run(number * 30, head_sha=payloads.sha(number // 50)),
            [("Test", "success", number % 7 + 1)],
        )
        if number % 10 == 5:
            again = payloads.rerun(run, number * 30 + 15)
            yield again, [payloads.job(run, steps=[("Test", "failure", 1)]), payloads.job(again, steps=steps)]
        else:
            yield run, [payloads.job(run, steps=steps)]


HISTORY = list(make_history())


def publish(hosted, history):
    # Every log of a job with a cache is read. Of other jobs a sample is, which depends on the order of reading.
    hosted.default_log = "2026-01-01T00:00:00.0000000Z Cache hit: true\n"
    for run, jobs in history:
        hosted.add(run | {"head_repository": {"id": hosted.id, "full_name": hosted.full_name}}, *jobs)
    return hosted


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("workers")) as site:
        site.product.run("migrate")
        site.api, site.workers = Api(site.product.serve(), new_token(site.product)), []
        yield site


def have_workers(site, count):
    """Each is listening to the broker by the time that this returns."""
    site.workers = [worker for worker in site.workers if worker.poll() is None]
    while len(site.workers) > count:
        site.workers.pop().stop()
    site.workers += [site.product.start("worker") for _ in range(count - len(site.workers))]
    wait_for(
        lambda: sum(client["cmd"] == "brpop" for client in site.redis.client.client_list()) == count,
        explain=site.product.output,
    )


def start_sync(site, hosted):
    # Without a token, so that only a worker can have fetched.
    return site.product.start("sync", hosted.full_name, GITHUB_TOKEN="")


def finish(site, *syncs):
    for sync in syncs:
        assert sync.wait(120) == 0, site.product.output()


def asked_for_jobs(site, hosted):
    return Counter(seen.target for seen in site.github.asked(rf"^/repositories/{hosted.id}/actions/runs/\d+/jobs"))


@pytest.fixture(scope="module")
def undisturbed(site):
    have_workers(site, 1)
    hosted = publish(site.github.repository("acme/undisturbed"), HISTORY)
    finish(site, start_sync(site, hosted))
    return hosted, site.api.answers(hosted.full_name, TABLES)


@pytest.mark.slow
def test_doctor_tells_a_missing_worker_from_a_missing_beat(site):
    have_workers(site, 0)
    assert "failure  Worker: No worker takes messages" in site.product.run("doctor", check=False).stdout
    have_workers(site, 1)
    report = site.product.run("doctor", check=False).stdout
    assert "ok       Worker" in report
    assert "failure  Beat" in report


def test_a_worker_fetches_and_the_api_answers(site, undisturbed):
    hosted, answers = undisturbed
    assert (answers["summary"]["runs"], answers["summary"]["executions"]) == (151, 166)
    (job,), (step,) = answers["durations"]["items"], answers["flakiness"]["items"]
    assert (job["successes"], job["p50_seconds"]) == (151, 240)
    assert (step["step"], step["failures"], step["flakes"]) == ("Test", 15, 15)
    assert sum(cache["hits"] for cache in answers["caches"]["items"]) == 166
    assert list(asked_for_jobs(site, hosted).values()) == [1] * 151


class Trial:
    """A sync by two workers, which is to end with the same answers as the undisturbed one."""

    def __init__(self, site, expected, name):
        self._site, self._expected = site, expected
        self.hosted = publish(site.github.repository(f"acme/{name}"), HISTORY[:-1])

    def start(self):
        self._site.github.latency = 0.1
        return start_sync(self._site, self.hosted)

    def wait_until_midway(self):
        """GitHub then answers so slowly that whatever happens next happens during the sync."""
        wait_for(lambda: len(asked_for_jobs(self._site, self.hosted)) > 40, explain=self._site.product.output)
        self._site.github.latency = 2

    def conclude(self, *syncs, most_wasted):
        assert len(asked_for_jobs(self._site, self.hosted)) < RUNS
        self._site.github.latency = 0
        finish(self._site, *syncs)
        assert self._site.api.get(self.hosted.full_name, "summary")["runs"] == RUNS
        # One more run shows that the workers still hear of new work.
        finish(self._site, start_sync(self._site, publish(self.hosted, HISTORY[-1:])))
        assert self._site.api.answers(self.hosted.full_name, TABLES) == self._expected
        asked = asked_for_jobs(self._site, self.hosted)
        assert len(asked) == len(HISTORY)
        assert asked.total() - len(HISTORY) <= most_wasted


@pytest.fixture
def trial(site, undisturbed, request):
    have_workers(site, 2)
    return Trial(site, undisturbed[1], request.node.name)


def health(site):
    reply = requests.get(f"{site.api.url}/healthz", timeout=60)
    return reply.status_code, reply.json()


def test_two_syncs_of_one_repository(site, trial):
    syncs = trial.start(), trial.start()
    trial.wait_until_midway()
    trial.conclude(*syncs, most_wasted=0)
    assert site.postgres.query("SELECT count(*) FROM ingest_repository WHERE github_id IS NULL") == [(0,)]
    assert site.github.most_in_flight <= 8


def test_redis_is_flushed_and_restarted(site, trial):
    sync = trial.start()
    trial.wait_until_midway()
    site.redis.flush()
    site.redis.stop()
    during = health(site)
    site.redis.start()
    trial.conclude(sync, most_wasted=0)
    assert during == (503, {"database": "ok", "broker": "down"})
    assert [worker.poll() for worker in site.workers] == [None, None]


def test_postgres_is_restarted(site, trial):
    sync = trial.start()
    trial.wait_until_midway()
    site.postgres.stop()
    during = health(site)
    site.postgres.start()
    trial.conclude(sync, most_wasted=MOST_WASTED)
    assert during == (503, {"database": "down", "broker": "ok"})
    assert health(site)[0] == 200
    assert [worker.poll() for worker in site.workers] == [None, None]


def test_a_worker_is_killed(site, trial):
    victim, survivor = site.workers
    wait_for(lambda: site.postgres.query("SELECT holder FROM ingest_budget") == [("",)])
    os.kill(survivor.pid, signal.SIGSTOP)  # so that it is the victim that fetches
    sync = trial.start()
    try:
        trial.wait_until_midway()
    finally:
        os.kill(survivor.pid, signal.SIGCONT)
    victim.kill()
    trial.conclude(sync, most_wasted=MOST_WASTED)
