"""One request through PyGithub's requester, with none of its own pacing, sleeping or retrying."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import requests
from django.conf import settings

from ingest.base.https import with_public_roots
from ingest.github.errors import GitHubError, Halted, Postponed, Refused, Unavailable
from ingest.store.names import clean

TIMEOUT = 30


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]  # names in lower case
    text: str

    def json(self) -> Any:
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            raise Unavailable("the answer was not JSON; check GITHUB_API_URL and any proxy", self.status) from None

    @property
    def message(self) -> str:
        """GitHub's reason for a refusal, on one line."""
        with suppress(Unavailable, AttributeError):
            return " ".join(clean(self.json().get("message")).split())[:200].rstrip(".")
        return ""

    def error(self) -> GitHubError:
        """For an answer that is no success, and no matter of the token or the rate limit."""
        if self.status >= 500 or self.status == 408:
            return Unavailable(f"GitHub answered {self.status}", self.status)
        return Refused(self.status, self.message)


class Transport:
    """Not thread-safe: threads that share a requester can get each other's answers."""

    def __init__(self) -> None:
        from github import Github  # Slow to import, and most processes never fetch.

        self._requester = Github(
            base_url=settings.GITHUB_API_URL,
            user_agent="ciboard",
            timeout=TIMEOUT,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester
        # PyGithub's public way to change its session would also open a new connection for every request.
        connect = self._requester._Requester__connectionClass  # type: ignore[attr-defined]
        self._requester._Requester__connectionClass = partial(_connection, connect)  # type: ignore[attr-defined]

    @property
    def graphql_path(self) -> str:
        """On Enterprise Server it lies beside the REST API's base, not under it."""
        return self._requester.graphql_url

    def send(
        self,
        verb: str,
        path: str,
        token: str,
        parameters: Mapping[str, object] | None = None,
        etag: str = "",
        body: Mapping[str, object] | None = None,
    ) -> Answer:
        """Whatever host `path` names, the request goes to the API's own."""
        headers = {"Accept": "application/vnd.github+json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        if etag:
            headers["If-None-Match"] = etag
        try:
            return Answer(*self._requester.requestJson(verb, path, dict(parameters or {}), headers, body))
        except requests.RequestException as error:
            raise Unavailable(describe(error)) from None
        except RuntimeError:
            raise Halted(f"{api_name()} redirects to another address. Set GITHUB_API_URL to that one.") from None

    def close(self) -> None:
        self._requester.close()


def _connection(connect: Callable[..., Any], *args: Any, **options: Any) -> Any:
    connection = connect(*args, **options)
    with_public_roots(connection.session)
    return connection


def api_name() -> str:
    return host_of(settings.GITHUB_API_URL)


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]


def cannot_reach(cause: object) -> str:
    return f"Cannot reach {api_name()}: {cause}. Check GitHub's status, the network, any proxy, and GITHUB_API_URL."


def explain(error: GitHubError) -> str:
    """The cause and the remedy, for somebody who is waiting for the answer."""
    if isinstance(error, Halted):
        return str(error)
    if isinstance(error, Postponed):
        return "GitHub's rate limit allows no request now. Try again later."
    return f"GitHub refused ({error})." if isinstance(error, Refused) else cannot_reach(error)


def describe(error: requests.RequestException) -> str:
    """The cause without the exception's own text, which quotes the address."""
    if isinstance(error, requests.exceptions.SSLError):
        return "TLS failed; for a private certificate authority set REQUESTS_CA_BUNDLE"
    if isinstance(error, requests.exceptions.ProxyError):
        return "the proxy refused it, or is away"
    if isinstance(error, requests.Timeout):
        return "timed out"
    system = re.search(r"\[(?:Errno|WinError) -?\d+\] ([\w ]+)", str(error))
    return system[1].strip().lower() if system else "the connection broke"
