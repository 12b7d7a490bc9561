"""Reading a run's jobs and workflow files, and following it until it ends."""

import pytest
from django.core.management import CommandError

from ingest.models import Job, Run, Task, WorkflowFile
from ingest.store.definitions import Definitions
from ingest.sync.coverage import coverage_of
from tests.support import payloads
from tests.support.github import BROKEN, CUT, FORBIDDEN
from tests.support.github_repository import PLAIN_WORKFLOW, Answer, blob_hash, refusal
from tests.support.syncing import add_runs, ago, fetch_later, gaps, stored, sync

UNFINISHED = {"status": "in_progress", "conclusion": None}


def statuses():
    return Run.objects.get().status, Job.objects.get().status


def test_a_big_run_is_read_in_smaller_pages_after_a_502(hosted):
    run = payloads.run()
    hosted.add(run, *(payloads.job(run, f"leg {index}", steps=(), conclusion="skipped") for index in range(230)))
    hosted.most_jobs_a_page = 30
    sync()
    assert Job.objects.count() == 230


def test_passing_faults_are_outlasted(github, hosted):
    add_runs(hosted, [0])
    garbled = Answer(200, b"<html>"), Answer(200, {"jobs": "none"})
    github.script(r"/jobs\?", refusal(500), BROKEN, CUT, *garbled, refusal(503))
    sync()
    assert Job.objects.count() == 1
    assert gaps() == {}


def test_a_run_that_always_fails_holds_no_other_back_and_fails_the_sync(github, hosted):
    bad, *good = add_runs(hosted, range(4))
    github.script(f"/{bad['run_id']}/jobs", refusal(500), forever=True)
    with pytest.raises(CommandError, match=r"Could not read the jobs .*GitHub answered 500"):
        sync()
    assert Job.objects.count() == len(good)
    assert (coverage_of(stored()).runs_listed, coverage_of(stored()).runs_read) == (4, 3)
    github.behave()
    fetch_later()
    assert (Job.objects.count(), gaps()) == (4, {})


def test_a_run_deleted_before_its_jobs_were_read_is_a_warning(github, hosted):
    add_runs(hosted, [0])
    github.script(r"/jobs\?", refusal(404))
    assert "deleted these runs" in sync()
    assert gaps() == {"runs_deleted": 1}


def test_an_unfinished_run_is_followed_until_it_ends(github, hosted):
    run = payloads.run(ago(20))
    job = payloads.job(run)
    hosted.add(run | UNFINISHED, job | UNFINISHED | {"completed_at": None})
    sync()
    assert statuses() == ("in_progress", "in_progress")
    fetch_later()
    github.requests.clear()
    fetch_later()
    assert [seen.status for seen in github.requests] == [304, 304]
    hosted.add(run, job)
    fetch_later()
    assert statuses() == ("completed", "completed")
    assert not Task.objects.exists()


def test_a_finished_run_with_a_job_that_never_ends_is_let_go(github, hosted):
    run = payloads.run(ago(20))
    hosted.add(run, payloads.job(run, status="queued", conclusion=None))
    sync()
    for _ in range(7):
        fetch_later()
    assert len(github.asked(r"/jobs\?")) == 5
    assert not Task.objects.exists()


def test_a_run_stuck_for_weeks_is_stale_and_holds_nothing_back(hosted):
    add_runs(hosted, [ago(days=20)], status="queued", conclusion=None)
    sync()
    assert gaps() == {"runs_stale": 1}
    assert coverage_of(stored()).complete
    assert not Task.objects.exists()


def test_an_ignored_workflow_costs_nothing_until_the_rule_goes(github, hosted, settings, tmp_path):
    settings.RULES_FILE = tmp_path / "rules.toml"
    settings.RULES_FILE.write_text('[[ignore]]\nworkflow = "ci.yml"\n')
    add_runs(hosted, range(3))
    sync()
    assert not github.asked("/jobs|/blobs|ref=(?!main)")
    settings.RULES_FILE.write_text("")
    sync()
    assert Job.objects.count() == 3


def test_each_commit_is_listed_once_and_each_blob_fetched_once(github, hosted):
    github.graphql = None
    for commit in "aabc":
        add_runs(hosted, [0], head_sha=payloads.sha(commit))
    hosted.files_at[payloads.sha("b")] = hosted.files | {".github/workflows/unused.yml": "on: push"}
    hosted.files_at[payloads.sha("c")] = {payloads.WORKFLOW: "jobs: ["}
    sync()
    assert (len(github.asked("ref=(?!main)")), len(github.asked("/blobs"))) == (3, 2)
    assert gaps() == {"workflow_files_invalid": 1}


@pytest.mark.parametrize("answer", [refusal(404), FORBIDDEN])
def test_an_unreadable_reusable_workflow_is_a_gap_and_the_rest_is_read(github, hosted, answer):
    shared = github.repository("acme/shared")
    shared.files = {".github/workflows/gpu.yml": PLAIN_WORKFLOW + "# shared\n"}
    calls = [
        {"path": f"acme/{name}/.github/workflows/gpu.yml@main", "sha": payloads.sha(name)}
        for name in ("secret", "shared")
    ]
    add_runs(hosted, range(3), referenced_workflows=calls)
    github.script("/repos/acme/secret", answer, forever=True)
    sync()
    assert set(WorkflowFile.objects.values_list("path", flat=True)) == {payloads.WORKFLOW, *shared.files}
    assert gaps() == {"workflow_files_missing": 1}
    assert len(github.asked("/secret")) == 1


def test_without_the_contents_permission_logs_are_still_sampled(github, hosted):
    for commit in range(5):
        add_runs(hosted, [0], head_sha=payloads.sha(commit))
    github.script("/contents", FORBIDDEN, forever=True)
    assert "Contents permission" in sync()
    assert len(github.asked("/contents")) == 1
    assert coverage_of(stored()).logs_read >= 3


def test_a_pull_request_target_run_uses_the_default_branch_as_it_was(hosted):
    add_runs(hosted, [100], head_sha=payloads.sha("before"))
    add_runs(hosted, [300], head_sha=payloads.sha("after"))
    early, late = add_runs(hosted, [50, 200], event="pull_request_target", head_branch="patch")
    hosted.files_at = {ref: {payloads.WORKFLOW: f"{PLAIN_WORKFLOW}# {ref}"} for ref in ("main", payloads.sha("before"))}
    sync()
    for job, ref in ((early, "main"), (late, payloads.sha("before"))):
        run = Run.objects.get(github_id=job["run_id"])
        assert Definitions(stored(), [run]).version_of(run) == blob_hash(f"{PLAIN_WORKFLOW}# {ref}")
