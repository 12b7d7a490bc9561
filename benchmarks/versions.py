"""What a benchmark calls, from this version or from the checkout of 0.1.0 that `--checkout` gave."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ingest.models import Repository

IS_RELEASE_1 = find_spec("ciboard.rollups") is None

refresh = import_module("ciboard.metrics.rollups" if IS_RELEASE_1 else "ciboard.rollups.rebuilding").refresh


def store_pulls(repository: Repository, pulls: list[Any]) -> None:
    if not IS_RELEASE_1:
        import_module("ingest.store").store_pulls(repository, pulls)
