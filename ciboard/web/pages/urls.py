"""The pages of one repository, under `repos/<owner>/<name>/`."""

from django.urls import path

from ciboard.web.pages import (
    caches,
    causes,
    commit,
    commits,
    data,
    durations,
    execution,
    executions,
    fixes,
    flakiness,
    job,
    overview,
    pools,
    run,
    step,
    timeouts,
    usage,
)

urlpatterns = [
    path("", overview.show),
    path("fixes", fixes.show),
    path("durations", durations.show),
    path("flakiness", flakiness.show),
    path("caches", caches.show),
    path("timeouts", timeouts.show),
    path("executions", executions.show),
    path("job", job.show),
    path("step", step.show),
    path("usage", usage.show),
    path("pools", pools.show),
    path("causes", causes.show),
    path("commits", commits.show),
    path("commits/<sha>", commit.show),
    path("runs/<int:run_id>", run.show),
    path("executions/<int:execution_id>", execution.show),
    path("data", data.show),
    path("data/visibility", data.set_visibility),
    path("data/sync", data.sync_again),
]
