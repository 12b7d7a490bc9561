"""What a policy does to the queues: the runners that it frees take other jobs sooner."""

from copy import copy
from dataclasses import replace

import numpy as np

from ciboard.metrics.fleet.capacity import SharedPool, owner_pools
from ciboard.metrics.fleet.doubts import doubt
from ciboard.metrics.fleet.replaying import Cuts, Replay
from ciboard.metrics.what_if.recorded import WorkflowReplay
from ciboard.replay.history import NEVER, History
from ciboard.replay.policies import Effect
from ciboard.replay.queues import NONE
from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Window

# Of the time that a pool's jobs ran. Less waiting than this changes no forecast enough to be worth a replay.
_LEAST_WAIT_SHARE = 0.1


def requeued(replay: WorkflowReplay, effect: Effect) -> WorkflowReplay | None:
    """With each job at the time that the shorter queues give it, the policy's own hold aside.

    None if no pool of its GPU jobs has both queues and a replay that can be trusted.
    """
    history, jobs = replay.history, replay.history.jobs
    used = np.unique(replay.window.executions["pool"][replay.rows[jobs.counted & (jobs.gpus > 0)]]).tolist()
    if (pools := _replays(replay.window).of(replay.window, used)) is None:
        return None
    on_gpu = history.in_first_try & (jobs.gpus > 0)
    held = np.maximum(effect.held, 0)[jobs.run] * ((jobs.attempt == 1) & (jobs.gpus > 0))
    # A cancellation keeps its moment wherever the job then is, so what it takes off is for the replay to find.
    taken = np.maximum(effect.saved, effect.besides)
    taken[taken <= jobs.end - effect.cancelled_at] = 0
    leaves = np.where(jobs.counted & (effect.cancelled_at < NEVER), effect.cancelled_at, NONE)
    shift = pools.later_by(Cuts(jobs.id, taken, held, leaves)) - held
    shift = np.maximum(shift, history.runs.created[jobs.run] - jobs.start)
    # What followed the GPU jobs, such as a report, moves with the last of them.
    ended, ends = (history.latest(each, on_gpu)[jobs.run] for each in (jobs.end, jobs.end + shift))
    follows = history.in_first_try & ~on_gpu & (jobs.created >= ended)
    shift = np.where(follows, ends - ended, shift)
    moved = copy(replay)
    times = {"created": jobs.created + shift * follows, "start": jobs.start + shift, "end": jobs.end + shift}
    moved.history = History(history.runs, replace(jobs, **times))
    return moved


class _Replays:
    """Each is made once for a window, however many policies are tried."""

    def __init__(self) -> None:
        self._trusted: dict[int, SharedPool | None] = {}
        self._made: dict[tuple[SharedPool, ...], Replay] = {}

    def of(self, window: Window, pool_ids: list[int]) -> Replay | None:
        """Of those pools that are worth it, together."""
        self._trusted |= {id_: self._if_trusted(window, id_) for id_ in pool_ids if id_ not in self._trusted}
        pools = tuple(pool for id_ in pool_ids if (pool := self._trusted[id_]))
        return self._replay(pools) if pools else None

    def _replay(self, pools: tuple[SharedPool, ...]) -> Replay:
        if pools not in self._made:
            self._made[pools] = Replay(pools)
        return self._made[pools]

    def _if_trusted(self, window: Window, pool_id: int) -> SharedPool | None:
        table = window.unfiltered().executions
        table = table.where((table["pool"] == pool_id) & (table["wait"] >= 0))
        if table["wait"].sum() <= _LEAST_WAIT_SHARE * np.maximum(table["duration"], 0).sum():
            return None
        pool = owner_pools(window).named(window.repository, window.texts([pool_id])[pool_id])
        if pool is None or not pool.capacity:
            return None
        replay = self._replay((pool,))
        return None if doubt(pool, table, replay.misfit(replay.today.waits, replay.find(table))) else pool


@once_per_window
def _replays(window: Window) -> _Replays:
    return _Replays()
