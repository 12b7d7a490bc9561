"""The tasks that keep the rollups current."""

from celery import shared_task

from ciboard.rollups import rebuilding
from ciboard.rollups.blocks.storing import delete_replaced_parts
from ciboard.rollups.series import updating
from ingest.work.queues import Periodic, Queue, refill


@shared_task(name="rollups.sweep_days", base=Periodic)
def sweep_days() -> None:
    """Recent days have a queue of their own, so that no backlog of history can hold them up."""
    refill(Queue.ROLLUPS, (rebuild_day.s(*day) for day in rebuilding.due_days(recent=True)))
    refill(Queue.HISTORY, (rebuild_day.s(*day) for day in rebuilding.due_days(recent=False)))
    delete_replaced_parts()


@shared_task(name="rollups.rebuild_day")
def rebuild_day(repository_id: int, day: int) -> None:
    rebuilding.rebuild_if_due(repository_id, day)


@shared_task(name="rollups.sweep_series", base=Periodic)
def sweep_series() -> None:
    refill(Queue.SERIES, map(update_series.s, updating.due_repository_ids()))


@shared_task(name="rollups.update_series")
def update_series(repository_id: int) -> None:
    updating.update_if_due(repository_id)
