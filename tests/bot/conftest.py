"""A repository that is alike in the database and on the stand-in, and a clock. Times are minutes, as in `payloads`."""

from datetime import timedelta

import pytest
import time_machine

from ciboard.bot.models import Action
from ciboard.bot.switching import switch
from ciboard.rollups.rebuilding import refresh
from ingest.models import Repository
from ingest.store import store, store_pulls
from tests.support import payloads, tasks
from tests.support.attempts import failed_test, series
from tests.support.github import TOKEN
from tests.support.github_writes import WritableGitHub
from tests.support.history import add_log, mark_synced
from tests.support.payloads import pull
from tests.support.pull_requests import ON_GPUS

_ERRORS = {
    "bug": failed_test(),
    "network": "curl: (6) Could not resolve host: models.example.com",
    "disk": "OSError: [Errno 28] No space left on device",
}


class World:
    """The job `test` takes 30 minutes on two GPUs, which is one GPU-hour, and has passed on the default branch."""

    def __init__(self, github, repository, clock):
        self.github, self.repository, self._clock, self.now = github, repository, clock, 600
        self.hosted = github.repository("acme/trainer")
        self.wait(0)
        mark_synced(repository)
        series(repository, 0, "...", steps=[("Test", "success", 30)], **ON_GPUS)

    def wait(self, minutes):
        self.now += minutes
        self._clock.move_to(payloads.START + timedelta(minutes=self.now))

    def switch(self, *, comments=False, reruns=False, only_with_answer=False, budget=24):
        switch(
            self.repository,
            comments=comments,
            reruns=reruns,
            only_with_answer=only_with_answer,
            gpu_hours_per_day=budget,
        )

    def push(self, number, *endings, commit=None, path=payloads.WORKFLOW, **jobs):
        """A run that has just ended. An ending is "pass", "cancel", "no log", a key of `_ERRORS` or a log's line."""
        head = {"head_sha": payloads.sha(commit or (number, self.now)), "head_branch": f"change-{number}"}
        self.hosted.pulls[number] = pull(number, head["head_branch"])
        self.hosted.pulls[number]["head"]["sha"] = head["head_sha"]
        store_pulls(self.repository, [self.hosted.pulls[number]])
        run = payloads.run(self.now - 31, event="pull_request", path=path, **head)
        return self.finish(run, *endings, **jobs)

    def finish(self, run, *endings, step="Test", minutes=30, **jobs):
        """Ends the run's attempt now. The first ending is that of `test`; other jobs are named."""
        named = dict(zip(["test"], endings, strict=False)) | jobs
        conclusions = {
            name: {"pass": "success", "cancel": "cancelled"}.get(how, "failure") for name, how in named.items()
        }
        worst = next((each for each in ("cancelled", "failure") if each in conclusions.values()), "success")
        times = {"run_started_at": payloads.stamp(self.now - 31), "updated_at": payloads.stamp(self.now)}
        run = run | times | {"status": "completed", "conclusion": worst}
        made = [
            payloads.job(run, name, [(step, each, minutes)], 31 - minutes, **ON_GPUS)
            for name, each in conclusions.items()
        ]
        self.hosted.add(run, *made)
        store(self.repository, [run], made)
        for job, how in zip(made, named.values(), strict=True):
            if job["conclusion"] == "failure" and how != "no log":
                add_log(self.repository, job, _ERRORS.get(how, how), "##[error]Process completed with exit code 1.")
        return run

    def finish_rerun(self, run, *endings, **jobs):
        self.wait(40)
        return self.finish(run | {"run_attempt": run["run_attempt"] + 1}, *endings, **jobs)

    def sweep(self, times=1, every=1):
        for _ in range(times):
            refresh(self.repository)
            tasks.sweep("bot.sweep")
            self.wait(every)

    def plan(self):
        """Leaves the actions waiting."""
        refresh(self.repository)
        tasks.send("bot.sweep")
        tasks.work(most=2)  # the sweep, and the planning that it sends first
        tasks.lose_all_messages()

    def comments(self, number=1):
        return [each["body"] for each in self.github.comments[self.hosted, number]]

    def endings(self):
        return [(each.kind, each.reason or each.state) for each in Action.objects.order_by("pk")]


@pytest.fixture
def world(repository, settings, monkeypatch):
    monkeypatch.setattr("ciboard.bot.sending.SECONDS_BETWEEN_WRITES", 0)
    monkeypatch.setattr("ciboard.bot.sending._TURN_SECONDS", 3600)
    monkeypatch.setattr("ciboard.bot.planning.REST_FACTOR", 0)
    Repository.objects.update(host="127.0.0.1")
    repository.refresh_from_db()
    with WritableGitHub() as github, time_machine.travel(payloads.START, tick=False) as clock:
        settings.GITHUB_API_URL, settings.GITHUB_TOKEN = github.url, TOKEN
        yield World(github, repository, clock)
