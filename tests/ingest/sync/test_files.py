import pytest

from ciboard.metrics.timeouts.breaches import timeouts
from ingest.models import Kind, Run, SyncState, WorkflowFile, WorkflowListing
from ingest.store.default_branch import TIP, Produces, current_workflows
from ingest.store.definitions import Definitions
from ingest.sync import queue, replanning
from ingest.sync.fetcher import fetch
from tests.support import payloads
from tests.support.github_repository import PLAIN_WORKFLOW, refusal
from tests.support.history import window
from tests.support.payloads import WORKFLOW
from tests.support.syncing import add_runs, ago, gaps, stored, sync

OUTER, INNER, OTHER = (f".github/workflows/{name}.yml" for name in ("outer", "inner", "other"))
RENAMED = PLAIN_WORKFLOW.replace("test:", "unit:")
PULL = {"event": "pull_request", "head_branch": "patch"}


def nested(minutes):
    return {
        WORKFLOW: f"on: push\njobs:\n  a: {{uses: ./{OUTER}}}\n",
        OUTER: f"on: workflow_call\njobs:\n  b: {{uses: ./{INNER}}}\n# {minutes}",
        INNER: f"on: workflow_call\njobs:\n  c: {{runs-on: x, timeout-minutes: {minutes}}}\n",
    }


def limit(job, name="a / b / c"):
    run = Run.objects.get(github_id=job["run_id"])
    return Definitions(stored(), [run]).index(run, 1).match(name).limit_minutes


def produces(name, path=WORKFLOW):
    return current_workflows(stored()).produces(path, name)


def test_local_calls_are_read_at_the_runs_commit_though_it_lists_none(hosted):
    hosted.files_at = {payloads.sha(minutes): nested(minutes) for minutes in (10, 20)}
    jobs = [add_runs(hosted, [0], head_sha=commit)[0] for commit in hosted.files_at]
    sync()
    assert [limit(job) for job in jobs] == [10, 20]


def test_what_an_earlier_version_left_unread_is_fetched_unasked(hosted):
    hosted.files_at = {payloads.sha("same"): nested(10)}
    [job] = add_runs(hosted, [0])
    sync()
    WorkflowFile.objects.filter(path__in=[OUTER, INNER]).delete()
    SyncState.objects.update(plan_version=0)
    days = stored().daymark_set.values_list("version", flat=True)
    before = sum(days.all())
    assert limit(job) is None

    [due] = replanning.due_repository_ids()
    replanning.replan_some(due)
    fetch()

    assert limit(job) == 10
    assert sum(days.all()) > before
    assert replanning.due_repository_ids() == []


def test_the_default_branchs_files_are_kept_current_though_nothing_runs_there(github, hosted):
    github.graphql = None
    add_runs(hosted, [0], **PULL)
    hosted.files_at["main"] = {WORKFLOW: PLAIN_WORKFLOW, OTHER: RENAMED}
    hosted.files[OTHER] = RENAMED
    sync()
    first = current_workflows(stored()).version
    assert (produces("test"), produces("unit"), produces("unit", OTHER)) == (Produces.YES, Produces.NO, Produces.YES)

    sync()
    assert current_workflows(stored()).version == first
    assert len(github.asked("/blobs")) == 2

    hosted.files_at["main"] = {WORKFLOW: RENAMED}
    sync()
    assert current_workflows(stored()).version != first
    assert (produces("test"), produces("unit"), produces("unit", OTHER)) == (Produces.NO, Produces.YES, Produces.NO)


def test_a_push_brings_the_files_before_the_next_sweep(hosted):

    add_runs(hosted, [0])
    sync()
    hosted.files = {WORKFLOW: RENAMED}
    add_runs(hosted, [ago(minutes=15)], head_sha=payloads.sha("new"))
    queue.add([queue.new(stored(), Kind.POLL)])
    fetch()
    assert produces("unit") is Produces.YES


@pytest.mark.parametrize("answer", [refusal(404), refusal(403, "Resource not accessible by integration")])
def test_files_that_can_no_longer_be_listed_are_unknown(github, hosted, answer):
    add_runs(hosted, [0])
    sync()
    github.script("/contents", answer, forever=True)
    sync()
    assert produces("unit") is Produces.UNKNOWN


def test_a_file_that_is_invalid_or_was_never_here_rules_nothing_out(hosted):
    add_runs(hosted, [0])
    hosted.files[OTHER] = "# jobs:"
    sync()
    for path in (OTHER, ".github/workflows/required.yml", "dynamic/pages/pages-build-deployment"):
        assert produces("test", path) is Produces.UNKNOWN
    assert gaps() == {}


def test_an_ignored_workflows_file_is_fetched_only_if_it_is_called(hosted, settings, tmp_path):
    settings.RULES_FILE = tmp_path / "rules.toml"
    settings.RULES_FILE.write_text('[[ignore]]\nworkflow = "o*.yml"\n[[ignore]]\nworkflow = "inner.yml"')
    add_runs(hosted, [0])
    hosted.files_at["main"] = nested(10) | {OTHER: RENAMED}
    sync()
    assert produces("a / b / c") is Produces.YES
    assert not WorkflowFile.objects.filter(path=OTHER).exists()


def test_without_github_the_default_branchs_newest_stored_commit_stands_in(hosted, django_assert_num_queries):
    hosted.files_at = {payloads.sha("newer"): {WORKFLOW: RENAMED}, payloads.sha("gone"): {}}
    for at, commit in enumerate(["old", "newer", "gone"]):
        add_runs(hosted, [at], head_sha=payloads.sha(commit))
    add_runs(hosted, [9], **PULL)
    sync()
    WorkflowListing.objects.filter(ref=TIP).delete()
    repository = stored()
    with django_assert_num_queries(2):
        current = current_workflows(repository)
    assert (current.produces(WORKFLOW, "test"), current.produces(WORKFLOW, "unit")) == (Produces.NO, Produces.YES)


@pytest.mark.parametrize(
    ("is_kept", "expected"),
    [(True, [(20, "workflow"), (20, "workflow_approximate")]), (False, [(10, "workflow_approximate")] * 2)],
)
def test_a_pull_requests_files_are_read_at_its_merge_commit_or_else_its_head(github, hosted, is_kept, expected):
    github.graphql = None
    head, merge = payloads.sha("same"), payloads.sha("merge")
    for commit, minutes in ((head, 10), (merge, 20)):
        plain = f"on: pull_request\njobs:\n  lint: {{runs-on: x, timeout-minutes: {minutes}}}\n"
        hosted.files_at[commit] = nested(minutes) | {OTHER: plain} if is_kept or commit == head else {}
    call = {"path": f"acme/trainer/{OUTER}@{merge}", "sha": merge, "ref": "refs/pull/7/merge"}
    hosted.add(telling := payloads.run(0, head_sha=head, referenced_workflows=[call], **PULL))
    hosted.add(silent := payloads.run(0, head_sha=head, path=OTHER, **PULL), payloads.job(silent, "lint"))
    hosted.add(telling, payloads.job(telling, "a / b / c"))

    sync()
    sync()

    rows = sorted(timeouts(window(stored())), key=lambda row: row.job)
    assert [(row.limit_minutes, row.limit_source) for row in rows] == expected
    assert (len(github.asked(f"ref={merge}")), len(github.asked(f"ref={head}"))) == (1, not is_kept)
    assert gaps() == {}
