"""Every page and API route that shows figures, with what it must be given. Needs Django set up.

They are taken from the URL table, so a new one is measured, or fails for lack of a parameter.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.urls import get_resolver

from benchmarks import history
from benchmarks.asking import API
from benchmarks.loading import NAME
from benchmarks.versions import IS_RELEASE_1, clock
from ingest.models import Job, Run

_JOB = {"workflow": history.workflow_path(3), "job": "test (10)"}
_TEST = {"test": "tests/test_7.py::test_case"}
_POLICY = {"workflow": _JOB["workflow"], "policy": "stop_on_failure"}
_FILTERS: list[dict[str, str]] = [
    {},
    {"gpu": "true", "event": "pull_request"},
    {"branch": "main"},
    {"pool": "linux.4xlarge"},
    _JOB,
]
_NEEDS = {
    "step": _JOB | {"step": "Install"},
    "pool": {"pool": "2-gpu-h100"},
    "pulls/by-head": {"head": "change-0"},
    "search/": {"q": "unit tests"},
    **dict.fromkeys(["test", "tests/by-name"], _TEST),
    **dict.fromkeys(["job", "durations/legs", "durations/steps/daily", "pools/moves"], _JOB),
    **dict.fromkeys(["what-if", "what-if/weekly", "what-if/runs"], _POLICY),
}
_SHOWING = r"$|repos/|api/v1/.|fleet/|search/|report/|metrics"
_NOT_SHOWING = r"(subscribe|switches|data/\w+|docs|openapi.json)$"
# These take neither days nor filters, and those after them only days.
_FIXED = (
    r"^(executions|runs|commits|pulls|findings|fixes)/<|^(digest|alerts|acting|report|search|metrics|repos|coverage)"
    r"|^(urgent|findings|pulls/by-head)$"
)
_ONLY_DAYS = r"^(fleet|test$|tests/by-name)"
# They have goals of their own.
REPLAYS = r" /?(savings|what-if|pool$|pools/curve|pools/moves|acting/dry-run)"


class Route(NamedTuple):
    name: str
    path: str
    tail: str  # what follows the repository's name, or `api/v1/`

    def addresses(self, days: int) -> list[str]:
        """One for each of five filters, where it takes them."""
        period = {"since": str(clock.today() - timedelta(days - 1)), "until": str(clock.today())}
        if re.search(_FIXED, self.tail) or self.path == "/":
            queries: list[dict[str, str]] = [{}] * len(_FILTERS)
        else:
            queries = [period if re.search(_ONLY_DAYS, self.tail) else period | each for each in _FILTERS]
        return [f"{self.path}?{urlencode(query | _NEEDS.get(self.tail, {}))}" for query in queries]


def all_routes(get_json: Callable[[str], Any]) -> Iterator[Route]:
    failed = Job.objects.filter(conclusion="failure").latest("id")
    run = Run.objects.get(github_id=failed.run_id)
    pull = Run.objects.filter(event="pull_request").latest("id").branch.removeprefix("change-")
    finding = "" if IS_RELEASE_1 else get_json(f"{API}fix-first")["items"][0]["id"]
    values = {"runs": run.github_id, "executions": failed.github_id, "commits": run.commit, "pulls": pull}
    values |= {"fixes": finding, "findings": finding}
    for pattern in dict.fromkeys(_patterns(get_resolver().url_patterns)):
        if re.match(_SHOWING, pattern) and not re.search(_NOT_SHOWING, pattern) and "<path:" not in pattern:
            path = re.sub(r"<owner>/<\w+>", NAME, pattern)
            tail = path.removeprefix("api/v1/").removeprefix(f"repos/{NAME}/")
            name = f"api {tail}" if path.startswith("api/") else f"page /{tail}" if path else "page home"
            yield Route(name, "/" + re.sub(r"(\w+)/<[\w:]+>", lambda at: f"{at[1]}/{values[at[1]]}", path), tail)


def _patterns(entries: Iterable[Any], before: str = "") -> Iterator[str]:
    for entry in entries:
        if hasattr(entry, "url_patterns"):
            yield from _patterns(entry.url_patterns, f"{before}{entry.pattern}")
        else:
            yield f"{before}{entry.pattern}"
