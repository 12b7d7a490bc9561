import json
import quopri
import re
from dataclasses import replace
from datetime import timedelta

import pytest
from hypothesis import given, strategies
from markdown_it import MarkdownIt

from ciboard.digest import mailing, rendering
from ciboard.digest.delivery import fresh_digest
from ciboard.text.untrusted import inert, one_line
from ingest.base import clock
from ingest.models import SyncState
from ingest.store import store
from tests.support import payloads
from tests.support.attempts import GPU, attempts, series
from tests.support.payloads import DAY

# The test histories begin ten days ago, so the last seven whole days begin on their day 3.
WEEK = 3 * DAY
HOSTILE = "<img src=x> <!channel> <@U1> @everyone [a](https://evil.example) www.evil.example **b** `c` #1\r\nBcc: x"


def statuses(digest, kind):
    return {(each.job, each.status) for each in digest.findings if each.kind == kind}


def test_the_demos_news_is_found(demo):
    digest, planted = fresh_digest(demo.repository), demo.planted
    assert (digest.since, digest.until) == (clock.today() - timedelta(7), clock.today() - timedelta(1))
    assert digest.headline.startswith("main is red")
    assert statuses(digest, "red_job") >= {(planted.broken.job, "new")}
    assert planted.summary_job.job not in {each.job for each in digest.findings}
    assert planted.new_flake.step in {each.step for each in digest.findings if each.kind == "flake"}
    assert len(digest.actions) == 5
    for format_ in ("html", "text", "markdown"):
        said = rendering.render(digest, format_)
        assert f"{digest.summary.executions:,} executions" in said
        assert said.count("The link leads to the patch") == sum(bool(fix.patch) for fix in digest.actions) > 0


def test_a_quiet_week_says_so_briefly(synced):
    digest = fresh_digest(synced)
    assert rendering.subject([digest]) == "trainer: a quiet week"
    text = rendering.as_text([digest])
    assert "Cache hit rate: not measured" in text
    assert len(text.splitlines()) < 25


def test_a_stale_sync_is_said_first_and_nothing_is_compared(synced):
    series(synced, 0, "....F")
    SyncState.objects.update(polled_at=clock.now() - 3 * clock.DAY)
    series(synced, WEEK + DAY, "F")
    digest = fresh_digest(synced)
    assert rendering.subject([digest]) == "trainer: the sync has stalled, main is red"
    assert (digest.previous, digest.quiet) == (None, False)
    assert rendering.as_text([digest]).splitlines()[3].startswith("The sync has stalled")


@pytest.mark.parametrize(("days_read", "compared"), [(14, True), (13, False)])
def test_only_a_week_that_was_read_whole_is_compared(synced, days_read, compared):
    series(synced, 0, "...", steps=[("Test", "success", 20)])
    SyncState.objects.update(since=(clock.now() // clock.DAY - days_read) * clock.DAY)
    digest = fresh_digest(synced)
    assert (digest.previous.executions if digest.previous else None) == (3 if compared else None)
    assert ("test: 15 min (was 20 min)" in rendering.as_text([digest])) == compared


def test_a_week_in_which_the_history_begins_is_not_compared(repository):
    SyncState.objects.create(repository=repository, since=0, is_backfilled=True, polled_at=clock.now())
    series(repository, 0, "...")
    series(repository, WEEK, "...")
    assert fresh_digest(repository).previous is None


def test_red_jobs_are_new_continuing_or_fixed_and_one_that_stopped_is_not_fixed(synced):
    for name, before, now in [("new", "..", ".F"), ("old", ".F", "FF"), ("mended", ".F", "F."), ("gone", ".F", "")]:
        series(synced, 0, before, name=name)
        series(synced, WEEK + DAY, now, name=name)
    assert statuses(fresh_digest(synced), "red_job") == {("new", "new"), ("old", "continuing"), ("mended", "fixed")}


@pytest.mark.parametrize(("timeouts", "trend"), [(2, None), (12, "worse")])
def test_only_a_change_beyond_chance_is_called_worse(synced, timeouts, trend):
    series(synced, 0, "." * 30)
    series(synced, WEEK + DAY, "F" * timeouts, run={"event": "pull_request"}, conclusion="timed_out")
    digest = fresh_digest(synced)
    assert (digest.headline, digest.trends.timeouts) == (f"{timeouts} timeouts", trend)
    assert statuses(digest, "timeouts") == {("test", "new")}


@pytest.mark.parametrize(("slow_in_week_before", "status"), [(2, "new"), (12, "continuing")])
def test_a_slowdown_is_new_in_the_first_week_that_can_tell_it(synced, slow_in_week_before, status):
    slow = {"name": "train", "steps": [("Test", "success", 40)]}
    series(synced, 0, "." * 20, name="train")
    series(synced, 2 * DAY, "." * slow_in_week_before, **slow)
    series(synced, WEEK, "." * 20, **slow)
    assert statuses(fresh_digest(synced), "slowdown") == {("train", status)}


@pytest.mark.parametrize(("flakes", "headline"), [(1, "1 new flake"), (2, "1 new flaky step")])
def test_one_flake_makes_no_flaky_step_in_the_headline(synced, flakes, headline):
    series(synced, 0, "...")
    for at in range(flakes):
        attempts(synced, WEEK + 5 * DAY + 100 * at, "F.")
    assert fresh_digest(synced).headline == headline


def test_long_names_stay_apart_and_their_sentences_whole(synced):
    step, names = "Run " + "all " * 200, [f"e2e ({'linux, ' * 30}shard-{n}, {'py3, ' * 30})" for n in (1, 2)]
    for name in names:
        series(synced, WEEK + DAY, "FF", name=name, steps=[(step, "failure", 9)], **GPU)
    text = " ".join(rendering.as_text([fresh_digest(synced)]).split())
    red = re.findall(r"e2e [^“]*?(shard-\d)[^“]*? has been red on main for at least 2 runs", text)
    assert red == [
        "shard-1",
        "shard-2",
    ]
    assert "(and 1 other matrix job) is red on the default branch" in text
    assert re.search(r'It has failed in "Run all [al …]+" in 2 runs in a row', text)


def test_names_stay_text_in_every_format(synced):
    synced.default_branch = "=?utf-8?q?a=0A?=\n<b>"
    synced.save()
    run = {"head_branch": synced.default_branch}
    attempts(synced, WEEK + DAY, "F.", run=run, name=HOSTILE, **GPU)
    series(synced, WEEK + 2 * DAY, "F", run=run, name=HOSTILE, steps=[(HOSTILE, "failure", 9)], **GPU)
    digest = fresh_digest(synced)

    html, markdown = rendering.render(digest, "html"), rendering.render(digest, "markdown")
    assert "&lt;img src=x&gt;" in html
    assert not re.search(r"<img|<!channel", html)
    markdown = re.sub(r"\[Details]\(http://127\.0\.0\.1:\d+/repos/acme/trainer/[\w%+.=&?/-]*\)", "", markdown)
    assert "everyone" in markdown
    assert not re.search(r"<|@\w|evil\.example|://|\[|\*\*|`|#1|^Bcc", markdown, re.MULTILINE)
    assert "\nBcc" not in rendering.render(digest, "text")
    assert json.loads(rendering.render(digest, "json"))["findings"][0]["job"] == HOSTILE
    message = mailing.compose(rendering.letter([digest]), "list@example.com", "<1@example.com>")
    assert "is red" in message.subject
    assert not re.search(r"=\?|\n", message.subject)


@given(strategies.text("ab1 .:/@#&;!<>[]()*_~`|\\-+=\n", min_size=1, max_size=30).map(one_line).filter(bool))
def test_any_name_is_one_piece_of_plain_text_in_markdown(name):
    text = inert(name)
    tokens = MarkdownIt().enable(["strikethrough", "table"]).parse(text)
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(child.type, child.content) for child in tokens[1].children] == [("text", text)]
    assert not re.search(r"[@#]\w|://|\w\.[ab]", text)


def test_ordinary_names_are_left_alone():
    assert inert("test_gpu (3.11, cuda-12) at 09:41, 4.5 h") == "test_gpu (3.11, cuda-12) at 09:41, 4.5 h"


def test_the_html_is_never_clipped(synced):
    run = payloads.run(WEEK + DAY)
    jobs = [
        payloads.job(run, f"{number}" + "試<&" * 133, [("験" * 400, "failure", 30)], **GPU, conclusion=conclusion)
        for number, conclusion in enumerate(["failure", "timed_out"] * 500)
    ]
    store(synced, runs=[run], jobs=jobs)
    digest = fresh_digest(synced)
    assert len(statuses(digest, "red_job")) == 1000
    digests = [replace(digest, repository=f"acme/{number}{'x' * 97}") for number in range(300)]

    html = rendering.as_html(digests, "https://ci.example.com/unsubscribe/secret")
    assert len(quopri.encodestring(html.encode())) < 100_000
    assert "timed out" in html
    assert re.search(r"\d+ more repositories", html)
    assert "/unsubscribe/secret" in html
