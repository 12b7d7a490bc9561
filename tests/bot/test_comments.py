import re

import pytest
from markdown_it import MarkdownIt

from ciboard.bot.wording import MARKER
from ingest.models import RuleFile, SyncState
from tests.support import payloads
from tests.support.github_writes import APP_BOT, TOKEN_OWNER

STRANGER = {"id": 9, "login": "stranger", "type": "User"}


def sections(body):
    return dict(re.findall(r"(?ms)^#### ([^\n]+)\n(.*?)(?=^####|\Z)", body))


def test_with_acting_off_github_is_not_even_asked(world):
    world.push(1, "network")
    world.sweep()
    world.switch(comments=True, reruns=True)
    world.switch()
    world.push(2, "network")
    world.sweep()
    assert (world.github.requests, world.endings()) == ([], [])


def test_one_comment_parts_the_failures_and_follows_the_pull_request(world, settings):
    settings.PUBLIC_URL = "https://ci.example.com"
    world.switch(comments=True)
    run = world.push(1, "bug", download="network", novel="bug")
    world.sweep(2)

    (body,) = world.comments()
    jobs = {job["name"]: job["id"] for job in world.hosted.jobs[run["id"]].values()}
    links = {
        name: f"[`{name}`](https://github.com/acme/trainer/actions/runs/{run['id']}/job/{jobs[name]})" for name in jobs
    }
    parted = {heading: [name for name in jobs if links[name] in text] for heading, text in sections(body).items()}
    assert parted == {
        "Caused by this change": ["test"],
        "Not caused by this change": ["download"],
        "Not known": ["novel"],
    }
    assert "(https://ci.example.com/repos/acme/trainer/pulls/1)" in body

    world.wait(60)
    run = world.push(1, "pass")
    world.sweep(2, every=5)
    (body,) = world.comments()
    assert "Every workflow that ran has passed" in body
    assert run["head_sha"][:7] in body

    world.wait(60)
    world.push(1, "pass")
    world.sweep(2, every=5)
    assert [write.verb for write in world.github.writes] == ["POST", "PATCH"]


def test_a_widespread_failure_links_to_the_other_jobs_and_mentions_no_pull_request(world):
    for number in (2, 3, 4):
        world.push(number, "bug")
        world.wait(5)
    world.switch(comments=True)
    world.push(1, "bug")
    world.sweep()
    (body,) = world.comments()
    assert re.findall(r"\[PR (\d)\]\(\S+/job/\d+\)", sections(body)["Not caused by this change"]) == ["4", "3", "2"]
    assert not re.search(r"#\d|/pull/", body)
    assert len(world.github.writes) == 1


@pytest.mark.parametrize(
    ("later", "heading"),
    [
        (["bug"], "Not known"),
        (["bug"] * 3, "Not caused by this change"),
        (["pass", "bug"], "Caused by this change"),
        (["disk"], "Caused by this change"),
    ],
)
def test_the_blame_is_taken_back_once_others_fail_with_the_same_error(world, later, heading):
    world.switch(comments=True)
    world.push(1, "bug")
    world.sweep()
    assert list(sections(world.comments()[0])) == ["Caused by this change"]
    for number, ending in enumerate(later, 2):
        world.wait(1)
        world.push(number, ending)
    world.sweep()
    assert [list(sections(body)) for body in world.comments()] == [[heading]]


def test_the_excuse_of_a_flake_is_taken_back_once_it_stays_red(world):
    world.finish_rerun(world.push(9, "bug"), "pass")
    world.wait(60)
    world.switch(comments=True)
    run = world.push(1, "bug")
    world.sweep()
    assert list(sections(world.comments()[0])) == ["Not caused by this change"]
    world.wait(40)
    head = {key: run[key] for key in ("head_sha", "head_branch")}
    world.finish(payloads.run(world.now - 31, event="push", **head), "bug")
    world.sweep()
    assert "has since failed in the same way" in sections(world.comments()[0])["Not known"]


def test_it_takes_five_changes_to_clear_a_failure_where_their_errors_are_unknown(world):
    for number in range(1, 5):
        world.push(number, "no log")
    world.wait(1)
    world.switch(comments=True)
    for number in (5, 6):
        world.push(number, "bug")
        world.wait(1)
    world.sweep()
    for number, heading in (5, "Not known"), (6, "Not caused by this change"):
        assert "do not show that these errors are the same" in sections(world.comments(number)[0])[heading]


def test_an_infrastructure_error_that_a_rerun_repeats_may_be_the_changes(world):
    """A mistyped host reads as a fault of the network."""
    world.switch(comments=True)
    world.finish_rerun(world.push(1, "network"), "network")
    world.sweep()
    assert "check that the change does not cause it" in world.comments()[0]


def test_an_ignored_job_that_fails_neither_keeps_the_blame_up_nor_is_said_to_pass(world):
    RuleFile.objects.create(content=b'[[ignore]]\njob = "title"\n')
    world.switch(comments=True)
    world.push(1, "bug", title="bug")
    world.sweep(every=60)
    world.push(1, "pass", title="bug")
    world.wait(5)
    world.sweep()
    assert "**Only jobs that ciboard is set to ignore did not pass.**" in world.comments()[0]


def test_no_comment_on_what_passed_was_cancelled_or_ended_before_the_switch(world):
    world.push(1, "network")
    world.wait(1)
    world.switch(comments=True, reruns=True)
    world.push(2, "pass")
    world.push(3, "cancel")
    world.sweep(2, every=10)
    assert world.endings() == []


def test_what_a_long_outage_left_behind_is_not_acted_on(world):
    world.switch(comments=True, reruns=True)
    world.push(1, "network")
    world.wait(6 * 60 + 1)
    world.sweep()
    assert world.endings() == []


def test_nothing_is_judged_before_the_last_week_is_read(world):
    SyncState.objects.update(is_backfilled=False)
    world.switch(comments=True)
    world.push(1, "bug")
    world.sweep()
    assert world.endings() == []
    SyncState.objects.update(has_read_recent_runs=True)
    world.sweep()
    assert len(world.comments()) == 1


def test_a_comment_waits_for_the_log_but_not_for_ever(world):
    world.switch(comments=True)
    world.push(1, "no log")
    world.sweep(2, every=8)
    assert world.comments() == []
    world.sweep()
    assert list(sections(world.comments()[0])) == ["Not known"]


def test_an_admin_can_keep_comments_to_failures_with_an_answer(world):
    world.switch(comments=True, only_with_answer=True)
    world.push(1, novel="bug")
    world.push(2, "bug")
    world.sweep()
    assert (len(world.comments(1)), len(world.comments(2))) == (0, 1)


def test_what_github_says_now_counts_over_what_was_synced(world):
    changes = {"closed": {"state": "closed"}, "locked": {"locked": True}, "replaced": {"head": {"sha": "f" * 40}}}
    world.switch(comments=True)
    for number, change in enumerate(changes.values(), 1):
        world.push(number, "bug")
        world.hosted.pulls[number] |= change
    world.sweep(2)
    assert (world.endings(), world.github.writes) == ([("comment", reason) for reason in changes], [])


def test_a_waiting_comment_gives_way_to_newer_results(world):
    world.switch(comments=True)
    world.push(1, "bug")
    world.plan()
    world.wait(40)
    world.push(1, "network")
    world.sweep()
    assert world.endings() == [("comment", "outdated"), ("comment", "done")]
    assert list(sections(world.comments()[0])) == ["Not caused by this change"]


def test_a_deleted_comment_is_not_put_back(world):
    world.switch(comments=True)
    for _ in range(3):
        world.push(1, "bug")
        world.sweep(every=60)
        world.github.comments.clear()
    assert world.endings() == [("comment", "done"), ("edit", "deleted")]
    assert len(world.github.writes) == 1


@pytest.mark.parametrize("author", [TOKEN_OWNER, APP_BOT])
def test_an_earlier_comment_is_taken_over_on_any_page_but_never_a_strangers(world, author):
    world.switch(comments=True)
    world.push(1, "bug")
    for text in [f"{MARKER} Mine now."] + ["Thanks!"] * 100:
        world.github.add_comment(world.hosted, 1, text, STRANGER)
    world.github.add_comment(world.hosted, 1, f"{MARKER}\n\nOld news.", author)
    world.sweep()
    first, *_, last = world.comments()
    assert (first, len(world.comments()), world.endings()) == (f"{MARKER} Mine now.", 102, [("edit", "done")])
    assert "Caused by this change" in last


@pytest.mark.parametrize(
    "text",
    [
        "@octocat @acme/team #12 GH-12 https://evil.example www.evil.example :tada: $x$",
        "`` ` ](https://evil.example) <img src=x> ![a](https://evil.example) \\",
        f"x\n\n# @octocat\r\n/retest\u2028{MARKER}\u202e",
    ],
)
def test_text_from_github_stays_in_code_spans(world, text):
    for number in (2, 3, 4):
        world.push(number, **{text: f"RuntimeError: {text}"}, step=text, path=f".github/workflows/{text[:9]}.yml")
    world.wait(1)
    world.switch(comments=True)
    world.push(1, **{text: f"RuntimeError: {text}"}, step=text, path=f".github/workflows/{text[:9]}.yml")
    world.sweep()

    body = world.comments()[0].removeprefix(MARKER)
    tokens = [each for block in MarkdownIt().parse(body) for each in (block, *(block.children or []))]
    spans, prose = (" ".join(each.content for each in tokens if each.type == kind) for kind in ("code_inline", "text"))
    assert spans.count("octocat") + spans.count("evil") >= 2
    assert not re.search(r"octocat|evil|retest|[@#$`<]", prose)
    assert not {each.type for each in tokens} & {"html_inline", "html_block", "image"}
    assert all(each.attrs["href"].startswith("https://github.com/acme/") for each in tokens if each.type == "link_open")
    # Other bots read the raw text.
    assert not re.search(r"(?m)@\w|<!--|^\s*/|\u202e", body)


def test_a_huge_matrix_fits_into_a_comment(world):
    world.switch(comments=True)
    world.push(1, **{f"{'😀' * 200} {n}": f"{chr(65 + n % 20)}xError: {'😀' * 400}" for n in range(60)})
    world.sweep()
    assert "**60 failed jobs" in world.comments()[0]
    assert "And 42 more jobs." in world.comments()[0]
