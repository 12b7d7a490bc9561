"""`ciboard beat`"""

from typing import Any

from ciboard.celery import Scheduler, app, require_broker
from ciboard.management.base import DatabaseCommand


class Command(DatabaseCommand):
    help = "Run Celery's scheduler, which tells the workers when a job is due."

    def handle(self, *args: Any, **options: Any) -> None:
        require_broker()
        self.stdout.write("The scheduler is running. Stop it with Ctrl-C.")
        app.Beat(scheduler=Scheduler, quiet=True, redirect_stdouts=False).run()
