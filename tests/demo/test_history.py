"""The generated history is well formed, and shows every planted fact to a reader of its payloads alone."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from statistics import median

import pytest
import yaml

from ciboard.demo.history import generate

WEDNESDAY = datetime(2026, 3, 11, 15, 30, tzinfo=UTC)
CASES = {
    "default": (WEDNESDAY, 60, 1),
    "short-sunday-night": (datetime(2026, 3, 15, 3, 0, tzinfo=UTC), 14, 1),
    "short-monday-morning": (datetime(2026, 6, 1, 8, 5, tzinfo=UTC), 14, 2),
}


class Reader:
    def __init__(self, now, days, seed):
        self.now, self.days = now, days
        self.history = generate(now, days=days, seed=seed)
        self.planted = self.history.planted
        self.runs = {run["id"]: run for run in self.history.runs}
        self.ran = [job for job in self.history.jobs if job["runner_name"] and job["started_at"] >= job["created_at"]]
        self.executions = [job for job in self.ran if job["conclusion"]]

    def at(self, spot):
        return [job for job in self.executions if (self.runs[job["run_id"]]["path"], job["name"]) == spot[:2]]

    def annotated(self, text, jobs=None):
        found = self.history.annotations
        jobs = self.history.jobs if jobs is None else jobs
        return [job for job in jobs if any(text in note["message"] for note in found.get(job["id"], []))]

    def log(self, job):
        return self.history.logs.get(job["id"], b"").decode("utf-8-sig")

    def logged(self, text):
        return [job for job in self.executions if text in self.log(job)]

    def flake_ages(self, spot):
        jobs = self.at(spot)
        passed = {job["run_id"] for job in jobs if job["conclusion"] == "success"}
        flakes = [job for job in jobs if job["run_id"] in passed and step(job, spot)["conclusion"] == "failure"]
        return [(self.now - when(job)) / timedelta(days=1) for job in flakes]


def when(payload, field="started_at"):
    return datetime.fromisoformat(payload[field])


def seconds(payload):
    return (when(payload, "completed_at") - when(payload)).total_seconds()


def step(job, spot):
    return next(each for each in job["steps"] if each["name"] == spot.step)


def longest_silence(log):
    times = [datetime.fromisoformat(line.split()[0]) for line in log.splitlines()]
    return max(later - earlier for earlier, later in pairwise(times))


@pytest.fixture(scope="module", params=CASES)
def demo(request):
    return Reader(*CASES[request.param])


def test_the_seed_decides_the_history():
    assert generate(WEDNESDAY, days=1) == generate(WEDNESDAY, days=1)
    moved = generate(WEDNESDAY + timedelta(days=3, seconds=40_000), days=3, like=WEDNESDAY)
    assert [job["conclusion"] for job in moved.jobs] == [job["conclusion"] for job in generate(WEDNESDAY, days=3).jobs]
    assert generate(WEDNESDAY, days=1).jobs != generate(WEDNESDAY, days=1, seed=2).jobs


@pytest.mark.parametrize(
    ("now", "days", "message"), [(WEDNESDAY, 0, "at least one day"), (WEDNESDAY.replace(tzinfo=None), 14, "time zone")]
)
def test_bad_arguments_are_refused(now, days, message):
    with pytest.raises(ValueError, match=message):
        generate(now, days=days)


def test_records_are_unique_linked_and_in_the_past(demo):
    history = demo.history
    attempts = {(run["id"], run["run_attempt"]) for run in history.runs}
    assert len(attempts) == len(history.runs)
    assert len({job["id"] for job in history.jobs}) == len(history.jobs)
    assert {(job["run_id"], job["run_attempt"]) for job in history.jobs} == attempts
    assert 80 * demo.days < len(history.jobs) < 200 * demo.days
    for record in (each for job in history.jobs for each in (job, *job["steps"])):
        if record["completed_at"]:
            assert when(record) <= when(record, "completed_at") <= demo.now


def test_log_times_rise_within_the_job(demo):
    for job in demo.executions:
        times = [line.split()[0] for line in demo.log(job).splitlines()]
        assert times == sorted(times)
        assert all(job["started_at"][:19] <= time[:19] <= job["completed_at"][:19] for time in times)


def test_a_runner_does_one_job_at_a_time(demo):
    by_runner = defaultdict(list)
    for job in sorted(demo.ran, key=when):
        by_runner[job["runner_name"]].append(job)
    assert all(a["completed_at"] <= b["started_at"] for jobs in by_runner.values() for a, b in pairwise(jobs))


def test_workflow_files_describe_the_jobs(demo):
    texts = {text for files in demo.history.workflows.values() for text in files.values()}
    parsed = {text: yaml.safe_load(text) for text in texts}
    for job in demo.executions:
        text = demo.history.workflows[job["head_sha"]][demo.runs[job["run_id"]]["path"]]
        spec = parsed[text]["jobs"][job["name"].split(" (")[0]]
        names = {each.get("name") or f"Run {each.get('uses') or each['run']}" for each in spec["steps"]}
        assert spec["runs-on"] == job["labels"]
        assert names <= {each["name"] for each in job["steps"]}
        assert seconds(job) < spec.get("timeout-minutes", 360) * 60 + 15


def test_reruns_carry_copies_of_the_jobs_that_passed(demo):
    originals = {(job["run_id"], job["name"], job["completed_at"]) for job in demo.executions}
    copies = [job for job in demo.history.jobs if job["started_at"] < job["created_at"]]
    assert copies
    assert all((job["run_id"], job["name"], job["completed_at"]) in originals for job in copies)
    assert not any(job["id"] in demo.history.logs for job in copies)


def test_one_job_is_red_on_the_default_branch(demo):
    results = defaultdict(dict)
    for job in sorted(demo.executions, key=lambda job: (job["run_id"], job["run_attempt"])):
        if job["head_branch"] == "main":
            results[job["name"]][job["head_sha"]] = job["conclusion"]
    planted = demo.planted
    assert [name for name, found in results.items() if list(found.values())[-1] != "success"] == [planted.broken.job]
    expected = [(planted.last_good_commit, "success"), *((sha, "failure") for sha in planted.bad_commits)]
    assert list(results[planted.broken.job].items())[-4:] == expected


def test_a_pool_is_backed_up(demo):
    jobs = [job for job in demo.history.jobs if tuple(job["labels"]) == demo.planted.backed_up_labels]
    queued = [job for job in jobs if job["status"] == "queued"]
    assert len(queued) >= 4
    assert demo.now - min(map(when, queued)) > timedelta(minutes=30)
    assert any(job["status"] == "in_progress" for job in jobs)


def test_hangs_are_silent_and_slow_timeouts_are_not(demo):
    hangs = demo.annotated("execution time of 6h0m0s", demo.at(demo.planted.hang))
    slow = demo.annotated("execution time of 45m0s", demo.at(demo.planted.drift))
    assert min(longest_silence(demo.log(job)) for job in hangs) > timedelta(hours=5)
    assert max(longest_silence(demo.log(job)) for job in slow) < timedelta(minutes=15)
    assert demo.annotated("has timed out after 10 minutes", demo.at(demo.planted.step_timeout))


def test_the_limit_is_raised_in_the_planted_commit(demo):
    path = demo.planted.drift.workflow
    raised = [sha for sha, files in demo.history.workflows.items() if b"timeout-minutes: 50" in files[path]]
    assert raised[0] == demo.planted.limit_raised_commit


def test_one_runner_is_sick(demo):
    jobs = demo.logged("uncorrectable ECC error")
    assert len(jobs) >= 10
    assert {job["runner_name"] for job in jobs} == {demo.planted.sick_runner}
    assert min(map(when, jobs)) >= demo.planted.sick_since


def test_flakes_are_new_continuing_and_fixed(demo):
    continuing = demo.flake_ages(demo.planted.continuing_flake)
    assert max(demo.flake_ages(demo.planted.new_flake)) < 7 < min(demo.flake_ages(demo.planted.fixed_flake))
    assert min(continuing) < 7 < max(continuing)


def test_durations_shift_at_the_planted_commits(demo):
    def ratio(spot, commit):
        landed = next(run["created_at"] for run in demo.history.runs if run["head_sha"] == commit)
        sides = defaultdict(list)
        for job in demo.at(spot):
            if job["conclusion"] == "success":
                sides[demo.runs[job["run_id"]]["created_at"] >= landed].append(seconds(step(job, spot)))
        return median(sides[True]) / median(sides[False])

    assert ratio(demo.planted.slowdown, demo.planted.slowdown_commit) > 1.3
    assert ratio(demo.planted.speedup, demo.planted.speedup_commit) < 0.7


def test_the_outage_hits_many_jobs_in_half_a_day(demo):
    jobs = demo.logged("Max retries exceeded")
    start, end = demo.planted.outage
    assert len({job["name"] for job in jobs}) >= 4
    assert all(start <= when(job, "completed_at") <= end + timedelta(minutes=10) for job in jobs)


def test_the_hit_rate_drops(demo):
    counts = Counter(
        (when(job) >= demo.planted.cache_drop_since, "Cache hit for: models" in demo.log(job))
        for job in demo.at(demo.planted.cache_drop)
        if step(job, demo.planted.cache_drop)["conclusion"] == "success"
    )
    before, after = (counts[late, True] / (counts[late, True] + counts[late, False]) for late in (False, True))
    assert after < before - 0.15


def test_every_kind_of_ending_and_evidence_occurs(demo):
    planted = demo.planted
    assert demo.annotated("higher priority waiting request", demo.executions)
    assert demo.annotated("strategy configuration was canceled", demo.executions)
    assert {demo.log(job) for job in demo.annotated("lost communication", demo.at(planted.lost_runner))} == {""}
    assert [job["name"] for job in demo.annotated("awaiting a runner")] == [planted.never_started.job]
    assert [job["name"] for job in demo.history.jobs if job["status"] == "waiting"] == [planted.stuck.job]
    assert {job["conclusion"] for job in demo.at(planted.summary_job)} >= {"success", "failure"}
    assert "success" in {job["conclusion"] for job in demo.annotated("exit code", demo.at(planted.tolerated_failure))}
    assert any("NVIDIA L4" in demo.log(job) for job in demo.at(planted.container_gpu))
    assert any(run["head_repository"]["id"] != run["repository"]["id"] for run in demo.history.runs)
    for line in ("Cache hit for restore-key", "Cache not found for input", "pip cache is not found", "Cacheable calls"):
        assert demo.logged(line)


def test_a_schedule_has_gone_silent(demo):
    times = [when(run, "created_at") for run in demo.history.runs if run["path"] == demo.planted.silent_workflow]
    assert len(times) >= 5
    assert demo.now - max(times) > timedelta(days=7)
