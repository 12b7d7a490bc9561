"""Jobs stored and rolled up per second by one process, its peak memory, and the disk that a job takes."""

import argparse
import itertools
import json
import resource
import sys
import time

from benchmarks import history, scratch

# As the fetcher does, which stores what its eight requests brought.
_RUNS_PER_WRITE = 8
_RUNS_PER_TURN = 56 * _RUNS_PER_WRITE  # half a minute at the default pace


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--steps", type=int, default=15)
    scratch.add_arguments(parser)
    scratch.add_checkout_argument(parser)
    arguments = parser.parse_args()
    with scratch.installation(arguments):
        _measure(arguments.jobs, arguments.steps)


def _measure(jobs: int, steps: int) -> None:
    from benchmarks.versions import end_turn, refresh
    from ingest.models import Job, Repository
    from ingest.store import store

    empty = _database_bytes()
    repository = Repository.objects.create(host="benchmark", github_id=1, full_name="bench/large")
    made, storing = history.runs_with_jobs(jobs, steps, real_size=True), 0.0
    cpu = -_server_cpu_seconds()
    while page := list(itertools.islice(made, _RUNS_PER_WRITE)):
        bodies = json.dumps([run for run, _ in page]), json.dumps([job for _, listed in page for job in listed])
        began, cpu = time.perf_counter(), cpu - time.process_time()
        store(repository, runs=json.loads(bodies[0]))
        store(repository, jobs=json.loads(bodies[1]))
        if page[-1][0]["run_number"] % _RUNS_PER_TURN == 0:
            end_turn()
        storing, cpu = storing + time.perf_counter() - began, cpu + time.process_time()
    began, cpu = time.perf_counter(), cpu - time.process_time()
    refresh(repository)
    rolling, cpu = time.perf_counter() - began, cpu + time.process_time() + _server_cpu_seconds()

    stored = Job.objects.count()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{stored:,} jobs of {steps} steps: {storing:.1f} s to decode and store, {rolling:.1f} s to roll up")
    print(f"{stored / (storing + rolling):,.0f} jobs a second; peak memory {peak / 1e6:.0f} MB")
    print(f"{stored / cpu:,.0f} jobs a second of CPU time, with that of a Postgres on this machine")
    print(f"{(_database_bytes() - empty) / stored:,.0f} bytes of disk a job, indexes and rollups included")


def _server_cpu_seconds() -> float:
    from django.db import connection

    if connection.vendor == "sqlite" or connection.settings_dict["HOST"] not in ("127.0.0.1", "localhost"):
        return 0
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return scratch.cpu_seconds(cursor.fetchone()[0])


def _database_bytes() -> int:
    from django.db import connection

    on_sqlite = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    with connection.cursor() as cursor:
        cursor.execute(on_sqlite if connection.vendor == "sqlite" else "SELECT pg_database_size(current_database())")
        return int(cursor.fetchone()[0])


if __name__ == "__main__":
    main()
