"""Rebuilding the days whose facts have changed, or whose blocks another version of ciboard built."""

from collections.abc import Iterator
from time import monotonic
from typing import Any

from django.db import transaction
from django.db.models import F, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from ciboard.rollups.blocks import layout, storing
from ciboard.rollups.blocks.build import build_day
from ciboard.rollups.models import Rollup
from ciboard.rollups.series import updating
from ingest.base import clock
from ingest.base.clock import DAY
from ingest.models import DayMark, Repository
from ingest.work.claims import Claim
from ingest.work.retries import attempt, ready, report

_CLAIM_SECONDS = 60
_MOST_QUEUED = 500
# A day that keeps changing rests between builds: for so many times as long as the last one took, and at most so many
# seconds. A backfill changes old days all the time, and would otherwise keep every worker busy with them.
_RECENT_REST, _OLD_REST = (4, 20), (30, 300)


def stale() -> QuerySet[Any]:
    """Days' marks, each with the `layout` of the block that is served meanwhile, or 0 if there is none."""
    built = Rollup.heads.filter(repository=OuterRef("repository"), day=OuterRef("day")).values("layout")
    marks = DayMark.objects.annotate(layout=Coalesce(Subquery(built), 0))
    return marks.filter(Q(version__gt=F("built_version")) | ~Q(layout=layout.LAYOUT))


def stale_days(repository: Repository) -> int:
    return stale().filter(repository=repository).count()


def due_days(*, recent: bool) -> Iterator[tuple[int, int]]:
    """Repositories' ids and days. First those that have waited longest, and among the unbuilt the newest."""
    is_recent = Q(day__gte=_first_recent_day())
    marks = ready(stale()).filter(is_recent if recent else ~is_recent)
    yield from marks.order_by("retry_at", "-day").values_list("repository_id", "day")[:_MOST_QUEUED]


def rebuild_if_due(repository_id: int, day: int) -> None:
    attempt(stale().filter(repository_id=repository_id, day=day), _rebuild_and_rest, claim_seconds=_CLAIM_SECONDS)


def refresh(repository: Repository, first_day: int = 0) -> int:
    """Rebuilds stale days, then the series, here and now. Returns how many days.

    A day that fails keeps the error, and stops no other. It waits for no worker's claim. It goes oldest first and they
    newest first, so few days are built twice.
    """
    built, marks = 0, stale().filter(repository=repository, day__gte=first_day)
    for pk in list(marks.order_by("day").values_list("pk", flat=True)):
        for mark in marks.filter(pk=pk):
            try:
                built += _rebuild(mark)
                DayMark.objects.filter(pk=pk, tries__gt=0).update(tries=0, retry_at=0)
            except Exception as error:
                DayMark.objects.filter(pk=pk).update(error=report(mark, error))
    storing.delete_replaced_parts()
    updating.update_now(repository)
    return built


def _first_recent_day() -> int:
    return clock.now() // DAY - 1


def _rebuild_and_rest(claim: Claim[DayMark]) -> float:
    began = monotonic()
    _rebuild(claim.row)
    factor, longest = _RECENT_REST if claim.row.day >= _first_recent_day() else _OLD_REST
    return min(factor * (monotonic() - began), longest)


def _rebuild(mark: DayMark) -> bool:
    """The mark's version was read before the facts are, so a change during the build leaves the day stale."""
    packed = build_day(mark.repository, mark.day, mark.built_version == 0)
    with transaction.atomic():
        own = DayMark.objects.filter(pk=mark.pk)
        list(own.select_for_update())
        # A slower build of older facts must not replace a newer one. Nor of the same facts: that would make the series
        # stale again after `sync` has reported all figures complete. Nor may one that `touch_all` has overtaken.
        if not stale().filter(pk=mark.pk, built_version__range=(mark.built_version, mark.version)).exists():
            return False
        own.update(built_version=mark.version, error="")
        storing.save(packed)
        updating.mark_stale(mark.repository_id)
    return True
