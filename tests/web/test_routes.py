"""Every route, as every kind of visitor. A new route fails here until it is said who may use it."""

import re
import time
from types import SimpleNamespace

import pytest
from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from ciboard.access.models import GitHubAccount, GitHubGrant, GitHubSignIn, User
from ciboard.access.tokens import create_token
from ciboard.digest.models import Mail, Subscription
from ciboard.findings.models import FindingState
from ciboard.rollups.rebuilding import refresh
from ingest.models import Owner, Repository
from ingest.store import store_pulls
from tests.support import payloads
from tests.support.attempts import GPU, attempts, failed_test
from tests.support.history import mark_synced
from tests.support.payloads import pull

# An outsider is a viewer who was not given the repository.
EVERYONE = ("stranger", "outsider", "viewer", "admin")
MEMBERS, OWNERS, ADMINS, NOBODY = EVERYONE[1:], EVERYONE[2:], EVERYONE[3:], ()

# Who gets an answer to a GET, and whose POST changes something. Tokens, mails and subscriptions are the viewer's.
SITE = {
    "": (MEMBERS, ADMINS),
    "search/": (MEMBERS, NOBODY),
    "fleet/": (MEMBERS, NOBODY),
    "report/": (MEMBERS, NOBODY),
    "report/subscribe": (NOBODY, MEMBERS),
    "api/v1/report": (MEMBERS, NOBODY),
    "dismiss/repository/<int:repository_id>/": (NOBODY, ADMINS),
    "dismiss/owner/<int:owner_id>/": (NOBODY, ADMINS),
    "webhooks/github": (NOBODY, NOBODY),
    "metrics": (NOBODY, NOBODY),
    "api/v1/": (NOBODY, NOBODY),
    "api/v1/docs": (EVERYONE, NOBODY),
    "api/v1/openapi.json": (EVERYONE, NOBODY),
    "api/v1/repos": (EVERYONE, NOBODY),
    **{f"api/v1/fleet/{name}": (MEMBERS, NOBODY) for name in ("by-repository", "by-model", "by-pool", "pools", "load")},
    "sign-in/": (EVERYONE, NOBODY),
    "sign-in/forgot/": (EVERYONE, NOBODY),
    "sign-in/link/<str:secret>": (MEMBERS, NOBODY),  # A spent link leads a member on to the home page.
    "sign-in/password/<str:secret>": (NOBODY, NOBODY),
    "unsubscribe/<slug:secret>": (NOBODY, NOBODY),
    "accounts/github/login/": (NOBODY, EVERYONE),
    "accounts/github/login/callback/": (MEMBERS, NOBODY),  # As a spent link does.
    "sign-out/": (NOBODY, MEMBERS),
    "settings/": (MEMBERS, NOBODY),
    "settings/account/": (MEMBERS, MEMBERS),
    "settings/account/github/": (NOBODY, MEMBERS),
    "settings/tokens/": (MEMBERS, MEMBERS),
    "settings/tokens/<int:token_id>/revoke/": (NOBODY, OWNERS),
    "settings/members/": (ADMINS, ADMINS),
    "settings/members/<int:member_id>/": (ADMINS, ADMINS),
    "settings/members/<int:member_id>/link/": (NOBODY, ADMINS),
    "settings/members/<int:member_id>/remove/": (NOBODY, ADMINS),
    "settings/members/<int:member_id>/untie/": (NOBODY, OWNERS),
    "settings/members/github/": (ADMINS, ADMINS),
    "settings/members/github/<int:account_id>/allow/": (NOBODY, ADMINS),
    "settings/github/": (ADMINS, NOBODY),
    "settings/github/new/": (ADMINS, ADMINS),
    "settings/github/made/": (NOBODY, NOBODY),
    "settings/github/installed/": (ADMINS, NOBODY),
    # These two change something only with an App; see test_connect.py.
    "settings/github/installations/<int:installation_id>/": (ADMINS, NOBODY),
    "settings/github/disconnect/": (NOBODY, NOBODY),
    "settings/digest": (MEMBERS, MEMBERS),
    "settings/digest/": (MEMBERS, NOBODY),
    "settings/digest/<int:subscription_id>/end": (NOBODY, OWNERS),
    "settings/digest/mails/<int:mail_id>": (OWNERS, NOBODY),
}
# Every other route of a repository is read by all who may see it (the dry run by its members), and changes nothing.
REPOSITORY_ACTIONS = {
    "acting/switches": ADMINS,
    "data/visibility": ADMINS,
    "data/money": ADMINS,
    "data/sync": ADMINS,
    "digest/subscribe": MEMBERS,
}
FORM = {
    "name": "acme/new",
    "do": "take",
    "email": "new@example.com",
    "role": "viewer",
    "organisation": "acme",
    "visibility": "public",
    "money": "published",
    "current_password": "a long phrase",
    "gpu_hours_per_day": 8,
    "weekday": 0,
    "hour": 8,
    "time_zone": "UTC",
    "follows_all": "True",
}


def routes(patterns=None, prefix=""):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        yield from routes(each.url_patterns, route) if isinstance(each, URLResolver) else [route]


@pytest.fixture
def world(repository, settings):
    settings.API_REQUESTS_PER_MINUTE, settings.GITHUB_TOKEN = 0, "a-token"
    job, _ = attempts(repository, 0, "F.", name="secret-job", log=failed_test(), **GPU)
    attempts(repository, 100, ".", run={"event": "pull_request", "head_branch": "fix"})
    store_pulls(repository, [pull(7, "idle")])
    Repository.objects.update(host="127.0.0.1")
    mark_synced(repository)
    refresh(repository)
    members = {role: User(email=f"{role}@example.com", is_admin=role in ADMINS, is_limited=True) for role in MEMBERS}
    for member in members.values():
        member.set_password(FORM["current_password"])
        member.save()
    viewer = members["viewer"]
    viewer.repositories.add(repository)
    settings.GITHUB_CLIENT_ID, settings.GITHUB_CLIENT_SECRET = "a-client", "its-secret"
    GitHubSignIn.objects.create(pk=1)
    GitHubAccount.objects.create(github_id=1, user=viewer)
    subscription = Subscription.objects.create(member=viewer, is_active=True)
    now = timezone.now()
    mail = Mail.objects.create(subscription=subscription, week=now.date(), due_at=now, html="A mail")
    finding = FindingState.objects.create(repository=repository, key="a" * 16, about={"kind": "lost_runners"})
    values = {
        "owner": "acme",
        "run_id": job["run_id"],
        "execution_id": job["id"],
        "sha": job["head_sha"],
        "number": 7,
        "installation_id": 11,
        "secret": "not-a-secret",
        "repository_id": Repository.objects.create(full_name="acme/mistyped").pk,
        "owner_id": Owner.objects.create(name="acm", since=0).pk,
        "token_id": create_token("A bot", owner=viewer)[0].pk,
        "member_id": viewer.pk,
        "account_id": GitHubAccount.objects.create(github_id=2, login="removed").pk,
        "subscription_id": subscription.pk,
        "mail_id": mail.pk,
        "finding_id": finding.key,
        "finding": finding.key,
    }
    clients = {role: Client() for role in EVERYONE}
    for role, member in members.items():
        clients[role].force_login(member)
    return SimpleNamespace(values=values, clients=clients)


def address(world, route, name="trainer"):
    values = world.values | {"name": name, "repo": name}
    values["id"] = values["run_id" if "/runs/" in route else "execution_id"]
    path = re.sub(r"<(?:\w+:)?(\w+)>", lambda match: str(values[match[1]]), route)
    is_about_a_job = route.endswith(("/job", "/step", "/legs", "/moves", "/timeouts/executions"))
    query = f"?workflow={payloads.WORKFLOW}&job=secret-job" * is_about_a_job + "&step=Test" * route.endswith("/step")
    query += f"?workflow={payloads.WORKFLOW}&policy=stop_on_failure" * (
        "/what-if" in route and route.startswith("api/")
    )
    query += "?test=tests/test_model.py::test_a" * route.endswith(("/test", "/by-name"))
    return f"/{path}{query}" + "?head=fix" * route.endswith("/by-head")


def ask(world, role, method, url):
    """The response, and whether anything was written. Whatever was is undone."""
    client, statements = world.clients[role], []
    cookies = client.cookies.output(header="", attrs=[], sep=";")

    def note(execute, sql, *arguments):
        statements.append(sql)
        return execute(sql, *arguments)

    with transaction.atomic(), connection.execute_wrapper(note):
        response = client.get(url, follow=True) if method == "GET" else client.post(url, FORM)
        transaction.set_rollback(True)
    client.cookies.clear()
    client.cookies.load(cookies)
    # Anyone's try at a password is counted, and on Postgres a list of several pages leaves a cursor.
    writes = [sql for sql in statements if re.match("INSERT|UPDATE|DELETE", sql)]
    writes = [sql for sql in writes if not re.search("access_attempt|api_cursor", sql)]
    assert response.status_code < 500, (role, method, url)
    return response, bool(writes)


def served(world, url):
    """Who gets an answer to a GET, and whose POST changes something. No GET may."""
    readers = []
    for role in EVERYONE:
        response, wrote = ask(world, role, "GET", url)
        assert not wrote, (role, url)
        is_sent_to_sign_in = any("/sign-in/?next=" in target for target, _ in response.redirect_chain)
        readers += [role] * (response.status_code == 200 and not is_sent_to_sign_in)
    return tuple(readers), tuple(role for role in EVERYONE if ask(world, role, "POST", url)[1])


def test_the_routes_of_the_site(world):
    found = {route: served(world, address(world, route)) for route in routes() if "<owner>" not in route}
    assert found == SITE


def test_a_guest_changes_only_their_own_session_and_tokens(world, repository):
    guest = User.objects.create(email=None, is_limited=True)
    account = GitHubAccount.objects.create(github_id=3, login="ada", user=guest)
    GitHubGrant.objects.create(account=account, checked_at=time.time()).repositories.add(repository)
    world.clients["guest"] = Client()
    world.clients["guest"].force_login(guest)

    changed = {route for route in routes() if ask(world, "guest", "POST", address(world, route))[1]}
    assert changed == {"accounts/github/login/", "sign-out/", "settings/tokens/"}
    read = {route for route in SITE if ask(world, "guest", "GET", address(world, route))[0].status_code == 200}
    of_outsiders = {route for route, (readers, _) in SITE.items() if "outsider" in readers}
    assert read == of_outsiders - {"settings/digest", "settings/digest/"}


def test_no_route_of_the_site_shows_a_private_repository_to_those_without_access(world):
    Repository.objects.create(github_id=2, full_name="acme/open", is_public=True)
    for route in SITE:
        for role in ("stranger", "outsider"):
            response, _ = ask(world, role, "GET", address(world, route) + "?q=secret" * (route == "search/"))
            assert not re.search("acme/trainer|secret-job", response.text), (role, route)
    assert "secret-job" in ask(world, "viewer", "GET", "/search/?q=secret")[0].text


@pytest.mark.parametrize(("is_public", "sighted"), [(False, OWNERS), (True, EVERYONE)])
def test_the_routes_of_a_repository(world, is_public, sighted):
    Repository.objects.update(is_public=is_public)
    found, expected = {}, {}
    for route in (route for route in routes() if "<owner>" in route):
        actors = REPOSITORY_ACTIONS.get(route.partition("<name>/")[2])
        readers = OWNERS if route.endswith("/acting/dry-run") else sighted
        expected[route] = (NOBODY, tuple(role for role in actors if role in sighted)) if actors else (readers, NOBODY)
        if route.endswith(("finding_id>", "/test")):
            expected[route] = (readers, ADMINS)
        found[route] = served(world, address(world, route))
    assert found == expected
    assert len(found) > 50


@pytest.mark.parametrize("role", ["stranger", "outsider"])
def test_a_hidden_repository_answers_as_a_missing_one(world, role):
    def answer(method, route, name):
        response, _ = ask(world, role, method, address(world, route, name))
        text = re.sub(r'name="csrfmiddlewaretoken" value="\w+"', "", f"{response.get('Location')} {response.text}")
        return response.status_code, text.replace(name, "NAME")

    for route in (route for route in routes() if "<owner>" in route):
        for method in ("GET", "POST"):
            assert answer(method, route, "trainer") == answer(method, route, "missing"), (method, route)


def test_every_change_needs_a_csrf_token(world):
    admin = world.clients["admin"]
    admin.handler.enforce_csrf_checks = True
    actions = [route for route, (_, actors) in SITE.items() if actors]
    actions += [f"repos/<owner>/<name>/{action}" for action in REPOSITORY_ACTIONS]
    assert {admin.post(address(world, route), FORM).status_code for route in actions} == {403}
