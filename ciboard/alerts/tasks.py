"""The tasks that look for alerts and post them."""

from celery import shared_task

from ciboard.alerts import checking, posting
from ingest.base import clock
from ingest.work.queues import Periodic, Queue, refill

# A check that is still under way when the post begins is stood in for by that of the pass before.
_LAST_PASS_SECONDS = 180


@shared_task(name="alerts.sweep_repositories", base=Periodic)
def sweep_repositories() -> None:
    if channels := dict(posting.with_a_channel().values_list("pk", "alert_channel")):
        # The posts come last, so that one message tells of all that share the default channel.
        posts = [post.s(clock.now() - _LAST_PASS_SECONDS, each) for each in set(channels.values())]
        refill(Queue.ALERTS, [*map(check_repository.s, channels), *posts])


@shared_task(name="alerts.check_repository")
def check_repository(repository_id: int) -> None:
    checking.check(repository_id)


@shared_task(name="alerts.post")
def post(checked_since: int, repository_id: int | None = None) -> None:
    posting.post_due(checked_since, repository_id)
