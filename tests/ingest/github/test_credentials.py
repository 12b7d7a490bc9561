"""GitHub Apps, and where credentials must never go."""

import logging

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core import serializers
from django.core.management import CommandError

from ingest.models import Budget, Job, ListPage, SyncState, Task
from tests.support.github import BROKEN, TOKEN
from tests.support.github_repository import Answer
from tests.support.syncing import add_runs, sync


@pytest.fixture(scope="module")
def key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture
def app(github, settings, key):
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    settings.GITHUB_TOKEN, settings.GITHUB_APP_ID, settings.GITHUB_APP_PRIVATE_KEY = "", "42", pem.decode()
    github.app_public_key = key.public_key()


def work_tables():
    return "".join(serializers.serialize("json", model.objects.all()) for model in (Budget, ListPage, SyncState, Task))


def test_an_apps_token_is_shared_between_fetchers_but_not_stored_in_the_clear(app, github, hosted):
    add_runs(hosted, [0])
    sync()
    github.requests.clear()
    sync()
    assert (Job.objects.count(), len(github.app_tokens), github.billed()) == (1, 1, [])
    assert github.app_tokens[0] not in work_tables()


def test_an_expired_app_token_is_renewed_and_its_etags_dropped(app, github, hosted):
    add_runs(hosted, [0])
    sync()
    github.tokens.clear()
    github.requests.clear()
    sync()
    renewed = [seen for seen in github.requests if seen.headers["Authorization"].endswith(github.app_tokens[1])]
    assert renewed
    assert not any("If-None-Match" in seen.headers for seen in renewed)
    assert not github.asked("/jobs")


def test_an_app_token_is_renewed_before_it_expires(app, github, hosted, monkeypatch):
    sync()
    monkeypatch.setattr("ingest.github.credentials._RENEW_EARLY", 3601)
    sync()
    assert len(github.app_tokens) > 1
    assert 401 not in [seen.status for seen in github.requests]


def test_of_several_installations_one_must_be_chosen(app, github, hosted, settings):
    github.installations = [11, 12]
    with pytest.raises(CommandError, match=r"GITHUB_APP_INSTALLATION_ID to one of: 11 \(org-11\), 12"):
        sync()
    settings.GITHUB_APP_INSTALLATION_ID = "13"
    with pytest.raises(CommandError, match="gave the App no token"):
        sync()
    settings.GITHUB_APP_INSTALLATION_ID = "12"
    settings.GITHUB_APP_PRIVATE_KEY = settings.GITHUB_APP_PRIVATE_KEY.replace("\n", "\\n")
    assert "0 runs" in sync()


def test_a_bad_key_is_named_but_not_shown(app, hosted, settings):
    settings.GITHUB_APP_PRIVATE_KEY = "some-secret-text"
    with pytest.raises(CommandError, match="GITHUB_APP_PRIVATE_KEY is not an RSA key") as refused:
        sync()
    assert "some-secret-text" not in str(refused.value)


def test_no_credential_or_signed_link_is_logged_stored_or_sent_to_the_download_host(
    github, hosted, caplog, monkeypatch, tmp_path
):
    (tmp_path / "netrc").write_text("default login someone password something")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "ingest")
    add_runs(hosted, [0])
    github.script("signature", BROKEN, forever=True)
    with pytest.raises(CommandError, match="the download failed") as failed:
        sync()
    assert github.downloads
    assert not any("Authorization" in seen.headers for seen in github.downloads)
    for secret in (TOKEN, "a-signed-link"):
        assert secret not in caplog.text + str(failed.value) + work_tables()


def test_a_redirect_never_takes_the_token_to_another_server(github, hosted):
    elsewhere = type(github)()
    with elsewhere:
        github.script("/repos/", Answer(307, {}, {"Location": f"{elsewhere.url}/repositories/{hosted.id}"}))
        sync()
    assert github.requests[1].target == f"/repositories/{hosted.id}"
    assert not elsewhere.requests
