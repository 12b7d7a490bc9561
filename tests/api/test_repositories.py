from datetime import date

import pytest
from django.test import Client

from ciboard.access.models import User
from ciboard.access.tokens import create_token
from ingest.models import Repository

URL = "/api/v1/repos"


@pytest.fixture
def writer(db):
    secret = create_token("writer", can_write=True)[1]
    return Client(headers={"Authorization": f"Bearer {secret}"}, enforce_csrf_checks=True)


def post(client, body):
    return client.post(URL, body, content_type="application/json")


def names(reply):
    return [item["full_name"] for item in reply.json()["items"]]


def test_each_caller_lists_what_it_may_see(bot, client, repository):
    Repository.objects.create(host="github.com", full_name="acme/open", is_public=True)
    limited = {"Authorization": f"Bearer {create_token('limited', repositories=[repository])[1]}"}
    assert names(client.get(URL)) == ["acme/open"]
    assert names(client.get(URL, headers=limited)) == ["acme/trainer"]
    assert client.get(URL, headers={"Authorization": "Bearer wrong"}).status_code == 401
    first = bot.get(f"{URL}?limit=1")
    second = bot.get(first.json()["next"])
    assert (names(first), names(second), second.json()["next"]) == (["acme/trainer"], ["acme/open"], None)


def test_adding_twice_adds_once(writer):
    for name in ("https://github.com/acme/new.git", "ACME/new"):
        reply = post(writer, {"repository": name, "since": "2024-05-01"})
        assert (reply.status_code, reply.json()["full_name"]) == (202, "acme/new")
        assert reply.json()["coverage"]["since"] == str(date(2024, 5, 1))
    assert Repository.objects.count() == 1


def test_only_a_write_token_adds(bot, client):
    body = {"repository": "acme/new"}
    assert (post(client, body).status_code, post(bot, body).status_code) == (401, 403)
    client.force_login(User.objects.create(email="admin@example.com", is_admin=True))
    assert post(client, body).status_code == 401
    assert not Repository.objects.exists()


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({"repository": "no slash"}, "repository"),
        ({"repository": "acme/*"}, "repository"),
        ({"repository": "acme/a\0"}, "repository"),
        ({"repository": "acme/\ud800"}, "repository"),
        ({"repository": 5}, "repository"),
        ({}, "repository"),
        ({"repository": "acme/new", "since": "9999-01-01"}, "since"),
        ({"repository": "acme/new", "snice": "2024-01-01"}, "snice"),
        ("[]", "body"),
        ("{not json", "JSON"),
    ],
)
def test_a_bad_body_is_refused(writer, body, named):
    reply = post(writer, body)
    assert reply.status_code == 400
    assert named in reply.json()["detail"]
    assert not Repository.objects.exists()
