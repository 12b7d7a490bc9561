"""The work and memory that it takes to bring one new run into the figures of a very large day."""

import argparse
import multiprocessing
import os
import sys
import time
from pathlib import Path

from benchmarks import history, scratch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=360_000)
    parser.add_argument("--steps", type=int, default=10)
    scratch.add_arguments(parser)
    scratch.add_checkout_argument(parser)
    arguments = parser.parse_args()
    with scratch.installation(arguments):
        from benchmarks.loading import one_large_day
        from benchmarks.versions import IS_RELEASE_1
        from ingest.models import Run
        from ingest.store import store

        if checkout := arguments.checkout:  # A new process would import that checkout's `benchmarks`.
            sys.path.remove(str(checkout.resolve()))
        repository, day = one_large_day(arguments.jobs, arguments.steps)
        for label, second in (("A run at the day's end", 80_000), ("A run at its beginning", 0)):
            moment = day * 86400 + second
            made = history.runs_with_jobs(1, arguments.steps, between=(moment, moment), after_run=Run.objects.count())
            for run, jobs in made:
                store(repository, [run], jobs)
            _in_new_process(label, day, checkout)
        if not IS_RELEASE_1:
            _in_new_process("Working out the series, which follows and holds up no figure", None, checkout)


def _in_new_process(label: str, day: int | None, checkout: Path | None) -> None:
    """So that its peak memory is that of this work alone."""
    process = multiprocessing.get_context("spawn").Process(target=_measure, args=(label, day, checkout))
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(f"{label}: failed")


def _measure(label: str, day: int | None, checkout: Path | None) -> None:
    import django

    if checkout:
        sys.path.insert(0, str(checkout.resolve()))
    django.setup()
    from benchmarks.versions import IS_RELEASE_1, refresh
    from ingest.models import DayMark, Repository

    repository = Repository.objects.get()
    began, cpu = time.perf_counter(), time.process_time()
    if IS_RELEASE_1 or day is None:
        refresh(repository)
    else:
        from ciboard.rollups.rebuilding import rebuild_if_due

        DayMark.objects.update(retry_at=0)
        rebuild_if_due(repository.pk, day)
    seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    assert all(mark.version == mark.built_version for mark in DayMark.objects.all() if mark.day == day)
    print(f"{label}: {seconds:.1f} s, {cpu:.1f} s of CPU, peak memory {scratch.peak_megabytes(os.getpid()):.0f} MB")


if __name__ == "__main__":
    main()
