from datetime import timedelta

import pytest

from ciboard.metrics.failures.verdicts import job_verdict
from ciboard.metrics.pulls.detail import pull_detail
from ciboard.metrics.pulls.listing import pulls
from ciboard.rollups.rebuilding import refresh
from ingest.base import clock
from ingest.models import Job, Kind, LogState, Repository, Task, TaskState
from ingest.store import store_pulls
from tests.support import payloads
from tests.support.attempts import GPU, attempts, failed_test, series, unfinished
from tests.support.history import add_log, mark_synced, window
from tests.support.payloads import DAY, pull
from tests.support.pull_requests import LINT_FILE, cpu, fork, gpu, lint, push
from tests.support.visiting import HOSTILE, open_url

ANNS = {"branch": "fix", **fork("ann"), "actor": {"login": "ann"}, "display_title": "Fuse the kernels"}
BASE = "/api/v1/repos/acme/trainer"


@pytest.fixture
def history(repository):
    """Ann's first push is cancelled by her second, which breaks `train`. Bob's passes, and goes through the queue."""
    for number in range(6):
        push(repository, number * 100, [gpu("train", 30)], event="push", branch="main")
    push(repository, DAY, [cpu("lint", 2), gpu("train", 15, "C", after=2)], **ANNS)
    push(repository, DAY + 17, [cpu("lint", 2), gpu("train", 30, "F", after=2)], **ANNS)
    push(repository, DAY + 300, [], commit=DAY + 17, conclusion="skipped", **ANNS)
    push(repository, 500, [gpu("train", 30)], branch="fix", **fork("bob"))
    push(repository, 600, [gpu("train", 30)], event="merge_group", branch=f"gh-readonly-queue/main/pr-8-{'a' * 40}")
    Job.objects.update(log_state=LogState.MISSING)
    failed = Job.objects.get(conclusion="failure")
    job = {"id": failed.github_id, "started_at": payloads.stamp(DAY + 19)}
    add_log(repository, job, failed_test(), "##[error]Process completed with exit code 1.")
    return repository


@pytest.fixture
def listed(history):
    merged = pull(8, "fix", owner="bob", closed=700, merged_at=payloads.stamp(700))
    store_pulls(history, [pull(7, "fix", owner="ann", title="Fuse the kernels"), merged, pull(9, "idle")])
    refresh(history)
    return history


def test_the_list_has_each_with_its_state_verdict_wait_and_hours(listed, visit):
    page = visit(listed, "pulls")

    assert page.answer == "2 pull requests ran jobs, for 3.5 GPU-hours. The newest push failed in 1 of the open ones."
    assert [row[:3] + row[4:] for row in page.one("#pulls").rows()] == [
        ["Fuse the kernels #7 · ann", "open", "failed, its own fault", "2", "32 min", "4", "1.5 h"],
        ["Change 8 #8 · bob", "merged", "passed", "1", "30 min", "2", "2 h"],
    ]
    assert len(page.click("4", "#pulls").one("#executions").rows()) == 4
    assert [len(page.click(chip).one("#pulls").rows()) for chip in ("Failed", "Merged")] == [1, 1]


def test_its_page_has_every_push_and_the_evidence(listed, visit):
    page = visit(listed, "pulls").click("Fuse the kernels")

    assert page.answer == "The newest push has 1 failed job, caused by this change."
    ((_, cause, why, _),) = page.one("#failures").rows()
    (failure,) = pull_detail(listed, 7).pushes[0].failures
    assert cause == "this change"
    assert job_verdict(listed, failure.id).evidence[0] in why
    assert [row[2:] for row in page.one("#pushes").rows()] == [
        ["failed, its own fault", "32 min", "0 s", "32 min", "2", "1 h"],
        ["cancelled", "–", "0 s", "17 min", "2", "0.5 h"],
    ]
    assert len(page.click("2", "#pushes").one("#executions").rows()) == 2
    assert visit(listed, "executions").click("#7").answer == page.answer
    assert visit(listed, "pulls/9").answer == "No run of it has been read."
    assert "pull request 10" in visit(listed, "pulls/10", 404).one("main").text


def test_without_the_list_they_go_by_fork_and_branch_and_say_so(history, visit, admin_browser):
    page = visit(history, "pulls")

    assert "Reading it takes the Pull requests permission." in page.answer
    assert page.one("#pulls").rows()[0][:2] == ["Fuse the kernels ann/trainer:fix · ann", "unknown"]
    assert "Merged" not in page.one("main").text
    assert len(page.click("4", "#pulls").one("#executions").rows()) == 4
    assert len(page.click("Fuse the kernels").one("#pushes").rows()) == 2
    assert admin_browser.get(f"{BASE}/pulls/by-head?head=ann/trainer:fix").json()["executions"] == 4
    assert open_url(admin_browser, "/search/?q=fuse").click("Fuse the kernels").one("h1").text == "Fuse the kernels"


@pytest.mark.parametrize(
    "query",
    ["https://github.com/acme/trainer/pull/7/files", "%237", "7", "fuse+KERN", "ann+fix", "ann:fix", "ann/trainer:fix"],
)
def test_search_finds_it(listed, admin_browser, query):
    page = open_url(admin_browser, f"/search/?q={query}")
    page = page.click("Fuse the kernels") if page.all("#results") else page
    assert page.url == "/repos/acme/trainer/pulls/7"


def test_search_keeps_a_hidden_repositorys_pull_requests_hidden(listed, client):
    Repository.objects.create(host="github.com", github_id=2, full_name="acme/open", is_public=True)
    for query in ("7", "fuse"):
        assert not open_url(client, f"/search/?q={query}").all("#results")


@pytest.mark.parametrize(
    ("jobs", "run", "result"),
    [
        ([cpu("lint", 2)], {"conclusion": "cancelled"}, "cancelled"),
        ([cpu("lint", 2), cpu("may fail", 2, "F")], {"conclusion": "success"}, "passed"),
        ([cpu("lint", 2)], {"conclusion": "failure"}, "failed"),
        ([cpu("lint", 2)], {"conclusion": "action_required"}, None),
    ],
)
def test_a_push_passes_only_if_its_runs_did(repository, jobs, run, result):
    push(repository, 0, jobs, **run)
    assert [each.result for each in pulls(window(repository))] == [result]


def test_a_job_that_may_fail_does_not_fail_a_push_whose_other_run_was_cancelled(repository):
    push(repository, 0, [cpu("lint", 2), cpu("may fail", 2, "F")], conclusion="success")
    lint(repository, 0, "C")
    assert [each.result for each in pulls(window(repository))] == ["cancelled"]


def test_a_run_that_failed_without_a_job_may_be_the_changes_fault(repository, visit):
    run = {"event": "pull_request", "head_branch": "fix", "head_sha": payloads.sha(1)}
    attempts(repository, 9 * DAY, "F", log="write /tmp/x: No space left on device", run=run)
    store_pulls(repository, [pull(1, "fix")])
    assert visit(repository, "pulls/1").answer.endswith("not caused by this change. A re-run is advised.")

    broken = push(repository, 9 * DAY, path=LINT_FILE, commit=1, branch="fix", conclusion="startup_failure")

    page = visit(repository, "pulls/1")
    assert page.answer.endswith(f"Run {broken['id']} failed too, but no job is known that says why.")
    assert "advised" not in page.answer
    assert [each.own_fault for each in (*pulls(window(repository)), *pull_detail(repository, 1).pushes)] == [None] * 2


def test_a_flake_that_stayed_red_no_longer_excuses_its_push(repository, visit):
    attempts(repository, 0, "F.", log=failed_test())
    for at in (100, 200):
        attempts(repository, at, "F", log=failed_test(), run={"event": "pull_request", "head_branch": "fix"})
    store_pulls(repository, [pull(1, "fix")])

    ((_, cause, _),) = visit(repository, "pulls/1").one("#earlier").rows()

    earlier = pull_detail(repository, 1).pushes[1]
    assert (cause, earlier.own_fault) == ("cannot tell", None)
    for path in f"runs/{earlier.run_ids[0]}", f"executions/{earlier.failures[0].id}":
        verdict = visit(repository, path).one("#verdict").text
        assert ("stayed red" in verdict, "not this change's fault" in verdict) == (True, False)


def test_a_commit_that_is_pushed_again_is_the_newest_push(repository):
    for at, commit, ending in [(0, 1, "."), (100, 2, "F"), (200, 1, ".")]:
        push(repository, at, [cpu("lint", 2, ending)], commit=commit, branch="fix")
    store_pulls(repository, [pull(1, "fix")])
    assert [each.result for each in pulls(window(repository))] == ["passed"]
    assert [each.result for each in pull_detail(repository, 1).pushes] == ["passed", "failed"]

    push(repository, 300, [cpu("lint", 2, "F")], event="merge_group", branch=f"gh-readonly-queue/main/pr-1-{'a' * 40}")
    push(repository, 400, [], commit=1, branch="fix", conclusion="skipped")
    refresh(repository)
    assert [each.merge_queue for each in pull_detail(repository, 1).pushes] == [True, False, False]


def test_a_run_that_a_label_starts_is_no_push(listed):
    push(listed, DAY + 100, [cpu("lint", 2)], branch="idle")
    newer, older, _ = pulls(window(listed))
    assert (newer.number, older.number, older.last_pushed_at) == (9, 7, pull_detail(listed, 7).pushes[0].pushed_at)


def test_two_that_were_opened_from_one_commit_keep_their_own_results(repository):
    for at, ending in [(10, "F"), (200, ".")]:
        push(repository, at, [cpu("lint", 2, ending)], commit=1, branch="fix")
    store_pulls(repository, [pull(1, "fix", closed=100), pull(2, "fix", opened=150)])
    assert [(each.number, each.result) for each in pulls(window(repository))] == [(2, "passed"), (1, "failed")]


def test_the_list_counts_what_it_could_not_tie(listed, visit):
    push(listed, 900, [gpu("train", 30)], branch="unlisted")
    assert visit(listed, "pulls").answer.endswith("Left out: 1 execution, for 1 GPU-hour, of no known pull request.")


def test_a_list_that_can_no_longer_be_read_is_called_old(listed, visit, admin_browser):
    Task.objects.create(repository=listed, kind=Kind.PULLS, state=TaskState.FAILED)
    push(listed, 900, [gpu("train", 30)], branch="unlisted", display_title="Came later")
    for path in ("pulls", "pulls/7"):
        answer = visit(listed, path).answer
        assert ("states may be out of date" in answer, "permission" in answer) == (True, False)
    for query, title in [("later", "Came later"), ("fuse", "Fuse the kernels")]:
        assert open_url(admin_browser, f"/search/?q={query}").click(title).one("h1").text == title
    assert len(open_url(admin_browser, "/search/?q=fuse").one("#results").rows()) == 1


def test_the_evidence_links_to_the_other_changes(repository, visit):
    for number in range(1, 5):
        push(repository, number, [cpu("lint", 2, "F")], branch=f"b{number}")
    Job.objects.update(log_state=LogState.MISSING)
    store_pulls(repository, [pull(number, f"b{number}") for number in range(1, 5)])
    first = Job.objects.earliest("started_at")
    assert visit(repository, "pulls/4").click("#1", "#failures").url.endswith(f"/executions/{first.github_id}")


def test_a_number_that_is_also_in_a_name_finds_both(listed, admin_browser):
    push(listed, 900, [cpu("test (cuda 7)", 2), cpu("test (sm 89)", 2)])
    refresh(listed)
    kinds = [row[1] for row in open_url(admin_browser, "/search/?q=7").one("#results").rows()]
    assert kinds[:2] == ["pull request", "job"]
    for query, number in [("%237", 7), ("8", 8)]:
        assert open_url(admin_browser, f"/search/?q={query}").url == f"/repos/acme/trainer/pulls/{number}"


def test_search_does_not_give_its_limit_as_the_count(repository, admin_browser):
    store_pulls(repository, [pull(number, "fix") for number in range(1, 151)])
    assert "150 results" in open_url(admin_browser, "/search/?q=change").one("main").text


def test_a_job_on_githubs_runners_does_not_wait_for_the_repositorys_others(repository):
    hosted = {"labels": ["ubuntu-latest"], "runner_group_name": "GitHub Actions"}
    series(repository, 0, "." * 5, **hosted)
    mark_synced(repository, polled_at=clock.now())
    unfinished(repository, 1, "in_progress", **hosted)
    unfinished(repository, 0, run={"event": "pull_request", "head_branch": "fix"}, **hosted)
    store_pulls(repository, [pull(1, "fix")])
    refresh(repository)
    (job,) = pull_detail(repository, 1).unfinished
    assert (job.usual_seconds, job.expected_start) == (900, None)


def test_a_closed_one_is_advised_no_rerun(repository):
    (job,) = attempts(
        repository,
        9 * DAY,
        "F",
        log="write /tmp/x: No space left on device",
        run={"event": "pull_request", "head_branch": "fix"},
    )
    for report, advised in [(pull(1, "fix"), True), (pull(1, "fix", closed=9 * DAY + 60), False)]:
        store_pulls(repository, [report])
        refresh(repository)
        assert job_verdict(repository, job["id"]).rerun_advised is advised
    assert job_verdict(repository, job["id"]).since.kind == "closed"


def test_the_queue_ahead_in_any_of_the_owners_repositories_tells_when_it_should_end(repository, visit):
    other = Repository.objects.create(host="github.com", github_id=2, full_name="acme/secret")
    for each in (repository, other):
        series(each, 0, "." * 5, **GPU)
        mark_synced(each, polled_at=clock.now())
    unfinished(other, 5, "in_progress", **GPU)
    unfinished(other, 4, **GPU)
    unfinished(repository, 3, run={"event": "pull_request", "head_branch": "fix"}, **GPU)
    unfinished(repository, 2, **GPU)
    store_pulls(repository, [pull(1, "fix")])
    refresh(other)

    page = visit(repository, "pulls/1")

    (job,) = pull_detail(repository, 1).unfinished
    assert (job.status, job.jobs_ahead, job.usual_seconds) == ("queued", 1, 900)
    assert abs(job.expected_end - job.since - timedelta(minutes=3 + 10 + 15 + 15)) < timedelta(seconds=30)
    assert (
        f"has no failure so far. 1 job is still queued or running, and should end by about {job.expected_end:%H:%M}"
        in page.answer
    )
    assert "secret" not in page.response.text


def test_titles_and_branches_stay_text(repository, visit):
    push(repository, 0, [gpu(HOSTILE, 5, "F")], branch=HOSTILE)
    store_pulls(repository, [pull(1, HOSTILE, title=HOSTILE, user={"login": HOSTILE})])
    for path in ("pulls", "pulls/1"):
        visit(repository, path).assert_inert()
