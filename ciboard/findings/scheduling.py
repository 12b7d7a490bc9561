"""Work that is done again for a repository whenever its figures change. Each kind has a row for each repository."""

from collections.abc import Callable

from django.db.models import Q

from ciboard.rollups.models import SeriesList
from ingest.work.claims import Claim
from ingest.work.retries import Row, attempt, ready

_CLAIM_SECONDS = 900


def due_ids(model: type[Row], up_to_date: Q) -> list[int]:
    """The repositories with figures, less those whose row is up to date, held or resting."""
    rows = model._default_manager.all()
    not_due = rows.filter(up_to_date | ~Q(pk__in=ready(rows)))
    return list(SeriesList.objects.exclude(pk__in=not_due.values("pk")).values_list("pk", flat=True))


def work_if_due(model: type[Row], up_to_date: Q, repository_id: int, work: Callable[[Claim[Row]], float]) -> None:
    """The work returns the seconds to rest afterwards."""
    if repository_id in due_ids(model, up_to_date):
        model._default_manager.get_or_create(pk=repository_id)
        attempt(model._default_manager.filter(pk=repository_id), work, claim_seconds=_CLAIM_SECONDS)
