"""The tests' stand-in for GitHub, with a long history and with what other tools ask for. It listens on loopback."""

import random
import time
from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import Self
from urllib.parse import urlencode

from benchmarks import history
from benchmarks.history import Payload
from tests.support import payloads
from tests.support.github import TOKEN, GitHub
from tests.support.github_repository import Answer, HostedRepository, paged

NAME = "bench/large"
PEER_TOKEN = "dummy"
_WORKFLOWS = 4
_STEPS = {"Set up job": 0.1, "Run actions/checkout@v4": 0.3, "Install": 2, "Unit tests": 12, "Complete job": 0.1}
_CREATED = itemgetter("created_at")


class History(HostedRepository):
    """Runs at even intervals until an hour ago. Their jobs, every third on a GPU, are made when asked for."""

    def __init__(self, runs: int, *, days: int, commits: int, jobs_per_run: int = 1, failing: float = 0) -> None:
        super().__init__(NAME, 1)
        self._jobs_per_run, self._failing = jobs_per_run, failing
        self.files = {history.workflow_path(number): history.workflow_file().decode() for number in range(_WORKFLOWS)}
        now = (time.time() - payloads.START.timestamp()) / 60
        first, last = now - days * payloads.DAY, now - 60
        self._oldest_first = [
            payloads.run(
                first + (last - first) * (number + 1) / runs,
                id=10**10 + number,
                path=history.workflow_path(number % _WORKFLOWS),
                head_sha=payloads.sha(number * commits // runs),
                repository={"id": self.id, "full_name": NAME},
                head_repository={"id": self.id, "full_name": NAME},
            )
            for number in range(runs)
        ]
        self.runs = {run["id"]: run for run in self._oldest_first}

    def describe(self) -> Payload:
        owner, name = NAME.split("/")
        more = {"name": name, "owner": {"login": owner}, "private": False, "updated_at": payloads.stamp(0)}
        return {**super().describe(), **more}

    def _run_list(self, query: dict[str, str]) -> Answer:
        """Searches a sorted list, so that a long history adds nothing to the latency."""
        runs = self._oldest_first
        if "created" not in query:
            return paged(runs[::-1], query, "workflow_runs")
        first, last = query["created"].split("..")
        found = runs[bisect_left(runs, first, key=_CREATED) : bisect_right(runs, last, key=_CREATED)][::-1]
        return paged(found[:1000], query, "workflow_runs", total=min(len(found), 2500))

    def holds(self, id_: int) -> bool:
        return id_ in self.runs or id_ // 1000 in self.runs

    def jobs_of(self, run_id: int) -> list[Payload]:
        return [self._job(self.runs[run_id], shard) for shard in range(self._jobs_per_run)]

    def _job(self, run: Payload, shard: int) -> Payload:
        id_ = run["id"] * 1000 + shard
        dice = random.Random(id_)
        failed = "Unit tests" if dice.random() < self._failing else None
        steps = [
            (name, "failure" if name == failed else "success", minutes * dice.uniform(0.8, 1.2))
            for name, minutes in _STEPS.items()
        ]
        pool = "linux.4xlarge" if shard % 3 else "1-gpu-h100"
        runner = {"labels": [pool], "runner_name": f"{pool}-{dice.randrange(20)}", "runner_group_name": "Default"}
        job: Payload = payloads.job(run, f"test ({shard})", steps, id=id_, **runner)
        return job


class StandIn(GitHub):
    """It is served by threads of the benchmark's own process, and what is measured runs in another."""

    def __init__(self, hosted: History, latency_ms: float, hourly_quota: int = 10**6) -> None:
        super().__init__(latency=latency_ms / 1000)
        self.repositories.append(hosted)
        self.tokens |= {"", PEER_TOKEN}
        self.limit(hourly_quota)
        self.variables = {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN}

    def __enter__(self) -> Self:
        return self

    def _query(self, body: Payload) -> Answer:
        if "repo0" in body["query"]:  # tap-github's one query, for the repository's id
            return Answer(200, {"data": {"repo0": {"nameWithOwner": NAME, "databaseId": 1}, "rateLimit": {"cost": 1}}})
        answer: Answer = super()._query(body)
        return answer

    def _route(self, path: str, query: dict[str, str], query_text: str) -> Answer:
        if path == "/rate_limit":
            quota = {"limit": self.quota, "remaining": self.quota, "reset": int(time.time()) + 3600}
            return Answer(200, {"resources": {"core": quota, "graphql": quota}, "rate": quota})
        answer: Answer = super()._route(path, query, query_text)
        if "Link" in answer.headers:  # The peers follow it, so it must be a whole address.
            following = urlencode({**query, "page": int(query.get("page", 1)) + 1})
            answer.headers["Link"] = f'<{self.url}{path}?{following}>; rel="next"'
        return answer
