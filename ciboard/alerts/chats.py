"""Posting one message to a chat's incoming webhook, in the form that its address calls for."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import requests
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from ingest.base.https import with_public_roots

_TIMEOUT = 15
_TEAMS = "Microsoft Teams"
# Whatever the address's own query says. A redirect would turn the POST into a GET, whose success would mean nothing.
_OPTIONS = {"include_image": False, "avatar": False, "template": None, "redirect": False, "rto": _TIMEOUT}


def service_of(address: str) -> str:
    return found[0] if (found := _recognised(address)) else "Slack, or a chat that takes its messages"


def post(address: str, text: str) -> str:
    """Returns what went wrong, if anything, in words that cannot hold the address."""
    try:
        found = _recognised(address)
        return _by_apprise(*found, text) if found else _as_for_slack(address, text)
    except Exception as error:  # Its own text quotes the address.
        return f"The webhook could not be reached ({type(error).__name__})."


def _recognised(address: str) -> tuple[str, Any, dict[str, Any]] | None:
    """The service, with Apprise's class and arguments for it. These three refuse or drop what Slack takes."""
    # Slow to import, and most processes never post.
    from apprise.plugins.discord import NotifyDiscord
    from apprise.plugins.google_chat import NotifyGoogleChat
    from apprise.plugins.workflows import NotifyWorkflows

    # Discord's test builds and its API's docs give other spellings of the same address, which Apprise does not know.
    address = re.sub(r"^https://(?:\w+\.)?discord(?:app)?\.com/api(?:/v\d+)?/", "https://discord.com/api/", address)
    services: dict[str, Any] = {_TEAMS: NotifyWorkflows, "Google Chat": NotifyGoogleChat, "Discord": NotifyDiscord}
    parsed = ((name, plugin, plugin.parse_native_url(address)) for name, plugin in services.items())
    return next((each for each in parsed if each[2]), None)


def _by_apprise(service: str, plugin: Any, arguments: dict[str, Any], text: str) -> str:
    from apprise import Apprise

    if service == "Discord":  # Apprise has its own name for this, and would else post to the thread's channel.
        arguments = {"thread": arguments["qsd"].get("thread_id")} | arguments
    try:
        chat = plugin(**arguments | _OPTIONS)
    except TypeError:
        return f"That is not a whole address of a webhook in {service}."
    if service == _TEAMS:  # Its cards join single lines, and make no link of a bare address.
        text = re.sub(r"https?://\S+$", lambda url: f"[Open in ciboard]({url[0]})", text, flags=re.M)
        text = text.replace("\n", "\n\n")
    with _authorities() as chat.verify_certificate, Apprise(chat).notify(text, log_level=logging.WARNING) as result:
        if result:
            return ""
        status = re.search(r"error=(\d+)", " ".join(entry.message for entry in result.logs()))
    return f"{service} answered {status[1]}." if status else f"{service} could not be reached."


@contextmanager
def _authorities() -> Iterator[str | bool]:
    """A company's bundle would replace the public roots, and Apprise takes no session. So it gets a file with both."""
    bundle = Path(os.environ.get("REQUESTS_CA_BUNDLE", ""))
    if not bundle.is_file():
        yield True
        return
    with NamedTemporaryFile() as both:
        both.write(b"\n".join([Path(DEFAULT_CA_BUNDLE_PATH).read_bytes(), bundle.read_bytes()]))
        both.flush()
        yield both.name


def _as_for_slack(address: str, text: str) -> str:
    """Mattermost, Rocket.Chat and others take this too, at addresses of their own."""
    body = {"text": text, "unfurl_links": False}
    with (
        with_public_roots(requests.Session()) as session,
        session.post(address, json=body, timeout=_TIMEOUT, allow_redirects=False, stream=True) as reply,
    ):
        return "" if 200 <= reply.status_code < 300 else f"The webhook answered {reply.status_code}."
