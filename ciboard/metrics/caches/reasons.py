"""Why caches miss, as far as their keys in logs and GitHub's list of entries show it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from ciboard.metrics.caches.rates import cache_groups, cache_names
from ciboard.metrics.caches.storage import PULL_REFS, CacheStorage, Entry, storage_with_entries
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.codes import RestoreResult
from ciboard.rollups.table import Table
from ciboard.rollups.window import Window
from ciboard.stats.grouped_rows import GroupedRows
from ingest.base.clock import DAY
from ingest.logs.cache_rules import uses_github_storage
from ingest.models import Job, PullRequest
from ingest.store import bulk

Reason = Literal["evicted", "removed", "never_found", "other_branch", "key_never_repeats"]

_MOST_CACHES, _MOST_EXAMINED = 50, 30
_LEAST_KEYS = 5
# GitHub deletes an entry that was not used for a week. A job can take hours to come to its restore.
_SURELY_KEPT = 6 * DAY
# How full the storage is now says little about older misses.
_SAME_STORAGE = 7 * DAY

ADVICE: dict[Reason, str] = {
    "evicted": "The storage is full, so GitHub evicts entries that are still in use. "
    "Save only from the default branch, cache less, or raise the limit.",
    "removed": "A key that had just been restored was gone. Look for a step that deletes caches, "
    "a change in the cached paths, or storage that was full at the time.",
    "never_found": "A key missed again after a pass that should have saved it. "
    "See whether the step that saves it runs, and what it prints.",
    "other_branch": "The key was saved only on branches that these runs cannot read. "
    "Save it from the default branch, which all can read.",
    "key_never_repeats": "No two commits asked for the same key. "
    "Take the commit, the run or the time out of it, or add restore-keys.",
}
_PERHAPS_EVICTED = " The storage is full, so it may also have been evicted."


@dataclass(frozen=True)
class MissReason:
    """`misses` have this reason, of the cache's newest 30 that were `examined`. The rest may have none that shows.

    `key`, `execution_id` and, for `other_branch`, the `ref` that held the entry are the newest one's.
    """

    workflow: str
    job: str
    step: str | None
    tool: str
    reason: Reason
    misses: int
    examined: int
    key: str
    ref: str | None
    execution_id: int
    advice: str


class _Miss(NamedTuple):
    row: int
    # The last restores that it should have benefited from: on the default branch, and on its own.
    earlier: list[int]


def miss_reasons(window: Window) -> list[MissReason]:
    """For the 50 caches that miss most. The commonest reasons first."""
    restores = window.restores
    groups, missed = cache_groups(restores), restores["result"] == RestoreResult.MISS
    counts = np.array(groups.count(missed), int)
    chosen = [at for at in np.argsort(-counts, kind="stable")[:_MOST_CACHES].tolist() if counts[at]]
    if not chosen:
        return []
    by_cache = GroupedRows(groups, np.flatnonzero(np.isin(groups.of_row, chosen)))
    misses = {at: list(_newest_misses(restores, by_cache.of(at))) for at in chosen}
    # Where most restores find something, as they do with restore-keys, a changing key is no fault.
    newest = {at: by_cache.of(at)[-_MOST_EXAMINED:].tolist() for at in chosen}
    mostly_missing = {at: rows for at, rows in newest.items() if 2 * missed[rows].sum() > len(rows)}
    rows = {row for at in chosen for miss in misses[at] for row in (miss.row, *miss.earlier)}
    evidence = _Evidence(window, rows.union(*mostly_missing.values()))

    found = []
    for at, name in zip(chosen, cache_names(window, restores, groups.last_row()[chosen]), strict=True):
        by_reason = defaultdict(list)
        never_repeats = at in mostly_missing and evidence.never_repeats(
            {*newest[at], *(miss.row for miss in misses[at])}
        )
        for miss in (each for each in misses[at] if each.row in evidence.keys):
            reason, ref = evidence.explain(miss, on_github=uses_github_storage(name[3]))
            if reason := reason or ("key_never_repeats" if never_repeats else None):
                by_reason[reason].append((evidence.keys[miss.row], ref, int(restores["id"][miss.row])))
        for reason, examples in by_reason.items():
            is_full = reason == "never_found" and uses_github_storage(name[3]) and evidence.storage.is_full
            advice = ADVICE[reason] + (_PERHAPS_EVICTED if is_full else "")
            found.append(MissReason(*name, reason, len(examples), len(misses[at]), *examples[-1], advice))
    return sorted(found, key=lambda row: (-row.misses, row.workflow, row.job, row.step or "", row.tool, row.reason))


def _newest_misses(restores: Table, rows: Column) -> Iterator[_Miss]:
    """Of one cache."""
    result, seconds = restores["result"][rows], restores["passed_seconds"][rows]
    # Only a pass saves, and only the key of a hit or a miss is the one that was asked for.
    passed = rows[(seconds >= 0) & ((result == RestoreResult.HIT) | (result == RestoreResult.MISS))]
    began = restores["start"][passed].astype(np.int64)
    ended, on_default = began + restores["passed_seconds"][passed], restores["on_default_branch"][passed]
    scope = {column: restores[column][passed] for column in ("head", "event", "pull_request")}
    missed = rows[result == RestoreResult.MISS][-_MOST_EXAMINED:]
    # These have a row for each miss, and a column for each pass.
    start = restores["start"][missed, None].astype(np.int64)
    before = (ended < start) & (began > start - _SURELY_KEPT)
    own = np.logical_and.reduce([values == restores[column][missed, None] for column, values in scope.items()])
    lasts = (np.where(before & mask, passed, -1).max(axis=1, initial=-1).tolist() for mask in (on_default, own))
    for row, *earlier in zip(missed.tolist(), *lasts, strict=True):
        yield _Miss(row, [each for each in earlier if each >= 0])


class _Evidence:
    """The keys of some rows of `restores`, which only the stored logs have, and GitHub's entries."""

    def __init__(self, window: Window, rows: set[int]) -> None:
        self._window, self._restores = window, window.restores
        self.keys = _keys(window, rows)
        self.storage: CacheStorage
        self.storage, entries = storage_with_entries(window)
        self._entries: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries[entry.key].append(entry)
        listed = [row for row, key in self.keys.items() if key in self._entries]
        self._texts = window.texts(int(self._restores[name][row]) for name in ("event", "branch") for row in listed)
        numbers = bulk.among(self._restores["pull_request"][listed].tolist())
        pulls = PullRequest.objects.filter(repository=window.repository, number__in=numbers)
        self._bases = dict(pulls.values_list("number", "base_branch")) if listed else {}

    def explain(self, miss: _Miss, *, on_github: bool) -> tuple[Reason | None, str | None]:
        key, start = self.keys[miss.row], int(self._restores["start"][miss.row])
        refs = [each.ref for each in self._entries.get(key, ()) if on_github and each.created_at < start]
        if any(self._may_read(miss.row, ref) for ref in refs):  # It was there, so other paths or another runner missed.
            return None, None
        results = {int(self._restores["result"][row]) for row in miss.earlier if self.keys.get(row) == key}
        if RestoreResult.HIT in results:
            read_at = self.storage.read_at
            is_recent = read_at is not None and abs(read_at.timestamp() - start) < _SAME_STORAGE
            return "evicted" if on_github and self.storage.is_full and is_recent else "removed", None
        if refs:
            return "other_branch", refs[0]
        return "never_found" if results else None, None

    def never_repeats(self, rows: set[int]) -> bool:
        result, commits = self._restores["result"], defaultdict(set)
        for row in rows & self.keys.keys():
            if int(result[row]) != RestoreResult.PARTIAL:
                commits[self.keys[row]].add(int(self._restores["commit"][row]))
        has_enough = min(len(commits), len(set().union(*commits.values()))) >= _LEAST_KEYS
        return has_enough and all(len(each) == 1 for each in commits.values())

    def _may_read(self, row: int, ref: str) -> bool:
        """A run reads its own ref's entries, the default branch's and its base branch's. In doubt, it may."""
        event, branch = (self._texts[int(self._restores[name][row])] for name in ("event", "branch"))
        number = int(self._restores["pull_request"][row])
        if ref == f"refs/heads/{self._window.repository.default_branch}":
            return True
        if not event.startswith(("pull_request", "merge_group")):
            return ref.endswith(f"/{branch}") and not ref.startswith(PULL_REFS)
        if ref.startswith(PULL_REFS):
            return not number or ref.startswith(f"{PULL_REFS}{number}/")
        is_own = event == "merge_group" and ref == f"refs/heads/{branch}"
        return is_own or number not in self._bases or ref == f"refs/heads/{self._bases[number]}"


def _keys(window: Window, rows: set[int]) -> dict[int, str]:
    """An execution's rows end with its log's restores, in their order."""
    ids, results = window.restores["id"], window.restores["result"]
    jobs = Job.objects.filter(repository=window.repository, github_id__in=bulk.among(ids[list(rows)].tolist()))
    logs = dict(jobs.values_list("github_id", "log__restores"))
    ends, keys = np.flatnonzero(np.diff(ids, append=-1)) + 1, {}
    for row, end in zip(rows, ends[np.searchsorted(ends, list(rows), side="right")].tolist(), strict=True):
        logged = logs.get(int(ids[row])) or []
        restore = logged[row - end] if end - row <= len(logged) else {}
        # The log may have been read again since the day was built.
        if restore.get("key") and RestoreResult[restore["result"].upper()] == int(results[row]):
            keys[row] = restore["key"]
    return keys
