"""The class of a failure, its step, and failures that were tolerated."""

import pytest

from ingest.logs import FailureRule, HiddenFailure, LogRules, StepTimeout, reclassify

OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
WATCHDOG = "[rank1]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=3)"
FAILED = "FAILED tests/test_a.py::test_b[x - 1] - assert 1 == 2"
RETRY = "WARNING: Retrying (Retry(total=0, connect=None)) after connection broken by 'ReadTimeoutError'"
NO_VERSIONS = (
    "ERROR: Could not find a version that satisfies the requirement a (from versions: none)\n"
    "ERROR: No matching distribution found for a"
)
TIMEOUT = "##[error]The action 'Train' has timed out after 15 minutes."


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (f"E   {OOM}\n{FAILED}", "gpu_oom"),
        (f"{OOM}\n{WATCHDOG}", "gpu_oom"),
        (WATCHDOG, "nccl"),
        (f"OSError: Read timed out.\n{FAILED}", "network"),
        (f"mirror 1: Read timed out.\n{FAILED}", "test"),
        ("Failed to initialize NVML: Driver/library version mismatch", "gpu_hardware"),
        ("run.sh: line 3:  812 Killed  python train.py", "host_oom"),
        ("Error while creating shared memory segment /dev/shm/nccl-a, error: No space left on device", "host_oom"),
        ("a.cc:1:1: fatal error: cannot write: No space left on device", "disk_full"),
        ("curl: (6) Could not resolve host: files.example", "network"),
        ("Error response from daemon: toomanyrequests: slow down", "docker"),
        ("FAILED: [code=1] a.o\nsrc/a.cu(12): error: identifier is undefined", "build"),
        ("C:\\src\\a.h(5): error C2143: syntax error", "build"),
        ("\x1b[31merror[E0308]\x1b[0m: mismatched types", "build"),
        ("a.py:3: error: Missing return statement  [return]", "lint"),
        ("  4:1  error  Unexpected var  no-var", "lint"),
        ("--- FAIL: TestSum (0.00s)", "test"),
        ("[  FAILED  ] Sum.Adds", "test"),
        ("+++++ Timeout +++++", "test"),
        (f"a.cu:1:1: error: bad kernel\n{FAILED}", "test"),
        (f"{OOM}\ntests/test_a.py::test_recovers PASSED\n{FAILED}", "test"),
        (f"    except RuntimeError:  # CUDA out of memory\n{FAILED}", "test"),
        (f"E   ConnectionError: host='localhost': Max retries exceeded with url: /\n{FAILED}", "test"),
        ("Error response from daemon: conflict\nExecution failed for task ':spotlessCheck'.", "lint"),
        ("WARNING: Retrying (Retry(total=4)) after Read timed out.\nKeyError: 'a'", "other"),
        (
            f"{RETRY}\nERROR: Could not install packages due to an OSError: host='mirror.example.com': retries",
            "network",
        ),
        (f"{RETRY}\n{NO_VERSIONS}", "network"),
        (NO_VERSIONS, "build"),
        (f"{RETRY}\n  ERROR: Failed building wheel for a", "build"),
        ("ConnectionError: ('Connection aborted.', RemoteDisconnected('Remote end closed'))", "network"),
        ("fatal: unable to access 'https://git.example/a': The requested URL returned error: 500", "network"),
        ("error: Failed to fetch: `a`\n  Caused by: Request failed after 3 retries", "network"),
        ("ERROR: HTTP error 503 while getting a.whl", "network"),
        ("##[error]Failed to CreateArtifact: Unable to make request: ETIMEDOUT", "network"),
        ("Error response from daemon: Get a (Client.Timeout exceeded while awaiting headers)", "network"),
        ("MemoryError: std::bad_alloc: out_of_memory: CUDA error at: a.hpp", "gpu_oom"),
        ("RuntimeError: Triton Error [CUDA]: out of memory", "gpu_oom"),
        ("alloc: cudaMalloc failed: out of memory", "gpu_oom"),
        (f"E   AssertionError: Regex pattern 'CUDA out of memory' does not match 'a'\n{FAILED}", "test"),
        ("terminate called after throwing an instance of 'std::bad_alloc'", "host_oom"),
        ("make[1]: *** [Makefile:3: check] Killed", "host_oom"),
        ("RuntimeError: NCCL Error 2: internal", "nccl"),
        ("RuntimeError: unhandled cuda error (run with NCCL_DEBUG=INFO for details)", "nccl"),
        ("cudaGetDeviceCount failed: system not yet initialized", "gpu_hardware"),
        ("No devices were found", "gpu_hardware"),
        ("E: You don't have enough free space in /var/cache/apt/archives/.", "disk_full"),
        ("RuntimeError: CUDA error: no kernel image is available for execution on the device", "test"),
        ("= 1 failed, 2 passed, 4 subtests passed in 3.2s =", "test"),
        ("  1) [chromium] › a.spec.ts:3:1 › opens", "test"),
        ("= 1 failed, 2 passed, 1 warning in 3.2s =", "test"),
        ("error: could not compile `a` due to 2 previous errors; 1 warning emitted", "build"),
        (f"12:00:01 warning: CUDA out of memory\n{FAILED}", "test"),
        ("RuntimeError: out of device memory", "gpu_oom"),
        ("The renderer ran out of GPU memory", "gpu_oom"),
        ("Lower --batch-size if you run out of GPU memory\na.cu:3:1: error: expected ';'", "build"),
        ("a.cu:12:9: error: duplicate case value\n   12 |     case CUSPARSE_STATUS_ALLOC_FAILED:", "build"),
        (f"E   httpx.HTTPStatusError: Server error '500 Oops' for url 'http://test/items'\n{FAILED}", "test"),
        (f"E   httpx.HTTPStatusError: Server error '500 Oops' for url 'http://test.example/a'\n{FAILED}", "network"),
        ("a_test.go:9: no space left on device\n--- PASS: TestFull (0.00s)\n--- FAIL: TestSum (0.00s)", "test"),
        (f"No devices were found\n=== test session starts ===\n{FAILED}", "test"),
        (f"##[group]Run tests\n{FAILED}\n##[endgroup]", "test"),
        ("##[error]The runner has received a shutdown signal.\n##[error]The operation was canceled.", "runner_lost"),
    ],
)
def test_classes(log, output, expected):
    assert log.run("./ci.sh", output).exit().read(failed=True).failure.failure_class == expected


@pytest.mark.parametrize(
    ("command", "code", "expected"),
    [("yarn lint", 1, "lint"), ("./train", 137, "host_oom"), ("./deploy -Dconf=src/test/a", 1, "other")],
)
def test_a_step_that_says_nothing(log, command, code, expected):
    assert log.run(command).exit(code).read(failed=True).failure.failure_class == expected


def test_what_is_kept(log):
    log.run("pytest", f"1\n2\n3\npassword=opensesame\n{FAILED}\nERROR tests/test_c.py").exit()
    failure = log.read(failed=True).failure
    assert failure.context[:4] == ("2", "3", "password=***", FAILED)
    assert failure.tests == ("tests/test_a.py::test_b[x - 1]", "tests/test_c.py")
    assert log.read().failure is None


def test_only_the_first_failed_step_is_blamed(log):
    log.run("./warm", OOM).say(TIMEOUT, wait=900).step("Train")
    log.run("pytest", FAILED, wait=5).exit().step("Test", "failure")
    log.run("./report", "No space left on device").exit().step("Report", "failure")
    findings = log.read(failed=True)
    assert (findings.failure.line, findings.step_timeout) == (FAILED, None)
    assert findings.hidden_failures == (HiddenFailure(0, TIMEOUT.removeprefix("##[error]")),)


def test_without_steps_a_failure_that_the_job_long_outlived_was_tolerated(log):
    log.run("./fetch", "curl: (28) timed out", wait=9).exit().run("pytest", FAILED, wait=600).exit()
    findings = log.run("./report", "No space left on device").exit().read(failed=True)
    assert (findings.failure.line, len(findings.hidden_failures)) == (FAILED, 1)


def test_annotations_are_not_hidden_failures(log):
    log.run("make", "##[error]a.py:1: unused").uses("actions/cache", "##[error]Failed to restore: 503").step("Make")
    log.uses("actions/download-artifact", "##[error]Artifact not found", wait=2).step("Download")
    assert log.read().hidden_failures == (HiddenFailure(1, "Artifact not found"),)


def test_a_hang_is_measured_up_to_the_interrupt(log):
    log.run("./train", "epoch 1", wait=100).say("KeyboardInterrupt", wait=800).say(TIMEOUT, wait=2)
    findings = log.step("Train", "failure").read(failed=True)
    assert findings.failure.failure_class == "timeout"
    assert (findings.step_timeout, findings.silent_seconds) == (StepTimeout("Train", 15), 800)


def test_a_step_whose_header_is_missing(log):
    log.uses("actions/checkout", wait=5).step("Check out").say("working", wait=60).step("Prepare")
    log.say("##[error]The action has timed out.", wait=600).step("Test", "failure")
    findings = log.read(failed=True)
    assert (findings.step_timeout, findings.hidden_failures) == (StepTimeout(None, None), ())


def test_the_users_rules_give_the_same_offline(log):
    rules = LogRules(failures=(FailureRule(r"^board \d+ is stuck", "gpu_hardware"),))
    log.run("pytest", f"board 3 is stuck\n{FAILED}").exit()
    for findings in (log.read(failed=True, rules=rules), reclassify(log.read(failed=True), rules)):
        assert (findings.failure.failure_class, findings.failure.signature) == ("gpu_hardware", "board N is stuck")
