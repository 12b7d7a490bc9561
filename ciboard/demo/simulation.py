"""Plays GitHub's part: starts runs, hands jobs to scarce runners, cancels, and re-runs what failed."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from random import Random

from ciboard.demo.activity import Trigger
from ciboard.demo.blueprint import DAY, MINUTE, Job, Pool, Workflow
from ciboard.demo.execution import interrupt, play
from ciboard.demo.records import Attempt, JobRun
from ciboard.demo.timeline import Timeline

_MOST_ATTEMPTS = 3
_RERUN_CHANCE = 0.8
_HOPELESS_RERUN_CHANCE = 0.2
_NO_RUNNER = "The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s"


def simulate(triggers: list[Trigger], timeline: Timeline, random: Random) -> list[Attempt]:
    """Every attempt that the triggers lead to, in the state that it has at the timeline's end."""
    return _Simulation(timeline, random).run(triggers)


class _Simulation:
    def __init__(self, timeline: Timeline, random: Random) -> None:
        self.timeline = timeline
        self.random = random
        self.clock = timeline.start
        self.agenda: list[tuple[int, int, Callable[[], None]]] = []
        self.order = count()
        self.run_ids = count(21_000_000_000, 1013)
        self.job_ids = count(61_000_000_000, 17)
        self.run_numbers: Counter[Workflow] = Counter()
        self.attempts: list[Attempt] = []
        self.newest: dict[tuple[Workflow, str], Attempt] = {}
        self.queues: defaultdict[Pool, list[JobRun]] = defaultdict(list)
        self.busy: set[str | None] = set()

    def run(self, triggers: list[Trigger]) -> list[Attempt]:
        for trigger in triggers:
            for workflow in trigger.workflows:
                self.at(trigger.at, partial(self.start_run, workflow, trigger))
        while self.agenda and self.agenda[0][0] <= self.timeline.now:
            self.clock, _, action = heapq.heappop(self.agenda)
            action()
        return self.attempts

    def at(self, moment: int, action: Callable[[], None]) -> None:
        heapq.heappush(self.agenda, (moment, next(self.order), action))

    def start_run(self, workflow: Workflow, trigger: Trigger) -> None:
        self.run_numbers[workflow] += 1
        older = self.newest.get((workflow, trigger.commit.branch))
        if older and older.ended is None and trigger.event == "pull_request":
            older.superseded = True
            group = f"{workflow.name}-{trigger.commit.branch}"
            self.cancel(older.jobs, f"Canceling since a higher priority waiting request for {group} exists")
        self.begin(Attempt(next(self.run_ids), self.run_numbers[workflow], workflow, trigger, self.clock))

    def rerun_failed_jobs(self, old: Attempt) -> None:
        trigger = old.trigger
        if trigger.event == "pull_request" and self.newest[old.workflow, trigger.commit.branch] is not old:
            return
        new = Attempt(old.run_id, old.run_number, old.workflow, trigger, self.clock, old.number + 1)
        new.jobs = [
            replace(job, id=next(self.job_ids), attempt=new, created=self.clock, copied=True)
            for job in old.jobs
            if job.conclusion == "success"
        ]
        self.begin(new)

    def begin(self, attempt: Attempt) -> None:
        self.attempts.append(attempt)
        self.newest[attempt.workflow, attempt.trigger.commit.branch] = attempt
        self.advance(attempt)

    def advance(self, attempt: Attempt) -> None:
        """Release the jobs whose `needs` are done, and end the attempt once nothing is left."""
        for job in attempt.workflow.jobs:
            ready = attempt.released.issuperset(job.needs) and all(need.finished for need in attempt.needs_of(job))
            if ready and job.key not in attempt.released:
                attempt.released.add(job.key)
                self.release(attempt, job)
        if all(job.finished for job in attempt.jobs):
            attempt.ended = self.clock
            if self.wants_rerun(attempt):
                delay = 2 * MINUTE + int(self.random.lognormvariate(0, 0.9) * 20 * MINUTE)
                self.at(self.clock + delay, partial(self.rerun_failed_jobs, attempt))

    def wants_rerun(self, attempt: Attempt) -> bool:
        if attempt.conclusion == "success" or attempt.superseded or attempt.number == _MOST_ATTEMPTS:
            return False
        if attempt.trigger.scripted:
            return attempt.trigger.staged is not None and attempt.number == 1
        return self.random.random() < (_HOPELESS_RERUN_CHANCE if attempt.trigger.commit.bug else _RERUN_CHANCE)

    def release(self, attempt: Attempt, job: Job) -> None:
        blocked = not job.summary and any(need.conclusion != "success" for need in attempt.needs_of(job))
        if blocked or attempt.superseded:
            # GitHub does not expand a skipped matrix: it is one record under the bare name.
            skipped = self.add_job(attempt, job, "")
            skipped.ended, skipped.conclusion, skipped.finished = self.clock, "skipped", True
            return
        copied = {each.leg for each in attempt.jobs if each.job is job}
        for run in [self.add_job(attempt, job, leg) for leg in job.legs if leg not in copied]:
            if job.environment:
                continue  # It waits for an approval that nobody gives.
            self.queues[job.pool].append(run)
            self.at(self.clock + self.random.randint(2, 9), partial(self.dispatch, job.pool))
            self.at(self.clock + DAY, partial(self.expire, run))

    def add_job(self, attempt: Attempt, job: Job, leg: str) -> JobRun:
        attempt.jobs.append(JobRun(next(self.job_ids), attempt, job, leg, created=self.clock, started=self.clock))
        return attempt.jobs[-1]

    def dispatch(self, pool: Pool) -> None:
        queue = self.queues[pool]
        while queue and (runner := self.idle_runner(pool, queue[0])):
            job = queue.pop(0)
            job.runner, job.started = runner, self.clock
            self.busy.add(runner)
            play(job, self.timeline, self.random)
            self.at(job.ended, partial(self.finish, job))

    def idle_runner(self, pool: Pool, job: JobRun) -> str | None:
        if pool.runners is None:
            return f"GitHub Actions {job.id % 10**9}"
        idle = [runner for runner in pool.runners if runner not in self.busy]
        return self.random.choice(idle) if idle else None

    def finish(self, job: JobRun) -> None:
        if job.finished or job.ended != self.clock:
            return  # A cancellation moved its end.
        job.finished = True
        self.busy.discard(job.runner)
        self.at(self.clock + 3, partial(self.dispatch, job.job.pool))
        if job.conclusion == "failure" and job.job.fail_fast:
            siblings = [each for each in job.attempt.jobs if each.job is job.job]
            self.cancel(siblings, f'The strategy configuration was canceled because "{job.job.key}.{job.leg}" failed')
        self.advance(job.attempt)

    def expire(self, job: JobRun) -> None:
        if job.runner is None:
            self.cancel([job], _NO_RUNNER)

    def cancel(self, jobs: list[JobRun], reason: str) -> None:
        for job in jobs:
            if job.finished:
                continue
            if job in (queue := self.queues[job.job.pool]):
                queue.remove(job)
                job.ended, job.conclusion, job.reason = self.clock, "cancelled", reason
            elif job.runner is None or not interrupt(job, self.clock, reason):
                continue
            self.at(job.ended, partial(self.finish, job))
