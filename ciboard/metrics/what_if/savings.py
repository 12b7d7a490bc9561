"""The policies worth adopting, found by trying each on each workflow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from ciboard.metrics.what_if import legs
from ciboard.metrics.what_if.changes import change_for
from ciboard.metrics.what_if.forecast import Forecast, Trial
from ciboard.metrics.what_if.policies import Policy
from ciboard.metrics.what_if.recorded import WorkflowReplay, recorded
from ciboard.replay.history import Jobs
from ciboard.rollups.blocks.layout import Column
from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Window
from ciboard.stats.groups import Groups
from ciboard.stats.tallies import largest_first
from ingest.workflows.patches import Change

_LEAST_RUNS = 5
# Of the workflow's GPU-hours, or else of the repository's: a small share of the largest workflow can still be much.
_LEAST_SHARE, _LEAST_SHARE_OF_ALL = 0.05, 0.02
_LONGEST_GATE_SECONDS = 15 * 60
_DELAY_MINUTES = (5, 10, 15)
# Of the time that contributors wait now. Every push pays it, unlike a gate's wait, which also stops bad commits.
_MOST_DELAY_SHARE = 0.25
_LEAST_PAIRS, _LEAST_FAILED_TOGETHER, _MOST_FAILING_ALONE = 20, 3, 0.075
# These are fixed with no new commit, and say nothing of whether the code deserves a GPU.
_ABOUT_THE_PULL_REQUEST = re.compile(
    r"(?<![a-z])(?:titles?|labels?|labell?er|dco|cla|sign.?offs?|semantic.p(?:r|ull)|commitlint|changelog|milestone"
    r"|description|triage)(?![a-z])"
)


@dataclass(frozen=True)
class Advised:
    trial: Trial
    change: Change

    @property
    def policy(self) -> Policy:
        return self.trial.policies[0]


def advised(window: Window) -> list[Advised]:
    """Most GPU-hours first. The window names jobs by series."""
    table = window.executions
    workflows = table.groups("workflow")
    hours = workflows.sum(table.gpu_hours())
    tried = workflows.count((table["gpus"] > 0) & ~table["on_default_branch"])
    paths, found = window.texts(workflows.keys), list[Advised]()
    all_hours = float(window.unfiltered().executions.gpu_hours().sum())
    for id_, own_hours, executions in zip(workflows.keys, hours, tried, strict=True):
        if executions >= _LEAST_RUNS and own_hours:
            least = min(_LEAST_SHARE * own_hours, _LEAST_SHARE_OF_ALL * all_hours)
            replay = WorkflowReplay(window, paths[id_])
            found += [Advised(Trial(replay, [each.policy]), each.change) for each in _of_workflow(replay, least)]
    return sorted(found, key=lambda each: (-each.trial.total.gpu_hours_saved, each.policy.workflow, each.policy.name))


def gates_by_hours(replay: WorkflowReplay, *, off_gpus: bool) -> Iterator[tuple[Policy, float]]:
    """The series that failed on its commits, but for its own GPU jobs, with the most that each could save."""
    window, jobs, failures = replay.window, replay.history.jobs, _first_failures(replay.window)
    behind, commits = replay.history.in_first_try & jobs.counted, Groups(jobs.commit)
    at_stake = np.array(commits.sum(replay.gpu_hours(jobs.end - jobs.start), behind))
    failures = failures.take(np.flatnonzero(np.isin(failures.commit, commits.key_column)))
    on_gpus = _series_on_gpus(window) if off_gpus else jobs.series[jobs.gpus > 0]
    hours = at_stake[np.searchsorted(commits.key_column, failures.commit)]
    for id_, most in largest_first(Groups(failures.series), hours, ~np.isin(failures.series, on_gpus)):
        if not (series := window.series_of(id_)).retired and id_ in window.catalog.of_job:
            yield Policy("gate", replay.workflow, series.workflow, series.newest_name), most


@once_per_window
def _first_failures(window: Window) -> Jobs:
    jobs = recorded(window).jobs
    return jobs.take(np.flatnonzero(jobs.failed & (jobs.attempt == 1)))


@once_per_window
def _series_on_gpus(window: Window) -> Column:
    jobs = recorded(window).jobs
    return Groups(jobs.series[jobs.gpus > 0]).key_column


def _of_workflow(replay: WorkflowReplay, least: float) -> Iterator[Advised]:
    workflow = replay.workflow
    if all(map(replay.window.is_retired, np.unique(replay.executions["job"][replay.executions["gpus"] > 0]).tolist())):
        return
    plain = (Policy(name, workflow) for name in ("stop_on_failure", "cancel_superseded", "skip_duplicates"))
    delays = (_try(replay, Policy("delay", workflow, minutes=minutes)) for minutes in _DELAY_MINUTES)
    trials = [
        *(trial for policy in plain if _saves(trial := _try(replay, policy), least)),
        # A longer delay always saves more, so the shortest that is worth it stands for them all.
        next((trial for trial in delays if _saves(trial, least) and _is_bearable(trial.total)), None),
        _best_move(replay, least),
    ]
    for trial in filter(None, trials):
        if (change := change_for(replay, trial.policies[0])).is_needed:
            yield Advised(trial, change)
    if best := _best_gate(replay, least):
        yield best


def _try(replay: WorkflowReplay, policy: Policy) -> Trial:
    """Many are tried, and the queues bear on no choice among them."""
    return Trial(replay, [policy], queues=False)


def _saves(trial: Trial, least: float, where: Column | bool = True) -> bool:
    saved = trial.saved * where
    return bool(saved.sum() >= least and trial.history.having(saved > 0).sum() >= _LEAST_RUNS)


def _is_bearable(delayed: Forecast) -> bool:
    return (delayed.added_wait_p50_seconds or 0) <= _MOST_DELAY_SHARE * (delayed.wait_before_p50_seconds or 0)


def _best_gate(replay: WorkflowReplay, least: float) -> Advised | None:
    """A gate that the workflow has gained since takes its hours away from the others."""
    best, best_hours, still_open = None, least, np.ones(len(replay.history.jobs), bool)
    for policy, most in gates_by_hours(replay, off_gpus=True):
        if most < best_hours:
            break
        if _ABOUT_THE_PULL_REQUEST.search(
            f"{PurePosixPath(policy.gate_workflow or '').stem} {policy.gate_job}".lower()
        ):
            continue
        if not _saves(trial := _try(replay, policy), best_hours, still_open):
            continue
        wait, total = trial.total.added_wait_p50_seconds, trial.total
        # One that mostly passes when tried again does not judge the code, whatever its name.
        if wait is None or wait > _LONGEST_GATE_SECONDS or total.reruns_forced > total.runs_affected:
            continue
        if (change := change_for(replay, policy)).is_needed:
            best, best_hours = Advised(trial, change), float(trial.saved[still_open].sum()) + 1e-9
        else:
            still_open &= trial.saved == 0
            if best and not _saves(best.trial, least, still_open):
                best, best_hours = None, least
    return best


def _best_move(replay: WorkflowReplay, least: float) -> Trial | None:
    to: legs.Destination = "merge_queue" if legs.has_merge_queue(replay) else "nightly"
    trials = []
    for leg in legs.legs_with_twins(replay):
        if leg.pairs >= _LEAST_PAIRS and leg.failed_together >= _LEAST_FAILED_TOGETHER:
            name = replay.window.series_of(leg.job).newest_name
            trial = _try(replay, Policy("move_job", replay.workflow, job=name, to=to))
            jobs = trial.history.jobs
            results = np.count_nonzero((trial.saved > 0) & (jobs.passed | jobs.failed))
            is_safe = trial.effect.hidden.sum() <= _MOST_FAILING_ALONE * results
            if is_safe and trial.total.net_gpu_hours_saved >= least:
                trials.append(trial)
    return max(trials, key=lambda trial: trial.total.net_gpu_hours_saved, default=None)
