from ingest.logs import LogFindings
from ingest.logs.findings import SlowTest
from ingest.logs.slow_tests import MOST_SLOW_TESTS

REPORT = """\
============================= slowest 10 durations =============================
\x1b[1m312.07s call     tests/test_train.py::TestFit::test_resume[bf16-2 gpus]\x1b[0m
45.10s setup    tests/test_serve.py::test_chat
1.00s teardown tests/test_serve.py::test_chat
0.99s call     tests/test_serve.py::test_chat

(2 durations < 0.005s hidden.  Use -vv to show these durations.)
Loading took 88.00s call     tests/test_a.py::not_a_report
77.00s call     to the model server"""


def test_pytests_durations_are_kept_from_a_second_up(log):
    found = log.run("echo '99.00s call     tests/test_a.py::echoed'; pytest --durations=10", REPORT).read()

    assert found.slow_tests == (
        SlowTest("tests/test_train.py::TestFit::test_resume[bf16-2 gpus]", "call", 312.07),
        SlowTest("tests/test_serve.py::test_chat", "setup", 45.1),
        SlowTest("tests/test_serve.py::test_chat", "teardown", 1.0),
    )
    assert LogFindings.from_json(found.to_json()) == found


def test_of_several_reports_the_longest_are_kept_and_each_test_once(log):
    for start in (100, 400, 200, 400):
        log.run("pytest", "\n".join(f"{n}.00s call     t.py::test_{n}" for n in range(start + 99, start - 1, -1)))

    assert [each.seconds for each in log.read().slow_tests] == list(range(499, 499 - MOST_SLOW_TESTS, -1))
