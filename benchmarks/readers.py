"""Readers who ask for pages and API tables without a pause, while `ciboard up` backfills unpaced."""

import argparse
import itertools
import random
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import requests

from benchmarks import dashboard, scratch
from benchmarks.standin import History, StandIn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readers", type=int, default=20)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--runs", type=int, default=20_000, help="enough for the sync to outlast the readers")
    parser.add_argument("--jobs-per-run", type=int, default=8)
    parser.add_argument("--latency-ms", type=float, default=100)
    parser.add_argument("--database-url", help="an empty Postgres database made for this; default: SQLite")
    parser.set_defaults(home=None)
    arguments = parser.parse_args()
    runs = arguments.runs
    hosted = History(runs, days=90, commits=runs // 4, jobs_per_run=arguments.jobs_per_run, failing=0.05)
    with (
        StandIn(hosted, arguments.latency_ms) as github,
        scratch.installation(arguments, **github.variables, CIBOARD_REQUESTS_PER_MINUTE="0"),
        dashboard.up() as board,
        ThreadPoolExecutor(arguments.readers) as pool,
    ):
        before = _first_executions(board)
        paths, deadline = _paths(board), time.monotonic() + arguments.seconds
        readers = [pool.submit(_read, board, paths, deadline, seed) for seed in range(arguments.readers)]
        answers = [answer for reader in readers for answer in reader.result()]
        after, output = board.table("summary"), board.output.read_text()

    errors = Counter(error for _, error in answers if error)
    locked, logged = output.count("database is locked"), len(re.findall(r" (?:ERROR|CRITICAL) ", output))
    median, p95 = np.percentile([1000 * seconds for seconds, _ in answers], [50, 95])
    print(f"{arguments.readers} readers made {len(answers):,} requests to {len(paths)} pages and tables", end=": ")
    print(f"median {median:,.0f} ms, p95 {p95:,.0f} ms")
    print(f"Meanwhile the sync went from {before:,} executions to {after['executions']:,} in the last 30 days")
    print(f'{errors.total()} requests failed; the server logged {logged} errors and {locked} "database is locked"')
    if errors or locked or logged:
        sys.exit("\n".join([output[-5000:], *(f"{count} times: {error}" for error, count in errors.most_common())]))
    if after["executions"] == before or after["coverage"]["state"] != "backfilling":
        sys.exit("The sync stalled, or ended before the readers did. For the latter, give more --runs.")


def _first_executions(board: dashboard.Dashboard) -> int:
    """Waits for some, since empty pages read next to nothing."""
    deadline = time.monotonic() + dashboard.PATIENCE
    while not (executions := int(board.table("summary")["executions"])):
        if time.monotonic() > deadline:
            sys.exit(f"Nothing was synced:\n{board.output.read_text()}")
        time.sleep(0.25)
    return executions


def _paths(board: dashboard.Dashboard) -> list[str]:
    """The pages that the overview links to, and the tables, that need no parameter."""
    from ciboard.api.routes import ROUTES

    pages = set(re.findall(rf'href="({dashboard.PAGES}[a-z]*)"', board.get(dashboard.PAGES).text))
    tables = [each.path for routes in ROUTES.values() for each in routes if "{" not in each.path and not each.options]
    return ["/", *sorted(pages), *(dashboard.API + table for table in ["executions", *tables])]


def _read(board: dashboard.Dashboard, paths: list[str], deadline: float, seed: int) -> list[tuple[float, str]]:
    """Each request's seconds, and its error if it had one."""
    answers = []
    with requests.Session() as browser:
        browser.cookies.update(board.browser.cookies)
        for path in itertools.cycle(random.Random(seed).sample(paths, len(paths))):
            if (began := time.monotonic()) > deadline:
                break
            try:
                # A redirect to the sign-in page must not pass for an answer.
                status = browser.get(board.url + path, timeout=dashboard.PATIENCE, allow_redirects=False).status_code
                error = "" if status == 200 else f"{status} for {path}"
            except requests.RequestException as failure:
                error = f"{type(failure).__name__} for {path}"
            answers.append((time.monotonic() - began, error))
    return answers


if __name__ == "__main__":
    main()
