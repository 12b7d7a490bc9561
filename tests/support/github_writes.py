"""The GitHub stand-in, with comments and re-runs and the ways in which GitHub refuses them.

github.writes                       # every request that is no GET, made or refused
github.answer_after_writing(BROKEN) # the next write takes effect, but this is what comes back
"""

import itertools
import json
import re
import time
from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from tests.support.github import GitHub
from tests.support.github_repository import Answer, paged, refusal

TOKEN_OWNER = {"id": 501, "login": "maintainer", "type": "User"}
APP_BOT = {"id": 502, "login": "ciboard-for-tests[bot]", "type": "Bot"}
SECONDARY_LIMIT = "You have exceeded a secondary rate limit and have been temporarily blocked from content creation."


class Write(NamedTuple):
    at: float
    verb: str
    path: str


class WritableGitHub(GitHub):
    def __init__(self, **options):
        super().__init__(**options)
        handler = self._servers[0].RequestHandlerClass
        handler.do_PATCH = handler.do_PUT = handler.do_DELETE = handler.do_GET
        self.writes, self.reruns = [], []  # the latter has the ids of the runs
        self.comments = defaultdict(list)  # by repository and number
        self.token_may_write = True
        self._ids, self._late_answers = itertools.count(4_000_000_000), []

    def answer_after_writing(self, *answers):
        self._late_answers += answers

    def add_comment(self, hosted, number, body, user):
        self.comments[hosted, number].append(comment := {"id": next(self._ids), "body": body, "user": user})
        return comment

    def _api(self, verb, seen):
        self._request = verb, seen.body
        if verb != "GET" and "/app/" not in seen.target and not seen.target.endswith("/graphql"):
            self.writes.append(Write(time.time(), verb, seen.target))
        return super()._api(verb, seen)

    def _route(self, path, query, query_text):
        if path == "/user":
            return self._forbidden() if self._installation else Answer(200, TOKEN_OWNER)
        verb = self._request[0]
        for hosted, (allowed, pattern, permission, endpoint) in itertools.product(
            self.repositories,
            [
                ("GET", r"/pulls/(\d+)", None, self._pull),
                ("GET", r"/issues/(\d+)/comments", None, lambda *key: paged(self.comments[key], query)),
                ("GET", r"/issues/comments/(\d+)", None, self._comment),
                ("POST", r"/issues/(\d+)/comments", "pull_requests", self._post),
                ("PATCH", r"/issues/comments/(\d+)", "pull_requests", self._edit),
                ("POST", r"/actions/runs/(\d+)/rerun-failed-jobs", "actions", self._rerun),
            ],
        ):
            match = re.fullmatch(rf"/(?:repos/{hosted.full_name}|repositories/{hosted.id}){pattern}", path)
            if match and verb == allowed:
                if not permission:
                    return endpoint(hosted, int(match[1]))
                answer = self._refusal(hosted, permission) or endpoint(hosted, int(match[1]))
                return self._late_answers.pop(0) if answer.status < 300 and self._late_answers else answer
        return super()._route(path, query, query_text) if verb == "GET" else refusal(404)

    def _forbidden(self):
        kind = "integration" if self._installation else "personal access token"
        return refusal(403, f"Resource not accessible by {kind}")

    def _refusal(self, hosted, permission):
        app = self._installation
        if not (app.covers(hosted) and app.permissions.get(permission) == "write" if app else self.token_may_write):
            return self._forbidden()
        if hosted.archived:
            return refusal(403, "Repository was archived so is read-only.")
        for seconds, most in (60, 80), (3600, 500):
            if sum(write.at > time.time() - seconds for write in self.writes) > most:
                return refusal(403, SECONDARY_LIMIT)
        return None

    def _pull(self, hosted, number):
        return Answer(200, {"locked": False} | hosted.pulls[number]) if number in hosted.pulls else refusal(404)

    def _comment(self, hosted, id_):
        own = (each for (repository, _), listed in self.comments.items() if repository is hosted for each in listed)
        return next((Answer(200, each) for each in own if each["id"] == id_), refusal(404))

    def _body(self):
        body = json.loads(self._request[1] or "{}").get("body")
        return body if body and len(body) <= 65_536 else None

    def _post(self, hosted, number):
        if number not in hosted.pulls:
            return refusal(404)
        if hosted.pulls[number].get("locked"):
            return refusal(403, "Unable to create comment because issue is locked.")
        if not self._body():
            return refusal(422, "Validation Failed")
        return Answer(
            201, self.add_comment(hosted, number, self._body(), APP_BOT if self._installation else TOKEN_OWNER)
        )

    def _edit(self, hosted, id_):
        if (answer := self._comment(hosted, id_)).status == 200:
            if not self._body():
                return refusal(422, "Validation Failed")
            answer.body["body"] = self._body()
        return answer

    def _rerun(self, hosted, run_id):
        if (run := hosted.runs.get(run_id)) is None:
            return refusal(404)
        if run["status"] != "completed":
            return refusal(403, "This workflow is already running")
        now = datetime.fromtimestamp(time.time(), UTC)
        is_old = (now - datetime.fromisoformat(run["created_at"])).days >= 30
        if is_old or run["run_attempt"] > 50 or run["conclusion"] in ("success", "startup_failure"):
            return refusal(403, "This workflow run cannot be retried")
        times = dict.fromkeys(("run_started_at", "updated_at"), f"{now:%Y-%m-%dT%H:%M:%SZ}")
        hosted.add(run | times | {"run_attempt": run["run_attempt"] + 1, "status": "queued", "conclusion": None})
        self.reruns.append(run_id)
        return Answer(201, {})
