"""The main pages and API tables over ten million jobs in 30 days: their time, and the server's peak memory.

One day is stored and built as usual, and its rollup is copied to the days before. See `benchmarks.copying`.
"""

import argparse
from datetime import date, timedelta
from typing import TYPE_CHECKING

from benchmarks import scratch

if TYPE_CHECKING:
    from benchmarks.asking import Server

_TABLES = ("summary", "durations", "flakiness", "timeouts", "caches")
_PAGES = ("", "durations", "flakiness", "timeouts", "caches")
_COUNTS = ("executions", "successes", "failures", "flakes", "near_misses", "hits", "misses", "logs_read")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=360_000, help="a day")
    parser.add_argument("--days", type=int, default=28)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory-mb", default="512", help="CIBOARD_MEMORY_MB; version 0.1.0 needs 3000")
    scratch.add_arguments(parser)
    scratch.add_checkout_argument(parser)
    arguments = parser.parse_args()
    with scratch.installation(arguments, CIBOARD_MEMORY_MB=arguments.memory_mb):
        from benchmarks.asking import API, PAGES, new_server
        from benchmarks.copying import copy_day
        from benchmarks.loading import one_large_day

        repository, day = one_large_day(arguments.jobs, arguments.steps)
        copy_day(repository, day, arguments.days)
        last = date(1970, 1, 1) + timedelta(day)
        month = f"?since={last - timedelta(28)}&until={last + timedelta(1)}"
        with new_server() as server:
            for kind, paths in (("API tables", [API + t for t in _TABLES]), ("pages", [PAGES + p for p in _PAGES])):
                for path in paths:
                    first, later = server.cost(path + month), server.median_cost(path + month, arguments.repeats)
                    print(f"first {first}, then {later}  {path}", flush=True)
                print(f"Peak memory after the {kind}: {server.peak_megabytes():,.0f} MB")
            for table in _TABLES:
                _require_multiple(server, API + table, month, f"?since={last}&until={last}", arguments.days)
            print(f"Over {server.get(f'{API}summary{month}').json()['executions']:,} executions,", end=" ")
            print(f"each count is {arguments.days} times the real day's, and each median equals it.")


def _require_multiple(server: "Server", path: str, month: str, day: str, days: int) -> None:
    limit = "" if path.endswith("summary") else "&limit=1000"
    whole, one = (server.get(path + period + limit).json() for period in (month, day))
    for row, of_day in zip(whole.get("items", [whole]), one.get("items", [one]), strict=True):
        for name, value in of_day.items():
            is_median = name.endswith("p50_seconds")
            if (is_median or name in _COUNTS) and row[name] != (value if is_median else value * days):
                raise SystemExit(f"{path}: {name} is wrong in {row}, beside the day's {of_day}")


if __name__ == "__main__":
    main()
