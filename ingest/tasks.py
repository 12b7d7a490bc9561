"""The two jobs that keep the facts current. Celery's workers and the threads of `up` run the same ones."""

import threading

from ingest.sync import fetcher
from ingest.sync.schedule import schedule

__all__ = ["fetch", "schedule", "stopping"]

# Set when the process is to end, so that a turn of fetching stores what it has and makes way.
stopping = threading.Event()


def fetch() -> bool:
    """Takes a turn at the tasks in the database, unless another process is. Returns whether more is ready."""
    return fetcher.fetch(should_stop=stopping.is_set)
