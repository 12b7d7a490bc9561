"""What the results after a failure show about whose fault it was. The verdict saw none of them."""

from typing import Literal

import numpy as np

from ciboard.metrics.failures.widespread import Results, ended_at
from ciboard.rollups.table import Row
from ingest.base.clock import DAY

Shown = Literal["own", "not own", "nothing"]


def shown_later(results: Results, row: Row) -> Shown:
    table, ends, ended = results.table, results.ends, ended_at(row)
    if (
        row["flake"]
        or row["retry_passed"]
        or (results.passed & (table["commit"] == row["commit"]) & (ends > ended)).any()
    ):
        return "not own"
    later = np.flatnonzero((ends > ended) & (ends <= ended + DAY) & (results.passed | table["red"]))
    later = later[np.argsort(ends[later], kind="stable")]
    # By head, since a branch's `push` run is no second witness beside its pull request's.
    is_own, alike = table["head"] == row["head"], results.like(row)
    others = later[~is_own[later]]
    next_two = others[np.sort(np.unique(table["head"][others], return_index=True)[1])][:2]
    if len(next_two) == 2 and alike[next_two].all():
        return "not own"
    own = later[is_own[later]]
    others_pass = len(next_two) == 2 and results.passed[next_two].all()
    return "own" if others_pass and len(own) and alike[own[0]] else "nothing"
