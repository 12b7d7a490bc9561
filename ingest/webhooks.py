"""GitHub's deliveries of runs, jobs, pull requests and installations. Polling finds what they miss."""

import hashlib
import hmac
import json
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qs

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from ingest.github.app import webhook_secret
from ingest.models import Repository, TaskState
from ingest.store import PayloadError, store, store_pulls
from ingest.store.active_rules import rules_for
from ingest.store.names import clean
from ingest.store.records import runs_by_id
from ingest.sync import deliveries, follow_ups, installations, plan, queue
from ingest.work.storage import impatient_transaction

# A run's payload is about 20 kB, and that of a job with 1,000 steps 250 kB.
MOST_BYTES = 2 * 2**20
# GitHub itself gives up on a delivery after 10 s.
_PATIENCE, _IMPATIENT_FOR = 3.0, 30.0
# GitHub sends these to every App, unasked.
_INSTALLATION_EVENTS = ("installation", "installation_repositories")


class _Turns:
    """Deliveries write one at a time. Once one has waited for the database in vain, the next do not wait.

    Otherwise they would hold every thread of the server for as long as another program holds a lock.
    """

    def __init__(self) -> None:
        self._lock, self._failed_at = threading.Lock(), -math.inf

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock:
            patience = 0 if time.monotonic() - self._failed_at < _IMPATIENT_FOR else _PATIENCE
            try:
                with impatient_transaction(patience):
                    yield
            except OperationalError:
                self._failed_at = time.monotonic()
                raise
            self._failed_at = -math.inf


_turns = _Turns()


@csrf_exempt
@require_POST
def receive(request: HttpRequest) -> HttpResponse:
    try:
        return _receive(request)
    except (InterfaceError, InternalError, OperationalError):
        return _reply(503, "Not stored: the database is locked, full or read-only. A later poll will find it.")


def _receive(request: HttpRequest) -> HttpResponse:
    if not (secret := webhook_secret()):
        return _reply(403, "Webhooks are off. Set GITHUB_WEBHOOK_SECRET to the webhook's secret.")
    body = request.read(MOST_BYTES + 1)
    if len(body) > MOST_BYTES:
        return _reply(413, f"The payload is over {MOST_BYTES:,} bytes.")
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    if not hmac.compare_digest(expected.encode(), request.headers.get("X-Hub-Signature-256", "").encode()):
        ours = "GITHUB_WEBHOOK_SECRET" if settings.GITHUB_WEBHOOK_SECRET else "the one that the App was made with"
        return _reply(403, f"The signature does not match. The webhook's secret must equal {ours}.")
    event = request.headers.get("X-GitHub-Event", "")
    if event not in _TAKERS and event not in _INSTALLATION_EVENTS:
        return _reply(200, "Ignored: only workflow_run, workflow_job, pull_request and installation events are used.")
    try:
        is_form = request.content_type == "application/x-www-form-urlencoded"
        payload = json.loads(parse_qs(body.decode())["payload"][0] if is_form else body)
        if event in _INSTALLATION_EVENTS:
            account = clean((payload["installation"].get("account") or {}).get("login"))
        else:
            github_id, subject = int(payload["repository"]["id"]), payload[event]
    except (AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
        return _reply(400, f"The body is not a {event} payload.")
    if event in _INSTALLATION_EVENTS:
        # Deliveries come in any order, so GitHub is asked how things stand now.
        with _turns.writing():
            installations.note_change(account)
        return _reply(202, "Stored.")
    state = queue.followed().filter(repository__github_id=github_id).select_related("repository").first()
    if state is None:
        return _reply(200, "Ignored: this repository has not been added.")
    try:
        with _turns.writing():
            _TAKERS[event](state.repository, subject)
    except PayloadError as error:
        return _reply(400, str(error))
    return _reply(202, "Stored.")


def _take_run(repository: Repository, payload: Any) -> None:
    plan.for_runs(repository, rules_for(repository), store(repository, runs=[payload]).runs)


def _take_job(repository: Repository, payload: Any) -> None:
    changed, rules = store(repository, jobs=[payload]).jobs, rules_for(repository)
    deliveries.note_job(repository)
    for run_id in {job.run_id for job in changed}:
        runs = runs_by_id(repository, [run_id]).values()
        if runs and not plan.not_ignored(rules, runs):
            return
        plan.for_jobs(repository, rules, runs, changed)
        # The delivery that says it has finished may never come.
        queue.add([deliveries.count_task(repository, run_id, follow_ups.SOONEST, TaskState.WATCHING)])


def _take_pull(repository: Repository, payload: Any) -> None:
    store_pulls(repository, [payload])


_TAKERS = {"workflow_run": _take_run, "workflow_job": _take_job, "pull_request": _take_pull}


def _reply(status: int, text: str) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain; charset=utf-8")
