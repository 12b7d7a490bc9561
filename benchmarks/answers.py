"""How long each page and API table takes over HTTP, with and without filters, and how many queries it makes."""

import argparse
import json
import re
from pathlib import Path

import numpy as np

from benchmarks import scratch

# Days, and the most milliseconds that the goal allows.
_GOALS = {30: 250, 90: 1000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--days", type=int, choices=list(_GOALS), default=30, help="of the window")
    parser.add_argument("--repeats", type=int, default=4, help="of each of the five filters")
    parser.add_argument("--only", default="", help="a pattern for the routes to measure")
    parser.add_argument("--replays", action="store_true", help="measure those too")
    parser.add_argument("--save", type=Path, help="a file for the figures, for --against")
    parser.add_argument("--against", type=Path, help="the saved figures of a smaller run, to show the growth")
    scratch.add_arguments(parser)
    scratch.add_checkout_argument(parser)
    arguments = parser.parse_args()
    with scratch.installation(arguments):
        figures = _measure(arguments)
    if arguments.save:
        arguments.save.write_text(json.dumps(figures))
    goal, times = _GOALS[arguments.days], {route: each["ms"] for route, each in figures.items()}
    missed = {route: round(ms) for route, ms in times.items() if ms >= goal}
    print(f"Median {np.median(list(times.values())):.0f} ms, slowest {max(times.values()):.0f} ms;", end=" ")
    print(f"{len(times) - len(missed)} of {len(times)} under {goal} ms. Over: {missed or 'none'}")
    if arguments.against:
        _print_growth(json.loads(arguments.against.read_text()), figures)


def _measure(arguments: argparse.Namespace) -> dict[str, dict[str, float]]:
    from benchmarks.asking import new_server
    from benchmarks.loading import large_repository
    from benchmarks.routes import REPLAYS, all_routes
    from benchmarks.versions import prepare_findings

    prepare_findings(large_repository(arguments.jobs, arguments.steps))
    figures = {}
    with new_server() as server:
        print(f"{'p95, ms':>8} {'of CPU':>8} {'no filter':>10}")
        for route in all_routes(lambda path: server.get(path).json()):
            if not re.search(arguments.only, route.name) or (re.search(REPLAYS, route.name) and not arguments.replays):
                continue
            addresses = route.addresses(arguments.days)
            server.get(addresses[0])
            costs = [server.cost(address) for address in addresses * arguments.repeats]
            ms, cpu_ms = 1000 * np.percentile(costs, 95, axis=0)
            unfiltered_ms = 1000 * np.percentile([each.seconds for each in costs[:: len(addresses)]], 95)
            print(f"{ms:8.0f} {cpu_ms:8.0f} {unfiltered_ms:10.0f}  {route.name}", flush=True)
            queries = _count_queries(addresses[0]) if arguments.save or arguments.against else 0
            figures[route.name] = {"ms": float(ms), "queries": queries}
        print(f"Peak memory: {server.peak_megabytes():,.0f} MB")
    return figures


def _count_queries(address: str) -> int:
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    from ciboard.access.models import User

    client = Client(headers={"Host": "localhost"})
    client.force_login(User.objects.earliest("id"))
    client.get(address)
    with CaptureQueriesContext(connection) as queries:
        client.get(address)
    return len(queries)


def _print_growth(smaller: dict[str, dict[str, float]], larger: dict[str, dict[str, float]]) -> None:
    growth = {route: each["ms"] / smaller[route]["ms"] for route, each in larger.items()}
    steep = {route: round(times, 1) for route, times in growth.items() if times > 5}
    more = {route: (smaller[route]["queries"], each["queries"]) for route, each in larger.items()}
    print(f"Growth in time: median {np.median(list(growth.values())):.1f}, most {max(growth.values()):.1f}.", end=" ")
    print(f"Over 5 times: {steep or 'none'}")
    print(f"More queries: { {route: both for route, both in more.items() if both[1] > both[0]} or 'none' }")


if __name__ == "__main__":
    main()
