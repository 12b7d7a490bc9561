"""`ciboard up` as a newcomer meets it."""

import os
import signal
import socket
import sqlite3
import stat
import subprocess
from contextlib import closing

import psycopg
import pytest
import requests

from ciboard.runtime.database import _LOCK_KEY
from tests.support import payloads
from tests.support.github import TOKEN, GitHub
from tests.support.services import wait_for

pytestmark = pytest.mark.system


@pytest.fixture
def stand_in(product):
    with GitHub() as github:
        push = payloads.run()
        github.repository("acme/trainer").add(
            push, payloads.job(push, labels=["2-gpu-h100"], runner_group_name="Default")
        )
        product.env |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": TOKEN}
        del product.env["CIBOARD_SECRET_KEY"]
        yield github


def test_one_command_leads_from_a_pasted_address_to_the_figures(product, stand_in):
    up = product.start("up", "git@github.com:acme/trainer.git", "--port", "0")
    link = up.wait_for_output(r"  ((http://127\.0\.0\.1:\d+)/\S+)\n")
    summary = f"{link[2]}/api/v1/repos/acme/trainer/summary"
    assert requests.get(summary).status_code == 401

    browser = requests.Session()
    assert "acme/trainer" in browser.get(link[1]).text
    wait_for(lambda: browser.get(summary).json()["executions"], explain=up.output)

    assert browser.get(summary).json()["gpu_hours"] == pytest.approx(2 * 10 / 60, abs=1e-3)
    assert stat.S_IMODE((product.home / "secret-key").stat().st_mode) == 0o600
    assert up.stop() == 0
    assert TOKEN not in up.output()
    assert "Traceback" not in up.output()


@pytest.mark.parametrize(
    ("words", "variables", "says"),
    [
        (["acme/trainr"], {}, "acme/trainr was not found"),
        (["trainer"], {}, "Give OWNER/REPO"),
        (["acme/trainer"], {"GITHUB_TOKEN": ""}, "GITHUB_TOKEN is not set"),
        (["acme/trainer"], {"GITHUB_TOKEN": "revoked"}, "GitHub rejected GITHUB_TOKEN"),
        (["acme/trainer", "--demo"], {}, "Leave it out"),
        ([], {"DATABASE_URL": "postgres://127.0.0.1:0/ciboard"}, "needs CIBOARD_SECRET_KEY"),
        ([], {"DATABASE_URL": "mysql://127.0.0.1/ciboard"}, "must start with postgres://"),
        ([], {"REDIS_URL": "redis://127.0.0.1:0"}, "needs DATABASE_URL"),
        ([], {"REDIS_URL": "redis://127.0.0.1:0?ssl_cert_reqs=required"}, "must start with rediss://"),
        ([], {"REDIS_URL": "rediss://127.0.0.1:0?ssl_cert_reqs=yes"}, "required, optional or none"),
        ([], {"CIBOARD_REQUESTS_PER_MINUTE": "fast"}, "must be a whole number"),
        ([], {"CIBOARD_RULES": "absent.toml"}, "Correct CIBOARD_RULES"),
    ],
)
@pytest.mark.slow
def test_a_mistake_gets_one_line(product, stand_in, words, variables, says):
    done = product.run("up", *words, "--port", "0", check=False, timeout=60, **variables)

    assert done.returncode == 1
    assert says in done.stderr
    assert done.stderr.count("\n") == 1


@pytest.mark.slow
def test_a_port_in_use_gets_one_line(product):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = product.run("up", "--port", port, check=False)

    assert done.stderr == f"ciboard: Port {port} is in use. Stop what is using it, or choose another with --port.\n"


def test_a_damaged_database_gets_one_line_and_is_left_as_it_is(product):
    product.home.mkdir()
    database = product.home / "ciboard.sqlite3"
    database.write_text("not a database " * 100)

    done = product.run("up", "--port", "0", check=False)

    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "file is not a database" in done.stderr
    assert database.read_text() == "not a database " * 100


def test_first_starts_at_once_all_succeed(product):
    starts = [product.start("token", "create", f"name-{index}") for index in range(3)]

    wait_for(lambda: all(start.poll() is not None for start in starts), explain=product.output)

    assert [start.poll() for start in starts] == [0, 0, 0], product.output()


@pytest.mark.slow
def test_an_owner_mistyped_before_does_not_refuse_a_good_repository(product, stand_in):
    mistyped = product.start("up", "acne/*", "--port", "0")
    wait_for(lambda: stand_in.asked("/users/acne"), explain=mistyped.output)
    mistyped.wait_for_output("Sign in")
    mistyped.stop()

    assert product.serve("up", "acme/trainer")


@pytest.mark.slow
def test_a_worker_that_dies_is_replaced(product, postgres, redis_server):
    product.env |= {"DATABASE_URL": postgres.url, "REDIS_URL": redis_server.url}
    up = product.start("up", "--port", "0")
    up.wait_for_output("The worker is running")
    children = subprocess.run(["ps", "-ww", "-o", "pid=,args=", "--ppid", str(up.pid)], capture_output=True, text=True)
    (worker,) = (int(line.split()[0]) for line in children.stdout.splitlines() if line.endswith(" worker"))

    os.kill(worker, signal.SIGKILL)

    up.wait_for_output(r"(?s)The worker has ended.*The worker is running")
    assert up.stop() == 0


def test_migrating_refuses_a_newer_database(product):
    product.run("migrate")
    with closing(sqlite3.connect(product.home / "ciboard.sqlite3")) as database, database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('ingest', '9999', '2030-01-01')")
    refused = product.run("migrate", check=False)
    assert (refused.returncode, "A newer ciboard" in refused.stderr) == (1, True)


def test_migrating_waits_for_another_that_migrates(product, postgres):
    waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    tables = "SELECT 1 FROM pg_tables WHERE tablename = 'django_migrations'"
    with psycopg.connect(postgres.url, autocommit=True) as other:
        other.execute("SELECT pg_advisory_lock(%s)", [_LOCK_KEY])
        migrating = product.start("migrate", DATABASE_URL=postgres.url)
        wait_for(lambda: postgres.query(waiting) or postgres.query(tables))
        assert not postgres.query(tables)
    migrating.wait_for_output(r"Applying ingest\.0001_initial\.\.\. OK")


def test_migrating_does_not_wait_for_the_pages_to_be_imported(product):
    imported = product.run("migrate", PYTHONPROFILEIMPORTTIME="1").stderr
    assert ("django.db.migrations.executor" in imported, "ciboard.web.pages" in imported) == (True, False)
