"""The hourly review of what has become of each finding that Fix first has listed."""

from datetime import date, timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from ciboard.findings import scheduling
from ciboard.findings.fix_first import ranked
from ciboard.findings.fixed.measuring import DAYS_COUNTED, find_stops
from ciboard.findings.models import FindingState, Respite, Review
from ciboard.findings.remembering import remember_listed, without_money
from ciboard.rollups.coverage import is_backfilling, is_being_built
from ciboard.rollups.models import SeriesList
from ciboard.rollups.window import DEFAULT_DAYS, Filters, Naming, Window
from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.models import Repository
from ingest.work.claims import Claim

# The days for which a fix is credited, with two months before them to compare with.
DAYS_FOLLOWED = DAYS_COUNTED + 2 * DEFAULT_DAYS
_MOST_REMEMBERED = 50
_WHILE_INCOMPLETE_SECONDS = 60


def due_repository_ids() -> list[int]:
    return scheduling.due_ids(Review, _up_to_date())


def review_if_due(repository_id: int) -> None:
    scheduling.work_if_due(Review, _up_to_date(), repository_id, _review_claimed)


def review(repository: Repository, last_review: date | None = None) -> None:
    """The weeks since the last review are looked at too, so a problem that came and went meanwhile is not missed."""
    today = clock.today()
    window = Window(repository, Filters.last(DAYS_FOLLOWED), Naming.SERIES)
    if not len(window.executions):
        return
    first = max(clock.to_date(int(window.executions["start"][0]) // clock.DAY), last_review or date.min)
    for days_ago in reversed(range(0, max((today - first).days, 1), 7)):
        period = Filters.last(until=today - timedelta(days_ago))
        for each in ranked(without_money(repository, period))[:_MOST_REMEMBERED]:
            remember_listed(repository, each, period.until)
    followed = FindingState.objects.filter(repository=repository, last_listed_on__gte=window.filters.since).in_bulk()
    for pk, found in find_stops(window, list(followed.values())).items():
        _replace(followed[pk], found, last_review)


def _up_to_date() -> Q:
    """Neither the figures nor the day have changed."""
    return Q(day=clock.today(), version=F("repository__serieslist__built_version"))


def _review_claimed(claim: Claim[Review]) -> float:
    repository = claim.row.repository
    if is_backfilling(repository) or is_being_built(Window(repository, Filters.last(DAYS_FOLLOWED))):
        return _WHILE_INCOMPLETE_SECONDS
    version, today = SeriesList.objects.values_list("built_version", flat=True).get(pk=repository.pk), clock.today()
    review(repository, claim.row.day)
    claim.renew(version=version, day=today)
    return HOUR


@transaction.atomic
def _replace(finding: FindingState, found: list[Respite], last_review: date | None) -> None:
    """A fix that has been credited for all its days is final: the time before it is leaving the window."""
    # An estimated stop moves a little from one review to the next.
    grace = timedelta(0 if finding.topic.kind == "red_default_branch" else 7)
    if last_review:
        # What was final by then is credited already, perhaps to another finding of the same hours.
        final_before, own = last_review - timedelta(DAYS_COUNTED), [each.stopped_at for each in finding.respites.all()]
        found = [
            each
            for each in found
            if each.stopped_at.date() >= final_before or any(abs(each.stopped_at - at) <= grace for at in own)
        ]
    finding.respites.filter(stopped_at__gte=timezone.now() - timedelta(DAYS_COUNTED)).delete()
    if final := finding.respites.last():
        if again := [each for each in found if abs(each.stopped_at - final.stopped_at) <= grace]:
            finding.respites.filter(pk=final.pk).update(back_at=again[0].back_at)
        found = [each for each in found if each.stopped_at > final.stopped_at + grace]
    Respite.objects.bulk_create(found)
