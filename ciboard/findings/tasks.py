"""The tasks that prepare findings, and follow them to their fixes."""

from celery import shared_task

from ciboard.findings import preparing
from ciboard.findings.fixed import reviewing
from ingest.work.queues import Periodic, Queue, refill


@shared_task(name="findings.sweep_prepared", base=Periodic)
def sweep_prepared() -> None:
    refill(Queue.HISTORY, map(prepare_repository.s, preparing.due_repository_ids()))


@shared_task(name="findings.prepare_repository")
def prepare_repository(repository_id: int) -> None:
    preparing.prepare_if_due(repository_id)


@shared_task(name="findings.sweep_reviews", base=Periodic)
def sweep_reviews() -> None:
    """They share the queue of older days' rollups, and so wait for those."""
    refill(Queue.HISTORY, map(review_repository.s, reviewing.due_repository_ids()))


@shared_task(name="findings.review_repository")
def review_repository(repository_id: int) -> None:
    reviewing.review_if_due(repository_id)
