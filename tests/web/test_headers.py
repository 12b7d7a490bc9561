import gzip

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.test import Client

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("path", ["/sign-in/", "/no-such-page"])
def test_pages_are_compressed_private_and_allow_no_inline_script(client, path):
    response = client.get(path, headers={"Accept-Encoding": "gzip"})
    page = gzip.decompress(response.content).decode()
    assert "private" in response["Cache-Control"]
    assert response["Content-Security-Policy"].startswith("default-src 'self';")
    assert "script-src" not in response["Content-Security-Policy"]
    assert page.count("<script") == page.count('<script src="/static/') > 0
    assert "plotly" not in page


def test_a_refused_host_says_what_to_set(client):
    response = client.get("/sign-in/", HTTP_HOST="ci.example.org")
    assert response.status_code == 400
    assert "'ci.example.org'" in response.text
    assert "CIBOARD_ALLOWED_HOSTS" in response.text


def test_a_form_without_its_token_is_explained():
    response = Client(enforce_csrf_checks=True).post("/sign-in/")
    assert (response.status_code, "reload the page" in response.text) == (403, True)


def test_a_request_that_cannot_be_read_is_explained(client, repository):
    repository.is_public = True
    repository.save()
    assert client.get("/no-such-page?" + "a=1&" * 2000).status_code == 404
    response = client.get("/search/?" + "a=1&" * 2000)
    assert (response.status_code, "cannot be read" in response.text) == (400, True)


@pytest.mark.urls("tests.support.gallery")
def test_a_fault_shows_no_detail():
    response = Client(raise_request_exception=False).get("/broken/")
    assert response.status_code == 500
    assert "ciboard doctor" in response.text
    assert "secret detail" not in response.text


@pytest.mark.parametrize("path", ["/sign-in/", "/static/logo.svg"])
def test_head_has_the_length_of_a_body_and_none(rf, db, path):
    # The test client would drop the body itself.
    response = WSGIHandler().get_response(rf.head(path))
    assert (response.status_code, b"".join(response)) == (200, b"")
    assert int(response["Content-Length"]) > 0
