import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest
from django.core.management import call_command
from django.test import Client
from requests.adapters import HTTPAdapter

from ciboard.access.models import User
from ciboard.alerts import chats, posting
from ciboard.alerts.models import Channel
from ingest.github.encryption import encrypt
from ingest.models import Repository
from tests.support.alerting import NOW, synced
from tests.support.attempts import series
from tests.support.services import Webhook
from tests.support.visiting import open_url

PAGE = "/repos/acme/trainer/alerts"
_TRIGGER = "workflows/643e69f8/triggers/manual/paths/invoke"
_SIGNED = "sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=very-secret_1"
ADDRESSES = {
    "Slack": "https://hooks.slack.com/services/T01/B02/very-secret",
    "Discord": "https://discord.com/api/webhooks/1234567890/very-secret",
    "Discord, in a thread": "https://discord.com/api/webhooks/987654321/very-secret?thread_id=55",
    "Discord, as for Slack": "https://discord.com/api/webhooks/1234567890/very-secret/slack",
    "Google Chat": "https://chat.googleapis.com/v1/spaces/AAAAb1/messages?key=AIza-key&token=very-secret%3D",
    "Teams": f"https://prod-1.westeurope.logic.azure.com:443/{_TRIGGER}?api-version=2016-06-01&{_SIGNED}",
    "Teams, newer": "https://default1a.2b.environment.api.powerplatform.com:443/powerautomate/automations/direct/"
    f"{_TRIGGER}?api-version=1&{_SIGNED}",
}


def place(address):
    parts = urlsplit(address)
    return parts.hostname, parts.path, sorted(parse_qsl(parts.query))


class _Chats(BaseHTTPRequestHandler):
    """Answers as each service is reported to, and notes what its channel would show."""

    def do_POST(self):
        body, address = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.headers["X-Meant-For"]
        if place(address) not in map(place, ADDRESSES.values()):
            status, text = 404, None
        elif "googleapis" in address:
            status, text = (200, body["text"]) if body.keys() == {"text"} else (400, None)
        elif "discord" in address and not address.endswith("/slack"):
            status, text = (204, body["content"]) if body.get("content") else (400, None)
        elif "/workflows/" in address:
            cards = [each["content"] for each in body.get("attachments", []) if "card.adaptive" in each["contentType"]]
            status, text = 202, "".join(block["text"] for card in cards for block in card["body"])
        else:
            status, text = 200, body["text"]
        self.server.shown += [text] * bool(text)
        self.send_response_only(status)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def chat(monkeypatch):
    """Every request goes to this server on loopback, whatever its address."""
    server = HTTPServer(("127.0.0.1", 0), _Chats)
    server.shown, server.trusted = [], []

    def send(adapter, request, send=HTTPAdapter.send, **options):
        request.headers["X-Meant-For"], request.url = request.url, f"http://127.0.0.1:{server.server_port}/"
        server.trusted.append(Path(bundle).read_text() if isinstance(bundle := options["verify"], str) else "")
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(HTTPAdapter, "send", send)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def press(client, **form):
    return open_url(client, client.post(PAGE, form).url)


@pytest.mark.parametrize("service", ADDRESSES)
def test_an_admin_sets_a_channel_and_its_test_shows_there(repository, admin_browser, chat, settings, service):
    settings.PUBLIC_URL = "https://ci.example.com"
    page = press(admin_browser, address=f" {ADDRESSES[service]}\n")
    assert ("Slack" if "Slack" in service else service.partition(",")[0]) in page.answer

    assert "The webhook took the test" in press(admin_browser, do="try").text
    [shown] = chat.shown
    assert shown.startswith("✅ acme/trainer: This is a test.")
    assert f"https://ci.example.com{PAGE}" in shown
    assert "very-secret" not in page.response.text + Channel.objects.get().encrypted_address


@pytest.mark.parametrize("start", ["ptb.discord.com/api", "canary.discordapp.com/api", "discord.com/api/v10"])
def test_other_spellings_of_discords_address_get_its_form(chat, start):
    assert chats.post(ADDRESSES["Discord"].replace("discord.com/api", start), "Hello") == ""
    assert chat.shown == ["Hello"]


@pytest.mark.parametrize("service", ADDRESSES)
def test_a_refusal_gives_its_status_and_never_the_address(chat, service, caplog):
    assert chats.post(ADDRESSES[service].replace("very-secret", "very-secret-old"), "Hello").endswith("answered 404.")
    assert "very-secret" not in caplog.text


def test_a_companys_authority_is_trusted_besides_the_public_ones(chat, monkeypatch, tmp_path):
    (bundle := tmp_path / "company.pem").write_text("# The company's")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(bundle))
    assert chats.post(ADDRESSES["Discord"], "Hello") == ""
    assert ("The company's" in chat.trusted[0], "ISRG Root X1" in chat.trusted[0]) == (True, True)


def test_the_variable_takes_any_of_the_services(time, repository, chat, settings):
    settings.ALERT_WEBHOOK_URL = ADDRESSES["Teams"]
    (job,) = series(repository, NOW - 60, "F", name="<at>everyone</at> [x](https://evil.example)")
    time.passes(10)
    [shown] = chat.shown
    assert shown.endswith(f"\n\n[Open in ciboard](https://ci.example.com/repos/acme/trainer/executions/{job['id']})")
    assert ("<at>" in shown, shown.count("](")) == (False, 1)


@pytest.mark.parametrize("has_default", [True, False])
def test_each_repository_is_told_in_its_own_channel_alone(time, repository, webhook, settings, has_default):
    settings.ALERT_WEBHOOK_URL, own, broken = webhook.url * has_default, Webhook(), Webhook()
    broken.status = 500
    for number, (name, channel) in enumerate({"acme/own": own, "acme/broken": broken}.items(), 2):
        added = synced(Repository.objects.create(host="github.com", github_id=number, full_name=name))
        Channel.objects.create(repository=added, encrypted_address=encrypt(channel.url))
        series(added, NOW - 120, ".F", run={"head_repository": {"id": number, "full_name": name}})
        channel.start()
    series(repository, NOW - 120, ".F")
    time.passes(20)
    own.stop()
    broken.stop()

    def told(texts):
        return [line.partition(":")[0] for text in texts for line in text.splitlines() if line[0] == "🔴"]

    assert (told(own.texts), told(webhook.texts)) == (["🔴 acme/own"], ["🔴 acme/trainer"] * has_default)
    assert "answered 500" in Channel.objects.exclude(error="").get(repository__full_name="acme/broken").error


def test_only_an_admin_sees_or_changes_the_channel(repository, admin_browser, webhook):
    Repository.objects.update(is_public=True)
    press(admin_browser, address=webhook.url)
    viewer = Client()
    viewer.force_login(User.objects.create(email="viewer@example.com", can_triage=True))
    for client in (viewer, Client()):
        assert open_url(client, PAGE).all("#channel") == []
        forms = ({"address": webhook.url + "2"}, {"do": "try"}, {"do": "remove"})
        assert [client.post(PAGE, form).status_code for form in forms] == [403] * 3
    assert (webhook.requests, posting.address_of(Channel.objects.get())) == (0, webhook.url)

    refused = admin_browser.post(PAGE, {"address": "hooks.example.com/very-secret"})
    assert (refused.status_code, "Paste the whole" in refused.text, "very-secret" in refused.text) == (400, True, False)
    assert "No channel is set" in press(admin_browser, do="remove").answer


@pytest.mark.django_db(transaction=True)
def test_a_channel_outlasts_a_move_and_says_so_if_the_key_does_not(repository, webhook, tmp_path, settings):
    Channel.objects.create(repository=repository, encrypted_address=encrypt(webhook.url))
    call_command("export", path := str(tmp_path / "all.jsonl.gz"))
    call_command("flush", interactive=False, inhibit_post_migrate=True)
    call_command("import", path)
    assert (posting.post_trial(Repository.objects.get()), len(webhook.texts)) == ("", 1)

    settings.SECRET_KEY = "another"
    assert "another CIBOARD_SECRET_KEY" in posting.post_trial(Repository.objects.get())
