import pytest

from ingest.workflows.code_owners import CodeOwners


def owners(text, path):
    found = CodeOwners(text if isinstance(text, bytes) else text.encode()).of(path)
    return found and found.owners


@pytest.mark.parametrize(
    ("pattern", "fits", "others"),
    [
        ("*", ["a.py", "x/y/a.py"], []),
        ("*.py", ["a.py", "x/y/a.py"], ["a.pyc", "apy"]),
        ("/tests/", ["tests/a.py", "tests/x/a.py"], ["x/tests/a.py", "tests", "tests2/a.py"]),
        ("tests/", ["tests/a.py", "x/tests/a.py"], ["mytests/a.py"]),
        ("tests/*", ["tests/a.py"], ["tests/x/a.py", "x/tests/a.py"]),
        ("/tests/e2e", ["tests/e2e", "tests/e2e/x/a.py"], ["tests/e2e_old/a.py"]),
        ("**/kernels", ["kernels/a.py", "x/y/kernels/a.py"], ["x/kernels.py"]),
        ("/tests/**", ["tests/a.py", "tests/x/a.py"], ["x/tests/a.py"]),
        ("tests/**/test_moe*.py", ["tests/test_moe.py", "tests/x/y/test_moe_2.py"], ["tests/test_moe/a.py"]),
        ("test_?.py", ["x/test_a.py"], ["test_ab.py", "test_/.py"]),
        (r"/my\ tests/c++/", ["my tests/c++/a.py"], ["my tests/c/a.py"]),
        ("/Tests/", ["Tests/a.py"], ["tests/a.py"]),
    ],
)
def test_patterns(pattern, fits, others):
    assert [path for path in fits + others if owners(f"{pattern} @ann", path)] == fits


def test_the_last_line_that_fits_decides_and_can_take_owners_away():
    text = "* @acme/all\n/tests/ @ann bo@example.com  # not @cy\n/tests/old/\n"

    assert [owners(text, path) for path in ("a.py", "tests/a.py", "tests/old/a.py")] == [
        ("@acme/all",),
        ("@ann", "bo@example.com"),
        (),
    ]
    assert CodeOwners(text.encode()).of("tests/a.py").line_number == 2


@pytest.mark.parametrize("line", ["!a.py @bo", "[ab].py @bo", "a[.py @bo", "a.py bo", "[Section] @bo", "  # a.py @bo"])
def test_a_line_that_github_skips_is_skipped(line):
    assert owners(f"* @ann\n{line}\n", "a.py") == ("@ann",)


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
def test_a_file_saved_on_another_system_reads_the_same(line_end):
    assert owners(line_end.join([b"\xef\xbb\xbf*\t@ann", b"# caf\xe9", b"/x/ @bo ", b""]), "a.py") == ("@ann",)
