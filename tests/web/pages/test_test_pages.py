import pytest
from django.test import Client

from ciboard.findings.fix_first import fix_first
from ciboard.metrics.testcases.failing import failed_tests
from ciboard.metrics.testcases.slowest import slow_tests
from ingest.models import Repository
from ingest.store.files import store_code_owners
from tests.support.attempts import GPU, PULL, attempts, day, failed_test, series
from tests.support.history import add_log, window
from tests.support.payloads import DAY
from tests.support.queues import declare
from tests.support.visiting import HOSTILE, open_url

EXIT = "##[error]Process completed with exit code 1."
A, B = "tests/test_model.py::test_a", "tests/test_model.py::test_b"


def fail(repository, at, outcomes, *tests, **fields):
    """Each execution takes one GPU-hour."""
    jobs = attempts(repository, at, outcomes, **{"run": PULL} | GPU | fields)
    add_log(repository, jobs[0], *map(failed_test, tests), EXIT)
    return jobs[0]


def test_one_row_a_test_across_jobs_with_its_share_of_the_hours(repository, visit):
    declare('[[runner]]\nlabel = "a100*"\nhourly_price = 40')
    store_code_owners(repository, "CODEOWNERS", b"* @acme/all\n/tests/ @acme/models")
    fail(repository, -40 * DAY, "F", "test_a")
    fail(repository, 7 * DAY, "F.", "test_a", name="test (3.11)")
    fail(repository, 8 * DAY, "F", "test_a", "test_b", name="nightly")
    attempts(repository, 9 * DAY, "F", run=PULL)

    page = visit(repository, "flakiness").click("Tests")

    assert page.answer.startswith("Logs name 2 failed tests: 0 failing on the default branch, and 1 flaky.")
    assert page.answer.endswith("The logs of 1 of 3 failures are not read.")
    first, second = page.one("#tests").rows()
    assert first[:5] == [f"{A} 2 jobs, 2 commits", "flaky", "2", "1", "1.5 h $15.00"]
    assert second[:5] + second[-1:] == [f"{B} 1 job, 1 commit", "failed", "1", "0", "0.5 h $5.00", "@acme/models"]
    assert page.download("tests")[0]["first_seen_at"].startswith(str(day(-40)))
    one = page.click(A, "#tests")
    assert one.answer == "It is flaky. It belongs to @acme/models, by CODEOWNERS:2 /tests/."
    assert [row[1:] for row in one.one("#jobs").rows()] == [["1", "0"], ["1", "1"]]
    assert one.click("Flakes", ".stats").answer.startswith("1 of 4 executions")


def test_statuses_say_no_more_than_logs_show(repository):
    fail(repository, 9 * DAY, "F", "on_main", run={}, name="main")
    fail(repository, 0, "F.", "long_ago")
    (broken, _) = attempts(repository, 8 * DAY, "F.", run=PULL, **GPU)
    add_log(
        repository,
        broken,
        "FAILED tests/test_model.py::bystander - RuntimeError: CUDA error: uncorrectable ECC error encountered",
        EXIT,
    )

    found = {row.test.partition("::")[2]: row for row in failed_tests(window(repository))}

    statuses = {name: row.status for name, row in found.items()}
    assert statuses == {"on_main": "failing", "long_ago": "quiet", "bystander": "failed"}
    assert (found["bystander"].infrastructure_failures, found["on_main"].owners) == (1, None)


def test_the_slowest_tests_come_from_each_jobs_newest_logs(repository, visit):
    quiet = series(repository, 0, ".")
    assert "--durations" in visit(repository, "tests").one("#slowest").text
    for number, job in enumerate(series(repository, DAY, "." * 12, name="gpu")):
        add_log(repository, job, f"{800 if number < 2 else 440 + 2 * number}.00s call     {A}", f"9.00s setup    {B}")
    add_log(repository, quiet[0], f"100.00s call     {A}")

    slow, setup = slow_tests(window(repository))

    assert (slow.test, slow.job, slow.jobs, slow.logs, slow.p50_seconds, slow.max_seconds) == (
        A,
        "gpu",
        2,
        10,
        453,
        462,
    )
    assert (slow.share_of_job, setup.phase) == (pytest.approx(453 / 900, abs=1e-4), "setup")
    assert visit(repository, "tests").one("#slowest").rows()[0][2] == "7 min 33 s 10 logs"


def test_a_tests_name_stays_text(repository, visit):
    name = f"test_a[{HOSTILE}]"[:200] + "]"
    fail(repository, 8 * DAY, "F.", name)
    page = visit(repository, "tests")
    page.assert_inert()
    page.follow(page.one("#tests").one("tbody").links()[0]).assert_inert()
    assert "No log names this test" in visit(repository, "test", test="gone\0").one("main").text


def in_workflow(name):
    return PULL | {"path": f".github/workflows/{name}.yml"}


def kinds(repository):
    return sorted((fix.kind, fix.gpu_hours) for fix in fix_first(window(repository)) if "flaky" in fix.kind)


def test_a_test_that_flakes_in_several_jobs_is_one_finding(repository):
    for at, name in enumerate(["unit", "e2e", "e2e", "nightly"]):
        fail(repository, (5 + at) * DAY, "F.", "test_a", run=in_workflow(name))
    fail(repository, 9 * DAY, "F.", "test_b", run=in_workflow("unit"))
    assert kinds(repository) == [("flaky_step", 1), ("flaky_test", 4)]


def test_a_step_that_a_member_has_in_hand_keeps_its_tests_until_one_is_taken_out(repository, visit, admin_browser):
    Repository.objects.update(is_public=True)
    for at, tests in enumerate([["test_a"], ["test_a", "test_b"], ["test_b"]]):
        fail(repository, (5 + at) * DAY, "F.", *tests, run=in_workflow("unit"))
    admin_browser.post(visit(repository, "fixes").one("#fix-first").link("is flaky"), {"do": "take"})
    fail(repository, 9 * DAY, "F.", "test_a", run=in_workflow("e2e"))
    assert kinds(repository) == [("flaky_step", 1), ("flaky_step", 3)]

    page = visit(repository, "test", test=A)
    assert (Client().post(page.url).status_code, "Take it as a finding" in page.text) == (403, True)
    finding = open_url(admin_browser, admin_browser.post(page.url).url)

    assert (finding.one("h1").text, "admin@example.com has it" in finding.text) == (f"The test {A} is flaky", True)
    assert kinds(repository) == [("flaky_step", 1), ("flaky_test", 3)]
    assert visit(repository, "test", test=A).click("Its finding").url == finding.url
