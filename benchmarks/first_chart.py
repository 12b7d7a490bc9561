"""Seconds from launching `ciboard up` in an empty home to the first chart of GPU jobs' durations."""

import argparse
import sys
import tempfile
import time
from typing import Any

from benchmarks import dashboard, scratch
from benchmarks.standin import History, StandIn

_GOAL_SECONDS = 15
_LONGEST_SECONDS = 120
_TOKEN_QUOTA = 5000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--days", type=int, default=90)
    parser.add_argument("--jobs-per-run", type=int, default=8)
    parser.add_argument("--latency-ms", type=float, default=100)
    parser.set_defaults(home=None, database_url=None)
    arguments = parser.parse_args()
    runs = arguments.runs
    hosted = History(runs, days=arguments.days, commits=runs // 4, jobs_per_run=arguments.jobs_per_run, failing=0.05)
    with (
        StandIn(hosted, arguments.latency_ms, _TOKEN_QUOTA) as github,
        scratch.installation(arguments, **github.variables),
        tempfile.TemporaryDirectory() as empty_home,  # So that making the tables is timed too.
    ):
        began = time.monotonic()
        with dashboard.up(CIBOARD_HOME=empty_home) as board:
            print(f"{time.monotonic() - began:.1f} s: signed in")
            while not (_timed_gpu_jobs(board) and _has_chart(board)):
                if time.monotonic() - began > _LONGEST_SECONDS:
                    sys.exit(f"No chart in {_LONGEST_SECONDS} s:\n{board.output.read_text()}")
                time.sleep(0.25)
            _report("first chart", began, board)
            if (left := began + _GOAL_SECONDS - time.monotonic()) > 0:
                time.sleep(left)
                _report("the chart", began, board)


def _timed_gpu_jobs(board: dashboard.Dashboard) -> list[dict[str, Any]]:
    rows = board.table("durations?gpu=true&limit=1000")["items"]
    return [row for row in rows if row["p50_seconds"] and row["p95_seconds"]]


def _has_chart(board: dashboard.Dashboard) -> bool:
    """Only a chart with something to draw names the library that draws it."""
    return "data-library=" in board.get(f"{dashboard.PAGES}durations?gpu=true").text


def _report(what: str, began: float, board: dashboard.Dashboard) -> None:
    seconds, rows = time.monotonic() - began, _timed_gpu_jobs(board)
    executions = sum(row["executions"] for row in rows)
    print(f"{seconds:.1f} s: {what} rests on {executions:,} executions of {len(rows)} GPU jobs")


if __name__ == "__main__":
    main()
