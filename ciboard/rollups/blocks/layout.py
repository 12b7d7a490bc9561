"""The tables and columns of a day's block.

Columns of type NAME hold the id of an `ingest.models.Name`, 0 for none. Times are seconds since 1970. Seconds and bytes
that are not known are `codes.UNKNOWN`; minutes and prices that are not known are NaN.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Raise this when a column or the judging changes: every stored block is then rebuilt, and served as it is meanwhile.
# So a column that an old block would get wrong needs a new name, and codes are only ever added at the end.
LAYOUT = 5

Column = NDArray[Any]
Columns = Mapping[str, Column]
Block = Mapping[str, Columns]
Kinds = dict[str, dict[str, str]]  # by table and column

NAME, TIME, SECONDS, FLAG, CODE = "<u4", "<u4", "<i4", "?", "u1"

# The `sample_rank` of an execution whose log neither counts for cache rates nor is waited for.
NEVER_SAMPLED = 2**31 + 1

_OF_RUN = {
    "run_id": "<i8",
    "run_created": TIME,
    "workflow": NAME,
    "event": NAME,
    "branch": NAME,  # 0 for a fork's
    "head": NAME,  # the fork, if any, and the branch: what ties runs together where no pull request is known
    "pull_request": "<u4",  # its number; 0 where there is none, or it is unknown
    "commit": NAME,
    "on_default_branch": FLAG,  # a push, schedule or manual run of it
}
_OF_JOB = _OF_RUN | {
    "id": "<i8",
    "start": TIME,  # lacking a start, its creation
    "job": NAME,  # its parent is the workflow
    "pool": NAME,
    "gpus": "<u2",  # 0 unless a GPU job; 1 where the count is assumed
}

# Rates rest on the rows that are not `unsampled`, and a `Window` shows no others. Which those are depends on the whole
# day (see `merging`), so all are kept.
_OF_LOG = _OF_JOB | {"tool": NAME, "sample_rank": "<u4", "unsampled": FLAG}

# Jobs are in order of start, and runs of creation.
TABLES: Kinds = {
    "executions": _OF_JOB
    | {
        "attempt": "<u2",
        "duration": SECONDS,
        "wait": SECONDS,
        "outcome": CODE,  # an Outcome
        "labels": NAME,  # the pool less its group, which is all that a job has while it waits
        "self_hosted": FLAG,  # so other repositories of the owner may share its pool
        "runner": NAME,
        "definition": NAME,  # its file and key, which matrix legs share; 0 where unknown
        "gpu_model": NAME,
        "gpus_assumed": FLAG,
        "price": "<f4",  # per hour of the runner
        "limit": "<f4",  # minutes
        "limit_source": CODE,  # a LimitSource
        "breach": FLAG,
        "step_breach": FLAG,
        "step_limit": "<f4",  # the minutes that a step breached
        "inferred": FLAG,  # a timeout told by its length alone
        "near_miss": FLAG,
        "silent": SECONDS,  # how long it had printed nothing when it was ended
        "failed_step": NAME,  # the first to fail; its parent is the job
        "failure_class": CODE,  # an index into CLASS_NAMES
        "signature": NAME,
        "red": FLAG,  # failed, timed out, or was cancelled after a step had failed
        "latest": FLAG,  # no later attempt of the run executed this job
        "mirror": FLAG,  # a summary job that failed only because another had
        "flake": FLAG,
        "flake_known_at": TIME,  # when the pass that made it one ended
        "flake_passed_id": "<i8",
        "passed_in_other_run": FLAG,  # of the same pull request commit, which makes a flake only suspected
        "retried_at": TIME,  # when the job's next attempt ended, if it passed or was red; else 0
        "retry_passed": FLAG,
        "setup_seconds": SECONDS,
        "build_seconds": SECONDS,
        "steps_timed": FLAG,  # one of its steps has a start and an end
        "annotated": FLAG,  # it has annotations, which would tell of a timeout or a newer run
        "log_read": FLAG,
        "sampled": FLAG,  # its log is in the fair sample on which cache rates rest
        "sample_rank": "<u4",  # its place in the order in which caches' logs are read; 0 if the job has no cache
        "log_awaited": FLAG,  # the job has a cache, and this log is unread
        "cache_missed": FLAG,  # a restore missed or failed
        "step_count": "<u2",  # its rows in `steps`
    },
    # Of each execution in turn.
    "steps": {"step": NAME, "seconds": SECONDS, "result": CODE},
    # Those in logs, and the jobs that a rule says are caches.
    "restores": _OF_LOG
    | {
        "step": NAME,
        "result": CODE,  # a RestoreResult
        "size": "<i8",
        "prefix_match": FLAG,  # its keys change with every commit by design
        "passed_seconds": SECONDS,  # the job's duration, where it passed
    },
    "counters": _OF_LOG | {"hits": "<i8", "misses": "<i8"},
    "failed_tests": _OF_JOB | {"step": NAME, "test": NAME, "flake": FLAG},
    # Jobs that ended without getting a runner. Their `pool` lacks the group.
    "unstarted": _OF_JOB | {"waited": SECONDS},
    # By the day of their creation. The flags are of the newest attempt.
    "runs": _OF_RUN | {"attempts": "<u2", "finished": FLAG, "passed": FLAG, "cancelled": FLAG},
    # Each run that has a row in any table, and a hash of the facts from which it was judged.
    "digests": {"run_id": "<i8", "digest": "<i8"},
}


def columns_from_rows(table: str, rows: Sequence[Mapping[str, Any]]) -> dict[str, Column]:
    return {name: np.array([row[name] for row in rows], kind) for name, kind in TABLES[table].items()}
