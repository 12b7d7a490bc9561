"""Finding jobs' logs in the zip of an attempt, which has no ids and mangles the names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from zipfile import ZipFile, ZipInfo

# The older log service also lists each job under a negative number. Steps' files lie in folders.
_ENTRY = re.compile(r"(-?)\d+_([^/]*)\.txt")
_COLLISION = re.compile(r" ?\(\d+\)$")
_OWN_NAME = re.compile(rb"Z Complete job name: ([^\r\n]*)")
# The runner names the job once it has downloaded the actions.
_HEAD_BYTES = 2**17
# Names are cut at 90 UTF-16 units, and then trimmed.
_MAYBE_CUT = 85


def entries_of(archive: ZipFile, names: Mapping[int, str], wanted: Collection[int]) -> dict[int, ZipInfo]:
    """By job id, where exactly one entry and one job fit each other. `names` has all jobs that ran in the attempt."""
    by_letters = defaultdict(set)
    for job_id, name in names.items():
        by_letters[_letters(name)].add(job_id)
    found: dict[int, dict[bool, list[ZipInfo]]] = defaultdict(lambda: defaultdict(list))
    for entry in archive.infolist():
        if not (match := _ENTRY.fullmatch(entry.filename)):
            continue
        fitting = _fitting(match[2], by_letters) | _fitting(_COLLISION.sub("", match[2]), by_letters)
        if fitting.isdisjoint(wanted):
            continue
        # A line that names no job tells nothing: it may leave out the calling job, or hide a secret.
        own_name = _own_name(archive, entry)
        if named := {job_id for job_id, name in names.items() if name == own_name}:
            fitting &= named
        if len(fitting) == 1:
            found[fitting.pop()][bool(match[1])].append(entry)
    best = {job_id: entries[False] or entries[True] for job_id, entries in found.items() if job_id in wanted}
    return {job_id: entries[0] for job_id, entries in best.items() if len(entries) == 1}


def chunks_of(archive: ZipFile, entry: ZipInfo) -> Iterator[bytes]:
    with archive.open(entry) as file:
        yield from iter(lambda: file.read(2**18), b"")


def _letters(name: str) -> str:
    """What both log services leave of a name: one drops the characters that a path cannot hold, one replaces them."""
    return re.sub(r"[\W_]", "", name)


def _fitting(file_name: str, by_letters: Mapping[str, set[int]]) -> set[int]:
    letters = _letters(file_name)
    if len(file_name.encode("utf-16-le")) // 2 < _MAYBE_CUT:
        return by_letters.get(letters, set())
    return {job_id for whole, job_ids in by_letters.items() if whole.startswith(letters) for job_id in job_ids}


def _own_name(archive: ZipFile, entry: ZipInfo) -> str | None:
    with archive.open(entry) as file:
        line = _OWN_NAME.search(file.read(_HEAD_BYTES))
    return line[1].decode(errors="replace") if line else None
