"""The threads that make requests."""

import threading
import time
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any

from ingest.github import Client, GitHubError, Need, RateLimiter, Refused
from ingest.models import Task
from ingest.sync import ranks
from ingest.sync.channels import Channel
from ingest.sync.handler import Batch, Fetch
from ingest.sync.outcomes import Outcome

THREADS = 8


class Pool:
    def __init__(self, limiter: RateLimiter) -> None:
        self._limiter = limiter
        self._inbox: SimpleQueue[tuple[Batch, list[Channel]] | None] = SimpleQueue()
        self._outbox: SimpleQueue[list[Outcome]] = SimpleQueue()
        self._threads = 0

    def submit(self, task: Task, fetch: Fetch | None, channels: list[Channel]) -> None:
        """Any channels after the first are tried if it finds nothing."""
        if fetch is None:
            self.report(Outcome(task))
        else:
            self.submit_batch(Batch([task], lambda client: [fetch(client)]), channels)

    def submit_batch(self, batch: Batch, channels: list[Channel]) -> None:
        self._inbox.put((batch, channels))
        if self._threads < THREADS:
            self._threads += 1
            # A daemon, so that a request that hangs cannot keep the process from ending.
            threading.Thread(target=self._work, args=[channels[0]], name="github", daemon=True).start()

    def report(self, *outcomes: Outcome) -> None:
        self._outbox.put(list(outcomes))

    def collect(self, enough: int, seconds: float) -> list[Outcome]:
        """Waits until there are enough outcomes or the time is up, and returns all that there are."""
        outcomes: list[Outcome] = []
        deadline = time.monotonic() + seconds
        with suppress(Empty):
            while True:
                wait = max(deadline - time.monotonic(), 0) if len(outcomes) < enough else 0
                outcomes += self._outbox.get(timeout=wait)
        return outcomes

    def close(self) -> None:
        self._limiter.close()
        for _ in range(self._threads):
            self._inbox.put(None)

    def _work(self, first: Channel) -> None:
        with closing(Client(first.limiter, first.credentials)) as client:
            for batch, channels in iter(self._inbox.get, None):
                try:
                    answers = _ask(client, batch, channels)
                except Exception as error:
                    answers = [error] * len(batch.tasks)
                self.report(*map(_outcome, batch.tasks, answers))


def _outcome(task: Task, answer: Any) -> Outcome:
    return Outcome(task, error=answer) if isinstance(answer, Exception) else Outcome(task, answer)


def _ask(client: Client, batch: Batch, channels: list[Channel]) -> list[Any]:
    def through(channel: Channel) -> list[Any]:
        client.switch(channel.limiter, channel.credentials)
        client.begin(Need.LIVE if min(task.rank for task in batch.tasks) < ranks.HISTORY else Need.HISTORY)
        return batch.fetch(client)

    try:
        return through(channels[0])
    except Refused as refusal:
        if refusal.is_absent:
            for other in channels[1:]:
                with suppress(GitHubError):
                    return through(other)
        raise
