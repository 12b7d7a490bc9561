"""Several logs of one attempt from its zip."""

import pytest

from ingest.models import Job
from tests.support import payloads
from tests.support.github_repository import Answer, refusal
from tests.support.syncing import ago, gaps, sync

STAMP = "2026-01-01T00:00:00.0000000Z"
LONG = "x" * 92


def add_failures(hosted, names, *, at=0, passes=0, says_name=True):
    """One attempt. Each failure's log names a cache key of its own."""
    run = payloads.run(at, conclusion="failure")
    jobs = [payloads.job(run, name, [("Test", "failure", 5)]) for name in names]
    for job in jobs:
        head = f"{STAMP} Complete job name: {job['name']}\r\n" * says_name
        hosted.logs[job["id"]] = f"{head}{STAMP} Cache restored from key: {job['id']}\n"
    unwanted = [payloads.job(run, f"other {number}", conclusion="neutral") for number in range(passes)]
    hosted.add(run, *jobs, *unwanted)
    return jobs


def alone(github):
    return sorted(int(seen.target.split("/")[5]) for seen in github.asked(r"/jobs/\d+/logs"))


def assert_each_has_its_own_log(jobs):
    logs = dict(Job.objects.values_list("github_id", "log"))
    assert [logs[job["id"]]["restores"][0]["key"] for job in jobs] == [str(job["id"]) for job in jobs]


@pytest.mark.parametrize("filler", ["_", ""])
def test_logs_are_told_apart_by_their_own_line_and_the_rest_asked_for_alone(github, hosted, filler):
    hosted.zip_filler = filler
    clear = ["build / lint", "a:b", "a|b", "test", "test (1)", f"{LONG} (1)", f"{LONG} (2)", "测试"]
    jobs = add_failures(hosted, [*clear, "twin", "twin", "lost"])
    hosted.lost_from_zips.add(jobs[-1]["id"])
    sync()
    assert_each_has_its_own_log(jobs)
    assert (len(github.asked("/attempts/")), alone(github)) == (1, [job["id"] for job in jobs[-3:]])


def test_without_that_line_a_file_name_must_fit_one_job_alone(github, hosted):
    jobs = add_failures(hosted, ["build / lint", LONG, "a:b", "a|b"], says_name=False)
    hosted.lost_from_zips.add(jobs[-1]["id"])
    sync()
    assert_each_has_its_own_log(jobs)
    assert alone(github) == [job["id"] for job in jobs[2:]]


def test_two_logs_are_not_worth_the_zip_of_a_large_attempt(github, hosted):
    jobs = add_failures(hosted, "ab", passes=21)
    sync()
    assert (github.asked("/attempts/"), alone(github)) == ([], [job["id"] for job in jobs])


def test_an_attempt_under_way_has_no_zip_yet(github, hosted):
    jobs = add_failures(hosted, "ab", at=ago(20))
    hosted.runs[jobs[0]["run_id"]] |= {"status": "in_progress", "conclusion": None}
    sync()
    assert_each_has_its_own_log(jobs)
    assert not github.asked("/attempts/")


@pytest.mark.parametrize("fault", ["too large", "no zip", "not found", "server error"])
def test_a_zip_that_fails_loses_no_log(github, hosted, monkeypatch, fault):
    jobs = add_failures(hosted, "abc")
    if fault == "too large":
        monkeypatch.setattr("ingest.sync.zips._BYTES", 50)
    elif fault == "no zip":
        github.script("signature", Answer(200, b"PK, but no more"))
    else:
        github.script("/attempts/", refusal(404 if fault == "not found" else 500), forever=True)
    sync()
    assert_each_has_its_own_log(jobs)
    assert (len(alone(github)), gaps()) == (3, {})


@pytest.mark.parametrize(("status", "gap", "confirmations"), [(410, "logs_expired", 0), (404, "logs_missing", 1)])
def test_logs_that_are_gone_are_not_asked_for_one_by_one(github, hosted, status, gap, confirmations):
    for _ in range(2):
        hosted.logs |= {job["id"]: status for job in add_failures(hosted, "abcd")}
        sync()
    assert (len(github.asked("/attempts/")), len(alone(github)), gaps()) == (2, confirmations, {gap: 8})


@pytest.mark.parametrize("earlier_losses", [0, 3])
def test_a_lost_runners_missing_log_says_nothing_of_the_others(github, hosted, earlier_losses):
    def lose(job):
        job["steps"][0] |= {"status": "in_progress", "conclusion": None, "completed_at": None}
        hosted.logs[job["id"]] = 404

    github.script("/attempts/", refusal(404), forever=True)
    for _ in range(earlier_losses):
        lose(*add_failures(hosted, "a"))
    sync()
    first, kept, last = add_failures(hosted, "abc")
    lose(first)
    lose(last)
    sync()
    assert Job.objects.get(github_id=kept["id"]).log_state == "read"


def test_a_zip_that_cannot_be_opened_is_not_asked_for_again(github, hosted):
    jobs = add_failures(hosted, "ab")
    locked = bytearray(hosted.answer(f"/actions/runs/{jobs[0]['run_id']}/attempts/1/logs", {}).body)
    locked[locked.index(b"PK\1\2") + 8] |= 1  # the flag of an encrypted entry
    github.script("/attempts/", Answer(302, b"", {"Location": f"{github.url}/locked"}), forever=True)
    github.script("/locked", Answer(200, bytes(locked)), forever=True)
    sync()
    assert_each_has_its_own_log(jobs)
    assert len(github.asked("/attempts/")) == 1
