"""The only requests that change a repository, and the looks that come before them. No write is repeated here."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ingest.github.api import by_id
from ingest.github.app import app_in_use
from ingest.github.credentials import identity
from ingest.github.errors import GitHubError, Halted, Refused, Unavailable
from ingest.github.installations import covering, known_installations, token_for
from ingest.github.rate_limiter import Allowance, RateLimiter
from ingest.github.transport import Answer, Transport
from ingest.models import Budget, Repository


class Throttled(GitHubError):
    """GitHub did nothing, and wants no request until then."""

    def __init__(self, until: float) -> None:
        super().__init__("GitHub's rate limit is reached")
        self.until = until


@dataclass(frozen=True)
class LivePull:
    is_open: bool
    is_locked: bool
    commit: str


@dataclass(frozen=True)
class LiveRun:
    attempt: int
    is_completed: bool


@dataclass(frozen=True)
class Comment:
    id: int
    body: str


def reading_paused_until(repository: Repository) -> float:
    """The sync uses the same token, so a pause that GitHub asked of it holds for writing too."""
    installation = covering(known_installations(), repository.full_name)
    row = installation or Budget.objects.filter(identity=identity()).first()
    return row.paused_until if row else 0


class Writer:
    """For one thread, outside any transaction. After Unavailable a write may have been made; after other errors, not.

    `throttles` is how many came in a row before, which lengthens the next pause.
    """

    def __init__(self, repository: Repository, throttles: int = 0) -> None:
        # By id, since a name can pass to another repository.
        self._repository, self._base = repository, by_id(repository.github_id or 0)
        self._throttles, self._transport, self._token = throttles, Transport(), ""

    def close(self) -> None:
        self._transport.close()

    def pull_request(self, number: int) -> LivePull:
        with _expecting("a pull request"):
            pull = self._get(f"{self._base}/pulls/{number}").json()
            return LivePull(pull["state"] == "open", bool(pull.get("locked")), pull["head"]["sha"])

    def run(self, run_id: int) -> LiveRun:
        with _expecting("a run"):
            run = self._get(f"{self._base}/actions/runs/{run_id}").json()
            return LiveRun(int(run["run_attempt"]), run["status"] == "completed")

    def comment(self, comment_id: int) -> Comment | None:
        """None if it was deleted."""
        try:
            with _expecting("a comment"):
                return _comment(self._get(f"{self._base}/issues/comments/{comment_id}").json())
        except Refused as refusal:
            if refusal.is_absent:
                return None
            raise

    def find_comment(self, number: int, marker: str) -> Comment | None:
        """The first that begins with the marker. Anyone can type that, so it must be a bot's or this token's own."""
        with _expecting("a list of comments"):
            for page in itertools.count(1):
                answer = self._get(f"{self._base}/issues/{number}/comments", {"per_page": 100, "page": page})
                for each in answer.json():
                    if (each.get("body") or "").startswith(marker) and self._may_be_ours(each.get("user") or {}):
                        return _comment(each)
                if 'rel="next"' not in answer.headers.get("link", ""):
                    break
        return None

    def post_comment(self, number: int, body: str) -> int:
        with _expecting("a comment"):
            return _comment(self._send("POST", f"{self._base}/issues/{number}/comments", body={"body": body}).json()).id

    def edit_comment(self, comment_id: int, body: str) -> None:
        self._send("PATCH", f"{self._base}/issues/comments/{comment_id}", body={"body": body})

    def rerun_failed_jobs(self, run_id: int) -> None:
        self._send("POST", f"{self._base}/actions/runs/{run_id}/rerun-failed-jobs")

    def _may_be_ours(self, author: dict[str, Any]) -> bool:
        if author.get("type") == "Bot":
            return True
        try:
            return not app_in_use() and author.get("id") == self._get("/user").json()["id"]
        except Refused:  # GITHUB_TOKEN is itself an App's.
            return False

    def _get(self, path: str, parameters: Mapping[str, object] | None = None) -> Answer:
        return self._send("GET", path, parameters)

    def _send(
        self,
        verb: str,
        path: str,
        parameters: Mapping[str, object] | None = None,
        body: Mapping[str, object] | None = None,
    ) -> Answer:
        self._token = self._token or token_for(self._repository)
        answer = self._transport.send(verb, path, self._token, parameters, body=body)
        if answer.status == 401 and verb == "GET" and app_in_use():
            self._token = token_for(self._repository, rejected=self._token)
            answer = self._transport.send(verb, path, self._token, parameters)
        limiter = RateLimiter(Allowance(throttles=self._throttles), per_minute=0, reserve_percent=0)
        # GitHub's limit on making comments can also answer as a failed validation.
        is_too_quick = answer.status == 422 and "submitted too quickly" in answer.text
        if limiter.note_answer(429 if is_too_quick else answer.status, answer.headers, answer.text):
            raise Throttled(limiter.allowance().paused_until)
        if answer.status == 401:
            raise Halted(f"GitHub rejected the token ({answer.message or 401}). `ciboard doctor` names the remedy.")
        if answer.status >= 300:
            raise answer.error()
        return answer


def _comment(payload: dict[str, Any]) -> Comment:
    return Comment(int(payload["id"]), payload.get("body") or "")


@contextmanager
def _expecting(what: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Unavailable(f"the answer was not {what}") from None
