"""Which findings call for nobody's attention now."""

from datetime import datetime

from django.db.models import Q, QuerySet

from ciboard.findings.ids import Topic, finding_id
from ciboard.findings.models import FindingState, Respite
from ciboard.metrics.failures.health import RedJob, health
from ciboard.rollups.series.catalog import Series
from ciboard.rollups.window import Filters, JobName, Naming, Window
from ingest.base import clock
from ingest.models import Repository


def states_set_aside(repository: Repository) -> QuerySet[FindingState]:
    aside = Q(is_expected=True) | Q(snoozed_until__gt=clock.today())
    return FindingState.objects.filter(aside, repository=repository)


def set_aside(repository: Repository) -> set[str]:
    """The ids of those that are snoozed or expected, and the `red_id` of the jobs that this excuses."""
    return {id_ for key, jobs in states_set_aside(repository).values_list("key", "red_jobs") for id_ in (key, *jobs)}


def stops_by(repository: Repository, moment: datetime) -> dict[str, datetime]:
    """By id, when each stopped that had by then, and was not back."""
    lasting = Respite.objects.filter(finding__repository=repository, stopped_at__lt=moment).exclude(back_at__lt=moment)
    return dict(lasting.values_list("finding__key", "stopped_at"))


def red_id(series: Series) -> str:
    return finding_id("red_job", series.workflow, series.key, None)


def runner_id(runner: str) -> str:
    return Topic("sick_runner", subject=runner).id


def pool_id(pool: str) -> str:
    return Topic("pool_waits", subject=pool).id


def limit_ids(series: Series) -> list[str]:
    """Those under which Fix first may list its timeouts."""
    return [Topic.of_series("time_limit", series, subject).id for subject in ("", "hung")]


def red_now(finding: FindingState) -> list[str]:
    """The `red_id` of each red job that it covers."""
    if finding.topic.kind != "red_default_branch":
        return []
    window = Window(finding.repository, Filters.last(), Naming.SERIES)
    red = (window.series_called(JobName(job.workflow, job.job)) for job in health(window))
    return sorted(red_id(series) for series in red if finding.topic.covers(series))


def split_red(window: Window, red: list[RedJob]) -> tuple[list[RedJob], list[RedJob]]:
    """Those that call for attention, and those that are set aside, with the summary jobs that only mirror them."""
    aside = set_aside(window.repository) if red else set()
    quiet = [job for job in red if aside and red_id(window.series_called(JobName(job.workflow, job.job))) in aside]
    loud = {job.workflow for job in red if job not in quiet and not job.mirror}
    explained = {job.workflow for job in quiet} - loud
    quiet += [job for job in red if job not in quiet and job.workflow in explained]
    return [job for job in red if job not in quiet], quiet
