"""How fast logs are read, and in how much memory: `python -m benchmarks.logs [MEGABYTES...]`."""

import argparse
import multiprocessing
import random
import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor

from ingest.logs import read_log

CHUNK = 64 << 10
WORDS = (
    "attention batch cache checkpoint collective config cuda dataset decoder error fused gradient kernel layer "
    "memory model optimizer parallel quantized rank restore sampler scheduler shard tensor timeout tokenizer"
)
OPENING = """\
##[group]Run actions/cache@v4
with:
  key: build-9f2c
##[endgroup]
Cache Size: ~87 MB (91234567 B)
Cache restored successfully
Cache restored from key: build-41aa
##[group]Run make check
\x1b[36;1mmake check\x1b[0m
shell: /usr/bin/bash -e {0}
##[endgroup]"""
ENDING = """\
E   torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.
FAILED tests/test_model.py::test_large - torch.OutOfMemoryError: CUDA out of memory.
##[error]Process completed with exit code 1."""
# Weights and lines of a build-and-test job. One line in ten is coloured, and one in 200 is taken to the rules.
OUTPUT = (
    (300, "tests/{a}/test_{b}.py::Test{A}::test_{c}_{a}[float16-{n}] PASSED [{p:3}%]"),
    (100, "tests/{a}/test_{b}.py::test_{c}[{n}] \x1b[32mPASSED\x1b[0m\x1b[32m [{p:3}%]\x1b[0m"),
    (200, "[{n}/9999] Building CUDA object src/CMakeFiles/{a}.dir/{b}/{c}_{a}.cu.o"),
    (200, "[rank{r}]: INFO {a}.{b}: step {n} | loss {p}.{n} | lr 3.0e-05 | {c} {n} tokens/s"),
    (100, "{A} {b}: {p}%|█████▌    | {n}/9999 [00:{p:02}<00:41, {p}.{r}it/s]"),
    (50, "/opt/venv/lib/python3.11/site-packages/{a}/{b}.py:{n}: UserWarning: {c} is deprecated, use {a}_{b}"),
    (45, "node-{r}:{n}:{n} [{r}] NCCL INFO Channel {p:02}/0 : {r}[{r}] -> 0[0] via P2P/CUMEM"),
    (3, "  Downloading {a}_{b}-{r}.{p}.0-py3-none-any.whl ({n} kB)"),
    (2, "ValueError: the {a} of {b} {n} has no {c}"),
)


def stamped(text: str) -> bytes:
    return "".join(f"2026-03-02T10:15:07.1234567Z {line}\n" for line in text.split("\n")).encode()


def sample_chunks() -> list[bytes]:
    """About 4 MB of varied output, which the log repeats."""
    chance, words = random.Random(1), WORDS.split()
    lines = []
    for template in chance.choices([line for _, line in OUTPUT], [weight for weight, _ in OUTPUT], k=40_000):
        a, b, c = chance.sample(words, 3)
        numbers = {"n": chance.randrange(9999), "p": chance.randrange(100), "r": chance.randrange(8)}
        lines.append(template.format(a=a, A=a.title(), b=b, c=c, **numbers))
    text = stamped("\n".join(lines))
    return [text[start : start + CHUNK] for start in range(0, len(text), CHUNK)]


def log_of(size: int, chunks: list[bytes]) -> Iterator[bytes]:
    yield stamped(OPENING)
    for index in range(size // len(chunks[0])):
        yield chunks[index % len(chunks)]
    yield b"\n" + stamped(ENDING)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def measure(megabytes: int, kind: str, chunks: list[bytes]) -> str:
    failed = kind != "passed"
    before, start = peak_megabytes(), time.process_time()
    findings = read_log(log_of(megabytes * 10**6, chunks), failed=failed)
    seconds, added = time.process_time() - start, peak_megabytes() - before
    cause = findings.failure and findings.failure.failure_class
    if [restore.result for restore in findings.restores] != ["partial"] or (failed and cause != "gpu_oom"):
        raise SystemExit(f"The log was misread: {findings}")
    return f"{findings.size / 1e6:7.0f} MB  {kind:16} {findings.size / 1e6 / seconds:6.0f} MB/s  {added:5.1f} MB added"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabytes", nargs="*", type=int, default=[250], help="sizes of log to read (default: 250)")
    sizes, output = parser.parse_args().megabytes, sample_chunks()
    kinds = {"passed": output, "failed": output, "failed, one line": [b"." * CHUNK]}
    # A process for each, so that every figure includes compiling the rules and has a memory peak of its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver"), max_tasks_per_child=1) as pool:
        for megabytes in sizes:
            for kind, chunks in kinds.items():
                print(pool.submit(measure, megabytes, kind, chunks).result())


if __name__ == "__main__":
    main()
