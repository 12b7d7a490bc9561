"""How far a rate that rests on a sample of logs may be from that of all of them."""

import math

import numpy as np

from ciboard.rollups.blocks.layout import Column
from ciboard.stats.groups import Groups

_Z_95 = 1.96


def margin(rate: float | None, trials: float, executions: int, logs_read: int) -> float | None:
    """The longer side of the 95% Wilson interval, narrowed by the share that is read. It is 0 once all are."""
    if rate is None or logs_read >= executions:
        return None if rate is None else 0.0
    trials /= 1 - logs_read / executions
    spread = _Z_95 * math.sqrt(rate * (1 - rate) * trials + _Z_95**2 / 4)
    return round((spread + _Z_95**2 * abs(0.5 - rate)) / (trials + _Z_95**2), 4)


def effective_trials(groups: Groups, execution_ids: Column, weights: Column) -> list[float]:
    """For each group, Kish's count of its executions: what one restores or compiles tends to hit or miss together."""
    # An execution's rows are next to each other.
    execution = np.cumsum(np.diff(execution_ids, prepend=-1) != 0)
    keys, of_row = np.unique(execution * len(groups.keys) + groups.of_row, return_inverse=True)
    each, group = np.bincount(of_row, weights), keys % max(len(groups.keys), 1)
    sums, squares = (np.bincount(group, values, len(groups.keys)) for values in (each, each**2))
    trials: list[float] = (sums**2 / np.maximum(squares, 1)).tolist()
    return trials
