"""A large repository's ranking for the default period, which a task works out ahead since its replays take seconds.

It is used only while all that it rests on is unchanged, so it never disagrees with the figures beside it.
"""

import zlib
from dataclasses import dataclass
from time import monotonic

import numpy as np
from django.db.models import F, Q
from pydantic import TypeAdapter

from ciboard import __version__
from ciboard.findings.fix_first.entries import Fix, Ranked
from ciboard.findings.fix_first.ranking import work_out
from ciboard.findings.flaky_tests import decided_flakes
from ciboard.findings.ids import Topic, finding_id
from ciboard.findings.models import Ranking
from ciboard.metrics.what_if.policies import Policy
from ciboard.rollups.coverage import is_backfilling
from ciboard.rollups.models import SeriesList
from ciboard.rollups.window import Filters, JobName, Naming, Window
from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.models import CacheListing, CodeOwnersFile, Job, Repository
from ingest.store.default_branch import current_workflows
from ingest.work.claims import Claim
from ingest.work.retries import attempt, ready, report

# With fewer in the period, the ranking is quick enough to work out for each request.
LEAST_JOBS = 20_000
# Its weekly rates drift with the clock, and its pools' waits with other repositories' work.
_RENEWED_AFTER, _USED_FOR = 600, HOUR
_CLAIM_SECONDS = 900
# A repository whose days keep changing rests for so many times as long as the work took.
_REST_FACTOR = 10


@dataclass(frozen=True)
class _Entry:
    fix: Fix
    topic: Topic
    policy: Policy | None
    is_promoted: bool
    jobs: list[JobName]


_ENTRIES = TypeAdapter(list[_Entry])


def read(window: Window) -> list[Ranked] | None:
    """None unless one is stored for exactly this window, which names jobs by series. It has prices."""
    if window.filters != Filters.last() or window.repository.hides_money:
        return None
    usable = Ranking.objects.filter(pk=window.repository.pk, made_at__gt=clock.now() - _USED_FOR).exclude(basis="")
    if not usable.exists() or (row := usable.filter(basis=_basis(window)).first()) is None:
        return None
    entries = _ENTRIES.validate_json(row.entries)
    ends = np.cumsum([each.fix.executions for each in entries], dtype=int)
    rows, hours = (np.split(np.frombuffer(data, kind), ends) for data, kind in ((row.rows, "<i4"), (row.hours, "<f8")))
    return [Ranked(**vars(each), rows=rows[at], hours=hours[at]) for at, each in enumerate(entries)]


def due_repository_ids() -> list[int]:
    """Those whose figures have changed, or whose ranking is getting old."""
    unchanged = Q(version=F("repository__serieslist__version"), made_at__gt=clock.now() - _RENEWED_AFTER)
    resting = Ranking.objects.filter(unchanged | ~Q(pk__in=ready(Ranking.objects.all())))
    return list(SeriesList.objects.exclude(pk__in=resting.values("pk")).values_list("pk", flat=True))


def update_if_due(repository_id: int) -> None:
    if repository_id in due_repository_ids():
        Ranking.objects.get_or_create(repository_id=repository_id)
        attempt(Ranking.objects.filter(pk=repository_id), _update_and_rest, claim_seconds=_CLAIM_SECONDS)


def update_now(repository: Repository) -> None:
    """Waits for no worker's claim. If it fails, each request works the ranking out for itself."""
    row, _ = Ranking.objects.defer("entries", "rows", "hours").get_or_create(repository_id=repository.pk)
    try:
        _update(row.repository)
    except Exception as error:
        Ranking.objects.filter(pk=row.pk).update(error=report(row, error))


def _update_and_rest(claim: Claim[Ranking]) -> float:
    began = monotonic()
    _update(claim.row.repository)
    return _REST_FACTOR * (monotonic() - began)


def _update(repository: Repository) -> None:
    window = Window(repository, Filters.last(), Naming.SERIES)
    version = SeriesList.objects.filter(pk=repository.pk).values_list("version", flat=True).first() or 0
    jobs = Job.objects.filter(repository=repository, day__gte=window.first_day)
    is_wanted = jobs[LEAST_JOBS:].exists() and not is_backfilling(repository)
    # Taken first, so that a change during the work leaves the result unused.
    basis, made_at = _basis(window) if is_wanted else "", clock.now()
    found = work_out(window) if is_wanted else []
    entries = [_Entry(each.with_patch(), each.topic, each.policy, each.is_promoted, each.jobs) for each in found]
    Ranking.objects.filter(pk=repository.pk).update(
        version=version,
        made_at=made_at,
        basis=basis,
        entries=_ENTRIES.dump_json(entries).decode(),
        rows=b"".join(each.rows.astype("<i4").tobytes() for each in found),
        hours=b"".join(each.hours.astype("<f8").tobytes() for each in found),
    )


def _basis(window: Window) -> str:
    """A hash of all that a ranking reads of its own repository."""
    repository = window.repository
    return finding_id(
        "ranking",
        [__version__, window.last_day, is_backfilling(repository)],
        [repository.full_name, repository.default_branch, repository.rules_fingerprint],
        # Its `version` counts rebuilt days.
        list(SeriesList.objects.filter(pk=repository.pk).values_list("version", "stamp")),
        current_workflows(repository).version,
        [zlib.crc32(each.content) for each in CodeOwnersFile.objects.filter(pk=repository.pk)],
        list(CacheListing.objects.filter(pk=repository.pk).values_list("read_at", flat=True)),
        [sorted(keys) for keys in decided_flakes(repository)],
        # A request may hold blocks that have been replaced since, whose rows are in other places.
        zlib.crc32(window.executions["id"].tobytes()),
    )
