"""Remembering what Fix first lists, and measuring anew what has become of each."""

from copy import copy
from dataclasses import asdict
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from ciboard.findings.fix_first import Ranked, ranked, ranked_as
from ciboard.findings.fix_first.advice import flaky_test_title, for_flaky_test
from ciboard.findings.fixed.measuring import DAYS_COUNTED, respites
from ciboard.findings.flaky_tests import finding_of_test, topic_of
from ciboard.findings.models import FindingState, Respite, Review
from ciboard.rollups.coverage import is_backfilling, is_being_built
from ciboard.rollups.models import SeriesList
from ciboard.rollups.window import DEFAULT_DAYS, Filters, Naming, Window
from ciboard.text.untrusted import one_line
from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.models import Repository
from ingest.work.claims import Claim
from ingest.work.retries import attempt, ready

# A respite's counted days, with two months before them to compare with.
DAYS_FOLLOWED = DAYS_COUNTED + 2 * DEFAULT_DAYS
_MOST_REMEMBERED = 50
_CLAIM_SECONDS = 900
_WHILE_INCOMPLETE_SECONDS = 60


def due_repository_ids() -> list[int]:
    """Those whose figures or day have changed."""
    unchanged = Q(day=clock.today(), version=F("repository__serieslist__built_version"))
    resting = Review.objects.filter(unchanged | ~Q(pk__in=ready(Review.objects.all())))
    return list(SeriesList.objects.exclude(pk__in=resting.values("pk")).values_list("pk", flat=True))


def review_if_due(repository_id: int) -> None:
    if repository_id in due_repository_ids():
        Review.objects.get_or_create(repository_id=repository_id)
        attempt(Review.objects.filter(pk=repository_id), _review_claimed, claim_seconds=_CLAIM_SECONDS)


def review(repository: Repository, last_review: date | None = None) -> None:
    """The weeks since the last review are looked at too, so a problem that came and went meanwhile is not missed."""
    today = clock.today()
    window = Window(repository, Filters.last(DAYS_FOLLOWED), Naming.SERIES)
    if not len(window.executions):
        return
    first = max(clock.to_date(int(window.executions["start"][0]) // clock.DAY), last_review or date.min)
    for days_ago in reversed(range(0, max((today - first).days, 1), 7)):
        period = Filters.last(until=today - timedelta(days_ago))
        for each in ranked(_without_money(repository, period))[:_MOST_REMEMBERED]:
            _remember(repository, each, period.until)
    followed = FindingState.objects.filter(repository=repository, last_listed_on__gte=window.filters.since).in_bulk()
    for pk, found in respites(window, list(followed.values())).items():
        _replace(followed[pk], found, last_review)


def remember(window: Window, id_: str) -> FindingState | None:
    """For one that no review has met. None unless the window lists it."""
    listed = ranked_as(_without_money(window.repository, window.filters), id_)
    return _remember(window.repository, listed, clock.today()) if listed else None


def remember_test(window: Window, test: str) -> FindingState | None:
    """Makes a test a finding of its own. None unless it has flaked in the window."""
    if not finding_of_test(window, test)[1]:
        return None
    topic = topic_of(test)
    said = {"about": asdict(topic), "title": flaky_test_title(one_line(test, 120)), "action": for_flaky_test(None)}
    state, _ = FindingState.objects.get_or_create(
        repository=window.repository, key=topic.id, defaults=said | {"last_listed_on": clock.today()}
    )
    return state


def _without_money(repository: Repository, filters: Filters) -> Window:
    """What is remembered is shown to every reader, so its words must hold no price."""
    repository = copy(repository)
    repository.hides_money = True
    return Window(repository, filters, Naming.SERIES)


def fields_of(listed: Ranked, day: date) -> dict[str, Any]:
    """Of the FindingState of one that was first listed on that day."""
    return {
        "about": asdict(listed.topic),
        "policy": listed.policy and asdict(listed.policy),
        "title": listed.fix.title,
        "action": listed.fix.action,
        "began_at": listed.fix.since,
        "first_seen_at": min(datetime.combine(day, time.max, UTC), timezone.now()),
        "last_listed_on": day,
    }


def _remember(repository: Repository, listed: Ranked, day: date) -> FindingState:
    """It leaves alone what people decided, and what was said on a later day."""
    fields = fields_of(listed, day)
    state, is_new = FindingState.objects.get_or_create(repository=repository, key=listed.fix.id, defaults=fields)
    if not is_new:
        said = {name: fields[name] for name in ("title", "action", "policy")}
        if state.policy and state.respites.filter(back_at=None).exists():
            said = {}  # A policy that is in force is still measured, though another gate may now be advised.
        FindingState.objects.filter(pk=state.pk, last_listed_on__lte=day).update(**said, last_listed_on=day)
    return state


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
    """One that has had its counted days is final: the time before it is leaving the window."""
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
