"""A policy, its saving and its price in words, alike on pages, in Fix first and in the API."""

from ciboard.metrics.executions.job_labels import job_label
from ciboard.metrics.what_if.changes import saved_by_patch
from ciboard.metrics.what_if.forecast import Trial
from ciboard.metrics.what_if.policies import DEFAULT_MINUTES, Policy, moved_leg
from ciboard.metrics.what_if.recorded import WorkflowReplay, recorded
from ciboard.rollups.window import JobName
from ciboard.stats.groups import percentile
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ingest.workflows.patches import Change

PLACES = {"nightly": "the night", "merge_queue": "the merge queue"}
_ADDED_BY = {
    "stop_on_failure": "on re-runs",
    "cancel_superseded": "on jobs that would get a runner sooner",
    "move_job": "elsewhere",
}
_LEAST_BESIDES_SHARE = 0.1


def title(replay: WorkflowReplay, policy: Policy) -> str:
    workflow = _file(policy.workflow)
    match policy.name:
        case "stop_on_failure":
            return f"Stop a pull request's run of {workflow} at its first failure"
        case "gate":
            place = policy.gate_workflow or policy.workflow
            where = f" in {_file(place)}" if place != policy.workflow else ""
            return (
                f"Start the GPU jobs of {workflow} only once {_job(replay, place, policy.gate_job)}{where} has passed"
            )
        case "cancel_superseded":
            return f"Cancel a pull request's run of {workflow} when a newer commit is pushed"
        case "skip_duplicates":
            return f"Run {workflow} only once on each commit"
        case "delay":
            return (
                f"Start the GPU jobs of {workflow} {formats.plural(policy.minutes or DEFAULT_MINUTES, 'minute')} late"
            )
        case "move_job":
            others = len(moved_leg(replay, policy).series) - 1
            along = f", and {formats.plural(others, 'job')} of the same call," if others else ""
            job = _job(replay, policy.workflow, policy.job)
            return f"Move {job}{along} from pull requests to {PLACES[policy.to or 'nightly']}"


def saving(trial: Trial) -> str:
    total = trial.total
    if not total.gpu_hours_saved:
        return "It would have saved no GPU time."
    said = f"It would have saved {formats.hours(total.gpu_hours_saved)} of GPU time in "
    said += formats.plural(total.runs_affected, "run")
    if total.gpu_hours_added:
        uses = {_ADDED_BY[each.name] for each in trial.policies if each.name in _ADDED_BY}
        where = uses.pop() if len(uses) == 1 else "elsewhere"
        said += f" and spent {formats.hours(total.gpu_hours_added)} {where}"
    if total.net_gpu_hours_saved <= 0:
        return f"{said}, so nothing is gained."
    money = f", or {formats.money(total.cost_saved, total.currency or '')}" if total.cost_saved else ""
    said = f"{said}: {formats.percent(total.share_saved)} of the workflow's{money}."
    if total.gpu_hours_saved_besides > _LEAST_BESIDES_SHARE * total.gpu_hours_saved:
        more = formats.hours(total.gpu_hours_saved_besides)
        said += f" The gate would save about {more} more in re-runs, other events' runs and superseded runs."
    return said


def price(trial: Trial) -> str:
    total, parts = trial.total, []
    if total.added_wait_p50_seconds is None:
        parts.append("the added wait is not known, since the gate never passed")
    elif total.added_wait_p50_seconds:
        parts.append(f"GPU jobs start {formats.duration(total.added_wait_p50_seconds)} later (median)")
    if (copied := _wait_for_copy(trial)) > (total.added_wait_p50_seconds or 0):
        parts.append(
            f"a copy of the gate in this workflow would hold GPU jobs back for about {formats.duration(copied)}"
        )
    if total.failures_hidden:
        parts.append(f"{formats.plural(total.failures_hidden, 'failure')} would have been seen later or never")
    if total.reruns_forced:
        parts.append(
            f"a flake would have held up or restarted GPU jobs in {formats.plural(total.reruns_forced, 'run')}"
        )
    said = f"The price: {'; '.join(parts)}." if parts else "No added wait, hidden failure or forced re-run shows."
    return " ".join(
        [said, *(_agreement(trial.replay, each) for each in trial.policies if each.name == "move_job")]
    ).strip()


def instructions(replay: WorkflowReplay, policy: Policy, change: Change) -> str:
    part = saved_by_patch(replay, policy, change)
    if part is None:
        return change.instructions
    return f"The patch does only a part of this, worth {formats.hours(part)} in the period. {change.instructions}"


def _wait_for_copy(trial: Trial) -> float:
    """Another workflow's gate may be over before this one's run begins, as when a label starts it. A copy never is."""
    window = trial.replay.window
    for policy in trial.policies:
        if policy.gate_workflow and policy.gate_workflow != policy.workflow:
            series = window.series_called(JobName(policy.gate_workflow, policy.gate_job or ""))
            gates = recorded(window).of_series(series.job)
            return percentile((gates.end - gates.created)[gates.passed & gates.has_end], 0.5) or 0
    return 0


def _agreement(replay: WorkflowReplay, policy: Policy) -> str:
    if (leg := moved_leg(replay, policy)).twin is None:
        return ""
    twin = job_label(replay.window, replay.window.series_of(leg.twin).name)
    return f"It ended like {twin} in {formats.count(leg.agreed)} of {formats.plural(leg.pairs, 'run')}."


def _file(path: str) -> str:
    return one_line(path.removeprefix(".github/workflows/"))


def _job(replay: WorkflowReplay, workflow: str, name: str | None) -> str:
    return job_label(replay.window, replay.window.name_for(workflow, name or ""))
