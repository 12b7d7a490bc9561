import pytest
from django.contrib.auth.models import AnonymousUser
from django.http import HttpResponse
from django.urls import path

from ciboard import urls
from ciboard.access.guards import repository_view
from ciboard.access.tokens import create_token, revoke
from ciboard.access.visibility import visible_repositories, visible_repository

urlpatterns = [
    path("try/<owner>/<name>/", repository_view(lambda request, repository: HttpResponse(repository.full_name))),
    *urls.urlpatterns,
]


def seen(viewer):
    return [each.full_name.removeprefix("acme/") for each in visible_repositories(viewer)]


def test_each_kind_of_viewer(admin, viewer, hidden, public):
    assert seen(None) == seen(AnonymousUser()) == ["public"]
    assert seen(viewer) == ["public", "trainer"]
    assert seen(admin) == seen(create_token("bot")[0]) == ["hidden", "public", "trainer"]
    viewer.is_limited = False
    assert seen(viewer) == ["hidden", "public", "trainer"]


def test_a_token_sees_no_more_than_its_owner_does_now(viewer, repository, hidden):
    token, _ = create_token("bot", owner=viewer, repositories=[repository, hidden])
    assert seen(token) == ["trainer"]
    viewer.repositories.clear()
    assert seen(token) == []


def test_deleting_the_chosen_repositories_opens_up_nothing(viewer, repository, hidden):
    token, _ = create_token("bot", repositories=[repository])
    repository.delete()
    assert seen(token) == seen(viewer) == []


def test_a_revoked_token_sees_nothing(repository):
    token, _ = create_token("bot")
    revoke(token)
    token.refresh_from_db()
    assert seen(token) == []


def test_a_former_name_is_as_hidden_as_the_present_one(admin, viewer, hidden):
    assert visible_repository(admin, "ACME/Old") == hidden
    assert visible_repository(viewer, "ACME/Old") is None


@pytest.mark.urls(__name__)
def test_a_hidden_repository_answers_as_a_missing_one(client, viewer, hidden, public):
    assert client.get("/try/acme/public/").content == b"acme/public"
    for name in ("hidden", "absent"):
        assert client.get(f"/try/acme/{name}/").url == f"/sign-in/?next=/try/acme/{name}/"
    client.force_login(viewer)
    assert client.get("/try/acme/trainer/").content == b"acme/trainer"
    answers = [client.get(f"/try/acme/{name}/") for name in ("hidden", "absent", "a%00b")]
    assert {(each.status_code, len(each.content)) for each in answers} == {(404, len(answers[0].content))}
