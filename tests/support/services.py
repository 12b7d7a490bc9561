"""Private services, and the product as subprocesses. tests/conftest.py loads the fixtures; mark their tests `system`.

    def test_a_worker(product, postgres, redis_server, smtp):
        product.env |= {"DATABASE_URL": postgres.url, "REDIS_URL": redis_server.url, "EMAIL_URL": smtp.url}
        product.run("migrate")
        product.start("worker"), product.start("beat")
        url = product.serve()
        wait_for(lambda: smtp.messages)

Everything listens on a free port of the loopback address, and is ended with its test.
"""

import email
import email.policy
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import psycopg
import pytest
import redis

_ROOT = Path(__file__).parents[2]


def free_port():
    """It is left with a closed connection, so that for a minute the system gives it to nobody who asks for any port."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def wait_for(check, seconds=90, explain=str):
    """Returns the first true result of `check`. `explain` gives the text to add if there is none in time."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if result := check():
            return result
        assert began < deadline, f"Still waiting after {seconds} s.\n{explain()}"
        # A costly check, made without pause, would slow down the work that it waits for.
        time.sleep(min(max(3 * (time.monotonic() - began), 0.05), 2))


class Process:
    """A child whose output and errors go to one file, so that it never blocks on a full pipe."""

    def __init__(self, command, folder, **options):
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)
        self.pid, self.poll, self.wait = self._child.pid, self._child.poll, self._child.wait

    def output(self):
        return self._log.read_text(errors="replace")

    def wait_until(self, check, seconds=90):
        """As `wait_for`, but fails at once, with the output, if the process ends first."""

        def checked():
            ended = self.poll() is not None
            result = check()
            assert result or not ended, f"It ended with status {self.poll()}:\n{self.output()}"
            return result

        return wait_for(checked, seconds, explain=self.output)

    def wait_for_output(self, pattern, seconds=90):
        return self.wait_until(lambda: re.search(pattern, self.output()), seconds)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self._child.send_signal(how)
        try:
            return self.wait(60)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self):
        self._child.kill()
        return self.wait()


class Redis:
    """Keeps nothing on disk, so a restart loses everything. With a file of a key and its certificate it speaks TLS."""

    def __init__(self, folder, tls_file=None):
        self._binary = shutil.which("redis-server") or pytest.skip("redis-server is not on PATH")
        self._folder, self._port = folder, free_port()
        self.url = f"{'rediss' if tls_file else 'redis'}://127.0.0.1:{self._port}/0"
        self._listening = ["--port", str(self._port)]
        if tls_file:
            self._listening = ["--port", "0", "--tls-port", str(self._port), "--tls-auth-clients", "no"]
            self._listening += ["--tls-cert-file", tls_file, "--tls-key-file", tls_file]
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        command = [self._binary, "--bind", "127.0.0.1", *self._listening, "--save", ""]
        self._process = Process(command, self._folder, cwd=self._folder)
        self._process.wait_for_output("Ready to accept connections")

    def stop(self):
        self.client.close()
        self._process.stop()

    def flush(self):
        self.client.flushall()


class Postgres:
    """A cluster of its own, whose data outlasts a restart."""

    def __init__(self, folder):
        debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
        initdb = shutil.which("initdb") or (debian and debian[-1]) or pytest.skip("Postgres's initdb is not installed")
        self._binaries, self._folder, self._port = Path(initdb).resolve().parent, folder, free_port()
        self._options = {"cwd": folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            try:
                shutil.chown(folder, "postgres")
            except LookupError:
                pytest.skip("there is no user `postgres` to run Postgres as")
            self._options["user"] = "postgres"
        self.url = f"postgres://ciboard@127.0.0.1:{self._port}/postgres"
        command = [initdb, "-D", "data", "-U", "ciboard", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(command, check=True, capture_output=True, **self._options)

    def start(self):
        command = [self._binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self._port), "-k", "", "-F"]
        command += ["-c", "autovacuum=off"]  # It would change query plans at random moments.
        self._process = Process(command, self._folder, **self._options)
        self._process.wait_for_output("ready to accept connections")

    def stop(self):
        self._process.stop(signal.SIGINT)  # which does not wait for clients to leave

    def query(self, sql, *parameters):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql, parameters or None)
            return cursor.fetchall() if cursor.description else None

    def flush(self):
        self.query("DROP SCHEMA public CASCADE; CREATE SCHEMA public")


class Smtp:
    """`messages` are the accepted mails, each with its `recipients`. `refusal`, such as "451 Later", turns all away."""

    def __init__(self, **options):
        self._options = options  # aiosmtpd's
        self.messages, self.refusal, self.port = [], None, free_port()
        self.url = f"smtp://127.0.0.1:{self.port}"
        self._controller = None

    def start(self):
        controller = pytest.importorskip("aiosmtpd.controller", reason="aiosmtpd is not installed")
        self._controller = controller.Controller(
            self, hostname="127.0.0.1", port=self.port, server_hostname="localhost", ready_timeout=30, **self._options
        )
        self._controller.start()

    def stop(self):
        if self._controller:
            self._controller.stop()
        self._controller = None

    async def handle_DATA(self, server, session, envelope):
        if self.refusal:
            return self.refusal
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        message.recipients = envelope.rcpt_tos
        self.messages.append(message)
        return "250 OK"


class Webhook(HTTPServer):
    """A chat's incoming webhook. `texts` are the posts that it accepted; `status` is what it answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Post)
        self.texts, self.requests, self.status = [], 0, 200
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/very-secret"

    def start(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class _Post(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests += 1
        if self.server.status == 200:
            self.server.texts.append(body["text"])
        self.send_response_only(self.server.status)
        self.end_headers()


class Product:
    """`manage.py`, with nothing of the developer's own environment. Add to `env` before starting a command."""

    def __init__(self, folder):
        self._folder, self._processes = folder, []
        self.home = folder / "home"
        self.launcher = []  # a command to run each one under
        self.env = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ} | {
            "HOME": str(folder),
            "PYTHONUNBUFFERED": "1",
            "CIBOARD_HOME": str(self.home),
            "CIBOARD_SECRET_KEY": "only-for-tests-" + "0123456789" * 5,
            "CIBOARD_REQUESTS_PER_MINUTE": "0",
            "GITHUB_API_URL": "http://127.0.0.1:0",
        }

    def run(self, *words, check=True, timeout=180, **env):
        """Runs a command to its end. The result has `returncode`, `stdout` and `stderr`."""
        options = {"cwd": self._folder, "env": self.env | env, "stdin": subprocess.DEVNULL, "timeout": timeout}
        done = subprocess.run(self._command(words), capture_output=True, text=True, **options)
        assert done.returncode == 0 or not check, f"{words} ended with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def python(self, code):
        """Runs code with Django set up and `tests.support` importable, and returns what it printed."""
        return self.run("shell", "--no-imports", "--command", code).stdout

    def start(self, *words, **env):
        self._processes.append(Process(self._command(words), self._folder, cwd=self._folder, env=self.env | env))
        return self._processes[-1]

    def serve(self, command="serve", *words, **env):
        """Starts `serve`, or `up`, and returns its URL."""
        return self.start(command, *words, "--port", "0", **env).wait_for_output(r"Serving on (\S+)\n")[1]

    def output(self):
        return "\n".join(process.output() for process in self._processes)

    def close(self):
        for process in self._processes:
            process.kill()

    def _command(self, words):
        return [*self.launcher, sys.executable, str(_ROOT / "manage.py"), *map(str, words)]


def _running(service):
    service.start()
    yield service
    service.stop()


@pytest.fixture
def redis_server(tmp_path):
    yield from _running(Redis(tmp_path))


@pytest.fixture
def postgres():
    # Not under `tmp_path`, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="ciboard-postgres-") as folder:
        yield from _running(Postgres(Path(folder)))


@pytest.fixture
def smtp():
    yield from _running(Smtp())


@pytest.fixture
def webhook():
    yield from _running(Webhook())


@pytest.fixture
def product(request, tmp_path):
    for service in ("postgres", "redis_server", "smtp"):
        if service in request.fixturenames:
            request.getfixturevalue(service)  # Set up first, so that it outlives the processes.
    product = Product(tmp_path)
    yield product
    product.close()
