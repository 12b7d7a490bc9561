from ciboard.metrics.executions.listing import newest
from ingest.models import PullRequest, Task
from tests.support import payloads
from tests.support.github_repository import refusal
from tests.support.history import window
from tests.support.payloads import DAY, pull
from tests.support.pull_requests import fork
from tests.support.syncing import add_idle_runs, add_runs, ago, fetch_later, gaps, stored, sync

FORKED = {"event": "pull_request", "head_branch": "fix", **fork("ann")}


def numbers():
    shown = window(stored())
    return [each.pull_request for each in newest(shown, shown.executions, 10)]


def test_it_reads_back_to_the_start_and_then_only_what_changed(github, hosted):
    add_runs(hosted, [5 * DAY], **FORKED)
    add_idle_runs(hosted, [-80 * DAY])
    hosted.pulls = {n: pull(n, f"old-{n}", opened=-n * 1000, closed=5 - n * 1000) for n in range(1, 351)}
    hosted.pulls[900] = pull(900, "fix", owner="ann")

    sync()
    assert (numbers(), len(github.asked("/pulls")), PullRequest.objects.count()) == ([900], 2, 200)

    billed = len(github.billed("/pulls"))
    sync()
    assert len(github.billed("/pulls")) == billed

    hosted.pulls[900] = pull(900, "fix", owner="ann", closed=6 * DAY, merged_at=payloads.stamp(6 * DAY))
    sync()
    assert len(github.billed("/pulls")) == billed + 1
    assert PullRequest.objects.get(number=900).merged_at is not None


def test_a_reading_that_breaks_off_goes_on_from_its_page(github, hosted):
    add_runs(hosted, [5 * DAY], **FORKED)
    add_idle_runs(hosted, [0])  # The list is read back to the oldest run.
    hosted.pulls = {n: pull(n, f"other-{n}", opened=n) for n in range(2, 120)} | {1: pull(1, "fix", owner="ann")}
    github.script(r"/pulls.*[?&]page=2", *[refusal(500, "Server Error")] * 3)

    sync()

    assert (numbers(), PullRequest.objects.count(), gaps()) == ([1], 119, {})


def test_without_the_permission_the_sync_warns_and_a_later_one_catches_up(github, hosted):
    add_runs(hosted, [5 * DAY], **FORKED)
    hosted.pulls[7] = pull(7, "fix", owner="ann")
    github.script("/pulls", refusal(403, "Resource not accessible by integration"))

    assert "Give it the Pull requests permission" in sync()
    assert (numbers(), gaps()) == ([None], {"pull_requests_refused": 1})

    sync()
    assert (numbers(), gaps()) == ([7], {})


def test_a_repository_without_pull_requests_is_not_asked_for_them(github, hosted):
    add_runs(hosted, [0])
    sync()
    assert github.asked("/pulls") == []


def test_a_new_push_has_the_list_read_soon_and_once(github, hosted):
    sync()
    hosted.pulls[7] = pull(7, "fix", owner="ann")
    add_runs(hosted, [ago(20), ago(19)], **FORKED)
    Task.objects.create(repository=stored(), kind="poll")

    fetch_later()
    fetch_later()

    assert (numbers(), len(github.asked("/pulls"))) == ([7, 7], 1)
