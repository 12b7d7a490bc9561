"""A long history's rollups from copies of one day's, since storing all of its facts would take hours.

Each copy has times, ids, commits, branches, pull requests and single-use runners of its own. No facts stand behind it,
and its single-use runners have no names.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from django.db import transaction

from benchmarks.versions import IS_RELEASE_1, intern, refresh
from ingest.models import DayMark, Name, Repository

# From a column's name and values to those of the copy.
Shift = Callable[[str, Any], Any]


def copy_day(repository: Repository, day: int, days: int) -> None:
    """Fills the days before it, so that there are `days` in all. Copies that an earlier run left are used again."""
    names = dict(Name.objects.filter(parent=0).values_list("id", "text"))
    of_code = {id_: text for id_, text in names.items() if len(text) == 40 or text.startswith("change-")}
    of_code = {id_: text for id_, text in of_code.items() if ":" not in text}
    single_use = [id_ for id_, text in names.items() if text.startswith("i-")]
    for back in range(1, days):
        if not DayMark.objects.filter(day=day - back).exists():
            with transaction.atomic():
                shift = _shift(repository, back, of_code, single_use)
                (_copy_in_release_1 if IS_RELEASE_1 else _copy)(repository, day, day - back, shift)
                DayMark.objects.create(repository=repository, day=day - back, built_version=1)
    refresh(repository)


def _shift(repository: Repository, back: int, of_code: dict[int, str], single_use: list[int]) -> Shift:
    copies = intern(repository, (f"{back}:{text}" for text in of_code.values()))
    renamed = np.arange(max(*single_use, *of_code) + 1, dtype="<u4")
    renamed[list(of_code)] = [copies[f"{back}:{text}"] for text in of_code.values()]
    renamed[single_use] = 10**6 + back * len(single_use) + np.arange(len(single_use))
    steps = dict.fromkeys(("start", "run_created", "flake_known_at", "retried_at"), -86400)
    steps |= {"run_id": -(10**6), "id": -(10**8), "flake_passed_id": -(10**8), "pull_request": 10**4}

    def shift(name: str, values: Any) -> Any:
        if name in ("commit", "head", "branch", "runner"):
            return np.where(values < len(renamed), renamed.take(values, mode="clip"), values)
        if name in steps:
            return np.where(values > 0, values.astype(np.int64) + back * steps[name], 0).astype(values.dtype)
        return values

    return shift


def _copy(repository: Repository, day: int, to_day: int, shift: Shift) -> None:
    from ciboard.rollups.blocks import storing
    from ciboard.rollups.blocks.merging import MergedDay
    from ciboard.rollups.blocks.reading import load_day
    from ciboard.rollups.series.updating import mark_stale

    class Copy(MergedDay):
        def column(self, table: str, name: str) -> Any:
            return shift(name, super().column(table, name))

    real = load_day(repository, day)
    copy = Copy(real, real.joined("digests", "run_id", real.all_of("digests")), [])
    storing.save(storing.packed_day(repository.pk, to_day, copy))
    mark_stale(repository.pk)


def _copy_in_release_1(repository: Repository, day: int, to_day: int, shift: Shift) -> None:
    layout = import_module("ciboard.metrics.rollups.layout")
    rollup = import_module("ciboard.metrics.models").Rollup.objects.get(repository=repository, day=day)
    block = layout.unpack(bytes(rollup.block))
    copy = {table: {name: shift(name, values) for name, values in block[table].items()} for table in block}
    rollup.pk, rollup.day, rollup.block = None, to_day, layout.pack(copy)
    rollup.save()
