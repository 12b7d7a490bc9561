"""The tasks that rank findings, and follow them to their fixes."""

from celery import shared_task

from ciboard.findings.fix_first import stored
from ciboard.findings.fixed import reviewing
from ingest.work.queues import Periodic, Queue, refill


@shared_task(name="findings.sweep_rankings", base=Periodic)
def sweep_rankings() -> None:
    refill(Queue.HISTORY, map(rank_repository.s, stored.due_repository_ids()))


@shared_task(name="findings.rank_repository")
def rank_repository(repository_id: int) -> None:
    stored.update_if_due(repository_id)


@shared_task(name="findings.sweep_reviews", base=Periodic)
def sweep_reviews() -> None:
    """They share the queue of older days' rollups, and so wait for those."""
    refill(Queue.HISTORY, map(review_repository.s, reviewing.due_repository_ids()))


@shared_task(name="findings.review_repository")
def review_repository(repository_id: int) -> None:
    reviewing.review_if_due(repository_id)
