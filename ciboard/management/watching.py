"""Waiting for a sync: fetching in this process or prompting the workers, and showing the progress."""

import time
from contextlib import nullcontext

from django.conf import settings
from django.core.management.base import OutputWrapper
from django.db import connection
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn
from rich.table import Column

from ciboard.runtime.broker import require_broker
from ingest import github, sync
from ingest.models import Repository
from ingest.sync import adding, fetcher, status
from ingest.sync.coverage import coverage_of, quota
from ingest.sync.lease import budget
from ingest.work.retries import DATABASE_AWAY

# How long an outage of GitHub, the database or the workers is waited out.
PATIENCE = 120.0
WORKER_NOTICE = 10.0
TICK = 0.25
SHOW_EVERY = 1.0
LINE_EVERY = 10.0
# Fetching stands still while the progress is counted, which for hundreds of repositories takes seconds.
_SHARE_OF_COUNTING = 0.05


class Watch:
    """Raises if credentials or the broker are missing."""

    def __init__(self, names: list[str], out: OutputWrapper) -> None:
        if settings.REDIS_URL:
            require_broker()
        else:
            sync.require_credentials()
        self.owners = [name.removesuffix("/*") for name in names if name.endswith("/*")]
        self._names = [name for name in names if not name.endswith("/*")]
        self._out, self._began = out, time.time()
        self._printed_at = self._worker_seen_at = self._began
        self._next_tick_at = self._began + SHOW_EVERY
        self._told_of_workers, self._outage_began = False, 0.0
        # The line wraps, since its end is what explains a bar that stands still.
        line = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=False))
        columns = SpinnerColumn(), BarColumn(16), line
        self._bar = Progress(*columns, console=Console(), transient=True, disable=not out.isatty())
        self._row = self._bar.add_task("Asking GitHub", total=None)

    def repositories(self) -> list[Repository]:
        """Looked up afresh, since a name may turn out to mean a repository that is already here."""
        found = [Repository.objects.named(name) for name in self._names]
        found += [repository for owner in self.owners for repository in adding.owned_by(owner)]
        return list({repository.pk: repository for repository in found if repository}.values())

    def until_done(self) -> list[str]:
        """Returns what cut it short, if anything did."""
        database_seen_at = time.time()
        with self._bar if self._out.isatty() else nullcontext():
            while True:
                try:
                    if failure := self._failure():
                        return [failure]
                    if self._is_done():
                        return []
                    if settings.REDIS_URL:
                        self._prompt_fetch()
                    elif fetcher.fetch(should_stop=self._tick) or self._is_done():
                        continue
                    self._tick()
                    database_seen_at = time.time()
                except DATABASE_AWAY:
                    if connection.vendor == "sqlite" or time.time() - database_seen_at > PATIENCE:
                        raise
                    connection.close()
                time.sleep(TICK)

    def prompt_rebuilds(self) -> None:
        """Has the workers share in working out the figures, even where no beat is running."""
        if settings.REDIS_URL:
            _send("rollups.sweep_days")

    def _is_done(self) -> bool:
        return not any(map(status.is_listing_owner, self.owners)) and all(map(status.is_settled, self.repositories()))

    def _failure(self) -> str | None:
        row, now = budget(), time.time()
        if settings.REDIS_URL and now - self._worker_seen_at > PATIENCE:
            return "No worker has answered. Start one with `ciboard worker`, or unset REDIS_URL to fetch from here."
        if not settings.REDIS_URL and row.identity != github.identity():  # about another process's credentials
            return None
        # Counted from here and not from GitHub's last answer, which a rate limit can have put an hour back.
        self._outage_began = (self._outage_began or now) if row.error else 0
        passing = not row.error_is_lasting and row.answered_at > self._began and now - self._outage_began < PATIENCE
        return None if passing else row.error or None

    def _prompt_fetch(self) -> None:
        # A message is sent only once a worker has taken the last.
        if budget().held_until > time.time() or _send("ingest.fetch"):
            self._worker_seen_at = time.time()
        if time.time() - self._worker_seen_at > WORKER_NOTICE and not self._told_of_workers:
            self._told_of_workers = True
            self._say("No worker has answered yet. Is `ciboard worker` running, with the same REDIS_URL?")

    def _tick(self) -> bool:
        """Shows the progress now and then. Returns whether this sync's own repositories are done."""
        if (now := time.time()) < self._next_tick_at:
            return False
        if self._out.isatty() or now - self._printed_at > LINE_EVERY:
            self._printed_at = now
            line, done, total = progress(self.repositories())
            self._bar.update(self._row, description=line, completed=done, total=total or None)
            if not self._out.isatty():
                self._say(line)
        is_done = self._is_done()
        self._next_tick_at = now + max(SHOW_EVERY, (time.time() - now) / _SHARE_OF_COUNTING)
        return is_done

    def _say(self, line: str) -> None:
        if self._out.isatty():
            self._bar.console.print(line, markup=False)
        else:
            self._out.write(line)
            self._out.flush()


def _send(task: str) -> bool:
    from ciboard.celery import send  # Slow to import, and needed only with Redis.

    return send(task)


def progress(repositories: list[Repository]) -> tuple[str, int, int]:
    """A line that says how far they are, and the same as requests made of a total, which is 0 while unknown."""
    coverages = [coverage_of(repository) for repository in repositories]
    runs, listed = sum(each.runs_read for each in coverages), sum(each.runs_listed for each in coverages)
    logs, wanted = sum(each.logs_read for each in coverages), sum(each.logs_wanted for each in coverages)
    left = sum(each.requests_left for each in coverages)
    line = f"{runs:,} of {listed:,} runs, {logs:,} of {wanted:,} logs; about {left:,} requests to go"
    if finish := max((each.expected_finish for each in coverages if each.expected_finish), default=None):
        line += f", until about {finish:%a %H:%M} UTC"
    pauses = [
        quota(each).paused_until for each, known in zip(repositories, coverages, strict=True) if known.requests_left
    ]
    if paused_until := max(filter(None, pauses), default=None):
        line += f"; waiting for GitHub's rate limit until {paused_until:%H:%M:%S} UTC"
    made = sum(each.requests_made for each in coverages)
    return line, made, made + left if all(each.progress is not None for each in coverages) else 0
