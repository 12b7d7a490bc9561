"""A seeded history of any size: 1,000 job names in 50 workflows, spread evenly over 90 days.

One job in twenty fails and half of those runs are re-run; a third run on GPUs; a fifth restore a cache; CPU jobs get
single-use runners. Two commits in three are of a pull request, four to each.
"""

import hashlib
import random
import time
from collections.abc import Iterator
from typing import Any

Payload = dict[str, Any]

DAYS = 90
WORKFLOWS = 50
JOBS_PER_RUN = 20
_RUNS_PER_COMMIT = 5
_CHECKS = ["Unit tests", "Distributed tests", "Lint", "Export model", "Benchmark", "Docs", "Smoke test", "Evaluate"]


def workflow_path(number: int) -> str:
    return f".github/workflows/suite-{number}.yml"


def workflow_file() -> bytes:
    shards = ", ".join(map(str, range(JOBS_PER_RUN)))
    return (
        f"on: [push, pull_request]\njobs:\n  test:\n    strategy:\n      matrix:\n        shard: [{shards}]\n"
        "    runs-on: self-hosted\n    timeout-minutes: 90\n    steps:\n      - run: pytest\n"
    ).encode()


def has_cache(job: Payload) -> bool:
    return bool(job["name"].endswith(("0)", "5)")))


def runs_with_jobs(
    jobs: int,
    steps: int,
    *,
    real_size: bool = False,
    workflows: int = WORKFLOWS,
    between: tuple[int, int] | None = None,
    after_run: int = 0,
) -> Iterator[tuple[Payload, list[Payload]]]:
    """Oldest first, until `jobs` jobs have been given. `real_size` pads each run to GitHub's 12 kB."""
    dice, given, number = random.Random(1), 0, after_run
    lately = int(time.time()) - 4 * 3600
    begin, end = between or ((lately // 86400 - DAYS + 1) * 86400, lately)
    while given < jobs:
        number += 1
        created = begin + (end - begin) * given // jobs
        run = _run(number, created, real_size, workflows)
        listed = [_job(dice, run, shard, created, steps, dice.random() < 0.05) for shard in range(JOBS_PER_RUN)]
        failed = [shard for shard, job in enumerate(listed) if job["conclusion"] == "failure"]
        if failed and dice.random() < 0.5:
            run |= {"run_attempt": 2, "run_started_at": _stamp(created + 5400), "updated_at": _stamp(created + 9000)}
            listed += [_job(dice, run, shard, created + 5400, steps, dice.random() < 0.3) for shard in failed]
        given += len(listed)
        yield run, listed


def pull_requests(runs: list[Payload]) -> list[Payload]:
    """The first branch has none, so that one change is known only by its head."""
    own = {"id": 1, "full_name": "bench/large"}
    firsts = {run["head_branch"]: run for run in reversed(runs) if run["event"] == "pull_request"}
    return [
        {
            "number": number,
            "title": run["display_title"],
            "state": "open",
            "user": run["actor"],
            "head": {"ref": branch, "sha": run["head_sha"], "repo": own},
            "base": {"ref": "main", "repo": own},
            "created_at": _stamp(int(time.time()) - DAYS * 86400),
            "updated_at": run["created_at"],
        }
        for branch, run in firsts.items()
        if (number := int(branch.removeprefix("change-")))
    ]


def _stamp(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def _run(number: int, created: int, real_size: bool, workflows: int) -> Payload:
    commit = number // _RUNS_PER_COMMIT
    pushed = commit % 3 == 0
    run = {
        "id": 10**10 + number,
        "path": workflow_path(number % workflows),
        "display_title": f"Change {commit}",
        "run_number": number,
        "run_attempt": 1,
        "event": "push" if pushed else "pull_request",
        "status": "completed",
        "conclusion": "success",
        "head_sha": hashlib.sha1(b"%d" % commit, usedforsecurity=False).hexdigest(),
        "head_branch": "main" if pushed else f"change-{commit // 4}",
        "actor": {"login": "contributor-1"},
        "created_at": _stamp(created),
        "run_started_at": _stamp(created),
        "updated_at": _stamp(created + 5000),
    }
    if real_size:
        links = {f"link_{n}_url": f"https://github.example.com/api/repos/bench/large/link/{n:032}" for n in range(62)}
        run |= {"repository": links, "head_repository": links | {"full_name": "bench/large"}}
    return run


def _job(dice: random.Random, run: Payload, shard: int, created: int, steps: int, fails: bool) -> Payload:
    id_ = run["id"] * 100 + run["run_attempt"] * JOBS_PER_RUN + shard
    checks = [f"{_CHECKS[n % len(_CHECKS)]} {n // len(_CHECKS) + 1}" for n in range(steps - 5)]
    names = ["Set up job", "Run actions/checkout@v4", "Restore cache", "Install", *checks, "Complete job"]
    failing = dice.randrange(3, steps - 1) if fails else steps
    started = clock = created + int(dice.expovariate(1 / 60))
    listed = []
    for position, name in enumerate(names):
        result = "failure" if position == failing else "skipped" if failing < position < steps - 1 else "success"
        seconds = 0 if result == "skipped" else int((5 + position * (5 + shard)) * dice.lognormvariate(0, 0.15))
        times = {"started_at": _stamp(clock), "completed_at": _stamp(clock + seconds)}
        listed.append({"name": name, "status": "completed", "conclusion": result, "number": position + 1, **times})
        clock += seconds
    on_gpu = shard % 3 == 1
    return {
        "id": id_,
        "run_id": run["id"],
        "run_attempt": run["run_attempt"],
        "name": f"test ({shard})",
        "head_sha": run["head_sha"],
        "status": "completed",
        "conclusion": "failure" if fails else "success",
        "labels": [f"{1 + shard % 2}-gpu-h100" if on_gpu else "linux.4xlarge"],
        "runner_name": f"gpu-{shard % 2}-{dice.randrange(20)}" if on_gpu else f"i-{id_:017x}",
        "runner_group_name": "Default",
        "created_at": _stamp(created),
        "started_at": _stamp(started),
        "completed_at": _stamp(clock),
        "html_url": f"https://github.example.com/bench/large/actions/runs/{run['id']}/job/{id_}",
        "steps": listed,
    }
