"""Small GitHub-shaped objects. Times are minutes after `START`, which is midnight ten days ago."""

import hashlib
import itertools
from datetime import UTC, datetime, timedelta

START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=10)
DAY = 1440
WORKFLOW = ".github/workflows/ci.yml"

_FIRST_ID = 5_000_000_000
_ids = itertools.count(_FIRST_ID)


def restart_ids():
    global _ids
    _ids = itertools.count(_FIRST_ID)


def stamp(minutes):
    return (START + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")


def sha(text):
    return hashlib.sha1(str(text).encode()).hexdigest()


def run(at=0, **fields):
    id_ = fields.pop("id", None) or next(_ids)
    return {
        "id": id_,
        "check_suite_node_id": f"CS_{id_}",
        "name": "CI",
        "display_title": "A change",
        "path": WORKFLOW,
        "workflow_id": 7,
        "run_number": id_ % 10_000,
        "run_attempt": 1,
        "event": "push",
        "status": "completed",
        "conclusion": "success",
        "head_sha": sha(id_),
        "head_branch": "main",
        "head_repository": {"id": 1, "full_name": "acme/trainer"},
        "actor": {"login": "contributor-1"},
        "referenced_workflows": [],
        "created_at": stamp(at),
        "run_started_at": stamp(at),
        "updated_at": stamp(at + 1),
    } | fields


def rerun(of, at, **fields):
    return (
        of | {"run_attempt": of["run_attempt"] + 1, "run_started_at": stamp(at), "updated_at": stamp(at + 1)} | fields
    )


def job(of, name="test", steps=(("Test", "success", 10),), wait=1, **fields):
    """A job of the run's attempt. Each step is (name, conclusion, minutes), and the job ends as its steps say."""
    created = (datetime.fromisoformat(of["run_started_at"]) - START).total_seconds() / 60
    clock, listed = created + wait, []
    for number, (step, conclusion, minutes) in enumerate(steps, 1):
        times = {"started_at": stamp(clock), "completed_at": stamp(clock + minutes)}
        listed.append({"number": number, "name": step, "status": "completed", "conclusion": conclusion, **times})
        clock += minutes
    conclusions = [step["conclusion"] for step in listed]
    id_ = next(_ids)
    return {
        "id": id_,
        "node_id": f"CR_{fields.get('id', id_)}",
        "run_id": of["id"],
        "run_attempt": of["run_attempt"],
        "name": name,
        "head_sha": of["head_sha"],
        "status": "completed",
        "conclusion": next((each for each in ("cancelled", "failure") if each in conclusions), "success"),
        "labels": ["ubuntu-latest"],
        "runner_name": "GitHub Actions 1",
        "runner_group_name": "GitHub Actions",
        "created_at": stamp(created),
        "started_at": stamp(created + wait),
        "completed_at": stamp(clock),
        "steps": listed,
    } | fields


def annotation(message):
    return {"path": ".github", "annotation_level": "failure", "title": "", "message": message}


def pull(number, branch, opened=0, closed=None, owner="acme", **fields):
    """GitHub's object. `owner` is that of its head, or None for a deleted fork."""
    repository = owner and {"id": 1 if owner == "acme" else 99, "full_name": f"{owner}/trainer"}
    return {
        "number": number,
        "title": f"Change {number}",
        "state": "open" if closed is None else "closed",
        "user": {"login": owner or "ghost"},
        "head": {"ref": branch, "repo": repository},
        "base": {"ref": "main"},
        "created_at": stamp(opened),
        "updated_at": stamp(opened if closed is None else closed),
        "closed_at": None if closed is None else stamp(closed),
        "merged_at": None,
    } | fields
