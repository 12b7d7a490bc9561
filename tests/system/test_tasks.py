"""Beat and workers left to themselves, inside `up` and as processes of their own."""

import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import pytest

from tests.support.github import TOKEN, GitHub
from tests.support.services import wait_for
from tests.support.syncing import NAME, add_runs, ago
from tests.system.parts import Api, installation, new_token

pytestmark = pytest.mark.system

# As if the minute between polls had passed.
POLL_NOW = "UPDATE ingest_syncstate SET polled_at = polled_at - 60"
BACKLOG_THEN_TODAY = """
import ciboard.celery
from ciboard.rollups.tasks import sweep_days
from ingest.base import clock
from ingest.models import Repository
from ingest.store.marks import touch
repository, today = Repository.objects.create(host="elsewhere", full_name="acme/old"), clock.now() // clock.DAY
touch(repository, range(today - 30, today - 5))
sweep_days()
touch(repository, [today])
sweep_days()
"""


@contextmanager
def backfill(product):
    """A first sync that is long in ending: it reads the log of every old job, slowly."""
    with GitHub() as github:
        product.env |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN}
        hosted = github.repository(NAME)
        hosted.default_log = "2026-01-01T00:00:00.0000000Z Cache hit: true\n"
        add_runs(hosted, [ago(days=9 + number / 10) for number in range(120)])
        add_runs(hosted, [ago(minutes=120)]), add_runs(hosted, [ago(minutes=60)], [("Test", "failure", 5)])
        yield github


def is_complete(product, api):
    """Ends the rests between builds, which grow to minutes on a busy machine."""
    with closing(sqlite3.connect(product.home / "ciboard.sqlite3", timeout=60, isolation_level=None)) as database:
        for table in ("ingest_daymark", "metrics_serieslist"):
            database.execute(f"UPDATE {table} SET retry_at = 0 WHERE error = ''")
    return api.get(NAME, "summary")["coverage"]["complete"]


@pytest.mark.slow
def test_up_finds_an_alert_during_a_backfill_and_stops_without_losing_an_answer(product, webhook):
    with backfill(product) as github:
        github.latency = 0.4
        up = product.start("up", NAME, "--port", "0", CIBOARD_ALERT_WEBHOOK_URL=webhook.url)
        url, token = up.wait_for_output(r"Serving on (\S+)\n")[1], new_token(product)
        api = Api(url, token)
        wait_for(lambda: api.get(NAME, "health")["items"], explain=up.output)
        github.latency = 3
        assert up.stop() == 0
        assert not re.search("Traceback|WARNING", up.output()), up.output()

        # Beat looks for alerts as it starts, and then only once a minute.
        again = product.start("up", "--port", "0", CIBOARD_ALERT_WEBHOOK_URL=webhook.url)
        api = Api(again.wait_for_output(r"Serving on (\S+)\n")[1], token)
        look = "from ciboard.alerts.models import Alert; print(*Alert.objects.values_list('kind', flat=True))"
        assert wait_for(lambda: product.python(look).split(), explain=again.output) == ["red_job"]
        assert api.get(NAME, "summary")["coverage"]["state"] == "backfilling"

        github.latency = 0
        wait_for(lambda: is_complete(product, api), explain=again.output)
        assert api.get(NAME, "summary")["executions"] == len(github.asked(r"/jobs\?")) == 122


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with installation(tmp_path_factory.mktemp("tasks")) as site:
        site.product.run("migrate")
        yield site


def test_a_worker_takes_today_before_a_backlog_that_was_sent_first(site):
    site.product.python(BACKLOG_THEN_TODAY)
    worker = site.product.start("worker", "--concurrency", "1")
    built = "SELECT day = (SELECT max(day) FROM ingest_daymark) FROM metrics_rollup ORDER BY id"
    wait_for(lambda: len(site.postgres.query(built)) == 26, explain=worker.output)
    assert site.postgres.query(built)[0] == (True,)
    assert worker.stop() == 0


@pytest.mark.slow
def test_beat_and_a_worker_carry_on_after_redis_has_lost_everything_and_stop_cleanly(site):
    product, hosted = site.product, site.github.repository(NAME)
    add_runs(hosted, [ago(days=1)])
    queues = "sweeps,rollups,series,alerts,mail,fetch,replan,history"
    worker, beat = product.start("worker", "--concurrency", "2", "--queues", queues), product.start("beat")
    product.run("sync", NAME, GITHUB_TOKEN="")
    assert "Other workers must take from access, acting." in worker.output()
    api = Api(product.serve(), new_token(product))

    site.redis.stop()
    beat.wait_for_output("Cannot send")
    add_runs(hosted, [ago(minutes=20)])
    site.postgres.query(POLL_NOW)
    site.redis.start()

    wait_for(lambda: api.get(NAME, "summary")["executions"] == 2, explain=product.output)
    assert "Traceback" not in beat.output()

    site.github.latency = 2
    site.postgres.query(POLL_NOW)
    wait_for(lambda: site.postgres.query("SELECT 1 FROM ingest_budget WHERE holder != ''"))
    children = subprocess.run(["ps", "-o", "pid=", "--ppid", str(worker.pid)], capture_output=True, text=True)
    assert (len(children.stdout.split()), beat.stop()) == (2, 0)
    for pid in (worker.pid, *map(int, children.stdout.split())):  # as systemd stops a service
        os.kill(pid, signal.SIGTERM)
    assert worker.wait(60) == 0
    assert "WorkerLostError" not in worker.output()


@pytest.mark.parametrize(
    ("words", "says"), [(["--queues", "mail,post"], "give some of sweeps,"), (["--concurrency", "0"], "from 1 to")]
)
def test_a_workers_mistyped_flag_is_named(product, words, says):
    assert says in product.run("worker", *words, check=False).stderr
