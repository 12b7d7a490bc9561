"""The order in which one repository's tasks are done: by band, within a band by tier, and then by a place."""

from enum import IntEnum

from django.db.models import Q

from ingest.base import clock
from ingest.base.clock import DAY, HOUR
from ingest.sync.sampling import sample_rank

RECENT = 7 * DAY
# What a page shows unless it is asked for more.
_MONTH = 31 * DAY
LIVE = 2 * HOUR
_BAND, _TIER = 2**40, 2**34
_END_OF_TIME = 2**33
# This share of the newest week's cache logs goes early, so that a long backfill already has hit rates to show.
_EARLY_SAMPLE = 2**31 // 10


class Band(IntEnum):
    FIRST = 0
    LIVE_RUNS = 1
    FOLLOW_UPS = 2
    RECENT_RUNS = 3  # the month's on GPUs; the week's others
    OLD_LISTS = 4
    RECENT_EVIDENCE = 5
    EARLY_CACHE_LOGS = 6
    OLD_RUNS = 7  # the month's others; the month's evidence; older runs on GPUs; older others
    OLD_EVIDENCE = 8
    CACHE_LOGS = 9


def at(band: Band, place: int = 0, tier: int = 0) -> int:
    return band * _BAND + tier * _TIER + place


# Tasks from this rank on leave some of the quota for those before it.
HISTORY = at(Band.FOLLOW_UPS)
# The first runs of each workflow and the first log of each job, which tell what the rest will hold and cost.
SURVEY = at(Band.RECENT_RUNS)


def of_run(updated_at: int, *, on_gpus: bool = False) -> int:
    """What people look at first goes newest first; the rest oldest first, before GitHub deletes it."""
    age = clock.now() - updated_at
    if age < LIVE:
        return at(Band.LIVE_RUNS, _END_OF_TIME - updated_at)
    if age <= (_MONTH if on_gpus else RECENT):
        return at(Band.RECENT_RUNS, _END_OF_TIME - updated_at, tier=0 if on_gpus else 1)
    return at(Band.OLD_RUNS, updated_at, tier=0 if age <= _MONTH else 2 if on_gpus else 3)


def of_newest_week() -> Q:
    """Picks its lists and runs from the tasks of those kinds."""
    week_ago = at(Band.RECENT_RUNS, _END_OF_TIME - (clock.now() - RECENT))
    return Q(rank__lt=at(Band.OLD_LISTS)) & ~Q(rank__gt=week_ago, rank__lt=at(Band.RECENT_RUNS, tier=1))


def of_list(newest: int) -> int:
    """Recent lists take their turn among the runs, so that the first jobs do not wait for a week of pages."""
    if clock.now() - newest > RECENT:
        return at(Band.OLD_LISTS, _END_OF_TIME - newest)
    return at(Band.RECENT_RUNS, _END_OF_TIME - newest, tier=1)


def of_evidence(ended_at: int) -> int:
    age = clock.now() - ended_at
    if age <= RECENT:
        return at(Band.RECENT_EVIDENCE, _END_OF_TIME - ended_at)
    return at(Band.OLD_RUNS, ended_at, tier=1) if age <= _MONTH else at(Band.OLD_EVIDENCE, ended_at)


def of_cache_log(job_id: int, day: int) -> int:
    """Within each day this follows `sample_rank`, so the logs read so far are blind to outcome."""
    place = sample_rank(job_id)
    early = place < _EARLY_SAMPLE and day * DAY > clock.now() - RECENT
    return at(Band.EARLY_CACHE_LOGS if early else Band.CACHE_LOGS, place)


def of_cache_logs() -> Q:
    return Q(rank__gte=at(Band.CACHE_LOGS)) | Q(rank__gte=at(Band.EARLY_CACHE_LOGS), rank__lt=at(Band.OLD_RUNS))
