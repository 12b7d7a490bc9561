"""Any bytes in any chunks, and the stored form."""

import json
import tracemalloc
from itertools import chain, pairwise, repeat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.logs import LogFindings, LogStep, read_log
from ingest.logs.lines import BLOCK, MARGIN

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=150)
STAMP = b"2026-03-02T10:15:07.1234567Z "
START = 1_772_446_507
PHRASES = [
    b"##[group]Run actions/cache@v4\nwith:\n  key: a\n##[endgroup]",
    b"##[group]Run make\nmake\n##[endgroup]",
    b"Post job cleanup.",
    b"Cache hit for: ",
    b"Cache restored successfully",
    b"Cache restored from key: ",
    b"Cache saved with key: ",
    b"##[error]",
    b"##[error]The action has timed out.",
    b"##[error]Process completed with exit code 1.",
    b"FAILED a.py::b",
    b"CUDA out of memory \x1b[0m\xf0\x9f\x92\xa5\xed\xa0\x80\0",
    b"Compile requests  3\nCache hits  2\nCache misses  1",
    b"GPU 0: Tesla T4 (UUID: GPU-",
]
LINES = st.tuples(
    st.sampled_from([b"", STAMP, b"2026-13-45T99:00:00.0Z "]),
    st.sampled_from(PHRASES),
    st.just(b"") | st.binary(max_size=8),
).map(b"".join)
LOGS = st.lists(LINES | st.binary(), max_size=25).map(b"\n".join)
TIMES = st.none() | st.integers(START - 3, START + 3)
STEPS = st.lists(
    st.builds(LogStep, st.just("Run make"), st.sampled_from([None, "success", "failure"]), TIMES, TIMES), max_size=4
)


@SEEDED
@given(LOGS, st.lists(st.integers(0, 900)))
def test_any_chunking_gives_the_same_result(text, cuts):
    chunks = [text[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    assert read_log(chunks, failed=True) == read_log([text], failed=True)


@SEEDED
@given(LOGS, STEPS, st.booleans())
def test_any_bytes_give_findings_that_can_be_stored(text, steps, failed):
    findings = read_log([text], steps, failed=failed)
    stored = json.dumps(findings.to_json(), ensure_ascii=False).encode()
    assert b"\\u0000" not in stored
    assert LogFindings.from_json(json.loads(stored)) == findings
    assert findings.size == len(text)


@pytest.mark.parametrize("edge", [BLOCK, BLOCK - MARGIN])
def test_lines_at_the_edge_of_a_block(edge):
    telling = b"before\nCache hit: true\nCUDA \x1b[1mout of memory\nafter\n"
    for shift in range(0, len(telling), 4):
        text = (b"." * 99 + b"\n") * 11_000
        findings = read_log([text[: edge - shift - 1], b"\n", telling, text], failed=True)
        assert len(findings.restores) == 1
        assert findings.failure.context[1:5] == ("before", "Cache hit: true", "CUDA out of memory", "after")


@pytest.mark.parametrize("prefix", [b"", STAMP, b"\xef\xbb\xbf" + STAMP, b"3.11 job\tUNKNOWN STEP\t" + STAMP])
def test_prefixes_colours_and_line_ends(prefix):
    findings = read_log([prefix + b"^[[32mCache hit: \0true\x1b[0m\r\n"])
    assert findings.to_json()["restores"] == [{"tool": "custom", "result": "hit"}]


def test_one_line_of_50_mb():
    tracemalloc.start()
    findings = read_log(chain(repeat(b"." * 50_000, 1000), [b" No space left on device"]), failed=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert findings.failure.failure_class == "disk_full"
    assert findings.failure.line.endswith("No space left on device")
    assert peak < 10e6


def test_the_stored_form(log):
    log.uses("actions/cache", "Cache not found for input keys: a").run("make", "KeyError: 1").step("All", "failure")
    findings = log.read(failed=True)
    assert findings.to_json() == {
        "restores": [{"tool": "actions/cache", "result": "miss", "key": "a", "step": 0}],
        "failure": {
            "failure_class": "other",
            "line": "KeyError: 1",
            "context": ["##[group]Run make", "make", "shell: /usr/bin/bash -e {0}", "KeyError: 1"],
            "signature": "KeyError: N",
        },
        "size": findings.size,
    }
