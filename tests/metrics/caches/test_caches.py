import pytest

from ciboard.metrics.caches.rates import caches, compiler_caches, daily_caches
from ciboard.metrics.executions.listing import Selection, newest, select
from ingest.store import store
from ingest.sync.sampling import sample_rank
from tests.support.history import add_log, window
from tests.support.payloads import job, run

HEADER = ["##[group]Run actions/cache@v4", "with:", "  key: deps-2", "##[endgroup]"]
HIT = [*HEADER, "Cache Size: ~1 MB (1000000 B)", "Cache restored from key: deps-2"]
PARTIAL = [*HEADER, "Cache restored from key: deps-1"]
MISS = [*HEADER, "Cache not found for input keys: deps-2"]


def executions(repository, count):
    runs = [run(minute) for minute in range(count)]
    jobs = [job(each, steps=[("Restore", "success", 1)]) for each in runs]
    store(repository, runs, jobs)
    return jobs


def test_hit_rate_and_restore_rate(repository):
    for payload, lines in zip(executions(repository, 4), [HIT, HIT, PARTIAL, MISS], strict=True):
        add_log(repository, payload, *lines)

    seen = window(repository)
    [row] = caches(seen)
    assert (row.step, row.tool, row.hits, row.partial_hits, row.misses) == ("Restore", "actions/cache", 2, 1, 1)
    assert (row.hit_rate, row.restore_rate, row.size_bytes) == (0.5, 0.75, 1_000_000)
    assert row.hit_rate_margin == row.restore_rate_margin == 0
    assert [len(select(seen, Selection(cache_result=each))) for each in ("hit", "partial", "error")] == [2, 1, 0]
    assert [day.hit_rate for day in daily_caches(seen)] == [0.5]


def test_no_log_is_not_measured(repository):
    executions(repository, 1)

    seen = window(repository)
    assert caches(seen) == []
    assert newest(seen, seen.executions, 1)[0].caches is None


def test_a_log_read_out_of_turn_stays_out_of_the_rate(repository, visit):
    in_turn = sorted(executions(repository, 10), key=lambda payload: sample_rank(payload["id"]))
    for payload in in_turn[:3]:
        add_log(repository, payload, *HIT)
    add_log(repository, in_turn[7], *MISS)

    [row] = caches(window(repository))
    assert (row.hits, row.misses, row.logs_read, row.executions) == (3, 0, 3, 10)
    assert row.hit_rate_margin == pytest.approx(0.473, abs=0.001)
    page = visit(repository, "caches")
    assert "in a sample, give or take 48 points" in page.answer
    assert "± 48 points" in page.one("#caches").text


def test_compiler_caches_stay_apart_from_archives(repository):
    for payload in executions(repository, 2):
        add_log(repository, payload, "Compile requests  10", "Cache hits  9", "Cache misses  1")

    seen = window(repository)
    assert [(row.tool, row.hits, row.misses, row.hit_rate) for row in compiler_caches(seen)] == [
        ("sccache", 18, 2, 0.9)
    ]
    assert caches(seen) == []
