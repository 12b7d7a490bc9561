from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from ciboard.access.models import User
from ciboard.findings import deciding
from ciboard.findings.fix_first import fix_first, ranked_as
from ciboard.findings.fixed.returns import fixed, returned
from ciboard.findings.fixed.reviewing import review, review_if_due
from ciboard.findings.following import followed_findings
from ciboard.findings.models import FindingState, Respite, Review
from ciboard.findings.remembering import remember_listed, remember_test
from ciboard.findings.weekly import weekly_digest
from ciboard.rollups.rebuilding import refresh
from ciboard.rollups.window import Naming
from ingest.models import Job, Repository
from ingest.store import store
from tests.support import payloads
from tests.support.attempts import GPU, PULL, attempts, failed_test, series
from tests.support.flaky_history import Flaky, date_of, simulate
from tests.support.history import add_log, annotate, mark_synced, window
from tests.support.payloads import DAY
from tests.support.pull_requests import cpu, gpu, push
from tests.support.tasks import sweep


def reviewed(repository):
    refresh(repository)
    review(repository)
    return {each.kind: each for each in followed_findings(repository)}


def test_in_twenty_seeds_without_a_fix_none_is_fixed(repository):
    seeds = [Flaky(f"suite-{chr(97 + seed) * 3}", (0.04, 0.1, 0.3)[seed % 3]) for seed in range(20)]
    simulate(repository, seeds, range(-25, 9), 5)
    reviewed(repository)
    assert len(followed_findings(repository)) >= 20
    assert fixed(window(repository)) == []
    weeks = [weekly_digest(repository, date_of(last)).findings for last in (-6, 1, 8)]
    assert {each.status for week in weeks for each in week} - {"new"} == {"continuing"}


def test_a_fix_that_is_undone_is_back_and_returns_no_more(repository):
    flaky = Flaky("train", 0.3, fixed_on=-10, back_on=4)
    simulate(repository, [flaky], range(-25, 9), 12)
    finding = reviewed(repository)["flaky_step"]
    (fix,) = finding.fixes
    assert (finding.status, fix.stopped_at.date(), fix.back_at.date()) == ("back", date_of(-10), date_of(4))
    assert fix.gpu_hours_returned == pytest.approx(0.3 * fix.work * 4 / 3, abs=fix.gpu_hours_margin)
    assert returned(window(repository, since=date_of(5))).fixes == 0
    assert finding.id in [each.id for each in fix_first(window(repository))]


def test_the_task_finds_a_past_fix_and_the_digest_has_the_weeks_share(repository):
    simulate(repository, [Flaky("train", 0.3, fixed_on=-2)], range(-15, 10), 12)
    mark_synced(repository)
    refresh(repository)
    sweep("findings.sweep_reviews")
    respite, digest = Respite.objects.get(), weekly_digest(repository)
    assert digest.findings[0].sentence.endswith("since its last flake.")
    assert digest.returned.gpu_hours_returned == pytest.approx(7 * 12 * respite.gpu_hours, abs=0.001)
    assert respite.finding.key not in [each.id for each in digest.actions]
    sweep("findings.sweep_reviews")
    assert Respite.objects.get().pk == respite.pk  # Nothing changed, so nothing was done.


def test_a_job_that_no_longer_runs_is_not_fixed(repository):
    simulate(repository, [Flaky("train", 0.3)], range(-25, -12), 12)
    series(repository, -12 * DAY, "." * 60, every=480, name="other", run={"path": ".github/workflows/other.yml"})
    assert reviewed(repository)["flaky_step"].fixes == []


def test_failures_that_nobody_reruns_any_more_are_no_fix(repository):
    simulate(repository, [Flaky("train", 0.3)], range(-25, -10), 12)
    series(repository, -10 * DAY, "..F" * 70, every=120, name="train", **GPU)
    assert reviewed(repository)["flaky_step"].fixes == []


def test_a_flaky_step_that_is_renamed_is_not_fixed(repository):
    simulate(repository, [Flaky("train", 0.3)], range(-25, -10), 12)
    series(repository, -10 * DAY, "." * 200, every=120, name="train", steps=[("Check all", "success", 20)], **GPU)
    assert reviewed(repository)["flaky_step"].fixes == []


def test_a_problem_that_returns_less_often_is_listed_again(repository):
    simulate(repository, [Flaky("train", 0.5, fixed_on=-15)], range(-28, 6), 12)
    for number in range(3):
        attempts(repository, (7 + number) * DAY, "F.", name="train", **GPU)
    series(repository, 6 * DAY, "." * 46, every=120, name="train", **GPU)
    finding = reviewed(repository)["flaky_step"]
    assert finding.fixes[0].back_at is None
    assert finding.id in [each.id for each in fix_first(window(repository))]


def test_a_red_job_is_fixed_by_its_first_green_commit_and_credited_for_as_long_as_it_was_red(repository):
    jobs = series(repository, -DAY, "..FFFFFFFF" + "." * 12, every=720, **GPU)
    (fix,) = reviewed(repository)["red_default_branch"].fixes
    assert (fix.commit, fix.work, fix.gpu_hours_returned) == (jobs[10]["head_sha"], 8, 8)


def test_a_slowdown_that_is_undone_returns_the_time_that_it_took(repository):
    for at in range(-30 * DAY, 9 * DAY, 360):
        run, minutes = payloads.run(at), 60 if -16 * DAY <= at < -2 * DAY else 30
        store(
            repository, runs=[run], jobs=[payloads.job(run, steps=[("Test", "success", minutes + at % 7 / 7)], **GPU)]
        )
    (fix,) = reviewed(repository)["slowdown"].fixes
    assert (fix.stopped_at.date(), fix.work) == (date_of(-2), 44)
    assert fix.gpu_hours_returned == pytest.approx(44 * 2, rel=0.02)


def test_a_policy_has_its_forecast_beside_the_hours_really_saved(repository):
    """Lint fails on every third push. From day -2 the GPU job is then cancelled, where a gate would not start it."""
    for number, at in enumerate(range(-20 * DAY, 9 * DAY, 240)):
        lint = cpu("lint", 5, "F" if number % 3 == 0 else ".")
        train = gpu("train", 10, "C") if number % 3 == 0 and at >= -2 * DAY else gpu("train", 65)
        push(repository, at, [lint, train], branch=f"change-{number}")
    found = reviewed(repository)
    (fix,) = found["gate"].fixes
    assert fix.gpu_hours_returned == pytest.approx(22 * 55 / 30, rel=0.1)
    assert fix.forecast_gpu_hours == pytest.approx(22 * 65 / 30, rel=0.1)


@pytest.mark.django_db(transaction=True)
def test_id_and_notes_outlast_a_new_name_a_rebuild_and_a_move(repository, tmp_path):
    simulate(repository, [Flaky("train (v0.9)", 0.3)], range(-4, 3), 8)
    before, member = reviewed(repository)["flaky_step"], User.objects.create(email="member@example.com")
    deciding.assign(FindingState.objects.get(key=before.id), member, member)
    deciding.add_note(FindingState.objects.get(key=before.id), member, "The seed is not set.")
    deciding.snooze(FindingState.objects.get(key=before.id), member, date_of(10) + timedelta(5))
    simulate(repository, [Flaky("train (v0.10)", 0.3)], range(3, 10), 8)
    call_command("rebuild")
    call_command("export", path := str(tmp_path / "all.jsonl.gz"))
    call_command("flush", interactive=False, inhibit_post_migrate=True)
    call_command("import", path)

    after = reviewed(Repository.objects.get())["flaky_step"]
    state = FindingState.objects.get(key=after.id)
    assert (after.id, after.status, state.owner.email) == (before.id, "snoozed", "member@example.com")
    assert ("v0.9" in before.title, "v0.10" in after.title) == (True, True)
    assert [note.text for note in state.notes.all()][:2] == ["took it", "The seed is not set."]


def test_a_fixed_test_is_credited_once_and_not_to_its_step_too(repository):
    simulate(repository, [Flaky("train", 0.3, fixed_on=-2)], range(-15, 10), 8)
    for job in Job.objects.filter(conclusion="failure"):
        add_log(repository, {"id": job.github_id, "started_at": payloads.stamp(0)}, failed_test())
    as_step = reviewed(repository)["flaky_step"].fixes[0]

    remember_test(window(repository).named_by(Naming.SERIES), "tests/test_model.py::test_a")
    found = reviewed(repository)

    assert (found["flaky_test"].status, found["flaky_test"].fixes[0].stopped_at) == ("fixed", as_step.stopped_at)
    assert returned(window(repository)).gpu_hours_returned == as_step.gpu_hours_returned > 20


def hang_until_twelve_days_ago(repository):
    for number, at in enumerate(range(-20 * DAY, 9 * DAY, 240)):
        hangs = number % 3 == 0 and at < -2 * DAY
        (job,) = series(
            repository, at, ".", steps=[("Test", "cancelled" if hangs else "success", 60 if hangs else 10)], **GPU
        )
        if hangs:
            annotate(repository, job, "The job has exceeded the maximum execution time of 1h0m0s")


def test_the_digest_calls_timeouts_fixed_only_once_their_finding_has_stopped(repository):
    hang_until_twelve_days_ago(repository)
    mark_synced(repository)
    refresh(repository)
    assert weekly_digest(repository, date_of(5)).findings == []

    reviewed(repository)

    assert [(each.kind, each.status) for each in weekly_digest(repository, date_of(5)).findings] == [
        ("timeouts", "fixed")
    ]


def test_a_stop_is_no_news_in_a_later_week(repository):
    hang_until_twelve_days_ago(repository)
    mark_synced(repository)
    reviewed(repository)
    Respite.objects.update(stopped_at=timezone.now() - timedelta(60))
    assert weekly_digest(repository, date_of(5)).findings == []


def test_timeouts_that_can_no_longer_be_told_from_cancels_are_not_fixed(repository):
    hang_until_twelve_days_ago(repository)
    series(repository, -2 * DAY + 1, "C" * 22, every=720, steps=[("Test", "cancelled", 60)], **GPU)
    assert reviewed(repository)["time_limit"].fixes == []


@pytest.mark.parametrize("first_case", [-20, -8], ids=["a gap in the logs", "old logs are gone"])
def test_unread_logs_that_end_are_no_fix(repository, first_case):
    series(repository, -19 * DAY, "F." * 80, every=90, run=PULL, **GPU)
    series(repository, -9 * DAY, "." * 140, every=180, run=PULL, **GPU)
    for day in (first_case, -3, 2, 7):
        attempts(repository, day * DAY + 1, "F", log="No space left on device", run=PULL, **GPU)
    assert reviewed(repository)["infrastructure"].fixes == []


def test_a_fix_that_is_final_is_not_credited_to_a_later_finding_too(repository):
    hang_until_twelve_days_ago(repository)
    reviewed(repository)
    twin = FindingState.objects.get(about__kind="time_limit")
    with time_machine.travel(timezone.now() + timedelta(85)):
        twin.pk, twin.key, twin.about["subject"] = None, "twin", "" if twin.about["subject"] else "hung"
        twin.save()
        review(repository, last_review=timezone.now().date())
    assert Respite.objects.filter(finding__about__kind="time_limit").count() == 1


@pytest.mark.django_db(transaction=True)
def test_a_final_fix_is_not_credited_again_after_an_import(repository, tmp_path):
    hang_until_twelve_days_ago(repository)
    reviewed(repository)
    twin = FindingState.objects.get(about__kind="time_limit")
    with time_machine.travel(timezone.now() + timedelta(85)):
        twin.pk, twin.key, twin.about["subject"] = None, "twin", "" if twin.about["subject"] else "hung"
        twin.last_listed_on = timezone.now().date()
        twin.save()
        mark_synced(repository)
        Review.objects.create(repository=repository, day=timezone.now().date())
        call_command("export", str(tmp_path / "archive"))
        call_command("flush", interactive=False, inhibit_post_migrate=True)
        call_command("import", str(tmp_path / "archive"))
        review_if_due(repository.pk)
    assert Review.objects.get().version > 0
    assert Respite.objects.filter(finding__about__kind="time_limit").count() == 1


def test_two_findings_of_the_same_timeouts_are_credited_once(repository):
    hang_until_twelve_days_ago(repository)
    once = reviewed(repository)["time_limit"].fixes[0].gpu_hours_returned
    twin = FindingState.objects.get(about__kind="time_limit")
    twin.pk, twin.key, twin.about["subject"] = None, "twin", "" if twin.about["subject"] else "hung"
    twin.save()

    reviewed(repository)

    assert sum(each.gpu_hours_returned for each in fixed(window(repository)) if each.kind == "time_limit") == once > 0


def test_a_policy_in_force_is_still_measured_when_another_gate_is_advised(repository):
    for number, at in enumerate(range(-20 * DAY, 9 * DAY, 240)):
        is_late = at >= -2 * DAY
        lint = cpu("lint", 5, "F" if number % 3 == 0 else ".")
        train = gpu("train", 10, "C") if number % 3 == 0 and is_late else gpu("train", 65)
        push(repository, at, [lint, train], branch=f"change-{number}")
    gate = FindingState.objects.get(key=reviewed(repository)["gate"].id)
    FindingState.objects.filter(pk=gate.pk).update(policy=gate.policy | {"minutes": 1}, last_listed_on=date_of(0))

    remember_listed(repository, ranked_as(window(repository), gate.key), date_of(10))

    assert FindingState.objects.get(pk=gate.pk).policy == gate.policy | {"minutes": 1}


def test_a_fix_whose_counted_days_are_over_is_final(repository):
    simulate(repository, [Flaky("train", 0.4, fixed_on=-2)], range(-15, 10), 6)
    before = reviewed(repository)["flaky_step"].fixes
    with time_machine.travel(timezone.now() + timedelta(138)):  # Only a day or two of the flake is still in view.
        assert reviewed(repository)["flaky_step"].fixes == before != []


def test_a_red_job_is_not_fixed_while_only_its_sibling_gets_to_finish(repository):
    for number, ending in enumerate("..FFFCCCC"):
        jobs = [gpu("tests / slow", 30, ending), gpu("tests / quick", 5)]
        push(repository, (number + 1) * DAY, jobs, event="push", branch="main")
    assert reviewed(repository)["red_default_branch"].fixes == []

    jobs = [gpu("tests / slow", 30), gpu("tests / quick", 5)]
    runs = [push(repository, 9 * DAY + at, jobs, event="push", branch="main") for at in (100, 200)]
    assert [each.commit for each in reviewed(repository)["red_default_branch"].fixes] == [runs[0]["head_sha"]]


def test_the_fix_of_a_red_matrix_does_not_name_a_job_that_was_green_before_it(repository):
    for number, (first, second) in enumerate(zip(".FFFFFFF......", "........F.....", strict=True)):
        jobs = [gpu("tests (a)", 30, first), gpu("tests (b)", 5, second)]
        push(repository, (number - 4) * DAY, jobs, event="push", branch="main")
    (fix,) = reviewed(repository)["red_default_branch"].fixes
    assert (fix.title, fix.stopped_at.date()) == ("Jobs of tests in gpu.yml were red on the default branch", date_of(5))


def test_failures_that_several_findings_saw_are_credited_once(repository):
    """A broken GPU is a fault that keeps coming back, and its runner's once there are others to compare with."""
    fault = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
    for number, at in enumerate(range(-18 * DAY, 9 * DAY, 240)):
        runner = {"runner_name": f"box-{number % 3 if at >= -10 * DAY else 0}"}
        attempts(repository, at, "F." if number % 3 == 0 and at < -2 * DAY else ".", log=fault, **GPU | runner)
    reviewed(repository)
    fixes = [each for each in fixed(window(repository)) if each.kind in ("sick_runner", "infrastructure", "flaky_step")]
    assert len(fixes) > 1
    assert sum(each.gpu_hours_returned for each in fixes) == pytest.approx(66 / 3, rel=0.15)


def test_a_policy_is_not_credited_with_the_fix_of_the_flake_that_it_was_advised_for(repository):
    for number, at in enumerate(range(-18 * DAY, 9 * DAY, 240)):
        flake = [[gpu("check", 30, "F"), gpu("train", 90)], [gpu("check", 30)]]
        push(repository, at, *(flake if number % 3 == 0 and at < -2 * DAY else [[gpu("check", 30), gpu("train", 90)]]))
        if number % 3 == 1 and at < -2 * DAY:
            push(repository, at + 1, [gpu("check", 30, "F"), gpu("train", 90)])
    reviewed(repository)
    fixes = {each.kind: each for each in fixed(window(repository))}
    assert fixes.keys() == {"flaky_step", "stop_on_failure"}
    assert fixes["flaky_step"].gpu_hours_returned > 10
    assert fixes["stop_on_failure"].gpu_hours_returned == pytest.approx(0, abs=1)


def test_a_policy_is_not_credited_with_a_later_fix_of_the_infrastructure(repository):
    for number, at in enumerate(range(-26 * DAY, 9 * DAY, 240)):
        is_broken = number % 3 == 0
        train = gpu("train", 10, "C") if is_broken and at >= -14 * DAY else gpu("train", 65)
        if number % 3 == 1 and at < -2 * DAY:
            push(repository, at, [cpu("lint", 5), gpu("train", 65, "F")], [train])
        else:
            push(repository, at, [cpu("lint", 5, "F" if is_broken else "."), train])
    for job in Job.objects.filter(conclusion="failure"):
        line = "No space left on device" if job.completed_at - job.started_at > 600 else failed_test()
        add_log(repository, {"id": job.github_id, "started_at": payloads.stamp(0)}, line)
    found = reviewed(repository)
    assert found["infrastructure"].fixes[0].gpu_hours_returned > 30
    (fix,) = found["gate"].fixes
    assert fix.gpu_hours_returned == pytest.approx(fix.work / 3 * 55 / 30, rel=0.1)


def test_a_step_keeps_the_flakes_of_a_test_that_was_never_a_finding(repository):
    attempts(repository, -80 * DAY, "F.", name="export", log=failed_test(), **GPU)
    simulate(repository, [Flaky("train", 0.3, fixed_on=-2)], range(-15, 10), 8)
    for job in Job.objects.filter(conclusion="failure"):
        add_log(repository, {"id": job.github_id, "started_at": payloads.stamp(0)}, failed_test())
    reviewed(repository)
    assert [(each.kind, each.gpu_hours_returned > 20) for each in fixed(window(repository))] == [("flaky_step", True)]
