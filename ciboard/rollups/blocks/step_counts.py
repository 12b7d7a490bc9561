"""Counting steps in the lists that executions share, which is far quicker than spelling out each one's steps."""

from collections.abc import Sequence

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.blocks.pieces import Choice, Pieces, stretches
from ciboard.rollups.codes import StepResult


def count_steps(
    pieces: Pieces, chosen: Sequence[Choice], steps: list[int], at_most: StepResult, after: Sequence[Column | int]
) -> Column:
    """`Table.step_counts` for the chosen executions."""
    if not steps:
        return np.zeros((len(after), 0), np.int64)
    # Each of `steps` has a place in the counts. One more place takes all other steps and results, and is dropped.
    places = np.full(max(steps) + 2, len(steps), np.intp)
    places[steps] = np.arange(len(steps))
    moments = [np.append(np.broadcast_to(each, len(steps)), -1) for each in after]
    counts = np.zeros((len(after), len(steps) + 1))
    entire: list[Choice] = [(at, None) for at, _ in chosen]
    lists = (pieces.read("step_lists", name, entire) for name in ("step", "result"))
    own = (pieces.read("executions", name, chosen) for name in ("list_start", "step_count", "start"))
    for step, result, firsts, lengths, starts in zip(*lists, *own, strict=True):
        place = np.where(result <= int(at_most), places.take(step, mode="clip"), len(steps))
        ends, size = firsts + lengths, len(step) + 1
        # For each entry of the lists, the number of executions that have it.
        uses = np.cumsum(np.bincount(firsts, minlength=size) - np.bincount(ends, minlength=size))[:-1]
        for row, moment in zip(counts, (each.take(place) for each in moments), strict=True):
            row += np.bincount(place, uses * (moment < starts[0]), len(row))
            # Only where an entry's moment lies within the piece are its executions looked at one by one.
            if (amid := (starts[0] <= moment) & (moment < starts[-1])).any():
                before = np.append(0, np.cumsum(amid))
                some = np.flatnonzero(before.take(ends) > before.take(firsts))
                entries = stretches(firsts[some], lengths[some])
                later = amid[entries] & (np.repeat(starts[some], lengths[some]) > moment[entries])
                row += np.bincount(place[entries[later]], minlength=len(row))
    return counts[:, :-1].astype(np.int64)
