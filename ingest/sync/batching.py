"""When to ask GraphQL for the annotations, files and counts that have gathered."""

from collections import Counter
from collections.abc import Collection

from ingest.github import graphql
from ingest.models import Kind, Task
from ingest.sync import queue

SIZES = {
    Kind.COUNT: graphql.MOST_NODES,
    Kind.LISTING: graphql.MOST_LISTINGS,
    Kind.BLOB: graphql.MOST_BLOBS,
    Kind.ANNOTATIONS: graphql.MOST_NODES,
}
# A query costs a point however little it asks. So after one that was not full, the next waits for this many other
# requests, while reading jobs turns up more to ask.
_REQUESTS_BETWEEN = 60


class Gathering:
    """For one turn of fetching. These tasks go ahead of their rank, since they take nothing from the quota."""

    def __init__(self) -> None:
        # By repository and kind: how many other requests must go before the next query.
        self._to_wait: Counter[tuple[int | None, Kind]] = Counter()

    def note_requests(self, repository_id: int | None, count: int) -> None:
        for kind in SIZES:
            self._to_wait[repository_id, kind] = max(self._to_wait[repository_id, kind] - count, 0)

    def take(self, repository_id: int | None, kind: Kind, busy: Collection[int], *, more_to_come: bool) -> list[Task]:
        if more_to_come and self._to_wait[repository_id, kind]:
            return []
        tasks = queue.next_batch(repository_id, kind, SIZES[kind], busy)
        if 0 < len(tasks) < SIZES[kind]:
            self._to_wait[repository_id, kind] = _REQUESTS_BETWEEN
        return tasks
