"""The endpoints that ciboard reads. `base` is a repository's path, from `by_id` or `by_name`."""

import base64
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from ingest.base.clock import to_datetime
from ingest.github.client import Client, Reply
from ingest.github.errors import Refused, Unavailable

T = TypeVar("T")
Json = dict[str, Any]

PAGE = 100
# GitHub cuts a filtered list of runs off here, and the unfiltered list at the second number.
MOST_FILTERED = 1000
MOST_UNFILTERED = 40_000
# How many of an installation's repositories are listed, while somebody waits.
MOST_INSTALLED = 2000
_SMALLEST_PAGE = 25
_MOST_ANNOTATION_PAGES = 5
_MOST_CACHE_PAGES = 10


@dataclass(frozen=True)
class RunPage:
    runs: list[Json]
    total: int
    etag: str


@dataclass(frozen=True)
class Caches:
    entries: list[Json]  # the last used first; up to 1,000
    count: int
    used_bytes: int
    etag: str


def by_id(github_id: int) -> str:
    """Unlike a name, this survives a rename and can never lead to another repository."""
    return f"/repositories/{github_id}"


def by_name(full_name: str) -> str:
    return f"/repos/{quote(full_name)}"


def repositories_of(client: Client, owner: str) -> list[Json]:
    try:
        return _all_pages(client, f"/orgs/{quote(owner)}/repos")
    except Refused as refusal:
        if not refusal.is_absent:
            raise
        return _all_pages(client, f"/users/{quote(owner)}/repos")


def installed_repositories(client: Client) -> list[Json]:
    """Those that the client's installation was given."""
    pages = _pages(client, "/installation/repositories", {}, "repositories", PAGE, range(MOST_INSTALLED // PAGE))
    return [item for items, _ in pages for item in items]


def runs(client: Client, base: str, number: int, etag: str, created: range | None = None) -> RunPage | None:
    """One page, newest first; None if it has not changed."""
    path, filters = f"{base}/actions/runs", {"exclude_pull_requests": "true"}
    if created:
        filters["created"] = f"{_stamp(created[0])}..{_stamp(created[-1])}"
    try:
        reply = client.get(path, {**filters, "per_page": PAGE, "page": number}, etag)
    except Unavailable as error:
        if not error.is_too_big:
            raise
        parts = list(_pages(client, path, filters, "workflow_runs", _SMALLEST_PAGE, range(number - 1, number)))
        return RunPage([run for items, _ in parts for run in items], int(parts[0][1].data["total_count"]), "")
    if reply.data is None:
        return None
    return RunPage(_items(reply, "workflow_runs"), int(reply.data["total_count"]), reply.etag)


def jobs(client: Client, base: str, run_id: int, etag: str) -> Reply:
    """Those of every attempt. Only a list that fits one page has an ETag."""
    found: list[Json] = []
    size = PAGE
    while True:
        parameters = {"filter": "all", "per_page": size, "page": len(found) // size + 1}
        try:
            reply = client.get(f"{base}/actions/runs/{run_id}/jobs", parameters, "" if found else etag)
        except Unavailable as error:
            if not error.is_too_big or size == _SMALLEST_PAGE:
                raise
            size //= 2
            continue
        if reply.data is None:
            return reply
        items = _items(reply, "jobs")
        if not reply.has_next or not items:
            return Reply(found + items, "" if found else reply.etag)
        if len(items) != size:
            raise Unavailable("a page of jobs was cut short")
        found += items


def pulls(client: Client, base: str, number: int, etag: str) -> Reply:
    """One page, the last changed first."""
    order = {"state": "all", "sort": "updated", "direction": "desc"}
    reply = client.get(f"{base}/pulls", {**order, "per_page": PAGE, "page": number}, etag)
    if reply.data is not None:
        _items(reply, None)
    return reply


def annotations(client: Client, base: str, job_id: int) -> list[Json]:
    return _all_pages(client, f"{base}/check-runs/{job_id}/annotations", _MOST_ANNOTATION_PAGES)


def log(client: Client, base: str, job_id: int, read: Callable[[Iterator[bytes]], T]) -> T:
    return client.download(f"{base}/actions/jobs/{job_id}/logs", read)


def attempt_logs(client: Client, base: str, run_id: int, attempt: int, read: Callable[[Iterator[bytes]], T]) -> T:
    """`read` is given a zip."""
    return client.download(f"{base}/actions/runs/{run_id}/attempts/{attempt}/logs", read)


def caches(client: Client, base: str, etag: str) -> Caches | None:
    """None if they have not changed: an entry that is used or saved moves to the first page, which has the count."""
    path, order = f"{base}/actions/caches", {"sort": "last_accessed_at", "direction": "desc"}
    first = client.get(path, {**order, "per_page": PAGE, "page": 1}, etag)
    if first.data is None:
        return None
    pages = [(_items(first, "actions_caches"), first)]
    if first.has_next:
        pages += _pages(client, path, order, "actions_caches", PAGE, range(1, _MOST_CACHE_PAGES))
    entries = list({each["id"]: each for items, _ in pages for each in items}.values())
    if pages[-1][1].has_next:
        used = int(client.get(f"{base}/actions/cache/usage").data["active_caches_size_in_bytes"])
        return Caches(entries, int(first.data["total_count"]), used, first.etag)
    return Caches(entries, len(entries), sum(int(each.get("size_in_bytes") or 0) for each in entries), first.etag)


def cache_limit_gb(client: Client, base: str) -> float | None:
    """None where the server does not tell, or not to this token."""
    try:
        limit = client.get(f"{base}/actions/cache/storage-limit").data.get("max_cache_size_gb")
    except Refused:
        return None
    return float(limit) if limit else None


def workflow_files(client: Client, base: str, ref: str, etag: str = "") -> Reply:
    """The hash of each workflow file's blob, by path."""
    reply = client.get(f"{base}/contents/.github/workflows", {"ref": ref}, etag)
    if reply.data is None:
        return reply
    entries = reply.data if isinstance(reply.data, list) else []  # else a file or a link of that name
    files = {each["path"]: each["sha"] for each in entries if each["path"].endswith((".yml", ".yaml"))}
    return Reply(files, reply.etag)


def blob(client: Client, base: str, sha: str) -> bytes:
    return base64.b64decode(client.get(f"{base}/git/blobs/{quote(sha)}").data["content"])


def first_file(client: Client, base: str, paths: Iterable[str], ref: str) -> tuple[str, bytes] | None:
    """The path and content of the first that exists."""
    for path in paths:
        try:
            file = client.get(f"{base}/contents/{path}", {"ref": ref}).data
        except Refused as refusal:
            if not refusal.is_absent:
                raise
            continue
        if isinstance(file, dict) and file.get("type") == "file":
            # The reply holds no content above 1 MB.
            inline = file["encoding"] == "base64"
            return path, base64.b64decode(file["content"]) if inline else blob(client, base, file["sha"])
    return None


def _all_pages(client: Client, path: str, most: int = 1000) -> list[Json]:
    return [item for items, _ in _pages(client, path, {}, None, PAGE, range(most)) for item in items]


def _pages(
    client: Client, path: str, filters: Mapping[str, str], key: str | None, size: int, hundreds: range
) -> Iterator[tuple[list[Json], Reply]]:
    """The pages of `size` that cover the given hundreds of a list."""
    for index in range(hundreds.start * PAGE // size, hundreds.stop * PAGE // size):
        reply = client.get(path, {**filters, "per_page": size, "page": index + 1})
        yield _items(reply, key), reply
        if not reply.has_next:
            return


def _items(reply: Reply, key: str | None) -> list[Json]:
    items = reply.data.get(key) if key and isinstance(reply.data, dict) else reply.data
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise Unavailable("the answer was not the list that was asked for")
    return items


def _stamp(seconds: int) -> str:
    return to_datetime(seconds).strftime("%Y-%m-%dT%H:%M:%SZ")
