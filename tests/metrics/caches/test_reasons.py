"""Why caches miss: from logs and the list of entries, through a sync, to the page and the advice."""

import numpy as np
import pytest

from ciboard.findings.fix_first import fix_first
from ciboard.metrics.caches.margins import effective_trials, margin
from ciboard.metrics.caches.reasons import miss_reasons
from ciboard.metrics.caches.storage import GIGABYTE, cache_storage
from ciboard.stats.groups import Groups
from ingest.base import clock
from ingest.models import CacheListing, SyncState
from ingest.sync.fetcher import fetch
from ingest.sync.schedule import schedule
from tests.support import payloads
from tests.support.github_repository import refusal
from tests.support.history import window
from tests.support.pull_requests import ON_GPUS
from tests.support.syncing import ago, gaps, stored, sync

LINES = {
    "hit": "Cache restored from key: {key}",
    "partial": "Cache restored from key: older",
    "miss": "Cache not found for input keys: {key}",
}


def restore(hosted, hours_ago, result, key="deps", action="actions/cache", pull=None, branch="main"):
    fields = {"head_branch": branch}
    if pull:
        fields = {"event": "pull_request", "head_branch": f"change-{pull}"}
        times = {"created_at": payloads.stamp(ago(days=30)), "updated_at": payloads.stamp(ago(days=30))}
        head = {"ref": f"change-{pull}", "repo": {"id": 1}}
        hosted.pulls[pull] = {"number": pull, "state": "open", "head": head, "base": {"ref": "release"}, **times}
    run = payloads.run(ago(60 * hours_ago), **fields)
    job = payloads.job(run, steps=[("Restore", "success", 40 if result == "miss" else 10)], **ON_GPUS)
    lines = [f"##[group]Run {action}@v4", "with:", f"  key: {key}", "##[endgroup]", LINES[result].format(key=key)]
    hosted.add(run, job)
    hosted.logs[job["id"]] = "".join(f"{job['started_at'][:-1]}.0000000Z {line}\n" for line in lines)


def entry(hosted, key, ref="refs/heads/main", hours_ago=100, gigabytes=0.5):
    fields = {"size_in_bytes": int(gigabytes * GIGABYTE), "created_at": payloads.stamp(ago(60 * hours_ago))}
    hosted.caches.append({"id": len(hosted.caches), "key": key, "ref": ref, **fields})


def fill(hosted):
    for number in range(19):
        entry(hosted, f"other-{number}", f"refs/pull/{number}/merge")


def reasons():
    sync()
    return [(row.reason, row.misses, row.examined) for row in miss_reasons(window(stored()))]


@pytest.mark.parametrize(
    ("is_full", "first", "action", "expected"),
    [
        (True, (20, "hit"), "actions/cache", "evicted"),
        (False, (20, "hit"), "actions/cache", "removed"),
        (True, (20, "hit"), "runs-on/cache", "removed"),  # It has a bucket of its own.
        (True, (20, "miss"), "actions/cache", "never_found"),
        (True, (200, "hit"), "actions/cache", None),  # unused for over a week
        (True, (10.1, "hit"), "actions/cache", None),  # side by side, so in either order
        (True, (20, "hit", "another"), "actions/cache", None),
    ],
)
def test_a_key_that_was_there_and_is_gone(hosted, is_full, first, action, expected):
    restore(hosted, *first, action=action)
    restore(hosted, 10, "miss", action=action)
    if is_full:
        fill(hosted)
    assert [reason for reason, *_ in reasons()] == [expected] * bool(expected)


def test_a_hit_in_another_pull_request_shows_no_eviction(hosted):
    restore(hosted, 20, "hit", pull=1)
    restore(hosted, 10, "miss", pull=2)
    fill(hosted)
    assert reasons() == []


@pytest.mark.parametrize(
    ("ref", "hours_ago", "of_run", "is_unreadable"),
    [
        ("refs/pull/1/merge", 50, {"pull": 2}, True),
        ("refs/pull/1/merge", 50, {}, True),
        ("refs/heads/feature", 50, {"pull": 2}, True),
        ("refs/pull/1/merge", 5, {"pull": 2}, False),  # saved after the miss
        ("refs/pull/2/merge", 50, {"pull": 2}, False),
        ("refs/heads/release", 50, {"pull": 2}, False),  # its base
        ("refs/heads/main", 50, {"branch": "feature"}, False),
        ("refs/heads/feature", 50, {"branch": "feature"}, False),
    ],
)
def test_an_entry_on_a_branch_that_the_run_cannot_read(hosted, ref, hours_ago, of_run, is_unreadable):
    entry(hosted, "deps", ref, hours_ago)
    restore(hosted, 10, "miss", **of_run)
    assert reasons() == [("other_branch", 1, 1)] * is_unreadable


@pytest.mark.parametrize(
    ("results", "keys", "expected"),
    [
        (["miss"] * 6, "abcdef", [("key_never_repeats", 6, 6)]),
        (["miss"] * 4, "abcd", []),
        (["miss"] * 6 + ["hit"], "abcdeff", []),
        (["miss"] * 5 + ["partial"] * 6, "abcdefghijk", []),
    ],
)
def test_a_key_that_is_never_the_same(hosted, results, keys, expected):
    for index, (result, key) in enumerate(zip(results, keys, strict=True)):
        restore(hosted, 50 - index, result, f"deps-{key}")
    assert reasons() == expected


def test_the_page_the_api_and_the_advice_name_the_reason(hosted, visit):
    for index in range(12):
        restore(hosted, 50 - index, "miss" if index % 2 else "hit", "<b>deps</b>")
    fill(hosted)
    assert reasons() == [("evicted", 6, 6)]

    page = visit(stored(), "caches")
    assert "19 entries, which take 95% of its 10 GB. Of that, 100% was saved by pull" in page.one("#storage").text
    assert "Evicted from full storage" in page.one("#reasons").text
    assert "<b>deps</b>" in page.one("#reasons").text
    (finding,) = (each for each in fix_first(window(stored())) if each.kind == "cache_misses")
    assert "GitHub evicts entries" in finding.action
    api = f"/api/v1/repos/{stored()}/caches"
    assert page.response.client.get(f"{api}/reasons").json()["items"][0]["reason"] == "evicted"
    assert page.response.client.get(f"{api}/storage").json()["is_full"] is True


def test_the_storage_is_read_once_an_hour_and_for_free_while_unchanged(github, hosted):
    restore(hosted, 10, "hit")
    for number in range(1050):
        entry(hosted, f"object-{number}", gigabytes=0.001)
    sync()
    storage = cache_storage(window(stored()))
    assert (storage.entries, storage.is_full, storage.pull_request_bytes) == (1050, False, None)
    assert storage.used_bytes == sum(each["size_in_bytes"] for each in hosted.caches)
    for is_due in (False, True):
        github.requests.clear()
        CacheListing.objects.update(due_at=clock.now() + 60 * (not is_due))
        SyncState.objects.update(sweep_began_at=0)
        schedule()
        fetch()
        assert [seen.status for seen in github.asked("/cache")] == [304] * is_due


@pytest.mark.parametrize(("refused", "entries"), [("/caches", None), ("storage-limit", 19)])
def test_what_github_does_not_tell_of_the_storage_is_unknown(github, hosted, refused, entries):
    github.script(refused, refusal(404), forever=True)
    restore(hosted, 10, "hit")
    fill(hosted)
    sync()
    storage = cache_storage(window(stored()))
    assert (storage.entries, storage.is_full, gaps()) == (entries, None, {})


@pytest.mark.parametrize("rate", [0.03, 0.5, 0.9])
def test_the_margin_holds_the_whole_rate_nineteen_times_in_twenty(rate):
    """Each execution compiles many files, which all hit or all miss."""
    dice = np.random.default_rng(0)
    files, hit = dice.integers(1, 500, 400), dice.random(400) < rate
    whole, margins, held = np.average(hit, weights=files), [], 0
    for _ in range(300):
        read = dice.choice(400, 100, replace=False)
        (trials,) = effective_trials(Groups(np.zeros(100, int)), read, files[read])
        margins.append(margin(seen := np.average(hit[read], weights=files[read]), trials, 400, 100))
        held += abs(seen - whole) <= margins[-1]
    assert held >= 0.93 * 300
    assert max(margins) < 0.12
