"""The metrics that the API serves under /api/v1/repos/OWNER/REPO/, by topic. A new one is one more line."""

from functools import partial

from ciboard.api.parameters import DaysParameter, HeadParameter, MoveParameters, OneJobParameters, OneTestParameter
from ciboard.api.serving import Route
from ciboard.api.what_if import WhatIfParameters, what_if
from ciboard.bot.dry_run import TrialParameters, dry_run
from ciboard.bot.record import acting, actions
from ciboard.findings.fix_first import fix_first
from ciboard.findings.fixed.returns import fixed, returned
from ciboard.findings.following import finding_detail, followed_findings
from ciboard.findings.urgent import urgent
from ciboard.metrics.caches.costs import cache_costs, cache_drops
from ciboard.metrics.caches.rates import caches, compiler_caches, daily_caches
from ciboard.metrics.caches.reasons import miss_reasons
from ciboard.metrics.caches.storage import cache_storage
from ciboard.metrics.compare.differences import compared_series, comparison
from ciboard.metrics.compare.sides import CompareParameters
from ciboard.metrics.durations.main_jobs import main_jobs
from ciboard.metrics.durations.percentiles import daily_durations, daily_step_durations, durations, step_durations
from ciboard.metrics.durations.regressions import regressions, speedups
from ciboard.metrics.durations.series import series_durations
from ciboard.metrics.executions.commit_runs import commit_runs
from ciboard.metrics.executions.detail import execution_detail
from ciboard.metrics.executions.filter_options import filter_options
from ciboard.metrics.executions.job_facts import job_facts, matrix_legs
from ciboard.metrics.executions.run_detail import run_detail
from ciboard.metrics.failures.causes import daily_failure_classes, failure_causes
from ciboard.metrics.failures.health import commit_grid, health
from ciboard.metrics.failures.totals import daily_setbacks, setbacks
from ciboard.metrics.failures.verdicts import commit_verdict, job_verdict, run_verdict
from ciboard.metrics.flakiness.lookalikes import infrastructure_flakes, suspected_flakes
from ciboard.metrics.flakiness.ranking import flake_ranking, flaky_tests
from ciboard.metrics.flakiness.rates import daily_flakiness, flakiness, hidden_failures
from ciboard.metrics.fleet.forecast import capacity_curves
from ciboard.metrics.fleet.moves import job_moves
from ciboard.metrics.pulls.detail import head_detail, pull_detail
from ciboard.metrics.pulls.listing import pulls
from ciboard.metrics.pulls.time_to_result import daily_time_to_result, deciding_jobs, time_to_result
from ciboard.metrics.runners.live import stuck_jobs, waiting_jobs
from ciboard.metrics.runners.never_started import never_started
from ciboard.metrics.runners.pools import daily_waits, pool_hours, pools
from ciboard.metrics.runners.schedules import silent_schedules
from ciboard.metrics.runners.suspects import runners
from ciboard.metrics.testcases.failing import failed_test, failed_tests
from ciboard.metrics.testcases.slowest import slow_tests
from ciboard.metrics.timeouts.advice import limit_points
from ciboard.metrics.timeouts.breaches import timeouts
from ciboard.metrics.timeouts.patching import patched_advice
from ciboard.metrics.usage.hours import daily_usage, setup_steps, usage, usage_by
from ciboard.metrics.usage.prices import job_prices
from ciboard.metrics.usage.summary import summary
from ciboard.metrics.what_if.answers import PolicyParameters, affected_runs, savings, weeks
from ciboard.rollups.window import Naming

_JOB, _STEP, _CACHE = "workflow job", "workflow job step", "workflow job step tool"

# These are judged over each series, and name its newest job. The plain tables keep a row for each name.
_judged = partial(Route, naming=Naming.NEWEST)

ROUTES: dict[str, list[Route]] = {
    "Overview": [
        Route("summary", summary, "The headline figures"),
        Route("fix-first", fix_first, "The 50 fixes that would save the most GPU-hours", "id"),
        Route("findings", followed_findings, "Each finding that Fix first has listed, and how it stands", "id"),
        Route("findings/{finding}", finding_detail, "One finding, with its patch and its evidence by day"),
        Route("fixed", fixed, "The findings that have stopped, and what each returned", "id stopped_at"),
        Route("fixed/total", returned, "What all fixes returned"),
        Route("urgent", urgent, "What cannot wait: the conditions behind alerts", "kind workflow name"),
        _judged("health", health, "Jobs now red on the default branch", _JOB),
        Route("health/commits", commit_grid, "Each job's outcome on the default branch's last 40 commits"),
        Route("setbacks", setbacks, "Failures, flakes and timeouts, with the GPU-hours that they cost"),
        Route("setbacks/daily", daily_setbacks, "Failures, flakes, timeouts and near misses by day", "day"),
        Route("jobs", job_facts, "Each job's GPU, the evidence for it, and where the job is defined", _JOB),
        Route("filters", filter_options, "The 100 most common values of each filter"),
    ],
    "What if": [
        Route("savings", savings, "The policies worth adopting, with their price and patch", "policy workflow"),
        Route("what-if", what_if, "What policies would save, or what a pool's size would do", options=WhatIfParameters),
        Route("what-if/weekly", weeks, "What policies would save, week by week", "first_day", PolicyParameters),
        Route("what-if/runs", affected_runs, "The runs in which policies would save", "run_id", PolicyParameters),
    ],
    "Durations": [
        Route("durations", durations, "Each job's duration, wait and GPU-hours", _JOB),
        Route("series", series_durations, "Each series of jobs under changing names", "workflow series"),
        Route("durations/daily", daily_durations, "Duration, wait and GPU-hours by day", "day"),
        Route("durations/steps", step_durations, "Each step's duration", _STEP),
        Route("durations/steps/daily", daily_step_durations, "Each step's duration by day", f"{_STEP} day"),
        Route("durations/legs", matrix_legs, "One job and the other jobs of its matrix", _JOB, OneJobParameters),
        Route("durations/main-jobs", main_jobs, "The eight jobs that take most time, by day and by step", _JOB),
        _judged("regressions", regressions, "Lasting slowdowns, with their step and first commit", f"{_JOB} day"),
        _judged("speedups", speedups, "Lasting speed-ups, with their step and first commit", f"{_JOB} day"),
        Route("time-to-result", time_to_result, "How long a push waits for its result", "trigger"),
        Route("time-to-result/daily", daily_time_to_result, "Time to result by day", "day trigger"),
        Route("time-to-result/jobs", deciding_jobs, "The jobs that finish last", f"trigger {_JOB}"),
        Route(
            "time-to-result/gpu-pushes/jobs",
            deciding_jobs,
            "The jobs that finish last in pushes that ran GPU jobs",
            f"trigger {_JOB}",
            fixed={"gpu_pushes": True},
        ),
    ],
    "Flakiness and failures": [
        Route("flakiness", flakiness, "Each failing step's flake rate", _STEP),
        Route("flakiness/daily", daily_flakiness, "The 30 flakiest steps by day", f"{_STEP} day"),
        _judged("flakiness/ranking", flake_ranking, "Flaky steps by GPU-hours wasted: new, continuing or fixed", _STEP),
        Route("flakiness/tests", flaky_tests, "The flaky tests inside steps", f"{_STEP} test"),
        _judged("flakiness/suspected", suspected_flakes, "Failures that look like flakes, without proof", _STEP),
        Route("flakiness/infrastructure", infrastructure_flakes, "Lost runners that passed on a re-run", "pool"),
        Route("flakiness/hidden", hidden_failures, "Failures that continue-on-error hid", _STEP),
        Route("causes", failure_causes, "Failures grouped by signature", "failure_class signature"),
        Route("causes/daily", daily_failure_classes, "Failures by class and day", "day failure_class"),
    ],
    "Tests": [
        Route("tests", failed_tests, "Each test that logs name as failed, across its jobs", "test"),
        Route("tests/by-name", failed_test, "One test's failures, by job and by day", options=OneTestParameter),
        _judged("tests/slowest", slow_tests, "The slowest tests, where logs hold pytest's durations", "test phase"),
    ],
    "Compare": [
        _judged("compare", comparison, "What really differs between periods or branches", options=CompareParameters),
        _judged("compare/series", compared_series, "Every series on both sides", _JOB, CompareParameters),
    ],
    "Timeouts": [
        Route("timeouts", timeouts, "Each job's limit, breaches and near misses", _JOB),
        _judged("timeouts/advice", patched_advice, "Hung or slow, the limit to set, and its patch", _JOB),
        Route("timeouts/executions", limit_points, "Durations beside their limits, thinned to about 2,000", "id"),
    ],
    "Caches": [
        Route("caches", caches, "Each archive cache's hit rate", _CACHE),
        Route("caches/daily", daily_caches, "The archive caches' hit rate by day", "day"),
        Route("caches/compilers", compiler_caches, "Each compiler cache's hit rate", f"{_JOB} tool"),
        Route("caches/costs", cache_costs, "The time that a miss costs", _CACHE),
        _judged("caches/drops", cache_drops, "Lasting falls in hit rate", _CACHE),
        Route("caches/reasons", miss_reasons, "Why caches miss, where the data shows it", f"{_CACHE} reason"),
        Route("caches/storage", cache_storage, "How full GitHub's cache storage is now"),
    ],
    "Usage": [
        Route("usage", usage, "GPU-hours by outcome, the share spent on set-up, and the cost"),
        Route("usage/daily", daily_usage, "Usage by day", "day"),
        Route("usage/by-workflow", usage_by, "Usage by workflow", "name", fixed={"dimension": "workflow"}),
        Route("usage/by-job", usage_by, "Usage by job", "workflow name", fixed={"dimension": "job"}),
        Route("usage/by-pool", usage_by, "Usage by pool", "name", fixed={"dimension": "pool"}),
        Route("usage/by-event", usage_by, "Usage by event", "name", fixed={"dimension": "event"}),
        Route("usage/prices", job_prices, "What a GPU-hour of each job costs", _JOB),
        Route("usage/setup-steps", setup_steps, "The 100 set-up and build steps that held GPUs longest", _STEP),
    ],
    "Pools and runners": [
        Route("pools", pools, "Each pool's queue, waits and busy share", "pool"),
        Route("pools/daily", daily_waits, "Each pool's waits by day", "pool day"),
        Route("pools/hourly", pool_hours, "Each pool's load by hour of the week", "pool weekday hour"),
        Route("pools/curve", capacity_curves, "Each pool's waits with more or fewer runners", "pool runners"),
        _judged("pools/moves", job_moves, "Waits with a job moved to another pool", "pool to", MoveParameters),
        _judged("runners", runners, "Each persistent runner compared with the others", "runner"),
        Route("waiting-jobs", waiting_jobs, "Jobs now queued for a runner", "id"),
        Route("stuck-jobs", stuck_jobs, "Jobs and runs that should have ended by now", "run_id id"),
        Route("never-started", never_started, "Jobs that never got a runner", f"{_JOB} pool"),
        Route("silent-schedules", silent_schedules, "Scheduled workflows that have stopped running", "workflow"),
    ],
    "Pull requests": [
        Route("pulls", pulls, "Pull requests with executions, and how their newest push ended", "number head"),
        Route("pulls/by-head", head_detail, "A pull request whose number is unknown", options=HeadParameter),
        Route("pulls/{number}", pull_detail, "A pull request's pushes, their failures, and what is unfinished"),
    ],
    "Acting on GitHub": [
        Route("acting", acting, "What is switched on, and the share of re-runs that passed", options=DaysParameter),
        Route("acting/actions", actions, "Each comment and re-run, and how it ended", "id", DaysParameter),
        Route(
            "acting/dry-run",
            dry_run,
            "What would have been done in the last 7 days",
            "at kind pull_request head run_id",
            TrialParameters,
            for_members=True,
        ),
    ],
    "Verdicts": [
        Route("executions/{id}/verdict", job_verdict, "Why a job failed, and whether to re-run it"),
        Route("runs/{id}/verdict", run_verdict, "Why a run failed, and whether to re-run it"),
        Route("commits/{sha}/verdict", commit_verdict, "Why a commit's runs failed, and whether to re-run them"),
    ],
    "Runs and executions": [
        Route("commits/{sha}/runs", commit_runs, "A commit's runs, newest first", "id"),
        Route("runs/{id}", run_detail, "A run's attempts, jobs and critical path"),
        Route("executions/{id}", execution_detail, "An execution's steps, annotations and log excerpt"),
    ],
}
