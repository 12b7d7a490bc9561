"""What to do about each kind of problem, in words."""

from ciboard.metrics.caches.costs import CacheDrop
from ciboard.metrics.caches.reasons import MissReason
from ciboard.metrics.durations.regressions import Regression
from ciboard.metrics.executions.commits import Commits
from ciboard.metrics.failures.health import RedJob
from ciboard.metrics.flakiness.ranking import RankedFlake
from ciboard.metrics.testcases.owners import Owners
from ciboard.metrics.timeouts.advice import TimeoutAdvice
from ciboard.text.names import shorten_all
from ciboard.text.untrusted import one_line

FOR_CLASS: dict[str | None, str] = {
    "gpu_hardware": "Check the GPUs and the driver: nvidia-smi -q, and Xid lines in the kernel's log.",
    "gpu_oom": "Look for processes left on the GPUs by earlier jobs, or lower the job's peak memory.",
    "nccl": "Check the links between the GPUs, and run once with NCCL_DEBUG=INFO to see which rank stalls.",
    "host_oom": "Give the job more memory or shared memory, or fewer parallel workers.",
    "disk_full": "Prune images and workspaces between jobs, or give the runner a larger disk.",
    "network": "Cache or mirror what is downloaded, and retry the download rather than the job.",
    "docker": "Pull from a mirror, signed in, or keep the image on the runners.",
    "runner_lost": "Look in the machines' own logs for preemption, reboots or exhausted memory.",
}
FOR_TIMEOUT = "Open one of the timeouts and see what its last step was doing."
FOR_CACHE = "Add restore-keys, take what changes often out of the key, and save the cache from the default branch."
FOR_CACHE_DROP = "See what changed in its key or paths on {day}, and whether the repository's cache quota is full."
FOR_BUILD = "Build in a job without GPUs, and pass the result on as an artifact or an image."
FOR_SETUP = "Put what these steps install or download into the runner's image, or do it in a job without GPUs."


def limit_title(row: TimeoutAdvice) -> tuple[str, str] | None:
    """The title's words before and after the job's name; None if the job's limit needs no change now."""
    where = f' in "{one_line(row.step)}"' if row.step else ""
    if row.about_step and row.step_limit and row.step_limit.raised_since and row.kind != "hung":
        return None
    if row.kind == "hung":
        return "", f" hangs{where}"
    return ("", f" runs out of time{where}") if row.action or row.step_breach or row.kind == "timed_out" else None


def for_break(row: RedJob, commits: Commits) -> str:
    if row.last_good_commit is None:
        return "Fix or disable it: ciboard has seen no successful run of it on the default branch."
    good, bad = commits[row.last_good_commit], commits[row.first_bad_commit]
    if good == bad:
        return f"It passed and then failed at {bad}, so look for what changed outside the code."
    return f"It last passed at {good} and first failed at {bad}. Compare the two, and fix or revert what broke it."


def for_cache(reason: MissReason | None, drop: CacheDrop | None) -> str:
    """A reason is given as the reason only if it holds for a third of the misses."""
    if reason and 3 * reason.misses >= reason.examined:
        return f"{reason.advice} This holds for {reason.misses} of its last {reason.examined} misses."
    return FOR_CACHE_DROP.format(day=drop.since.date()) if drop else FOR_CACHE


def for_flake(row: RankedFlake) -> str:
    if row.tests:
        return f"Fix or quarantine {' and '.join(shorten_all(row.tests[:2], 120).values())}."
    return FOR_CLASS.get(row.failure_class, "Compare the logs of a failing attempt and of the one that then passed.")


def flaky_test_title(name: str) -> str:
    return f"The test {name} is flaky"


def for_flaky_test(owners: Owners | None) -> str:
    whose = f" CODEOWNERS gives it to {one_line(', '.join(owners.names), 120)}." if owners and owners.names else ""
    return f"Fix or quarantine it.{whose}"


def median_of(row: Regression) -> str:
    return f"The median total of its {row.shards} shards" if row.shards > 1 else "Its median"


def for_slowdown(row: Regression, commits: Commits) -> str:
    if row.commit and row.previous_commit and row.commit != row.previous_commit:
        return f"It was fast at {commits[row.previous_commit]} and slow at {commits[row.commit]}. Compare the two."
    return f"Look at what changed on {row.day} in its dependencies, its image or its data."
