"""The billed requests of a first sync, and how well its progress foretold them."""

import argparse
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks import scratch
from benchmarks.standin import NAME, History, StandIn
from tests.support.github import TOKEN

_EVERY = 2.0
_SHARES = (0.1, 0.2, 0.33, 0.5, 0.75, 0.9)


class Moment(NamedTuple):
    at: float
    billed: int
    requests_left: int
    bar: float
    finish: float | None
    jobs: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="of a stand-in on loopback with a quota that lasts the sync; default: the tests'")
    parser.add_argument("--repository", default=NAME)
    parser.add_argument("--since", help="as for `sync`")
    parser.add_argument("--runs", type=int, default=3000, help="in the tests' stand-in")
    parser.add_argument("--per-minute", default="860", help="0 is quicker, but then no finish is foretold")
    scratch.add_arguments(parser)
    scratch.add_checkout_argument(parser)
    arguments = parser.parse_args()
    pace = {"CIBOARD_REQUESTS_PER_MINUTE": arguments.per_minute}
    with _stand_in(arguments) as url, scratch.installation(arguments, GITHUB_API_URL=url, GITHUB_TOKEN=TOKEN, **pace):
        words = ["sync", arguments.repository, *(["--since", arguments.since] if arguments.since else [])]
        with subprocess.Popen([*scratch.MANAGE, *words], stdout=subprocess.DEVNULL) as sync:
            moments = list(_watch(sync))
        if sync.returncode:
            sys.exit(f"The sync exited with {sync.returncode}.")
        _report(moments)


@contextmanager
def _stand_in(arguments: argparse.Namespace) -> Iterator[str]:
    if arguments.url:
        yield arguments.url
        return
    hosted = History(arguments.runs, days=30, commits=arguments.runs // 4, jobs_per_run=8, failing=0.05)
    with StandIn(hosted, latency_ms=0) as github:
        yield github.url


def _watch(sync: "subprocess.Popen[bytes]") -> Iterator[Moment]:
    """What was billed is read from the quota that GitHub's last answer gave."""
    from benchmarks.versions import coverage_of
    from ciboard.management.watching import progress
    from ingest.models import Budget, Job, Repository

    is_over = False
    while not is_over:
        time.sleep(_EVERY)
        is_over = sync.poll() is not None
        for quota in Budget.objects.exclude(limit=None):
            repository = Repository.objects.get()
            known, (_, done, total) = coverage_of(repository), progress([repository])
            finish = known.expected_finish.timestamp() if known.expected_finish else None
            billed = (quota.limit or 0) - (quota.remaining or 0)
            yield Moment(time.time(), billed, known.requests_left, done / (total or 1), finish, Job.objects.count())


def _report(moments: list[Moment]) -> None:
    from ingest.models import Run

    billed, jobs, runs = moments[-1].billed, moments[-1].jobs, Run.objects.count()
    ended = next(each.at for each in moments if each.billed == billed)
    print(f"{billed:,} billed requests for {runs:,} runs: {billed / runs:.2f} a run, in {ended - moments[0].at:.0f} s")
    print(f"{'made':>6} {'bar':>6} {'jobs in':>8} {'left':>8} {'foretold':>9} {'seconds left':>13} {'foretold':>9}")
    for share in _SHARES:
        now = next(each for each in moments if each.billed >= share * billed)
        foretold = f"{now.finish - now.at:,.0f}" if now.finish else "none"
        print(
            f"{now.billed / billed:6.0%} {now.bar:6.0%} {now.jobs / jobs:8.0%} {billed - now.billed:8,} "
            f"{now.requests_left:9,} {ended - now.at:13,.0f} {foretold:>9}"
        )
    judged = [each for each in moments if _SHARES[0] <= each.billed / billed <= _SHARES[-1]]
    errors = [each.requests_left / (billed - each.billed) - 1 for each in judged]
    print(f"From 10% to 90%, the requests left were foretold {min(errors):+.0%} to {max(errors):+.0%} off.")
    if errors := [(each.finish - each.at) / (ended - each.at) - 1 for each in judged if each.finish]:
        print(f"The time left, at {len(errors)} of {len(judged)} moments: {min(errors):+.0%} to {max(errors):+.0%}.")


if __name__ == "__main__":
    main()
