"""Reading several logs of one attempt from its zip, which is one request. What the zip lacks is asked for alone."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from zipfile import ZipFile

from django.db.models import Exists, OuterRef, TextField
from django.db.models.functions import Cast

from ingest.base import clock
from ingest.base.clock import HOUR
from ingest.github import Client, DownloadBlocked, Halted, Postponed, Refused, api
from ingest.logs import zips
from ingest.models import Job, Kind, LogState, Run, Task, TaskState
from ingest.models.steps import have_ended
from ingest.store import bulk
from ingest.store.names import texts_of
from ingest.store.records import runs_by_id
from ingest.sync import queue
from ingest.sync.handler import Batch, Scope, Unanswered

Read = Callable[[Iterator[bytes]], Any]

# Each request saved is worth downloading this many logs that are not wanted, or this many bytes.
_UNWANTED_LOGS = 20
_BYTES = 16 * 2**20
_MOST_BYTES = 2**30
_IN_MEMORY = 4 * 2**20
# A zip is made some time after its attempt has ended.
_FRESH = HOUR
_MISSING_IN_A_DAY_WITHOUT_LOGS, _MISSING_IN_VIEW = 3, 50


def is_worth_it(wanted: int, executions: int) -> bool:
    return wanted > 1 and executions - wanted <= _UNWANTED_LOGS * (wanted - 1)


class _TooLargeError(Exception):
    pass


@dataclass(frozen=True)
class _Zip:
    base: str
    run: Run
    attempt: int
    names: Mapping[int, str]  # of all its executions, by id
    readers: Mapping[int, Read]  # for those that are wanted
    witness: int | None  # a wanted job that kept its runner, and so must have left a log
    is_day_without_logs: bool

    def fetch(self, client: Client) -> list[Any]:
        rest = len(self.readers) - 1
        try:
            found = api.attempt_logs(client, self.base, self.run.github_id, self.attempt, self._read)
        except DownloadBlocked as error:
            return [error, *[Postponed()] * rest]
        except Refused as refusal:
            return self._after_refusal(client, refusal)
        except (Halted, Postponed):
            raise
        except Exception:  # A bad zip raises many kinds. A fault in one log shows again when that is read alone.
            found = {}
        return [found.get(job_id, Unanswered()) for job_id in self.readers]

    def _read(self, chunks: Iterator[bytes]) -> dict[int, Any]:
        most = min(_BYTES * len(self.readers), _MOST_BYTES)
        with tempfile.SpooledTemporaryFile(_IN_MEMORY) as file:
            for chunk in chunks:
                if file.tell() + len(chunk) > most:
                    raise _TooLargeError
                file.write(chunk)
            with ZipFile(file) as archive:
                entries = zips.entries_of(archive, self.names, self.readers)
                return {id_: self.readers[id_](zips.chunks_of(archive, entry)) for id_, entry in entries.items()}

    def _after_refusal(self, client: Client, refusal: Refused) -> list[Any]:
        """That an old attempt has no zip is believed of its logs too, once logs asked for alone have said the same."""
        if not refusal.is_absent or clock.now() - self.run.updated_at < _FRESH:
            return [Unanswered()] * len(self.readers)
        if refusal.status == 410 or self.is_day_without_logs:
            return [refusal] * len(self.readers)
        if self.witness is None:
            return [Unanswered()] * len(self.readers)
        try:
            answer = api.log(client, self.base, self.witness, self.readers[self.witness])
        except Refused as again:
            answer = again
        others = answer if isinstance(answer, Refused) and answer.is_absent else Unanswered()
        return [answer if job_id == self.witness else others for job_id in self.readers]


def gather(
    scope: Scope, tasks: list[Task], busy: set[int], readers_of: Callable[[list[Job]], dict[int, Read]]
) -> list[Batch]:
    """For each of these tasks whose attempt is worth a zip, a batch with all of that attempt's logs that wait."""
    repository = scope.repository
    jobs = Job.objects.filter(repository=repository).defer("annotations", "log")
    keys = bulk.among(int(task.key) for task in tasks if not task.goes_alone)
    attempts = set(jobs.filter(github_id__in=keys).values_list("run_id", "attempt"))
    runs = runs_by_id(repository, {run_id for run_id, _ in attempts})
    ended = {(id_, number) for id_, number in attempts if id_ in runs and _has_ended(runs[id_], number)}
    ready = Task.objects.filter(repository=repository, kind=Kind.LOG, not_before=0, goes_alone=False)
    waits = Exists(ready.filter(key=Cast(OuterRef("github_id"), TextField())))
    executions = defaultdict(list)
    for job in jobs.filter(run_id__in=bulk.among(run_id for run_id, _ in ended)).annotate(waits=waits):
        if job.is_execution and (job.run_id, job.attempt) in ended:
            executions[job.run_id, job.attempt].append(job)

    batches, chosen = [], {task.id for task in tasks}
    for (run_id, attempt), ran in executions.items():
        waiting = {str(job.github_id): job for job in ran if job.waits}
        if not is_worth_it(len(waiting), len(ran)):
            continue
        own = {int(task.key): task for task in queue.with_keys(repository, Kind.LOG, waiting) if task.id not in busy}
        readers = readers_of([waiting[task.key] for task in own.values() if task.state != TaskState.GONE])
        if is_worth_it(len(readers), len(ran)) and any(own[id_].id in chosen for id_ in readers):
            texts = texts_of(job.name_id for job in ran)
            names = {job.github_id: texts[job.name_id] for job in ran}
            witness = next((id_ for id_ in readers if have_ended(waiting[str(id_)].steps)), None)
            zipped = _Zip(scope.base, runs[run_id], attempt, names, readers, witness, _has_no_logs(scope, ran[0].day))
            batches.append(Batch([own[id_] for id_ in readers], zipped.fetch))
    return batches


def _has_ended(run: Run, attempt: int) -> bool:
    return attempt < run.attempt or (attempt == run.attempt and run.status == "completed")


def _has_no_logs(scope: Scope, day: int) -> bool:
    """Whether GitHub has had none of those asked for so far. Lost runners, which upload none, do not count."""
    jobs = Job.objects.filter(repository=scope.repository, day=day)
    if jobs.filter(log_state=LogState.READ).exists():
        return False
    missing = jobs.filter(log_state=LogState.MISSING).values_list("steps", flat=True)[:_MISSING_IN_VIEW]
    return sum(map(have_ended, missing)) >= _MISSING_IN_A_DAY_WITHOUT_LOGS
