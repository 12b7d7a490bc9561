"""Which pull request a run was for."""

from itertools import permutations

import pytest

from ciboard.rollups.rebuilding import refresh, stale_days
from ingest.models import PullRequest, Run
from ingest.store import PayloadError, store_pulls
from ingest.store.pulls import pull_requests_of, runs_of_head, runs_of_pull
from tests.support import payloads
from tests.support.payloads import pull
from tests.support.pull_requests import cpu, fork, push

QUEUE = {"event": "merge_group", "branch": f"gh-readonly-queue/main/pr-4-{'a' * 40}"}
PULLS = [
    pull(1, "fix", opened=100, closed=200),
    pull(2, "fix", opened=300),
    pull(3, "fix", owner="ann"),
    pull(4, "main", owner="bob"),
    pull(5, "fix", owner=None, user={"login": "cy"}),
    pull(6, "fix", owner=None, user={"login": "dee"}, opened=1),
]


def number_of(repository, run):
    return pull_requests_of(repository, Run.objects.filter(github_id=run["id"])).get(run["id"])


@pytest.mark.parametrize(
    ("at", "run", "number"),
    [
        (150, {"branch": "fix"}, 1),
        (250, {"branch": "fix"}, None),
        (350, {"branch": "fix", "event": "pull_request_target"}, 2),
        (350, {"branch": "fix", "event": "push"}, None),
        (150, {"branch": "fix", **fork("Ann")}, 3),
        (150, {"branch": "fix", **fork("eve")}, None),
        (150, {"branch": "main", **fork("bob")}, 4),
        (150, {"branch": "main"}, None),
        (150, {"branch": "fix", **fork(None), "actor": {"login": "cy"}}, 5),
        (150, {"branch": "fix", **fork("dee")}, 6),
        (150, {"branch": "fix", **fork(None), "actor": {"login": "dee"}}, 6),
        (150, {"branch": "fix", **fork(None), "actor": {"login": "ann"}}, 3),
        (150, {"branch": "main", **fork("eve"), "actor": {"login": "bob"}}, None),
        (150, {"branch": "main", "head_repository": {"id": 99, "full_name": "bob/old-name"}}, 4),
        (150, QUEUE, 4),
    ],
)
def test_a_run_belongs_to_the_one_with_its_head_that_was_open(repository, at, run, number):
    made = push(repository, at, [cpu("lint", 1)], **run)
    Run.objects.update(pull_request=None)  # as release 1 stored it
    store_pulls(repository, PULLS)

    assert number_of(repository, made) == number
    assert [each for each in range(1, 7) if runs_of_pull(repository, each)] == [number] * bool(number)


def test_without_the_list_a_run_that_tells_its_number_names_its_whole_push(repository):
    call = {"path": f"acme/trainer/.github/workflows/_test.yml@{'b' * 40}", "sha": "b" * 40, "ref": "refs/pull/9/merge"}
    push(repository, 0, [], branch="fix", commit="a", referenced_workflows=[call], **fork("ann"))
    beside = push(repository, 0, [], branch="fix", commit="a", **fork("ann"))
    later = push(repository, 50, [], branch="fix", commit="b", **fork("ann"))

    assert (number_of(repository, beside), len(runs_of_pull(repository, 9))) == (9, 2)
    assert [run.github_id for run in runs_of_head(repository, "ann/trainer", "fix")] == [later["id"]]


def test_reports_in_any_order_end_alike_and_keep_a_deleted_forks_name(repository):
    reports = [
        pull(1, "fix", owner="ann"),
        pull(1, "fix", owner="ann", title="Renamed", updated_at=payloads.stamp(5)),
        pull(1, "fix", owner=None, title="Renamed", closed=9),
    ]
    for order in permutations(reports):
        PullRequest.objects.all().delete()
        for report in (*order, *order):
            store_pulls(repository, [report])
        found = PullRequest.objects.get()
        assert (found.title, found.fork, found.closed_at is None) == ("Renamed", "ann/trainer", False)


def test_only_a_change_of_ties_makes_days_stale(repository):
    push(repository, 10, [cpu("lint", 1)], branch="fix")
    for report, days in [(pull(1, "fix"), 1), (pull(1, "fix", closed=99), 0)]:
        refresh(repository)
        store_pulls(repository, [report])
        assert stale_days(repository) == days


@pytest.mark.parametrize("fault", [{"number": 2**40}, {"head": None}, {"created_at": None}])
def test_an_unreadable_one_is_refused(repository, fault):
    with pytest.raises(PayloadError, match="A pull request from GitHub cannot be read"):
        store_pulls(repository, [pull(1, "fix") | fault])
