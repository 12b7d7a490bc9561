"""Working out a large repository's Fix first and last week's news ahead, since at that size they take seconds."""

from time import monotonic

from django.db.models import F, Q

from ciboard.findings import news, prepared, scheduling
from ciboard.findings.fix_first import packing, ranking
from ciboard.findings.models import Prepared
from ciboard.findings.weekly import week_until
from ciboard.rollups.coverage import coverage, is_backfilling, period_to_compare
from ciboard.rollups.models import SeriesList
from ciboard.rollups.window import Filters, Naming, Window
from ingest.base import clock
from ingest.models import Job, Repository
from ingest.work.claims import Claim
from ingest.work.retries import report

# With fewer in the default period, each request can work them out for itself.
LEAST_JOBS = 20_000
_RENEWED_AFTER = 600
# A repository whose days keep changing rests for so many times as long as the work took.
_REST_FACTOR = 10


def due_repository_ids() -> list[int]:
    return scheduling.due_ids(Prepared, _up_to_date())


def prepare_if_due(repository_id: int) -> None:
    scheduling.work_if_due(Prepared, _up_to_date(), repository_id, _prepare_and_rest)


def prepare_now(repository: Repository) -> None:
    """Waits for no worker's claim. If it fails, each request works the findings out for itself."""
    row, _ = Prepared.objects.get_or_create(repository_id=repository.pk)
    try:
        _prepare(row.repository)
    except Exception as error:
        report(row, error)


def _up_to_date() -> Q:
    """The figures have not changed, and the findings are not getting old."""
    return Q(version=F("repository__serieslist__version"), made_at__gt=clock.now() - _RENEWED_AFTER)


def _prepare_and_rest(claim: Claim[Prepared]) -> float:
    began = monotonic()
    _prepare(claim.row.repository)
    return _REST_FACTOR * (monotonic() - began)


def _prepare(repository: Repository) -> None:
    """Each basis is taken before its findings, so that a change meanwhile leaves them unused."""
    month, row = Window(repository, Filters.last(), Naming.SERIES), Prepared.objects.filter(pk=repository.pk)
    version = SeriesList.objects.filter(pk=repository.pk).values_list("version", flat=True).first() or 0
    made = {"version": version, "made_at": clock.now()}
    jobs = Job.objects.filter(repository=repository, day__gte=month.first_day)
    if is_backfilling(repository) or not jobs[LEAST_JOBS:].exists():
        row.update(**made, ranking_basis="", ranking="", rows=b"", hours=b"", news_basis="", news="")
        return
    basis = prepared.ranking_basis(month)
    entries, rows, hours = packing.pack(ranking.work_out(month))
    row.update(ranking_basis=basis, ranking=entries, rows=rows, hours=hours)

    week = week_until(repository)
    before = period_to_compare(coverage(repository), week)
    basis = prepared.news_basis(week, before)
    row.update(**made, news_basis=basis, news=news.AS_JSON.dump_json(news.work_out(week, before)).decode())
