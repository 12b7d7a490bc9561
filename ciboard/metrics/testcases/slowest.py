"""The slowest tests, from the times that pytest prints with `--durations`."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

import numpy as np

from ciboard.metrics.testcases.owners import Owners, owners_of
from ciboard.rollups.codes import Outcome
from ciboard.rollups.window import Window
from ciboard.stats.tallies import rows_by_group
from ingest.logs import LogFindings
from ingest.models import Job
from ingest.store import bulk

LOGS_OF_A_JOB = 10
MOST_JOBS = 200


@dataclass(frozen=True)
class SlowTest:
    """One `phase` of a test (`call`, `setup` or `teardown`), in the one of its `jobs` where it is slowest.

    The times are from the `logs` that list it, among that job's newest 10. `share_of_job` is the median's share of
    those executions' median. `execution_id` is the newest of them.
    """

    test: str
    phase: str
    workflow: str
    job: str
    jobs: int
    logs: int
    p50_seconds: float
    max_seconds: float
    share_of_job: float | None
    execution_id: int
    owners: Owners | None


def slow_tests(window: Window) -> list[SlowTest]:
    """Slowest first. It looks at the 200 jobs that took most time."""
    executions = _newest_logs(window)
    logs = Job.objects.filter(repository=window.repository, github_id__in=bulk.among(executions))
    times: dict[tuple[str, str], dict[int, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    for id_, log in logs.filter(log__has_key="slow_tests").values_list("github_id", "log"):
        for each in LogFindings.from_json(log or {}).slow_tests:
            times[each.test, each.phase][executions[id_][0]][id_] = each.seconds
    jobs = window.job_names(job for by_job in times.values() for job in by_job)
    owners = owners_of(window.repository, (test for test, _ in times))
    rows = []
    for (test, phase), by_job in times.items():
        usual, job = max((median(seconds.values()), job) for job, seconds in by_job.items())
        seconds = by_job[job]
        whole = median(executions[id_][1] for id_ in seconds)
        share = round(min(usual / whole, 1), 4) if whole > 0 else None
        figures = len(by_job), len(seconds), round(usual, 2), max(seconds.values()), share, max(seconds)
        rows.append(SlowTest(test, phase, jobs[job].workflow, jobs[job].job, *figures, owners[test]))
    return sorted(rows, key=lambda row: (-row.p50_seconds, row.test, row.phase))


def _newest_logs(window: Window) -> dict[int, tuple[int, int]]:
    """The job and duration of each execution, by its id. A cancelled one never came to print its times."""
    table = window.executions
    jobs = table.groups("job")
    read = rows_by_group(jobs, table["log_read"] & np.isin(table["outcome"], (Outcome.SUCCESS, Outcome.FAILURE)))
    longest = np.argsort(jobs.sum(table["duration"].clip(0)), kind="stable")[::-1]
    chosen = [read[at][-LOGS_OF_A_JOB:] for at in longest if len(read[at])][:MOST_JOBS]
    rows = np.concatenate([np.empty(0, int), *chosen])
    ids, job, seconds = (table[column][rows].tolist() for column in ("id", "job", "duration"))
    return dict(zip(ids, zip(job, seconds, strict=True), strict=True))
