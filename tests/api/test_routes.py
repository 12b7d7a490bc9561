import inspect
import json
import re
from collections import Counter
from dataclasses import asdict, fields, is_dataclass
from datetime import timedelta
from operator import itemgetter
from pathlib import Path
from typing import get_args, get_type_hints
from urllib.parse import urlencode

import pytest
from django.test import Client
from django.utils import timezone

from ciboard.access.models import User
from ciboard.access.tokens import create_token, revoke
from ciboard.api.app import api
from ciboard.api.routes import ROUTES
from ciboard.findings.models import FindingState
from ciboard.metrics.durations.percentiles import durations
from ciboard.metrics.executions.listing import Execution, Selection
from ciboard.metrics.parameters import SelectionParameters, WindowParameters
from ciboard.metrics.usage.summary import Summary
from ciboard.rollups.rebuilding import refresh
from ciboard.rollups.window import Filters, Window
from ingest.base import clock
from ingest.models import Repository, SyncState
from ingest.store import store, store_pulls
from tests.support import payloads
from tests.support.attempts import failed_test
from tests.support.history import add_log
from tests.support.payloads import pull

PREFIX = "/api/v1/repos/{owner}/{repo}/"
BASE = "/api/v1/repos/acme/trainer"
METRICS = [route for routes in ROUTES.values() for route in routes]


@pytest.fixture(scope="module")
def document():
    return json.loads(json.dumps(api.get_openapi_schema()))


def addresses(document, repository, execution):
    """A working address for each path under a repository."""
    found = {}
    for path in document["paths"]:
        if path.startswith(PREFIX):
            id_ = execution["run_id" if "/runs/" in path else "id"]
            owner, name = repository.split("/")
            query = {key: execution[key] for key in ("workflow", "job")} if path.endswith(("/legs", "/moves")) else {}
            query |= {"workflow": execution["workflow"], "policy": "stop_on_failure"} if "/what-if" in path else {}
            query |= {"head": "unlisted"} if path.endswith("/by-head") else {}
            query |= {"test": execution["test"]} if path.endswith("/by-name") else {}
            values = {
                "finding": execution["finding"],
                "id": id_,
                "sha": execution["commit"],
                "number": execution["pull_request"] or 1,
            }
            found[path] = path.format(owner=owner, repo=name, **values) + f"?{urlencode(query)}"
    return found


def bearer(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


def add_failure(repository):
    run = payloads.run()
    store(repository, [run], [job := payloads.job(run, steps=[("Test", "failure", 5)])])
    add_log(repository, job, failed_test())
    refresh(repository)


@pytest.fixture
def execution(bot, repository):
    store_pulls(repository, [pull(1, "idle")])
    store(repository, [payloads.run(event="pull_request", head_branch="unlisted")])
    add_failure(repository)
    finding = FindingState.objects.create(repository=repository, key="a" * 16, about={"kind": "lost_runners"})
    names = {"finding": finding.key, "test": "tests/test_model.py::test_a"}
    return bot.get(f"{BASE}/executions").json()["items"][0] | names


def test_every_route_answers_each_caller_rightly(document, bot, repository, execution):
    other = Repository.objects.create(host="github.com", github_id=2, full_name="acme/other")
    limited = bearer(create_token("limited", repositories=[other])[1])
    allowed = bearer(create_token("allowed", repositories=[repository])[1])
    missing = addresses(document, "acme/missing", execution)
    for path, url in addresses(document, "acme/trainer", execution).items():
        callers = [Client(), bearer("wrong"), limited, allowed, bot]
        assert [caller.get(url).status_code for caller in callers] == [401, 401, 404, 200, 200], path
        for caller in (Client(), limited):
            assert caller.get(url).content == caller.get(missing[path]).content == caller.get(f"{url}&limit=x").content


def test_an_id_is_found_only_under_its_own_repository(document, bot, execution):
    Repository.objects.create(host="github.com", github_id=2, full_name="acme/other")
    for path, url in addresses(document, "acme/other", execution).items():
        if "{" in path.removeprefix(PREFIX):
            reply = bot.get(url)
            assert reply.status_code == 404 or reply.json()["items"] == [], path


def test_a_public_repository_needs_no_token_but_refuses_a_bad_one(client, repository):
    Repository.objects.update(is_public=True)
    revoked, secret = create_token("revoked")
    revoke(revoked)
    expired = create_token("expired", expires_at=timezone.now() - timedelta(seconds=1))[1]
    assert client.get(f"{BASE}/summary").status_code == 200
    for header in (f"Bearer {secret}", f"Bearer {expired}", "Bearer", "Bearer é", "Basic YTpi", ""):
        reply = client.get(f"{BASE}/summary", headers={"Authorization": header})
        assert (reply.status_code, reply["WWW-Authenticate"]) == (401, "Bearer")


def test_a_session_reads_what_its_member_may(client, repository):
    member = User.objects.create(email="viewer@example.com", is_limited=True)
    client.force_login(member)
    assert client.get(f"{BASE}/summary").status_code == 404
    member.repositories.add(repository)
    assert client.get(f"{BASE}/summary").status_code == 200
    assert client.get(f"{BASE}/summary", headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_every_reply_has_its_schema_and_each_key_identifies_a_row(document, bot, demo):
    validator = pytest.importorskip("jsonschema_rs", reason="Schemathesis, which brings it, is not installed")
    name = demo.repository.full_name
    broken = {"job": demo.planted.broken.job, "outcome": "failure"}
    execution = bot.get(f"/api/v1/repos/{name}/executions", broken).json()["items"][0]
    execution["pull_request"] = bot.get(f"/api/v1/repos/{name}/pulls").json()["items"][0]["number"]
    execution["finding"] = bot.get(f"/api/v1/repos/{name}/fix-first").json()["items"][0]["id"]
    execution["test"] = bot.get(f"/api/v1/repos/{name}/tests").json()["items"][0]["test"]
    keys = {PREFIX + route.path: route.key.split() for route in METRICS}
    for path, url in addresses(document, name, execution).items():
        if path.endswith("/by-head"):  # The demo has every number, and the reply is that of `pulls/{number}`.
            continue
        body = bot.get(f"{url}&limit=1000").json()
        schema = document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"]
        described = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]] if "$ref" in schema else None
        validator.validate(schema | {"components": document["components"]}, body)
        assert described is None or body.keys() == described["properties"].keys(), path
        assert body["coverage"]["state"] == "current"
        if keys.get(path):
            assert len(set(map(itemgetter(*keys[path]), body["items"]))) == len(body["items"]), path


@pytest.mark.parametrize("span", ["0001-01-01 9999-12-31", "0001-01-01 0001-01-01", "9999-12-31 9999-12-31"])
def test_any_span_is_allowed(document, bot, execution, span):
    since, until = span.split()
    for path, url in addresses(document, "acme/trainer", execution).items():
        if any(parameter["name"] == "since" for parameter in document["paths"][path]["get"]["parameters"]):
            body = bot.get(f"{url}&since={since}&until={until}").json()
            if since == until and path.endswith("/by-name"):  # No log names the test on that day.
                assert body["status"] == 404
                continue
            assert (body["since"], body["until"]) == (since, until), path


def test_filters_reach_the_metric(bot, demo):
    url, everything = f"/api/v1/repos/{demo.repository}/durations", durations(Window(demo.repository, Filters.last()))
    row = bot.get(f"/api/v1/repos/{demo.repository}/executions?gpu=true").json()["items"][0]
    earlier = clock.today() - timedelta(3)  # Just after midnight, today has nothing to leave out.
    filters = {name: row[name] for name in ("workflow", "job", "series", "pool")}
    filters |= {"gpu": False, "event": "push", "branch": "main", "since": earlier, "until": earlier}
    assert filters.keys() == WindowParameters.model_fields.keys() == {field.name for field in fields(Filters)}
    for name, value in filters.items():
        expected = durations(Window(demo.repository, Filters.last()).changed(**{name: value}))
        assert (
            bot.get(url, {name: value}).json()["items"] == list(map(asdict, expected)) != list(map(asdict, everything))
        )


def test_executions_take_every_selection(bot, execution):
    assert SelectionParameters.model_fields.keys() == {field.name for field in fields(Selection)}
    for query, count in [
        ({"outcome": "failure", "step": "Test", "flake": "false", "commit": execution["commit"].upper()}, 1),
        ({"run_id": execution["run_id"], "runner": execution["runner"]}, 1),
        ({"outcome": "success"}, 0),
        ({"flake": "true"}, 0),
        ({"run_id": 2**63 - 1}, 0),
    ]:
        assert len(bot.get(f"{BASE}/executions", query).json()["items"]) == count, query


def test_an_etag_outlasts_a_look_that_finds_nothing(bot, repository):
    now = clock.now()
    SyncState.objects.create(repository=repository, since=0, polled_at=now - 60, is_backfilled=True)
    first, listed = bot.get(f"{BASE}/summary"), bot.get("/api/v1/repos")
    assert first["Ciboard-As-Of"] == first.json()["coverage"]["as_of"]

    SyncState.objects.update(polled_at=now)
    again = bot.get(f"{BASE}/summary", headers={"If-None-Match": first["ETag"]})
    assert (again.status_code, again.content, again["ETag"]) == (304, b"", first["ETag"])
    assert again["Ciboard-As-Of"] > first["Ciboard-As-Of"]
    assert bot.get("/api/v1/repos", headers={"If-None-Match": listed["ETag"]}).status_code == 304

    add_failure(repository)
    changed = bot.get(f"{BASE}/summary", headers={"If-None-Match": first["ETag"]})
    assert changed.json()["executions"] == 1

    SyncState.objects.update(polled_at=now - clock.DAY)
    stalled = bot.get(f"{BASE}/summary", headers={"If-None-Match": changed["ETag"]})
    assert stalled.json()["coverage"]["state"] == "stalled"


def test_no_two_results_share_a_name_in_the_document():
    found, waiting = set(), [Execution, *(result for route in METRICS for result in route.results)]
    while waiting:
        kind = waiting.pop()
        waiting += get_args(kind)
        if is_dataclass(kind) and kind not in found:
            found.add(kind)
            waiting += get_type_hints(kind).values()
    assert [name for name, count in Counter(kind.__name__ for kind in found).items() if count > 1] == []


def test_the_document_explains_fields_in_the_metrics_own_words(document):
    schemas = document["components"]["schemas"]
    assert schemas["Execution"]["description"] == inspect.getdoc(Execution)
    assert schemas["SummaryReply"]["description"] == Summary.__doc__


def test_the_manual_lists_every_route(document):
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text()
    table = manual.partition("\n## Routes\n")[2].partition("\n## ")[0]
    listed = {route for cell in re.findall(r"^\| (`.*?`) \|", table, re.M) for route in re.findall("`(.*?)`", cell)}
    assert listed == {path.removeprefix(PREFIX) for path in document["paths"] if path.startswith(PREFIX)}
