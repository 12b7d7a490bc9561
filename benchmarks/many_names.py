"""One row of `durations/steps` over 20,000 job names: its time, and the server's memory with many callers at once."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import history, scratch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--names", type=int, default=20_000)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--callers", type=int, default=30)
    parser.add_argument("--tables", nargs="+", default=["durations/steps"], help="of the API, each on a new server")
    scratch.add_arguments(parser)
    scratch.add_checkout_argument(parser)
    arguments = parser.parse_args()
    with scratch.installation(arguments):
        from benchmarks.asking import API, new_server
        from benchmarks.loading import large_repository

        lately = int(time.time()) - 4 * 3600
        workflows = arguments.names // history.JOBS_PER_RUN
        large_repository(arguments.jobs, arguments.steps, workflows, between=(lately - 25 * 86400, lately))
        for table in arguments.tables:
            with new_server() as server, ThreadPoolExecutor(arguments.callers) as callers:
                path, idle = f"{API}{table}?limit=1", server.peak_megabytes()
                print(f"{table}: first {server.cost(path)}, then {server.median_cost(path, 5)}")
                alone, began = server.peak_megabytes(), time.perf_counter()
                list(callers.map(server.get, [path] * arguments.callers))
                print(
                    f"  Peak memory: {idle:,.0f} MB before, {alone:,.0f} MB with one caller, "
                    f"{server.peak_megabytes():,.0f} MB with {arguments.callers}, "
                    f"who took {time.perf_counter() - began:.1f} s"
                )


if __name__ == "__main__":
    main()
