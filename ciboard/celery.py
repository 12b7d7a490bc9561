"""The Celery app: its queues, its tasks, and what beat sends. docs/architecture.md says how they fit together."""

import os
import threading
from typing import Any

import django
from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections

from ciboard.runtime.broker import require_broker

__all__ = ["app", "make_app", "require_broker", "send"]

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "ciboard.settings")
django.setup()

from ingest.work import shutdown  # noqa: E402 (these need Django's models)
from ingest.work.queues import Queue, Task  # noqa: E402

# Each task's queue and, for those that beat sends, the seconds between. Beat also sends each of those as it starts.
_TASKS = {
    "ingest.fetch": (Queue.FETCH, 1),
    "ingest.schedule_polls": (Queue.SWEEPS, 10),
    "ingest.sweep_replans": (Queue.SWEEPS, 5),
    "ingest.replan_repository": (Queue.REPLAN, None),
    "ingest.forget_old_gaps": (Queue.SWEEPS, 3600),
    "rollups.sweep_days": (Queue.SWEEPS, 2),
    "rollups.rebuild_day": (Queue.HISTORY, None),  # or ROLLUPS, for a recent day
    "rollups.sweep_series": (Queue.SWEEPS, 2),
    "rollups.update_series": (Queue.SERIES, None),
    "findings.sweep_prepared": (Queue.SWEEPS, 7),  # out of step with the reviews, since they share a queue
    "findings.prepare_repository": (Queue.HISTORY, None),
    "findings.sweep_reviews": (Queue.SWEEPS, 30),
    "findings.review_repository": (Queue.HISTORY, None),
    "alerts.sweep_repositories": (Queue.SWEEPS, 60),
    "alerts.check_repository": (Queue.ALERTS, None),
    "alerts.post": (Queue.ALERTS, None),
    "bot.sweep": (Queue.SWEEPS, 15),
    "bot.plan": (Queue.ACTING, None),
    "bot.send": (Queue.ACTING, None),
    "digest.sweep_mails": (Queue.SWEEPS, 60),
    "digest.send_mail": (Queue.MAIL, None),
    "digest.forget_old_bodies": (Queue.SWEEPS, 3600),
    "access.sweep_grants": (Queue.SWEEPS, 60),
    "access.check_grant": (Queue.ACCESS, None),
    "access.forget_expired_sessions": (Queue.SWEEPS, 3600),
    "runtime.note_heartbeat": (Queue.SWEEPS, 5),
}
_PACKAGES = (
    "ingest",
    "ciboard.rollups",
    "ciboard.findings",
    "ciboard.alerts",
    "ciboard.bot",
    "ciboard.digest",
    "ciboard.access",
    "ciboard.runtime",
)
_REDIS_OPTIONS = {
    "global_keyprefix": "ciboard:",
    "queue_order_strategy": "priority",
    "socket_connect_timeout": 5,
    "max_retries": 0,  # A sender gives up at once, as the next sweep will send the same.
}


def make_app() -> Celery:
    """Without REDIS_URL its broker is this process's memory."""
    # Celery's fix-up for Django would put the current folder on the import path, where a file can shadow a package.
    made = Celery("ciboard", task_cls=Task, fixups=[], set_as_current=False)
    made.conf.update(
        broker_url=settings.REDIS_URL or "memory://localhost/",
        broker_transport_options=_REDIS_OPTIONS if settings.REDIS_URL else {"polling_interval": 0.1},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        imports=[f"{package}.tasks" for package in _PACKAGES],
        task_queues={queue.value: {"routing_key": queue.value} for queue in Queue},
        task_routes={name: {"queue": queue.value} for name, (queue, _) in _TASKS.items()},
        task_default_queue=Queue.SWEEPS.value,
        task_create_missing_queues=False,
        task_ignore_result=True,
        task_publish_retry=False,
        task_time_limit=1800,  # Frees a process that hangs. Its work was given to another long before.
        # A message is taken only by a process that is free, so that an urgent one never waits behind others.
        worker_disable_prefetch=bool(settings.REDIS_URL),
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        beat_scheduler="celery.beat:Scheduler",  # the one that keeps no file
        beat_schedule={name: {"task": name, "schedule": seconds} for name, (_, seconds) in _TASKS.items() if seconds},
    )
    return made


app = make_app()
app.set_default()


def send(name: str) -> bool:
    """Sends one of beat's tasks now. Returns False if its queue is backed up, or the broker is away."""
    app.loader.init_worker()  # imports the tasks, once
    return app.tasks[name].delay() is not None


@signals.beat_init.connect
def _sweep_at_once(**_: Any) -> None:
    for name in app.conf.beat_schedule:
        send(name)


@signals.beat_init.connect
def _start_watchdog(**_: Any) -> None:
    from ciboard.alerts.watchdog import Watchdog  # Slow to import, and only beat needs it.

    if settings.ALERT_WEBHOOK_URL:
        threading.Thread(target=Watchdog().run, name="watchdog", daemon=True).start()


@signals.task_prerun.connect
def _drop_broken_connections(**_: Any) -> None:
    close_old_connections()


@signals.worker_shutting_down.connect
def _end_long_tasks(**_: Any) -> None:
    shutdown.begin()


@signals.setup_logging.connect
def _keep_djangos_logging(**_: Any) -> None:
    """Celery sets up its own unless something answers this signal."""
