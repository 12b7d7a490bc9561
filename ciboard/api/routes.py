"""The metrics that the API serves under /api/v1/repos/OWNER/REPO/, by topic. A new one is one more line."""

from ciboard.api.serving import Route
from ciboard.metrics import caches, durations, flakiness, summary, timeouts

_JOB, _STEP = "workflow job", "workflow job step"

ROUTES: dict[str, list[Route]] = {
    "Overview": [
        Route("summary", summary.summary, "The headline figures"),
    ],
    "Durations": [
        Route("durations", durations.durations, "Each job's duration, wait and GPU-hours", _JOB),
        Route("durations/daily", durations.daily_durations, "Duration, wait and GPU-hours by day", "day"),
        Route("durations/steps", durations.step_durations, "Each step's duration", _STEP),
        Route("durations/steps/daily", durations.daily_step_durations, "Each step's duration by day", f"{_STEP} day"),
    ],
    "Flakiness": [
        Route("flakiness", flakiness.flakiness, "Each failing step's flake rate", _STEP),
        Route("flakiness/daily", flakiness.daily_flakiness, "The 30 flakiest steps by day", f"{_STEP} day"),
        Route("flakiness/hidden", flakiness.hidden_failures, "Failures that continue-on-error hid", _STEP),
    ],
    "Timeouts": [
        Route("timeouts", timeouts.timeouts, "Each job's limit, breaches and near misses", _JOB),
    ],
    "Caches": [
        Route("caches", caches.caches, "Each archive cache's hit rate", f"{_STEP} tool"),
        Route("caches/daily", caches.daily_caches, "The archive caches' hit rate by day", "day"),
        Route("caches/compilers", caches.compiler_caches, "Each compiler cache's hit rate", f"{_JOB} tool"),
    ],
}
