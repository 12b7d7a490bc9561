"""The durations and flakiness answers beside plain, indexed SQL over one row per job and per step, in Postgres."""

import argparse
import json
import math
import statistics
import sys
import time
from datetime import timedelta
from functools import cache
from typing import Any

from benchmarks import scratch

_TABLES = """
CREATE TABLE raw_jobs (id bigint, run_id bigint, attempt int, workflow text, job text, event text, branch text,
    sha text, gpus int, conclusion text, created_at bigint, started_at bigint, completed_at bigint);
CREATE TABLE raw_steps (job_id bigint, workflow text, job text, job_started_at bigint, number int, step text,
    conclusion text);
"""
_INDEXES = """
ALTER TABLE raw_jobs ADD PRIMARY KEY (id);
CREATE INDEX ON raw_jobs (started_at);
CREATE INDEX ON raw_jobs (workflow, job, sha);
CREATE INDEX ON raw_steps (job_id, step);
CREATE INDEX ON raw_steps (job_started_at);
CREATE INDEX ON raw_steps (job_started_at) WHERE conclusion = 'failure';
"""
_DURATIONS = """
SELECT workflow, job, count(*), count(*) FILTER (WHERE conclusion = 'success'),
    percentile_cont(0.5) WITHIN GROUP (ORDER BY completed_at - started_at) FILTER (WHERE conclusion = 'success'),
    percentile_cont(0.95) WITHIN GROUP (ORDER BY completed_at - started_at) FILTER (WHERE conclusion = 'success'),
    percentile_cont(0.5) WITHIN GROUP (ORDER BY greatest(started_at - created_at, 0)),
    sum((completed_at - started_at) * gpus)::float / 3600
FROM raw_jobs WHERE started_at >= %(since)s GROUP BY workflow, job
"""
_FLAKINESS = """
WITH first_failures AS (
    SELECT DISTINCT ON (job_id) job_id, step FROM raw_steps
    WHERE conclusion = 'failure' AND job_started_at >= %(since)s ORDER BY job_id, number
), failures AS (
    SELECT failed.workflow, failed.job, step, count(*) AS failures, count(*) FILTER (WHERE EXISTS (
        SELECT FROM raw_jobs later JOIN raw_steps passed ON passed.job_id = later.id
        WHERE (later.workflow, later.job, later.sha) = (failed.workflow, failed.job, failed.sha)
            AND passed.step = first_failures.step AND passed.conclusion = 'success'
            AND CASE WHEN later.run_id = failed.run_id THEN later.attempt > failed.attempt
                ELSE (later.event, later.branch) = (failed.event, failed.branch)
                    AND failed.event IN ('push', 'merge_group', 'schedule')
                    AND later.started_at - failed.started_at BETWEEN 1 AND 7 * 86400 END
    )) AS flakes
    FROM first_failures JOIN raw_jobs failed ON failed.id = job_id GROUP BY 1, 2, 3
), passes AS (
    SELECT workflow, job, step, count(*) AS passes FROM raw_steps
    WHERE conclusion = 'success' AND job_started_at >= %(since)s GROUP BY 1, 2, 3
)
SELECT workflow, job, step, failures + coalesce(passes, 0), failures, flakes
FROM failures LEFT JOIN passes USING (workflow, job, step)
"""
_FIELDS = {
    "durations": "workflow job executions successes p50_seconds p95_seconds wait_p50_seconds gpu_hours",
    "flakiness": "workflow job step executions failures flakes",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--days", type=int, default=30, help="of the window")
    parser.add_argument("--repeats", type=int, default=3)
    scratch.add_arguments(parser)
    scratch.add_checkout_argument(parser)
    arguments = parser.parse_args()
    if not arguments.database_url:
        parser.error("--database-url is needed: the comparison is with Postgres")
    with scratch.installation(arguments):
        from django.db import connection

        from benchmarks.loading import large_repository

        large_repository(arguments.jobs, arguments.steps)
        if "raw_jobs" not in connection.introspection.table_names():
            _export_raw_rows()
        _compare("durations", _DURATIONS, arguments.days, arguments.repeats)
        _compare("flakiness", _FLAKINESS, arguments.days, arguments.repeats)


def _compare(table: str, sql: str, days: int, repeats: int) -> None:
    """ciboard is timed over HTTP for its first page, for which it works out every row. Each repeat has a new server."""
    from django.db import connection

    from benchmarks.asking import API, new_server
    from benchmarks.versions import clock

    since, cursor, times = clock.today() - timedelta(days - 1), connection.cursor(), []
    cursor.execute("SET work_mem = '256MB'")  # The default would make the baseline sort on disk.
    path = f"{API}{table}?since={since}&until={clock.today()}"
    for repeat in range(repeats):
        began = time.perf_counter()
        cursor.execute(sql, {"since": clock.day_number(since) * clock.DAY})
        expected, by_sql = cursor.fetchall(), time.perf_counter() - began
        with new_server() as server:
            times.append((by_sql, server.cost(path).seconds, server.cost(path).seconds))
            if not repeat:
                rows = server.all_items(f"{path}&limit=1000")
                _require_equal([tuple(row[name] for name in _FIELDS[table].split()) for row in rows], expected)
    theirs, first, second = (1000 * statistics.median(each) for each in zip(*times, strict=True))
    print(
        f"{table}, {len(expected):,} equal rows: SQL {theirs:,.0f} ms; ciboard after a restart {first:,.0f} ms, "
        f"{theirs / first:.1f} times as fast; then {second:,.0f} ms, {theirs / second:.1f} times"
    )


def _export_raw_rows() -> None:
    from django.db import connection, transaction

    from benchmarks.versions import bulk, job_steps
    from ingest.models import Job, Name, Run

    names = dict(Name.objects.values_list("id", "text"))
    runs = {run.github_id: run for run in Run.objects.all()}
    step_name, words = cache(job_steps.without_ref), {int(each): each.name.lower() for each in job_steps.StepState}
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(_TABLES)
        for ids in bulk.batches(Job.objects.order_by("id").values_list("id", flat=True), 20_000):
            jobs, steps = [], []
            for job in Job.objects.filter(id__range=(ids[0], ids[-1])):
                run, label = runs[job.run_id], json.loads(names[job.labels_id])[0]
                key = names[run.workflow_id], names[job.name_id]
                code, times = (run.event, run.branch, run.commit), (job.created_at, job.started_at, job.completed_at)
                gpus = int(label[0]) if "gpu" in label else 0
                jobs.append((job.github_id, job.run_id, job.attempt, *key, *code, gpus, job.conclusion, *times))
                steps += [
                    (job.github_id, *key, job.started_at, number, step_name(names[name]), words[state])
                    for name, number, state, _, _ in job_steps.unpack_steps(job.steps).tolist()
                ]
            for table, rows in (("raw_jobs", jobs), ("raw_steps", steps)):
                with cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
        cursor.execute(_INDEXES)
    connection.cursor().execute("VACUUM ANALYZE")


def _require_equal(found: list[tuple[Any, ...]], expected: list[tuple[Any, ...]]) -> None:
    for ours, theirs in zip(sorted(found), sorted(expected), strict=True):
        pairs = zip(ours, theirs, strict=True)
        if not all(a == b or (isinstance(a, float) and math.isclose(a, b, abs_tol=1e-3)) for a, b in pairs):
            sys.exit(f"The answers differ: {ours} against {theirs}")


if __name__ == "__main__":
    main()
