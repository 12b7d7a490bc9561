"""What a benchmark calls, from this version or from the checkout of 0.1.0 that `--checkout` gave."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ingest.models import Repository

IS_RELEASE_1 = find_spec("ciboard.rollups") is None


def _moved(now: str, in_release_1: str) -> Any:
    return import_module(in_release_1 if IS_RELEASE_1 else now)


bulk = _moved("ingest.store.bulk", "ingest.bulk")
clock = _moved("ingest.base.clock", "ingest.clock")
job_steps = _moved("ingest.models.steps", "ingest.steps")
coverage_of = _moved("ingest.sync.coverage", "ingest.coverage").coverage_of
intern = _moved("ingest.store.names", "ingest.names").intern
refresh = _moved("ciboard.rollups.rebuilding", "ciboard.metrics.rollups").refresh


def store_pulls(repository: Repository, pulls: list[Any]) -> None:
    if not IS_RELEASE_1:
        import_module("ingest.store").store_pulls(repository, pulls)


def end_turn() -> None:
    """As the fetcher does after each half minute, in which it stores 450 runs at most."""
    if not IS_RELEASE_1:
        import_module("ingest.store.planning").renew_statistics()


def prepare_findings(repository: Repository) -> None:
    """As a worker does once the days are built."""
    if not IS_RELEASE_1:
        import_module("ciboard.findings.preparing").prepare_now(repository)
