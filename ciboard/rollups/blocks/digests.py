"""Which runs a day's block rests on, and a hash of all the facts that decide their rows.

Hashing a job's facts is many times quicker than judging them, so a rebuild judges only the runs whose hash changed.
Whatever the judging reads must be hashed here.
"""

import hashlib
import itertools
import marshal
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter
from typing import TypeVar

from django.db import connection
from django.db.models import Count

from ciboard.rollups.judging.retries import same_code
from ingest.base.clock import DAY
from ingest.models import Job, JobHints, Repository, Run
from ingest.store import bulk
from ingest.store.active_rules import rules_in_force
from ingest.store.definitions import Definitions, StoredFiles
from ingest.store.marks import FLAKE_WINDOW
from ingest.store.pulls import pull_requests_of
from ingest.store.records import runs_by_id

_T = TypeVar("_T")

# Bounds the memory of a build.
_JOBS_AT_ONCE = 10_000
_FACTS_OF_RUN = attrgetter(*(each.attname for each in Run._meta.concrete_fields))
_FIRST_FIELDS = ("run_id", "github_id", "name_id")
_JOB_FIELDS = dict.fromkeys([*_FIRST_FIELDS, *(each.attname for each in Job._meta.concrete_fields)])


@dataclass(slots=True)
class SameCode:
    """A day's runs of one workflow on the same code. A pass in one can make a flake in another, so they go together.

    If one of them had trouble, `siblings` are the runs of other days that could hold such a pass.
    """

    runs: list[Run] = field(default_factory=list)
    siblings: list[Run] = field(default_factory=list)
    jobs: int = 0  # in all of those
    digest: int = 0


def runs_of_day(repository: Repository, day: int) -> list[SameCode]:
    """Those that were created that day, or have a finished job of that day."""
    created = Run.objects.filter(repository=repository, created_at__range=(day * DAY, (day + 1) * DAY - 1))
    runs = {run.github_id: run for run in created}
    finished = Job.objects.filter(repository=repository, day=day, status="completed")
    sizes, troubled = Counter[int](), set()
    for conclusion, run_id, count in finished.values_list("conclusion", "run_id").annotate(Count("id")):
        sizes[run_id] += count
        if conclusion not in ("success", "skipped"):
            troubled.add(run_id)
    # A webhook can bring a job before its run, whose arrival then marks this day again.
    if older := sizes.keys() - runs.keys():
        runs |= runs_by_id(repository, older)

    groups: dict[tuple[object, ...], SameCode] = defaultdict(SameCode)
    for _, run in sorted(runs.items()):
        groups[same_code(run)].runs.append(run)
    for run in _siblings(repository, day, [runs[id_] for id_ in troubled & runs.keys()], runs):
        groups[same_code(run)].siblings.append(run)
    _hash_groups(repository, list(groups.values()), sizes)
    return list(groups.values())


def all_runs(groups: list[SameCode]) -> list[Run]:
    return [run for group in groups for run in (*group.runs, *group.siblings)]


def in_batches(items: Iterable[_T], jobs: Callable[[_T], int]) -> Iterator[list[_T]]:
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += 1 + jobs(item)
        if size >= _JOBS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _siblings(repository: Repository, day: int, troubled: list[Run], known: dict[int, Run]) -> list[Run]:
    # An older run counts too, as it can be re-run for 30 days.
    first, last = (day - 35) * DAY, (day + 1) * DAY + FLAKE_WINDOW
    rows = Run.objects.filter(repository=repository).values_list("github_id", "created_at")
    ids = {
        id_
        for commits in bulk.batches({run.commit for run in troubled})
        for id_, created_at in rows.filter(commit__in=commits)
        if id_ not in known and first <= created_at <= last
    }
    codes = set(map(same_code, troubled))
    return [run for _, run in sorted(runs_by_id(repository, ids).items()) if same_code(run) in codes] if ids else []


def _hash_groups(repository: Repository, groups: list[SameCode], sizes: Counter[int]) -> None:
    """`sizes` has roughly how many jobs the day's own runs have."""
    rules = rules_in_force().for_repository(repository.full_name)
    shared = _hash([rules.fingerprint, repository.full_name, repository.default_branch])
    hints = defaultdict[int, int](int)
    for hint in JobHints.objects.filter(repository=repository).values():
        hints[hint["name_id"]] ^= _hash(list(hint.values()))

    def guessed_size(group: SameCode) -> int:
        return max(sizes[run.github_id] for run in group.runs) * (len(group.runs) + len(group.siblings))

    files, pulls = _workflow_files(repository, all_runs(groups)), pull_requests_of(repository, all_runs(groups))
    for batch in in_batches(groups, guessed_size):
        of_jobs = _hash_jobs(repository, all_runs(batch), hints)
        for group in batch:
            facts: list[object] = [shared, len(group.runs)]
            for run in all_runs([group]):
                count, digest = of_jobs.get(run.github_id, (0, 0))
                facts += _FACTS_OF_RUN(run), digest, files[run.github_id], pulls.get(run.github_id)
                group.jobs += count
            group.digest = _hash(facts)


def _hash_jobs(repository: Repository, runs: list[Run], hints: dict[int, int]) -> dict[int, tuple[int, int]]:
    """By run, the number of its jobs and their hash. The rows are taken raw: parsing their JSON would take longest."""
    jobs = Job.objects.filter(repository=repository, run_id__in=bulk.among(run.github_id for run in runs))
    with connection.cursor() as cursor:
        cursor.execute(*jobs.values_list(*_JOB_FIELDS).query.sql_with_params())
        rows = sorted(cursor.fetchall())
    found = {}
    for run_id, of_run in itertools.groupby(rows, itemgetter(0)):
        own = list(of_run)
        found[run_id] = len(own), _hash([own, list(map(hints.get, map(itemgetter(2), own)))])
    return found


def _workflow_files(repository: Repository, runs: list[Run]) -> dict[int, list[tuple[str, ...]]]:
    """By run, each of its files that is stored."""
    definitions = Definitions(repository, runs)
    listed = {
        run.github_id: sorted(
            (sha, file.source, file.ref, file.path)
            for file in definitions.files_of(run)
            if (sha := definitions.sha_of(file))
        )
        for run in runs
    }
    lacking = StoredFiles(repository).lacking(file[0] for files in listed.values() for file in files)
    return {id_: [file for file in files if file[0] not in lacking] for id_, files in listed.items()}


def _hash(facts: list[object]) -> int:
    # Later versions of the format depend on which values happen to be one object.
    return int.from_bytes(hashlib.sha256(marshal.dumps(facts, 2)).digest()[:8], signed=True)
