"""Annotations and workflow files by GraphQL, with REST for whatever that does not answer."""

import time

import pytest

from ingest.models import Budget, Job, Repository, WorkflowFile, WorkflowListing
from ingest.store.names import texts_of
from ingest.sync.coverage import quota
from tests.support import payloads
from tests.support.github import TOKEN, GitHub
from tests.support.github_graphql import errors
from tests.support.github_repository import PLAIN_WORKFLOW, Answer, refusal
from tests.support.syncing import gaps, stored, sync

SUPERSEDED = payloads.annotation("Canceling since a higher priority waiting request for ci exists")
IN_PLACE_OF_GRAPHQL = "/annotations|/blobs|ref=(?!main)"


def add_cancelled(hosted, runs=4, jobs=2):
    """Each run has a commit and a version of the workflow of its own, and each job two annotations."""
    added = []
    for _ in range(runs):
        run = payloads.run(conclusion="cancelled")
        added += (own := [payloads.job(run, f"leg {leg}", [("Test", "cancelled", 5)]) for leg in range(jobs)])
        hosted.add(run, *own)
        text = f"{PLAIN_WORKFLOW}# {run['id']} é\n"
        hosted.files_at[run["head_sha"]] = {payloads.WORKFLOW: text, ".github/workflows/z.yml": PLAIN_WORKFLOW}
    for job in added:
        hosted.annotations[job["id"]] = [payloads.annotation(f"Of {job['id']}"), SUPERSEDED]
    return added


def facts():
    listings = dict(WorkflowListing.objects.values_list("ref", "files_id"))
    texts = texts_of(listings.values())
    return (
        dict(Job.objects.values_list("github_id", "annotations")),
        {ref: texts[id_] for ref, id_ in listings.items()},
        {file.sha: bytes(file.content) for file in WorkflowFile.objects.all()},
    )


def assert_same_as_by_rest(github):
    found = facts()
    assert gaps() == {}
    assert all(len(annotations) == 2 for annotations in found[0].values())
    Repository.objects.all().delete()
    github.graphql = None
    sync()
    assert facts() == found


def test_a_few_queries_take_the_place_of_hundreds_of_requests(github, hosted):
    add_cancelled(hosted, runs=6, jobs=40)
    sync()
    assert not github.asked(IN_PLACE_OF_GRAPHQL)
    assert max(github.graphql.asked) == 100
    assert len(github.asked("/graphql")) < 15
    assert_same_as_by_rest(github)


@pytest.mark.parametrize(("fault", "value"), [("longest_list", 1), ("longest_text", 30)])
def test_what_is_cut_short_without_a_word_is_asked_of_rest(github, hosted, fault, value):
    add_cancelled(hosted, runs=2)
    setattr(github.graphql, fault, value)
    sync()
    assert_same_as_by_rest(github)


def test_only_the_nodes_that_failed_are_asked_of_rest(github, hosted):
    _, broken, unknown, nameless, *_ = add_cancelled(hosted, runs=1, jobs=6)
    github.graphql.broken.add(broken["node_id"])
    unknown["node_id"] = "CR_1"
    del nameless["node_id"]
    sync()
    asked = sorted(int(seen.target.split("/")[4]) for seen in github.asked("/annotations"))
    assert asked == [broken["id"], unknown["id"], nameless["id"]]
    assert_same_as_by_rest(github)


def test_a_query_that_runs_out_of_time_is_halved(github, hosted):
    add_cancelled(hosted, runs=1, jobs=40)
    github.graphql.most_asked = 10
    sync()
    assert [count for count in github.graphql.asked if count >= 10] == [40, 20, 10, 10, 20, 10, 10]
    assert not github.asked("/annotations")


@pytest.mark.parametrize(
    "answer",
    [
        refusal(404),
        errors(None, "Field 'annotations' doesn't exist on type 'CheckRun'"),
        errors("RATE_LIMITED"),
        refusal(403, "API rate limit exceeded", x_ratelimit_limit=5000, x_ratelimit_remaining=0),
        refusal(500),
        Answer(200, "<html>"),
    ],
)
def test_while_graphql_fails_it_is_left_alone_and_rest_carries_on(github, hosted, answer):
    add_cancelled(hosted, runs=2)
    github.script("/graphql", answer, forever=True)
    sync()
    asked = len(github.asked("/graphql"))
    assert 1 <= asked <= 9
    add_cancelled(hosted, runs=1)
    sync()
    assert len(github.asked("/graphql")) == asked
    assert ([len(annotations) for annotations in facts()[0].values()], len(facts()[2]), gaps()) == ([2] * 6, 4, {})


def test_a_throttle_with_status_200_pauses_every_request_and_leaves_graphql_open(github, hosted):
    said = "You have exceeded a secondary rate limit."
    jobs = add_cancelled(hosted, runs=1)
    hosted.annotations[jobs[0]["id"]][0] = payloads.annotation(said)  # which is no throttle
    github.script("/graphql", Answer(200, errors("RATE_LIMITED", said).body, {"Retry-After": "1"}))
    sync()
    budget = Budget.objects.get()
    assert budget.paused_until == pytest.approx(github.asked("/graphql")[0].at + 1, abs=30)
    assert (budget.slowed_until > time.time(), budget.graphql_closed_until) == (True, 0)
    assert (github.asked(IN_PLACE_OF_GRAPHQL), gaps()) == ([], {})


def test_graphqls_budget_has_its_reserve_and_is_not_taken_for_the_quota(github, hosted, settings):
    settings.GITHUB_QUOTA_RESERVE_PERCENT = 50
    github.limit(5000)
    github.graphql.limit(2, seconds=600)
    add_cancelled(hosted)
    sync()
    assert Budget.objects.get().graphql_closed_until == pytest.approx(time.time() + 600, abs=60)
    assert (quota(stored()).limit, quota(stored()).paused_until) == (5000, None)
    assert not Job.objects.filter(annotations=None).exists()


def test_enterprise_server_has_graphql_beside_its_rest_api(db, settings):
    with GitHub(base_path="/api/v3") as github:
        settings.GITHUB_API_URL, settings.GITHUB_TOKEN = github.url, TOKEN
        add_cancelled(github.repository("acme/trainer"), runs=1)
        sync()
    assert github.graphql.asked
    assert not github.asked(IN_PLACE_OF_GRAPHQL)
