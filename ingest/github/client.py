"""Rate-limited requests, with ETags and quick retries, and downloads that carry no credential."""

import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import requests

from ingest.base.clock import DAY, HOUR
from ingest.base.https import with_public_roots
from ingest.github.app_api import is_suspension
from ingest.github.credentials import Credentials, fingerprint
from ingest.github.errors import DownloadBlocked, Halted, Postponed, Refused, Unavailable
from ingest.github.rate_limiter import Need, RateLimiter
from ingest.github.transport import TIMEOUT, Answer, Transport, cannot_reach, describe, host_of

T = TypeVar("T")

RETRY_DELAY = 0.2
_TRIES = 3
# Trying a link again costs no quota. All the tries to connect fit into the minute that it lasts.
_LINK_TRIES, _CONNECT_TIMEOUT = 5, 8
_SILENCES_IN_AN_OUTAGE = 6


@dataclass(frozen=True)
class Reply:
    data: Any  # None when it has not changed since `etag`
    etag: str
    has_next: bool = False


class Client:
    """For one thread."""

    def __init__(self, limiter: RateLimiter, credentials: Credentials) -> None:
        self._limiter, self._credentials = limiter, credentials
        self._transport = Transport()
        self._storage = with_public_roots(requests.Session())
        self._storage.auth = lambda request: request  # or else requests looks in ~/.netrc
        self._need = Need.LIVE
        self.download_host = ""  # of the latest link

    def switch(self, limiter: RateLimiter, credentials: Credentials) -> None:
        """Makes the requests that follow with another token, over the same connections."""
        self._limiter, self._credentials = limiter, credentials

    def begin(self, need: Need) -> None:
        """Sets the priority of the requests that follow."""
        self._need = need

    def get(self, path: str, parameters: Mapping[str, object] | None = None, etag: str = "") -> Reply:
        def once() -> Reply:
            answer, token_mark = self._send(path, parameters, etag)
            if answer.status in (302, 307, 308) and "location" in answer.headers:
                answer, token_mark = self._send(answer.headers["location"], None, etag)
            if answer.status == 304:
                return Reply(None, etag)
            new_etag = f"{token_mark} {answer.headers['etag']}" if "etag" in answer.headers else ""
            return Reply(answer.json(), new_etag, 'rel="next"' in answer.headers.get("link", ""))

        return self._retrying(once)

    def query(self, text: str, variables: Mapping[str, object]) -> tuple[dict[str, Any], list[list[Any]]]:
        """GraphQL's data, and the path of each error in it. Raises Postponed once GraphQL is not to be asked."""
        send = partial(self._send, self._transport.graphql_path, None, "", {"query": text, "variables": variables})
        try:
            # One that was too much for GitHub is left to the caller to cut down.
            answer, _ = self._retrying(send, gives_up=lambda error: error.is_too_big)
        except Refused as refusal:  # an old Enterprise Server, or a proxy that lets no POST through
            self.close_graphql(DAY if refusal.is_absent else HOUR)
            raise Postponed from None
        body = answer.json()
        if not isinstance(body, dict):
            raise Unavailable("the answer was not GraphQL's")
        errors = [error if isinstance(error, dict) else {} for error in body.get("errors") or []]
        if isinstance(body.get("data"), dict):
            return body["data"], [error.get("path") or [] for error in errors]
        if any(str(error.get("type")).startswith("RATE_LIMIT") for error in errors):
            self._limiter.note_graphql_spent(answer.headers)
        elif "data" in body or any("timeout" in str(error.get("message")) for error in errors):
            raise Unavailable("the query took too long", 504)
        else:  # This server's schema lacks something.
            self.close_graphql(HOUR)
        raise Postponed

    def close_graphql(self, seconds: float) -> None:
        self._limiter.close_graphql(seconds)

    def download(self, path: str, read: Callable[[Iterator[bytes]], T]) -> T:
        """Streams what `path` redirects to through `read`, which starts afresh if the download breaks."""
        for _ in range(2):
            answer, _ = self._retrying(lambda: self._send(path, None, ""))
            if "location" not in answer.headers:
                return read(iter([answer.text.encode()]))
            try:
                return self._read_link(answer.headers["location"], read)
            except Refused as refusal:
                if refusal.is_absent:
                    raise
                # A link lasts a minute, so ask for another.
        raise DownloadBlocked(self.download_host, "GitHub's link was refused twice")

    def close(self) -> None:
        self._transport.close()
        self._storage.close()

    def _read_link(self, link: str, read: Callable[[Iterator[bytes]], T]) -> T:
        host = self.download_host = host_of(link)

        def once() -> T:
            try:
                response = self._storage.get(link, stream=True, timeout=(_CONNECT_TIMEOUT, TIMEOUT))
            except requests.RequestException as error:
                raise DownloadBlocked(host, describe(error), timed_out=isinstance(error, requests.Timeout)) from None
            with response:
                if response.status_code >= 500 or response.status_code == 429:
                    raise Unavailable(f"{host} answered {response.status_code}")
                if response.status_code != 200:
                    raise Refused(response.status_code, f"from {host}")
                try:
                    return read(response.iter_content(2**18))
                except requests.RequestException as error:
                    raise Unavailable(f"the download failed at {host}: {describe(error)}") from None

        return self._retrying(once, _LINK_TRIES)

    def _retrying(
        self, attempt: Callable[[], T], most: int = _TRIES, gives_up: Callable[[Unavailable], bool] = lambda _: False
    ) -> T:
        for tries in range(1, most):
            try:
                return attempt()
            except Unavailable as error:
                if gives_up(error):
                    raise
                self._limiter.sleep(RETRY_DELAY * tries * random.uniform(0.5, 1.5))
        return attempt()

    def _send(
        self, path: str, parameters: Mapping[str, object] | None, etag: str, query: Mapping[str, object] | None = None
    ) -> tuple[Answer, str]:
        """A successful answer, and a fingerprint of the token that got it: an ETag is valid only for that token."""
        may_renew = self._credentials.is_app
        known_mark, _, known_etag = etag.partition(" ")
        verb, need = ("POST", Need.GRAPHQL) if query else ("GET", self._need)
        while True:
            with self._limiter.turn(need):
                try:
                    token = self._credentials.token(self._transport)
                    mark = fingerprint(token)
                    answer = self._transport.send(
                        verb, path, token, parameters, known_etag * (mark == known_mark), query
                    )
                except Unavailable as error:
                    self._note_silence(error)
                    raise
                status = 429 if query and _is_throttled_query(answer) else answer.status
                if self._limiter.note_answer(status, answer.headers, answer.text, need):
                    continue
            if answer.status == 401 and may_renew:
                self._credentials.discard(token)
                may_renew = False
            elif answer.status == 401 or (self._credentials.is_app and is_suspension(answer)):
                raise self._credentials.rejection(answer)
            elif answer.status >= 400:
                raise answer.error()
            else:
                self._need = self._need if query else Need.FINISHING
                return answer, mark

    def _note_silence(self, error: Unavailable) -> None:
        self._limiter.note_silence()
        if self._limiter.unanswered >= _SILENCES_IN_AN_OUTAGE:
            raise Halted(cannot_reach(error), lasting=False)


def _is_throttled_query(answer: Answer) -> bool:
    """GraphQL can report a secondary limit with status 200. An annotation in the data can hold the same words."""
    if answer.status != 200 or "secondary rate limit" not in answer.text:
        return False
    body = answer.json()
    return isinstance(body, dict) and not body.get("data")
