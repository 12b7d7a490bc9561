"""Reading the findings that a task worked out ahead: see `preparing`.

They are used only while the repository's own figures, rules and files are as they were. See also `_USED_FOR`.
"""

import zlib

from django.db.models import QuerySet

from ciboard import __version__
from ciboard.findings.flaky_tests import decided_flakes
from ciboard.findings.ids import finding_id
from ciboard.findings.models import Prepared
from ciboard.findings.standing import set_aside, stops_by
from ciboard.metrics.failures.health import unread_within_reach
from ciboard.rollups.coverage import has_holes, is_backfilling
from ciboard.rollups.models import SeriesList
from ciboard.rollups.spans import with_previous
from ciboard.rollups.window import Filters, Window
from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.models import CacheListing, CodeOwnersFile, RuleFile
from ingest.store.default_branch import current_workflows

# Weekly rates drift with the clock, and pools' waits with unfinished jobs and other repositories' work.
_USED_FOR = HOUR


def ranking_of(month: Window) -> tuple[str, bytes, bytes] | None:
    """Packed. The window names jobs by series."""
    if month.filters != Filters.last() or not (usable := _usable(month)).exists():
        return None
    found = usable.filter(ranking_basis=ranking_basis(month)).values_list("ranking", "rows", "hours").first()
    return (found[0], bytes(found[1]), bytes(found[2])) if found else None


def news_of(week: Window, before: Window | None) -> str | None:
    """As JSON."""
    if not (usable := _usable(week)).exists():
        return None
    return usable.filter(news_basis=news_basis(week, before)).values_list("news", flat=True).first()


def ranking_basis(window: Window) -> str:
    """A hash of all that a ranking reads of its own repository."""
    repository = window.repository
    return finding_id(
        "ranking",
        [__version__, str(clock.today()), str(window.filters), is_backfilling(repository)],
        [repository.full_name, repository.default_branch, repository.rules_fingerprint],
        # The fingerprint leaves out capacities, and other repositories' rules state those of shared pools too.
        [zlib.crc32(each.content) for each in RuleFile.objects.all()],
        list(SeriesList.objects.filter(pk=repository.pk).values_list("version", "stamp")),  # `version` counts rebuilds.
        current_workflows(repository).version,
        [zlib.crc32(each.content) for each in CodeOwnersFile.objects.filter(pk=repository.pk)],
        list(CacheListing.objects.filter(pk=repository.pk).values_list("read_at", flat=True)),
        [sorted(keys) for keys in decided_flakes(repository)],
        # Last week's news has the red jobs of now.
        sorted(unread_within_reach(Window(repository, Filters.last()))),
        # A request may hold blocks that have been replaced since, whose rows are in other places.
        zlib.crc32(window.executions["id"].tobytes()),
    )


def news_basis(week: Window, before: Window | None) -> str:
    stops = stops_by(week.repository, clock.to_datetime(clock.now()))
    return finding_id(
        "news",
        ranking_basis(week),
        [before is None, has_holes(with_previous(week))],
        sorted(set_aside(week.repository)),
        sorted(map(str, stops.items())),
    )


def _usable(window: Window) -> QuerySet[Prepared]:
    """What is stored has prices."""
    rows = Prepared.objects.filter(pk=window.repository.pk, made_at__gt=clock.now() - _USED_FOR)
    return rows.none() if window.repository.hides_money else rows.exclude(ranking_basis="")
