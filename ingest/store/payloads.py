"""GitHub's run, job and pull request objects, turned into unsaved rows."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ingest.base.clock import DAY, parse_time
from ingest.models import Job, PullRequest, Repository, Run
from ingest.models.steps import pack_steps, real_start, step_state
from ingest.store.names import clean, intern
from ingest.workflows import uses_default_branch_file

Payload = Mapping[str, Any]

DELETED_FORK = "(deleted fork)"

# GitHub's own example has an `owner/repo/` before the path and an `@ref` after it.
_WORKFLOW_PATH = re.compile(r"(?:[^/]+/[^/]+/)?(\.github/workflows/.+?\.ya?ml)(?:@.*)?")
_MERGE_REF = re.compile(r"refs/pull/([0-9]{1,9})/merge")
_QUEUE_BRANCH = re.compile(r"gh-readonly-queue/.+/pr-([0-9]{1,9})-[0-9a-f]+")


class PayloadError(ValueError):
    """An object lacks what identifies it, or has a field of the wrong kind."""


def parse_runs(repository: Repository, payloads: Sequence[Payload]) -> list[Run]:
    with _readable("run"):
        paths = [_workflow_path(payload) for payload in payloads]
        calls = [_calls(payload) for payload in payloads]
        ids = intern(repository, paths + calls)
        return [
            _run(repository, payload, ids[path], ids[called])
            for payload, path, called in zip(payloads, paths, calls, strict=True)
        ]


def parse_jobs(repository: Repository, payloads: Sequence[Payload]) -> list[Job]:
    with _readable("job"):
        labels = [json.dumps([clean(label) for label in payload.get("labels") or []]) for payload in payloads]
        raw = {payload.get(key) for payload in payloads for key in ("name", "runner_name", "runner_group_name")}
        raw.update(step.get("name") for payload in payloads for step in payload.get("steps") or [])
        cleaned = {text: clean(text) for text in raw}
        stored = intern(repository, [*cleaned.values(), *labels])
        ids = {text: stored[storable] for text, storable in cleaned.items()}
        return [_job(repository, payload, ids, stored[each]) for payload, each in zip(payloads, labels, strict=True)]


def parse_pulls(repository: Repository, payloads: Sequence[Payload]) -> list[PullRequest]:
    with _readable("pull request"):
        return [_pull(repository, payload) for payload in payloads]


def queued_pull_request(branch: str) -> int | None:
    """The number in the name of a merge queue's branch."""
    match = _QUEUE_BRANCH.fullmatch(branch)
    return int(match[1]) if match else None


@contextmanager
def _readable(kind: str) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise PayloadError(f"A {kind} from GitHub cannot be read: {type(error).__name__}: {error}") from error


def _whole(value: Any, bits: int = 63) -> int:
    if not 0 <= int(value) < 2**bits:
        raise ValueError(f"{value} is out of range")
    return int(value)


def _times(payload: Payload, *keys: str) -> list[int | None]:
    return [parse_time(payload.get(key)) for key in keys]


def _attempt(payload: Payload) -> int:
    return _whole(payload.get("run_attempt") or 1, bits=15)


def _workflow_path(payload: Payload) -> str:
    path = clean(payload.get("path") or payload.get("name") or f"workflow {payload.get('workflow_id')}")
    match = _WORKFLOW_PATH.fullmatch(path)
    return match[1] if match else path


def _calls(payload: Payload) -> str:
    listed = payload.get("referenced_workflows") or []
    called = {clean(each.get("path")): clean(each["sha"]) for each in listed if each.get("sha")}
    return json.dumps({_attempt(payload): called}, sort_keys=True) if called else ""


def _fork(repository: Repository, payload: Payload) -> str:
    if "head_repository" not in payload:
        return ""
    head = payload["head_repository"]
    if not head:
        return DELETED_FORK if clean(payload.get("event")).startswith("pull_request") else ""
    return _fork_name(repository, head)


def _fork_name(repository: Repository, head: Payload) -> str:
    name = clean(head.get("full_name"))
    own = head.get("id") == repository.github_id or name.lower() == repository.full_name.lower()
    return "" if own else name or "(fork)"


def _pull_request(repository: Repository, payload: Payload) -> int | None:
    """Where the run itself tells: by a merge queue's branch, or by the ref at which it called one of its own files."""
    if payload.get("event") == "merge_group":
        return queued_pull_request(clean(payload.get("head_branch")))
    if payload.get("event") != "pull_request":
        return None
    found = [_MERGE_REF.fullmatch(clean(each.get("ref"))) for each in _own_calls(repository, payload)]
    return next((int(match[1]) for match in found if match), None)


def _merge_commit(repository: Repository, payload: Payload) -> str:
    for each in _own_calls(repository, payload):
        sha = clean(each.get("sha"))
        # Only a `./` call is reported at a hash though its ref is another.
        if sha and _MERGE_REF.fullmatch(clean(each.get("ref"))) and clean(each.get("path")).endswith(f"@{sha}"):
            return sha
    return ""


def _own_calls(repository: Repository, payload: Payload) -> list[Payload]:
    called, own = payload.get("referenced_workflows") or [], f"{repository.full_name.lower()}/"
    return [each for each in called if clean(each.get("path")).lower().startswith(own)]


def _run(repository: Repository, payload: Payload, workflow_id: int, called_id: int) -> Run:
    created_at, started_at, updated_at = _times(payload, "created_at", "run_started_at", "updated_at")
    created_at, number = created_at or started_at or updated_at, payload.get("run_number")
    if created_at is None:
        raise ValueError(f"run {payload['id']} has no valid created_at")
    event, commit, attempt = clean(payload.get("event")), clean(payload.get("head_sha")), _attempt(payload)
    head = payload.get("head_commit") or {}
    message = clean(head.get("message")).partition("\n")[0].strip()
    return Run(
        repository_id=repository.pk,
        github_id=_whole(payload["id"]),
        workflow_id=workflow_id,
        title=(clean(payload.get("display_title")) or message)[:500],
        number=number if isinstance(number, int) and 0 <= number < 2**63 else None,
        event=event,
        branch=clean(payload.get("head_branch")),
        fork=_fork(repository, payload),
        commit=commit,
        commit_title=message[:500],
        committed_at=parse_time(head.get("timestamp")),
        actor=clean((payload.get("actor") or {}).get("login")),
        attempt=attempt,
        status=clean(payload.get("status")),
        conclusion=clean(payload.get("conclusion")),
        created_at=created_at,
        updated_at=updated_at or created_at,
        attempt_starts={str(attempt): started_at} if started_at else {},
        called_id=called_id,
        workflow_ref="" if uses_default_branch_file(event) else commit,
        merge_commit=_merge_commit(repository, payload),
        pull_request=_pull_request(repository, payload),
        suite_node_id=clean(payload.get("check_suite_node_id")) or None,
    )


def _pull(repository: Repository, payload: Payload) -> PullRequest:
    created_at, updated_at, closed_at, merged_at = _times(payload, "created_at", "updated_at", "closed_at", "merged_at")
    if created_at is None:
        raise ValueError("it has no time of creation")
    head = payload["head"]
    return PullRequest(
        repository_id=repository.pk,
        number=_whole(payload["number"], bits=31),
        title=clean(payload.get("title"))[:500],
        author=clean((payload.get("user") or {}).get("login")),
        fork=_fork_name(repository, head["repo"]) if head.get("repo") else DELETED_FORK,
        branch=clean(head.get("ref")),
        base_branch=clean((payload.get("base") or {}).get("ref")),
        created_at=created_at,
        updated_at=updated_at or created_at,
        closed_at=closed_at or merged_at,
        merged_at=merged_at,
    )


def _job(repository: Repository, payload: Payload, ids: Mapping[Any, int], labels_id: int) -> Job:
    created_at, started_at, completed_at = _times(payload, "created_at", "started_at", "completed_at")
    steps = [
        (
            ids[step.get("name")],
            min(max(step.get("number") or 0, 0), 0xFFFF),
            int(step_state(step.get("status"), step.get("conclusion"))),
            parse_time(step.get("started_at")) or 0,
            parse_time(step.get("completed_at")) or 0,
        )
        for step in payload.get("steps") or []
    ]
    steps.sort(key=lambda step: step[1])
    packed, conclusion = pack_steps(steps), clean(payload.get("conclusion"))
    return Job(
        repository_id=repository.pk,
        github_id=_whole(payload["id"]),
        run_id=_whole(payload["run_id"]),
        attempt=_attempt(payload),
        name_id=ids[payload.get("name")],
        status=clean(payload.get("status")),
        conclusion=conclusion,
        created_at=created_at,
        started_at=started_at,
        completed_at=completed_at,
        day=(real_start(started_at, packed) or created_at or completed_at or 0) // DAY,
        labels_id=labels_id,
        group_id=ids[payload.get("runner_group_name")],
        runner_id=ids[payload.get("runner_name")],
        steps=packed,
        node_id=None if conclusion in ("success", "skipped", "") else clean(payload.get("node_id")) or None,
    )
