"""Whether a job is failing in the same way on other changes, which then cannot be this change's doing."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.changes import change_keys
from ciboard.rollups.codes import Outcome
from ciboard.rollups.table import Row, Table
from ciboard.rollups.window import Window
from ciboard.text.formats import day, plural
from ciboard.text.names import shorten
from ingest.base.clock import DAY, to_datetime

# So many other changes make a failure widespread.
LEAST_OTHER_CHANGES = 3


@dataclass(frozen=True)
class OtherFailure:
    """Another change's newest like failure. `id` is the execution's, and `branch` is `FORK:BRANCH` for a fork's.

    `same_error` is true where both logs show the same error, and null where either shows none.
    """

    id: int
    run_id: int
    pull_request: int | None
    branch: str | None
    ended_at: datetime
    same_error: bool | None

    @property
    def change(self) -> str:
        """For people."""
        return f"#{self.pull_request}" if self.pull_request else shorten(self.branch or "an unnamed branch")


class Results:
    """The executions of one series on all changes."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.ends = table.ends()
        self.changes = change_keys(table["pull_request"], table["head"])
        self.passed = table["outcome"] == Outcome.SUCCESS

    def last_pass(self, by: int) -> int:
        """When the newest pass up to that moment ended; 0 without one."""
        return int(self.ends[self.passed & (self.ends <= by)].max(initial=0))

    def like(self, row: Row) -> Column:
        """Which failed in that failure's step, and not with an error that is known to be another."""
        table = self.table
        like: Column = table["red"] & ~table["mirror"] & (table["failed_step"] == row["failed_step"])
        like &= table["failed_step"] > 0
        if row["signature"]:
            like &= (table["signature"] == row["signature"]) | (table["signature"] == 0)
        return like

    def elsewhere(self, row: Row) -> Column:
        """The position of each other change's newest like failure, in the day before and since the last pass."""
        ended = ended_at(row)
        counted = self.like(row) & (self.changes != change_keys(row["pull_request"], row["head"]))
        counted &= (self.ends <= ended) & (self.ends >= ended - DAY) & (self.ends > self.last_pass(ended))
        positions = np.flatnonzero(counted)
        newest_first = positions[np.argsort(-self.ends[positions], kind="stable")]
        return newest_first[np.sort(np.unique(self.changes[newest_first], return_index=True)[1])]


def ended_at(row: Row) -> int:
    return int(row["start"] + max(row["duration"], 0))


def other_failures(window: Window, results: Results, row: Row) -> list[OtherFailure]:
    """Newest first."""
    positions = results.elsewhere(row)
    columns = [results.table[name] for name in ("id", "run_id", "pull_request", "head", "signature")]
    found = list(zip(*(column[positions].tolist() for column in (*columns, results.ends)), strict=True))
    heads = window.texts(results.table["head"][positions].tolist())
    return [
        OtherFailure(
            id_, run_id, number or None, heads[head] or None, to_datetime(end), bool(error and row["signature"]) or None
        )
        for id_, run_id, number, head, error, end in found
    ]


def elsewhere_sentences(others: list[OtherFailure]) -> list[str]:
    if not others:
        return []
    changes, unsure = plural(len(others), "other change"), sum(not each.same_error for each in others)
    way = "in the same step" if unsure else "with the same error"
    said = [f"The job also failed {way} on {changes} in the 24 hours before, with no pass in between."]
    if len(others) < LEAST_OTHER_CHANGES:
        said.append(f"It takes {LEAST_OTHER_CHANGES} to call a failure widespread.")
    elif unsure:
        which = "their errors" if unsure == len(others) else f"the errors of {unsure:,} of them"
        said.append(f"No log shows whether {which} were the same as this one.")
    return said


def rerun_outlook(results: Results, row: Row, now: int, *, needs_proof: bool) -> tuple[bool, str]:
    """Whether a widespread failure may be worth a re-run by `now`, and why.

    Not while the job fails for everybody. Afterwards, a re-run still has the old code, a pull request's old merge
    included, and the cure may have been a commit. So where the cause is unknown, another re-run must have passed.
    """
    ended, ends, table = ended_at(row), results.ends, results.table
    passes = ends[results.passed & (ends > ended) & (ends <= now)]
    if not len(passes):
        return False, "It has not passed on any change since, so a re-run would probably fail too."
    first, like = to_datetime(int(passes.min())), results.like(row)
    recovered = f"It next passed on {day(first)} at {first:%H:%M} UTC"
    if (like & (ends > passes.max()) & (ends <= now)).any():
        return False, f"{recovered}, but has failed in this step again."
    of_outage = like & (ends > results.last_pass(ended)) & (ends < passes.min())
    if (of_outage & table["retry_passed"] & (table["retried_at"].astype(np.int64) <= now)).any():
        return True, f"{recovered}, and one of these failures has passed on a re-run."
    if needs_proof:
        return False, f"{recovered}. If a commit cured it, a re-run would lack that commit: update the branch."
    return True, f"{recovered}."
