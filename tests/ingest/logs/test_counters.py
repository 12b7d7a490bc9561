"""Counters and GPUs."""

import pytest

from ingest.logs import CompilerCache


def sccache(hits, misses):
    return f"Compile requests  99\nCache hits  {hits}\nCache hits (CUDA)  {hits}\nCache misses  {misses}\n"


def ccache(hits, misses):
    return f"Cacheable calls: 9 / 9\n  Hits: {hits} / 9\n  Misses: {misses} / 9\nLocal:\n  Hits: 1 / 9\n  Misses: 1\n"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("cache hit (direct)  6\ncache hit (preprocessed)  2\ncache miss  1", ("ccache", 8, 1)),
        ("Summary:\n  Hits:  8 / 10 (80.00 %)\n  Misses:  2", ("ccache", 8, 2)),
        ("Compile requests  5 \nCache hits  3 \nCache misses  2 ", ("sccache", 3, 2)),
        (ccache(3, 1) + ccache(7, 2), ("ccache", 7, 2)),
        (ccache(8, 1) + "Statistics zeroed\n" + ccache(7, 2), ("ccache", 7, 2)),
        (sccache(5, 1) + sccache(9, 1) + sccache(0, 0) + sccache(2, 3), ("sccache", 11, 4)),
        ("Stopping sccache server...\n" + sccache(1, 1) + sccache(5, 1), ("sccache", 6, 2)),
        (
            "#1 [internal] load x\n#1 DONE 0.1s\n#5 [b 2/3] RUN a\n#5 CACHED\n#5 CACHED\n#6 [b 3/3] COPY . .\n"
            "#6 DONE 1.0s\n#1 [internal] load x\n#5 [b 2/3] RUN a\n#5 CACHED",
            ("buildx", 2, 1),
        ),
        ("INFO: 1,210 processes: 4 action cache hit, 1,200 remote cache hit, 7 internal, 3 local.", ("bazel", 1204, 3)),
        ("9 actionable tasks: 2 executed, 3 from cache, 4 up-to-date", ("gradle-tasks", 3, 2)),
        ("Using cached a.whl.metadata (1 kB)\nUsing cached a.whl (1 kB)\nDownloading b.whl (2.0 MB)", ("pip", 1, 1)),
    ],
)
def test_counters(log, output, expected):
    assert log.run("make", output).read().counters == (CompilerCache(*expected),)


def test_an_empty_table_is_no_measurement(log):
    assert log.run("make", sccache(0, 0)).read().counters == ()


ROWS = "".join(f"|   {n}  NVIDIA L4      Off |   00000000:0{n}:00.0 Off |   0 |\n" for n in range(2))


@pytest.mark.parametrize(
    ("script", "output", "gpu"),
    [
        ("nvidia-smi", ROWS * 2 + "|   3   N/A  N/A   77   C   python   9MiB |", ("NVIDIA L4", 2)),
        ("nvidia-smi -L", "GPU 0: Tesla T4 (UUID: GPU-1)\n  MIG 1g.5gb Device 0: (UUID: MIG-1)", ("Tesla T4", 1)),
        ("nvidia-smi --query-gpu=name --format=csv,noheader", "NVIDIA L4\nNVIDIA L4", ("NVIDIA L4", 2)),
        ("nvidia-smi --query-gpu=name --format=csv,noheader --id=0", "NVIDIA L4", None),
        (f"cat >sample <<END\n{ROWS}END", "", None),
    ],
)
def test_gpus(log, script, output, gpu):
    assert log.run(script, output).read().gpu == gpu
