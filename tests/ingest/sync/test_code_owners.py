from ingest.models import CodeOwnersFile
from tests.support.github_repository import refusal
from tests.support.payloads import DAY
from tests.support.syncing import add_runs, fetch_later, gaps, sync

FAILED = "FAILED tests/test_a.py::test_b - assert 1 == 2\n##[error]Process completed with exit code 1.\n"


def fail_a_test(hosted):
    (job,) = add_runs(hosted, [5 * DAY], [("Test", "failure", 10)], conclusion="failure")
    hosted.logs[job["id"]] = FAILED


def held():
    return [(each.path, bytes(each.content)) for each in CodeOwnersFile.objects.all()]


def test_it_is_read_once_a_log_names_a_test_and_then_kept_current(github, hosted):
    hosted.other_files = {"CODEOWNERS": "* @ann", "docs/CODEOWNERS": "* @unused"}
    add_runs(hosted, [4 * DAY])
    sync()
    assert github.asked("CODEOWNERS") == []

    fail_a_test(hosted)
    sync()
    assert held() == [("CODEOWNERS", b"* @ann")]

    hosted.other_files = {".github/CODEOWNERS": (large := "/a/ @bo\n" * 200_000)}
    fetch_later()
    assert held() == [(".github/CODEOWNERS", large.encode())]

    hosted.other_files = {}
    fetch_later()
    assert (held(), gaps()) == ([("", b"")], {})


def test_a_refusal_leaves_it_unknown_and_is_no_gap(github, hosted):
    fail_a_test(hosted)
    github.script("CODEOWNERS", refusal(403, "Resource not accessible by integration"))

    sync()

    assert (held(), gaps()) == ([], {})
