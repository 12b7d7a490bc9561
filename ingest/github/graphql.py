"""Many answers in one GraphQL query, which has a budget of its own.

Each function gives one answer for each thing asked, or None where REST must be asked instead: GitHub answers a query in
part, and can cut its lists short without saying so. So whatever can be checked is.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from ingest.github.api import Json
from ingest.github.client import Client
from ingest.github.errors import Unavailable

A = TypeVar("A")
T = TypeVar("T")

# GitHub takes 100 ids at most, and gives a query ten seconds.
MOST_NODES, MOST_LISTINGS, MOST_BLOBS = 100, 50, 20
_MOST_HALVINGS = 2
_PAUSE_AFTER_FAILURE = 60
_FOLDER = ".github/workflows"
_TREE_MODE = 0o40000

_ANNOTATIONS = """... on CheckRun {
  annotations(first: 100) { totalCount nodes { path annotationLevel message } }
}"""
_JOB_COUNTS = """... on CheckSuite {
  status
  listed: checkRuns(first: 1, filterBy: {checkType: ALL}) { totalCount }
  running: checkRuns(first: 1, filterBy: {checkType: ALL, status: IN_PROGRESS}) { totalCount }
  completed: checkRuns(first: 1, filterBy: {checkType: ALL, status: COMPLETED}) { totalCount }
}"""


@dataclass(frozen=True)
class Place:
    """A repository. With its id, a namesake is not taken for it."""

    full_name: str
    github_id: int | None = None


@dataclass(frozen=True)
class JobCounts:
    """Of all of a run's attempts."""

    is_finished: bool
    listed: int
    running: int
    completed: int


def annotations(client: Client, job_node_ids: Sequence[str]) -> list[list[Json] | None]:
    """In the shape that REST gives them."""
    return _halving(client, partial(_nodes, _ANNOTATIONS, _read_annotations), job_node_ids)


def job_counts(client: Client, suite_node_ids: Sequence[str]) -> list[JobCounts | None]:
    return _halving(client, partial(_nodes, _JOB_COUNTS, _read_counts), suite_node_ids)


def workflow_files(client: Client, refs: Sequence[tuple[Place, str]]) -> list[dict[str, str] | None]:
    """The hash of each workflow file's blob, by path."""
    fields = "... on Tree { oid entries { name mode oid } }"
    folders = [(place, f"{ref}:{_FOLDER}") for place, ref in refs]
    return _halving(client, partial(_objects, "expression", "String", fields, _read_tree), folders)


def blobs(client: Client, shas: Sequence[tuple[Place, str]]) -> list[bytes | None]:
    return _halving(client, partial(_objects, "oid", "GitObjectID", "... on Blob { oid text }", _read_blob), shas)


def _halving(
    client: Client, ask: Callable[[Client, Sequence[A]], list[T | None]], items: Sequence[A]
) -> list[T | None]:
    """A query that ran out of time costs penalty points, so it is not sent again as it was."""
    answers: list[T | None] = []
    parts, is_answered = [(items, 0)], False
    while parts:
        part, halvings = parts.pop()
        try:
            answers += ask(client, part)
            is_answered = True
        except Unavailable as error:
            if error.is_too_big and len(part) > 1 and halvings < _MOST_HALVINGS:
                parts += [(part[len(part) // 2 :], halvings + 1), (part[: len(part) // 2], halvings + 1)]
            else:
                answers += [None] * len(part)
    if not is_answered:  # In an outage, batch after batch would be left to REST.
        client.close_graphql(_PAUSE_AFTER_FAILURE)
    return answers


def _nodes(fields: str, read: Callable[[Json], T | None], client: Client, ids: Sequence[str]) -> list[T | None]:
    data, paths = client.query(f"query($ids: [ID!]!) {{ nodes(ids: $ids) {{ {fields} }} }}", {"ids": list(ids)})
    spoilt = {path[1] for path in paths if len(path) > 1}
    nodes = data.get("nodes")
    if not isinstance(nodes, list) or len(nodes) != len(ids) or any(len(path) < 2 for path in paths):
        return [None] * len(ids)
    return [None if at in spoilt else _checked(read, node) for at, node in enumerate(nodes)]


def _objects(
    argument: str,
    kind: str,
    fields: str,
    read: Callable[[Json], T | None],
    client: Client,
    wanted: Sequence[tuple[Place, str]],
) -> list[T | None]:
    """Git objects, by `expression` or by `oid`. Names and refs go as variables, since strangers choose them."""
    declared, parts, variables = [], [], {}
    for at, (place, value) in enumerate(wanted):
        variables[f"o{at}"], _, variables[f"n{at}"] = place.full_name.partition("/")
        variables[f"v{at}"] = value
        declared.append(f"$o{at}: String!, $n{at}: String!, $v{at}: {kind}!")
        found = f"databaseId object({argument}: $v{at}) {{ {fields} }}"
        parts.append(f"r{at}: repository(owner: $o{at}, name: $n{at}) {{ {found} }}")
    data, paths = client.query(f"query({', '.join(declared)}) {{ {' '.join(parts)} }}", variables)
    spoilt = {path[0] if path else None for path in paths}

    def of(place: Place, repository: Json) -> T | None:
        return read(repository["object"]) if place.github_id in (None, repository["databaseId"]) else None

    return [
        None if spoilt & {None, f"r{at}"} else _checked(partial(of, place), data.get(f"r{at}"))
        for at, (place, _) in enumerate(wanted)
    ]


def _checked(read: Callable[[Json], T | None], node: Any) -> T | None:
    """Any field can be null."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        return read(node)
    return None


def _read_annotations(node: Json) -> list[Json] | None:
    listed = node["annotations"]
    found = [
        {"path": each["path"], "annotation_level": (each["annotationLevel"] or "").lower(), "message": each["message"]}
        for each in listed["nodes"]
    ]
    return found if len(found) == listed["totalCount"] else None


def _read_counts(node: Json) -> JobCounts:
    counts = (int(node[name]["totalCount"]) for name in ("listed", "running", "completed"))
    return JobCounts(node["status"] == "COMPLETED", *counts)


def _read_tree(tree: Json) -> dict[str, str] | None:
    """The entries come without a count, but the tree's hash tells whether they are all there."""
    entries: list[Mapping[str, Any]] = tree["entries"]
    in_order = sorted(entries, key=lambda each: (each["name"] + "/" * (each["mode"] == _TREE_MODE)).encode())
    raw = b"".join(
        b"%o %s\0%s" % (each["mode"], each["name"].encode(), bytes.fromhex(each["oid"])) for each in in_order
    )
    if _git_hash(b"tree", raw) != tree["oid"]:
        return None
    return {f"{_FOLDER}/{each['name']}": each["oid"] for each in entries if each["name"].endswith((".yml", ".yaml"))}


def _read_blob(blob: Json) -> bytes | None:
    """The text is cut when it is long, and altered when it is not UTF-8."""
    content: bytes = blob["text"].encode()
    return content if _git_hash(b"blob", content) == blob["oid"] else None


def _git_hash(kind: bytes, content: bytes) -> str:
    return hashlib.sha1(b"%s %d\0%s" % (kind, len(content), content), usedforsecurity=False).hexdigest()
