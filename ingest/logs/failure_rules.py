"""The lines that tell why a step failed. Within a role, an earlier rule outranks a later one.

All of them run as one automaton, which a `.*` after a common word makes much larger and slower.
"""

from enum import Enum, auto
from typing import NamedTuple

from ingest.logs.endings import RECLAIMED
from ingest.logs.patterns import START, PatternSet


class Role(Enum):
    ENDING = auto()  # the runner ended the step from outside
    CAUSE = auto()  # the machine or the network gave way, whichever tool then reported a failure
    RESULT = auto()  # a test runner, a compiler or a linter reports a failure
    HINT = auto()  # all that there is to go by, failing the others


class Rule(NamedTuple):
    role: Role
    failure_class: str


def _rules(role: Role, failure_class: str, *patterns: str) -> list[tuple[Rule, str]]:
    return [(Rule(role, failure_class), pattern) for pattern in patterns]


# A container hook and a retry action give the script's own exit code, and then end with 1 themselves.
_EXIT = (
    r"^##\[error\](?:Process completed with exit|(?:Error: )?failed to run script step.* (?:exit|return)"
    r"|Final attempt failed\. Child_process exited with error) code "
)
_C_FILE = r"\.(?:c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hip|inl|inc|m|mm|swift|java|f90|zig|proto|td)"
_GRADLE_TASK = r"Execution failed for task '[^']*"
_MAVEN_GOAL = r"Failed to execute goal \S*"

STEP_TIMEOUT = (
    r"^##\[error\]The (?:action|background step) (?:'(.*)' )?has timed out(?: after (\d{1,6}(?:\.\d+)?) min)?"
)
CANCELLED = r"^##\[error\](?:The operation|A task) was canceled\."
KILLED_STEP = _EXIT + r"137\b"
EXCEPTION = START + r"(?:[a-z_][\w.]*\.)?(?:[A-Z]\w*)?(?:Error|Exception): +\S"
DISK_WARNING = r"^##\[warning\]You are running out of disk space"
# These name no host, and are as likely to be about a server that the job started.
CLIENT_ERROR = (
    r"(?:httpx|httpcore)\.(?:(?:Connect|Read|Write|Pool)Timeout|(?:Connect|Read|Write|Proxy|RemoteProtocol)Error)"
    r"(?::|$)|aiohttp\.[\w.]*(?:ClientConnector\w*|ServerDisconnected|ClientPayload)Error: "
)
HOST_ALLOCATOR = r"OOM when allocating tensor.* by allocator (?:mkl)?cpu"
# pip says this both of a package that does not exist and, after its last retry, of an index that it cannot reach.
NO_VERSIONS = r"Could not find a version that satisfies .*\(from versions: none\)"
LAST_RETRY = r"Retrying \(Retry\(total=0\b.* after connection broken"

_ENDINGS = [
    *_rules(
        Role.ENDING,
        "runner_lost",
        r"^##\[error\](?:The runner has received a shutdown signal|Operating system is shutting down for computer)",
        r"^##\[error\].*(?:pod failed to come online|runner.* lost communication with the server)",
        rf"^##\[error\]{RECLAIMED}",
    ),
    *_rules(Role.ENDING, "timeout", STEP_TIMEOUT, r"^##\[error\]The job .*has exceeded the maximum execution time"),
    *_rules(Role.ENDING, "other", CANCELLED),
]

_CAUSES = [
    *_rules(
        Role.CAUSE,
        "host_oom",  # before disk_full, since a full /dev/shm reports "No space left on device"
        r"insufficient shared memory \(shm\)|Error while \w+(?: to)? shared memory segment",
        r"failed to extend /dev/shm|unable to (?:write to file|allocate shared memory).*<?/torch_",
        r"/dev/shm.*No space left on device|No space left on device.*/dev/shm",
    ),
    *_rules(
        Role.CAUSE,
        "disk_full",
        r"[Nn]o space left on device|ENOSPC: no|Disk quota exceeded|There is not enough space on the disk",
        r"You don't have enough free space in ",
        DISK_WARNING,
    ),
    *_rules(
        Role.CAUSE,
        "gpu_hardware",
        r"uncorrectable (?:ECC|NVLink) error|cudaErrorECCUncorrectable|CUDA_ERROR_ECC_UNCORRECTABLE",
        r"GPU has fallen off the bus|GPU is lost|NVRM: Xid \([^)]*\): (?:48|6[234]|7[49]|9[245]|119|120)\b",
        r"Unable to determine the device handle for (?:GPU|gpu)|HW Exception by GPU node|GPU Hang",
        r"Failed to initialize NVML|NVIDIA-SMI has failed because|Driver/library version mismatch",
        r"nvidia-container-cli: (?:initialization|detection|device|requirement) error",
        r'could not select device driver "\w*" with capabilities: \[\[gpu',
        r"Found no NVIDIA driver on your system|The NVIDIA driver on your system is too old",
        r"CUDA driver (?:initialization failed|version is insufficient)|Unexpected error from cudaGetDeviceCount",
        r"CUDA unknown error|(?:[Ee]rror|failed|802): system not yet initialized|cudaErrorSystemNotReady",
        r"no (?:CUDA|ROCm)-capable device is detected|CUDA-capable device.* busy or unavailable",
        r"Error: No (?:CUDA|HIP) GPUs are available|^No devices were found$|cudaErrorInsufficientDriver",
        r"CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|Error: (?:cuda|hip)ErrorNoDevice",
    ),
    *_rules(
        Role.CAUSE,
        "gpu_oom",
        r"(?:CUDA|HIP|XPU|NPU|MPS backend) out of memory|torch\.(?:cuda\.)?OutOfMemoryError: ",
        r"(?:CUDA|HIP|Cuda|cuda) (?:error|failure|runtime error)[ :(\d)']+out of memory",
        r"Error \[(?:CUDA|HIP)\]: [ \w:,]{0,24}out of memory|(?:cuda|hip)Malloc\w* failed: out of memory",
        r"std::bad_alloc: (?:out_of_memory|CUDA error)|ERROR_OUT_OF_DEVICE_MEMORY",
        r"hipErrorOutOfMemory|cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|(?:BLAS|DNN)_STATUS_ALLOC_FAILED",
        r"(?:RESOURCE_EXHAUSTED|Resource exhausted): .*(?:[Oo]ut of memory|(?:to|Error) allocat|hbm)"
        r"|OOM when allocating tensor|Ran out of memory in memory space hbm",  # XLA, TensorFlow
        r"cupy\.cuda\.memory\.OutOfMemoryError: |No available memory for the cache blocks",
        r"Free memory on device .* is less than desired GPU memory utilization",
        r"ResourceExhaustedError: .*(?:OOM|failed to allocate memory|[Oo]ut of memory)|Dst tensor is not initialized",
        r"Out of memory error on (?:GPU|XPU|NPU|DCU)|Out of memory allocating [\d,]+ bytes \(allocated",  # Paddle, CuPy
        r"(?:larger than|bigger than) the (?:available KV cache memory|maximum number of tokens that can be stored)",
        r"Not enough memory\. Please try to increase --mem-fraction|No executable batch size found, reached zero",
        r"(?:BFCArena::Alloc|bfc_arena).*(?:Failed to allocate memory|Available memory of \d+ is smaller)",  # ONNX
        r"Cuda Runtime \(out of memory\)|Error Code 2: OutOfMemory|Cuda Error in \w+: 2 \(out of memory",  # TensorRT
        r"EL0004\b.*Failed to allocate|ACL_ERROR_RT_MEMORY_ALLOCATION|rtMalloc fail|error code(?: is|:) ?207001\b",
        r"Device\(id:\d+\) memory isn't enough|PT_DEVMEM Allocation failed",  # MindSpore, Gaudi
        r"HSA_STATUS_ERROR_OUT_OF_RESOURCES|rocblas_status_memory_error|miopenStatusAllocFailed|hipErrorMemoryAlloc",
        r"CU(?:FFT|SOLVER_STATUS|SPARSE_STATUS)_ALLOC_FAILED|CL_MEM_OBJECT_ALLOCATION_FAILURE|ErrorOutOfDeviceMemory",
        r"cuMemAlloc\w* failed: out of memory|rmm::out_of_memory|kIOGPUCommandBufferCallbackErrorOutOfMemory",
        r"(?:GPU|MUSA|MLU|HPU|TPU) (?:ran |is )?out of memory|\[metal::malloc\] ",
        r"(?:Out|(?:^|[^a-z ] ?|[Rr]an |is )out) of (?:GPU|device) memory",  # not `if you run out of GPU memory`
        r"Failed to allocate \d+ bytes on device 'cuda|(?:unable|failed) to allocate (?:CUDA|ROCm)\d+ buffer",
    ),
    *_rules(
        Role.CAUSE,
        "host_oom",
        r"DefaultCPUAllocator: (?:can't allocate|not enough) memory|Out of memory: Kill(?:ed)? process",
        HOST_ALLOCATOR,
        r"DataLoader worker \(pid.*killed by signal: (?:Killed|Bus error)",
        r"(?:[Rr]eason|[Ss]tatus): +OOMKilled|killed due to (?:the node running low on memory|memory pressure)",
        r"JavaScript heap out of memory|java\.lang\.OutOfMemoryError: |fatal error: runtime: out of memory",
        r"Killed signal terminated program|virtual memory exhausted|\[Errno 12\] Cannot allocate memory",
        START + r"(?:E +)?(?:[\w.]*\._Array)?MemoryError(?::|$)",
        START + r"Killed$|line \d+: +\d+ Killed(?: |$)|exitcode +: -9\b|\(signal: 9, SIGKILL",
        r"throwing an instance of 'std::bad_alloc'|make(?:\[\d+\])?: \*\*\* \[.*\] Killed$",
    ),
    # After the memory classes: a collective mostly times out because another rank has died.
    *_rules(
        Role.CAUSE,
        "nccl",
        r"Watchdog caught collective operation timeout|ProcessGroupNCCL's watchdog got stuck",
        r"[NR]CCL [Ee]rror(?: in| \d+)?: |NCCL communicator was aborted|watchdog thread terminated with exception",
        r"nccl(?:UnhandledCuda|System|Internal|Remote)Error|ncclInvalid(?:Usage|Argument)",
        r"(?:NCCL|nccl).*unhandled (?:cuda|system) error|remote process exited or there was a network error",
        r"unhandled (?:cuda|system) error \(run with NCCL_DEBUG",
    ),
    *_rules(
        Role.CAUSE,
        "docker",
        r"toomanyrequests: |You have reached your (?:unauthenticated )?pull rate limit",
        r"manifest for \S+ not found|manifest unknown|pull access denied|no matching manifest for ",
        r"Cannot connect to the Docker daemon|permission denied while trying to connect to the [Dd]ocker",
    ),
    *_rules(
        Role.CAUSE,
        "network",
        r"We couldn't connect to 'http|Could not install packages due to an \w+Error: .*(?:Connection|retries)",
        r"429 (?:Client Error: )?Too Many Requests|Too Many Requests for url|API rate limit exceeded",
        r"50[234]:? (?:Server Error: )?(?:Bad Gateway|Service (?:Temporarily )?Unavailable|Gateway Time-?out)",
        r"(?:returned error|[Ss]tatus code|HTTP response|HTTP [Ee]rror):? (?:429|50[234])\b",
        r"The requested URL returned error: 5\d\d|Request failed after \d+ retries",
        r"500 (?:Server Error: .*|Internal Server Error) for url|Unable to make request: E[A-Z]+",
        r"Connection (?:aborted\.|broken: ).*(?:ConnectionReset|RemoteDisconnected|IncompleteRead)",
        r"Client\.Timeout exceeded while|ssh: connect to host .*timed out",
        r"Could not resolve host|Temporary failure (?:in name resolution|resolving)|failed to lookup address info",
        r"Name or service not known|getaddrinfo (?:EAI_AGAIN|ENOTFOUND)|UnknownHostException: |: no such host",
        r"Read timed out|Max retries exceeded with url|(?:ReadTimeout|ConnectTimeout|ChunkedEncodingError): ",
        r"The read operation timed out|IncompleteRead\(\d|Conda(?:HTTP|SSL)Error: |URLError: <urlopen error",
        r"curl: \((?:6|7|18|28|35|52|55|56|92)\) |TLS handshake timeout|dial tcp .*i/o timeout|Network is unreachable",
        r"(?:connect|read|code) (?:ETIMEDOUT|ECONNRESET)|ESOCKETTIMEDOUT|npm (?:ERR!|error) network ",
        r"error: RPC failed|fatal: early EOF|fatal: unable to access '.*(?:Failed to connect|timed out|reset|SSL|TLS)",
        r"E: Failed to fetch .*(?:timed out|onnect|Hash Sum|unexpected size)|error sending request for url",
        r"^##\[error\](?:Failed to download (?:archive|action)|Action '.*' download has timed out)",
        r"^##\[error\].*(?:Request timeout|socket hang up|Failed to resolve action download info)",
        r"Failed to download distribution due to network timeout|Could not transfer artifact .*(?:reset|timed out)",
        CLIENT_ERROR,
        r"Server error '5\d\d [\w ]+' for url|SSL: UNEXPECTED_EOF_WHILE_READING|Error: .*Connection reset by peer'\)",
        r"LocalEntryNotFoundError(?:: |$)|Consistency check failed: file should be of size|CAS service error",
        r"ConnectionError: Couldn't reach |fsspec\.exceptions\.FSTimeoutError",
        NO_VERSIONS,
    ),
]

_RESULTS = [
    *_rules(
        Role.RESULT,
        "test",
        START + r"(?:FAILED|ERROR) (?:\[[\d.]+s\] )?[^ :]+\.\w+::\S",  # pytest
        START + r"ERROR \S+\.py(?: - |$)",
        r"Timeout (?:>[\d.]+s|\(>[\d.]+s\) from pytest-timeout)|\+\+\+ Timeout \+\+\+",
        r"Fatal Python error: (?:Segmentation fault|Aborted|Bus error|Illegal instruction|Floating)",
        r"\.py::\S+ (?:<- \S+ )?FAILED|\[gw\d+\] .*FAILED \S+::|worker '?gw\d+'? crashed",
        START + r"(?:FAIL|ERROR)(?: \[[\d.]+s\])?: \w+ \([\w.]+\)",  # unittest
        START + r"(?:--- FAIL: |\[FAIL\] |panic: test timed out after )",  # Go, Ginkgo
        START + r"(?:test \S+ \.\.\. FAILED|(?:TRY \d+ )?(?:FAIL|SIGSEGV|SIGABRT|TIMEOUT) \[ *[\d.]+s\] )",  # Rust
        r"\[  FAILED  \] \S+\.\S|Test +#\d+: .*\*\*\*(?:Failed|Exception|Timeout)",  # GoogleTest, CTest
        START + r"(?:FAIL +\S+\.[cm]?[jt]sx?\b|● .* › |not ok \d+ )",  # Jest, Vitest, TAP
        START + r"\d+\) \[[\w -]+\] › ",  # Playwright
        r"<<< (?:FAILURE|ERROR)!|\S > .* FAILED$|\*\*\* FAILED \*\*\*",  # JUnit under Maven and Gradle, ScalaTest
        START + r"(?:rspec \./\S+:\d|Failed \S+ \[\d+ m?s\]|//\S+ +(?:FAILED|TIMEOUT) in |FAIL: \S+ :: )",
        START + r"E   +[\w.]*(?:Error|Exception|Failed|assert)\b",
        r"\b[1-9]\d* (?:failed|errors?)(?:, \d+ (?:subtests )?\w+)* in [\d.]+ ?s",
        r"Interrupted: \d+ errors? during collection",
        START + r"(?:FAILED \((?:failures|errors)=|FAIL\t\S+\t[\d.]+s|FAIL! -- |test result: FAILED)",
        START + r"(?:Tests?(?: Suites| Files)?:? +[1-9]\d* failed|[1-9]\d* failing$|Failed! +- Failed: )",
        r"The following tests FAILED|\d+% tests passed, [1-9]\d* tests? failed|error: test (?:run )?failed",
        r"\d+ (?:examples?|tests?|assertions), [1-9]\d* failures?|Tests: \d+, Assertions: \d+, (?:Failures|Errors)",
        r"There (?:are test failures|were failing tests)|Some tests did not pass|\S \d+/\d+ failed!",
        rf"{_GRADLE_TASK}(?::test|Test)\w*'|{_MAVEN_GOAL}(?:surefire|failsafe)",
        r"Required test coverage of .* not reached|Coverage failure: total of|coverage threshold for .* not met",
    ),
    *_rules(
        Role.RESULT,
        "lint",
        r"\.pyi?:\d+(?::\d+)?(?::| -) error: |\.pyi?:\d+:\d+: [A-Z]{1,4}\d{3,4}:? ",  # mypy, Pyright, Ruff, Pylint
        r"\.\.\.Failed$|files were modified by this hook",  # pre-commit
        r"[Ww]ould reformat:? \S|Imports are incorrectly sorted|code should be clang-formatted",
        START + r"(?:\d+:\d+ +error +\S|Diff in \S+\.rs\b|\S+\.go:\d+(?::\d+)?: .* \([a-z]+\)$)",
        r"\[ant:checkstyle\] \[ERROR\]|\^-*\^? SC\d{4}|,-warnings-as-errors\]|rust-clippy/\w+/index\.html",
        START + r"Found [1-9]\d* errors?(?: in \d+ files? \(|\.$| \(\d+ fixed)",
        r"\d+ files? would be reformatted|Code style issues (?:were )?found|problems? \([1-9]\d* errors?, \d+ warn",
        r"files? inspected, [1-9]\d* offenses? detected|^##\[error\]issues found|ESLint found too many warnings",
        rf"(?:{_GRADLE_TASK}|{_MAVEN_GOAL})"
        r"(?:[Ss]potless|[Cc]heckstyle|[Ll]int|[Ff]ormat|detekt|pmd|spotbugs|:rat|apache-rat|[Ll]icense|Health)",
    ),
    *_rules(
        Role.RESULT,
        "build",
        _C_FILE + r"(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\)) ?: (?:fatal |catastrophic )?error\b",
        r"error (?:C|LNK|CS|TS|FS)\d{4}: |(?:nvcc|ptxas) (?:fatal|error) +: |error\[E\d{4}\]: ",
        r"\[ERROR\] \S+\.java:\[\d+,\d+\] [^(]|" + START + r"e: \S+\.kts?:",
        r"undefined reference to |Undefined symbols for architecture|ld(?:\.lld)?: (?:error:|cannot find) ",
        START + r"(?:\S+\.go:\d+:\d+: (?:undefined|cannot|syntax error|missing)|FAIL\t\S+ \[(?:build|setup) failed\])",
        r"CMake Error(?: at |: )|configure: error: |meson\.build:\d+:\d+: ERROR|Error compiling Cython file",
        r"ERROR: .*BUILD(?:\.bazel)?:\d+:\d+: .* failed|error: could not compile |error: failed to run custom build",
        r"Error compiling objects for extension|Error building extension|COMPILATION ERROR|Failed to compile\.",
        rf"{_GRADLE_TASK}[Cc]ompile|{_MAVEN_GOAL}compiler",
        r"Failed building wheel for |Failed to build (?:installable wheels|`)|error: metadata-generation-failed",
        r"No matching distribution found for |ResolutionImpossible|No solution found when resolving",
    ),
]

_HINTS = [
    *_rules(Role.HINT, "host_oom", KILLED_STEP + r"|exit code: 137"),
    *_rules(
        Role.HINT,
        "docker",  # clean-up scripts print these too
        r"Error response from daemon: |OCI runtime \w+ failed|failed to resolve source metadata for ",
        r"^##\[error\](?:Docker (?:pull|login|start|create).* fail|Failed to initialize(?:,| container))",
    ),
    *_rules(Role.HINT, "timeout", _EXIT + r"124\b", r"^##\[error\].*Timeout of \d+ms hit", r"\d Killed +timeout "),
    *_rules(
        Role.HINT,
        "test",
        r"an illegal memory access was encountered|device-side assert triggered|Memory access fault by GPU node",
        r"no kernel image is available for execution",
        r"ERROR: (?:Address|Leak|Memory)Sanitizer|Segmentation fault +\(core dumped\)",
        _EXIT + r"139\b",
    ),
    *_rules(
        Role.HINT,
        "build",
        START + r"FAILED: (?:\[code=\d+\] )?\S*[/.]\S|ninja: build stopped: |Build did NOT complete successfully",
        r"error: subprocess-exited-with-error|npm (?:ERR!|error) code ERESOLVE|E: Unable to locate package",
        _GRADLE_TASK,
    ),
    *_rules(
        Role.HINT,
        "other",
        START + _MAVEN_GOAL,
        EXCEPTION,
        r"panicked at |: command not found|" + START + r"panic: ",
    ),
    *_rules(Role.HINT, "docker", r"ERROR: failed to (?:build: failed to )?solve"),
    *_rules(
        Role.HINT,
        "other",
        r"^##\[error\]",
        START + r"(?:fatal|FATAL|error|ERROR|E): \S|: No such file or directory$|: Permission denied$",
        r"make(?:\[\d+\])?: \*\*\* ",
    ),
]

FAILURE_LINES = PatternSet[Rule]([*_ENDINGS, *_CAUSES, *_RESULTS, *_HINTS])

# Lines that quote a failure, or report one that was survived.
HARMLESS = "|".join(
    (
        START
        + r"(?:SKIPPED|XFAIL|XPASS|PASSED|RERUN|\++ [^T]|# |// |raise |except |assert |if |elif |with |return |def )",
        START + r"(?:> +\S.*[(\"']|File \"|[\"']|\w+ = |\w+=[\"']|@pytest)",
        START + r" \d+ \| ",  # a compiler's excerpt of the source
        r"(?:^|[\s\[(])(?:Warning|WARNING|warn)(?:[:\] ]|$)|\wWarning: |npm WARN|^##\[(?:debug|notice|group)\]",
        r"(?:^|[\s\[(])warning[:\]]|(?:^|[\[(]|(?:^|\D)\s)warning(?: |$)",  # but not a summary's `1 warning`
        r"::\S+ (?:<- \S+ )?(?:PASSED|SKIPPED|XFAIL)|\.\.\. (?:ok$|skipped)|# TODO|(?:✓|✔) ",
        r"Retrying\b|[Ww]ill retry|retrying (?:in|after)|[Rr]etry(?:ing)? \d+/\d+|thrown while requesting|\(ignored\)",
        r"Failed to (?:restore|save): |sccache: error|Error response from daemon: (?:No such|[Cc]annot kill)",
    )
)
# A server of the job's own that does not answer is no fault of the network.
LOCAL_PEER = r"localhost|127\.0\.0\.1|0\.0\.0\.0|testserver|http://test[/']"
LOCAL_CLIENT = rf"http://(?:{LOCAL_PEER})|openai/_base_client"
REFUSED = r"Connection refused|All connection attempts failed|Connect call failed"
HUB_CLIENT = r"huggingface_hub[/\\.]|huggingface\.co|hf\.co\b|hf_hub_download|snapshot_download|modelscope[/.]"
# The job was told not to use the network.
OFFLINE = r"outgoing traffic has been disabled|[Oo]ffline ?[Mm]ode"
# pytest's words for the error that a test expected and did not get.
EXPECTED_ERROR = r"Regex pattern .* (?:does not match|not found)|^E +(?:Expected regex|Regex): "

# The runner's words for "this step failed", which say nothing of why.
STEP_FAILED = (
    r"^##\[error\](?:Process completed with exit code|The process '.*' failed with exit code"
    r"|Executing the custom container implementation failed|.*Step script exited with code"
    r"|.*command terminated with (?:non-zero )?exit code|Docker \w+ failed with exit code|Final attempt failed)"
    r"|Error: failed to run (?:script|container) step|^##\[error\]failed to run (?:script|container) step"
)
PYTEST_ID = (
    START + r"(?:FAILED|ERROR) (?:\[[\d.]+s\] )?([^ :]+\.\w+::[^ \[]+(?:\[.*?\])?|\S+\.py)(?: - | *$)"
    r"|(\S+\.py::[^ \[]+(?:\[.*\])?) (?:<- \S+ )?FAILED"
    r"|\[gw\d+\] .*FAILED (\S+::[^ \[]+(?:\[.*\])?)"
)

# These speak as compilers do.
COMPILING_LINTERS = r"(?i)\b(?:clippy|clang-tidy|go vet|golangci|type-?check)"
_LINTERS = (
    r"[a-z]*lint(?:er|ers|ing|runner)?|ruff|flake8|mypy|pyright|black|isort|yapf|pre-commit|prek|prettier|clippy"
    r"|(?:rust|go)?fmt|clang-(?:format|tidy)|rubocop|shellcheck|codespell|typos|spotless\w*|type-?check|go vet"
    r"|formatting|format[ :_-]check|check[ :_-]format|code style"
)
# What a step is for, by its name or its command; asked only where its output does not tell.
PURPOSES = PatternSet[str](
    [
        (
            "other",
            r"(?i)\b(?:upload|download|report|publish|checkout|results?|status|set ?up|install)\b|^Run (?:if|echo) ",
        ),
        ("lint", rf"(?i)\b(?:{_LINTERS})\b"),
        ("test", r"(?i)(?:\b|_)(?:(?:py|c|unit|vi|doc|nex)?tests?|jest|rspec|e2e)(?:\b|_)"),
        ("build", r"(?i)\b(?:build|compile|cmake|ninja)\b"),
    ]
)
