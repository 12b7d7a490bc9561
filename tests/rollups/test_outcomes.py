import pytest

from ciboard.metrics.executions.listing import newest
from ciboard.metrics.flakiness.rates import flakiness
from ciboard.metrics.timeouts.breaches import timeouts
from ingest.store import store, store_listings, store_workflow_file
from tests.support.history import add_log, add_workflow, annotate, window
from tests.support.payloads import DAY, WORKFLOW, job, run, sha, stamp

JOB_TIMEOUT = "The job has exceeded the maximum execution time of 1h30m0s"
STEP_TIMEOUT = "The action 'Test' has timed out after 15 minutes."
CANCELLED = [("Build", "success", 1), ("Test", "cancelled", 5), ("Report", "failure", 1)]
FAILED = [("Build", "success", 1), ("Test", "failure", 5), ("Report", "failure", 1)]
SELF_HOSTED = {"labels": ["self-hosted"], "runner_group_name": "Default", "runner_name": "box-1"}


def workflow(limit=None):
    return "on: push\njobs:\n  test:\n    runs-on: x\n" + (f"    timeout-minutes: {limit}\n" if limit else "")


def one_job(repository, steps, *annotations, limit=None, event="push", **fields):
    push = run(event=event)
    payload = job(push, steps=steps, **fields)
    store(repository, [push], [payload])
    if limit is not None:
        add_workflow(repository, workflow(limit))
    if annotations:
        annotate(repository, payload, *annotations)
    return payload


def only(repository):
    seen = window(repository)
    [execution] = newest(seen, seen.executions, 10)
    return execution


@pytest.mark.parametrize(
    ("steps", "message", "outcome", "failed_step", "failure_class"),
    [
        (CANCELLED, JOB_TIMEOUT, "timeout", "Test", "timeout"),
        (
            CANCELLED,
            "The job running on runner a has exceeded the maximum execution time of 90 minutes.",
            "timeout",
            "Test",
            "timeout",
        ),
        (CANCELLED, "Canceling since a higher priority waiting request for 'ci' exists", "superseded", None, None),
        (CANCELLED, "The run was canceled by @admin.", "cancelled", None, None),
        (
            CANCELLED,
            "The job has exceeded the maximum execution time while awaiting a runner for 24h0m0s",
            "cancelled",
            None,
            None,
        ),
        (FAILED, STEP_TIMEOUT, "timeout", "Test", "timeout"),
        (FAILED, "The action 'Build' has timed out after 1 minutes.", "failure", "Test", None),
        (FAILED, "The action 'Report' has timed out after 1 minutes.", "failure", "Test", None),
        (FAILED, "AssertionError: The job has exceeded the maximum execution time of 5m0s", "failure", "Test", None),
        (
            FAILED,
            "The self-hosted runner lost communication with the server. Verify it.",
            "failure",
            "Test",
            "runner_lost",
        ),
    ],
)
def test_annotations_tell_the_outcome(repository, steps, message, outcome, failed_step, failure_class):
    one_job(repository, steps, message)
    execution = only(repository)
    assert (execution.outcome, execution.failed_step, execution.failure_class) == (outcome, failed_step, failure_class)


SHUTDOWN = "The runner has received a shutdown signal. This can happen when the runner service is stopped."
RECLAIMED = "AWS interrupted the EC2 Spot instance running this job."
OOM = "torch.OutOfMemoryError: CUDA out of memory."


@pytest.mark.parametrize(
    ("messages", "outcome"),
    [
        ([SHUTDOWN, "The operation was canceled."], "failure"),
        (["The self-hosted runner: a lost communication with the server."], "failure"),
        ([RECLAIMED, "The run was canceled by @bot."], "failure"),
        (["Spot instance i-0a1b was reclaimed"], "failure"),
        (["The runner VM was preempted"], "failure"),
        (["Spot interruption notice received"], "failure"),
        ([SHUTDOWN, "The run was canceled by @admin."], "cancelled"),
        ([SHUTDOWN, "Canceling since a higher priority waiting request for 'ci' exists"], "superseded"),
        (["Spot instances may be interrupted at any time"], "cancelled"),
        (["AssertionError: the instance was preempted"], "cancelled"),
    ],
)
def test_a_machine_that_was_taken_away_is_a_failure_even_if_cancelled(repository, messages, outcome):
    one_job(repository, CANCELLED, *messages)
    execution = only(repository)
    assert (execution.outcome, execution.failure_class) == (outcome, "runner_lost" if outcome == "failure" else None)


def test_a_lost_runner_that_only_the_log_tells_is_no_timeout(repository):
    add_log(repository, one_job(repository, [("Test", "cancelled", 20)], limit=20), f"##[error]{SHUTDOWN}")
    assert (only(repository).outcome, only(repository).failure_class) == ("failure", "runner_lost")


@pytest.mark.parametrize(("line", "failure_class"), [(OOM, "gpu_oom"), ("FAILED a.py::test_b", "timeout")])
@pytest.mark.parametrize(
    ("state", "annotation", "ending"),
    [("cancelled", JOB_TIMEOUT, "The operation was canceled."), ("failure", STEP_TIMEOUT, STEP_TIMEOUT)],
)
def test_a_timeout_has_the_class_of_its_cause(repository, state, annotation, ending, line, failure_class):
    add_log(repository, one_job(repository, [("Test", state, 15)], annotation), line, f"##[error]{ending}")
    assert (only(repository).outcome, only(repository).failure_class) == ("timeout", failure_class)


def test_the_annotations_limit_outranks_the_files(repository):
    one_job(repository, CANCELLED, JOB_TIMEOUT, limit=20)
    [row] = timeouts(window(repository))
    assert (row.limit_minutes, row.limit_source, row.breaches, row.step_breaches) == (90, "annotation", 1, 0)


def test_a_step_timeout_that_only_the_log_tells(repository):
    payload = one_job(repository, [("Test", "failure", 15)])
    add_log(repository, payload, "##[group]Run pytest", "##[endgroup]", f"##[error]{STEP_TIMEOUT}")
    [row] = timeouts(window(repository))
    assert (row.breaches, row.step_breaches) == (0, 1)


@pytest.mark.parametrize(
    ("minutes", "outcome"), [(19.9, "cancelled"), (20, "timeout"), (25, "timeout"), (26, "cancelled")]
)
def test_without_annotations_a_timeout_is_inferred_from_its_length(repository, minutes, outcome):
    one_job(repository, [("Test", "cancelled", minutes)], limit=20)
    execution = only(repository)
    assert (execution.outcome, execution.timeout_inferred) == (outcome, outcome == "timeout")


@pytest.mark.parametrize(
    ("step", "minutes", "outcome"),
    [("cancelled", 25, "timeout"), ("cancelled", 22, "failure"), ("failure", 25, "failure")],
)
def test_without_annotations_a_failure_that_was_cut_off_at_its_limit_is_a_timeout(repository, step, minutes, outcome):
    one_job(repository, [("Test", step, minutes)], limit=20, conclusion="failure")
    execution = only(repository)
    assert (execution.outcome, execution.timeout_inferred) == (outcome, outcome == "timeout")


@pytest.mark.parametrize(
    ("steps", "sign"),
    [
        ([("Build", "failure", 1), ("Test", "cancelled", 24)], "failed step"),
        ([("Build", "success", 1), ("Test", "success", 24)], "no step stopped"),
        ([("Build", "cancelled", 1), ("Test", "cancelled", 24)], "running step"),
        ([("Test", "cancelled", 25)], "annotations"),
        ([("Test", "cancelled", 25)], "shutdown line"),
    ],
)
def test_a_failure_five_minutes_past_its_limit_is_no_timeout_given_another_sign(repository, steps, sign):
    push = run()
    payload = job(push, steps=steps, conclusion="failure")
    if sign == "running step":
        payload["steps"][-1] |= {"status": "in_progress", "conclusion": None, "completed_at": None}
    store(repository, [push], [payload])
    add_workflow(repository, workflow(20))
    if sign == "annotations":
        annotate(repository, payload)
    if sign == "shutdown line":
        add_log(repository, payload, "##[error]The runner has received a shutdown signal.")
    assert (only(repository).outcome, only(repository).duration_seconds) == ("failure", 25 * 60)


def test_a_job_that_a_person_cancelled_at_its_limit_is_no_timeout(repository):
    one_job(repository, [("Test", "cancelled", 20)], "The run was canceled by @admin.", limit=20)
    assert only(repository).outcome == "cancelled"


def test_a_failure_and_then_a_hang_are_two_failed_steps(repository):
    one_job(repository, [("Test", "failure", 1), ("Clean up", "cancelled", 89)], JOB_TIMEOUT)
    assert [(row.step, row.failures) for row in flakiness(window(repository))] == [("Clean up", 1), ("Test", 1)]


@pytest.mark.parametrize(
    ("limit", "fields", "expected"),
    [
        (45, {}, (45, "workflow")),
        (45, {"event": "pull_request"}, (45, "workflow_approximate")),
        (0, {}, (360, "default")),
        (600, {}, (360, "runner_ceiling")),
        (600, SELF_HOSTED, (600, "workflow")),
        ("${{ vars.LIMIT }}", {}, (None, None)),
        (None, {}, (None, None)),
    ],
)
def test_the_limit_and_its_source(repository, limit, fields, expected):
    one_job(repository, [("Test", "success", 1)], limit=limit, **fields)
    execution = only(repository)
    assert (execution.limit_minutes, execution.limit_source) == expected


def test_each_execution_has_the_limit_of_its_own_commit(repository):
    runs = [run(), run(DAY), run(2 * DAY)]
    lengths = 18, 18, 26.9
    store(repository, runs, [job(each, steps=[("Test", "success", n)]) for each, n in zip(runs, lengths, strict=True)])
    add_workflow(repository, workflow(20), commits=[runs[0]["head_sha"]])
    add_workflow(repository, workflow(30), commits=[each["head_sha"] for each in runs[1:]])

    [row] = timeouts(window(repository))
    assert (row.limit_minutes, row.near_misses) == (30, 1)


def test_a_limit_in_another_repositorys_workflow_is_read_when_its_file_arrives(repository):
    path, commit = ".github/workflows/gpu.yml", sha("shared")
    push = run(referenced_workflows=[{"path": f"acme/Shared/{path}@v1", "sha": commit}])
    store(repository, [push], [job(push, "call / test")])
    add_workflow(repository, f"on: push\njobs:\n  call:\n    uses: acme/shared/{path}@v1\n", WORKFLOW)
    store_listings(repository, {("acme/Shared", commit): {path: "b10b"}})
    assert only(repository).limit_minutes is None

    store_workflow_file(repository, "b10b", path, workflow(75).replace("push", "workflow_call").encode())

    assert only(repository).limit_minutes == 75


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        ({"completed_at": stamp(0)}, (None, 60)),
        ({"started_at": "0001-01-01T00:00:00Z"}, (None, None)),
        ({"created_at": None}, (600, None)),
        ({"created_at": stamp(2)}, (600, 0)),
        ({"created_at": None, "started_at": None, "completed_at": None}, (None, None)),
    ],
)
def test_times_that_make_no_sense_are_unknown(repository, times, expected):
    one_job(repository, [("Test", "success", 10)], **times)
    execution = only(repository)
    assert (execution.duration_seconds, execution.wait_seconds) == expected


def test_one_log_with_nvidia_smi_makes_the_job_a_gpu_job_on_that_pool_only(repository):
    runs = [run(), run(DAY), run(2 * DAY)]
    jobs = [job(runs[0], **SELF_HOSTED), job(runs[1]), job(runs[2], **SELF_HOSTED)]
    store(repository, runs, jobs)
    window(repository)

    add_log(repository, jobs[2], *(f"GPU {n}: NVIDIA A100-SXM4-80GB (UUID: GPU-{n})" for n in range(4)))

    seen = window(repository)
    found = [(each.gpu_model, each.gpu_count) for each in newest(seen, seen.executions, 10)]
    assert found == [("A100", 4), (None, None), ("A100", 4)]
