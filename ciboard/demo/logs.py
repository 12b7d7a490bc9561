"""Writes a simulated job's log as GitHub's runner would."""

from collections.abc import Iterator, Sequence

from ciboard.demo.blueprint import Cache, Step
from ciboard.demo.records import JobRun, StepRun
from ciboard.demo.timeline import stamp
from ciboard.demo.workflow_files import step_inputs

_COMPILED_FILES = 412
# Within one second, a step's last lines come before the next step's first.
_CLOSING, _OPENING = ".1000000", ".6000000"

_Block = tuple[int, Sequence[str]]


def job_log(job: JobRun) -> bytes:
    text = ["\ufeff"]
    for run in (*job.steps, *job.cleanup):
        if run.conclusion == "skipped":
            continue
        for moment, lines in _blocks(run, job):
            prefix = stamp(moment, _OPENING if moment == run.started else _CLOSING)
            text += [f"{prefix} {line}\n" for line in lines]
    return "".join(text).encode()


def _blocks(run: StepRun, job: JobRun) -> Iterator[_Block]:
    if run.step:
        yield run.started, _header(run.step, job)
        yield from _output(run.step, run, job)
    elif run.cleans_up and run.cleans_up.step:
        yield run.started, ["Post job cleanup.", *_cache_save(run.cleans_up, job)]
    elif run.number == 1:
        yield run.started, [f"Runner name: '{job.runner}'", f"Complete job name: {job.name}"]
    elif run is job.cleanup[-1]:
        yield run.started, ["Cleaning up orphan processes"]
    if run.error:
        yield run.ended, [*(run.fault.lines if run.fault else ()), f"##[error]{run.error}"]


def _header(step: Step, job: JobRun) -> list[str]:
    if step.run:
        script = step.run.replace("{leg}", job.leg)
        return [f"##[group]Run {script}", f"\x1b[36;1m{script}\x1b[0m", "shell: /usr/bin/bash -e {0}", "##[endgroup]"]
    inputs = [f"  {name}: {value}" for name, value in step_inputs(step, job.leg, _digest(job)).items()]
    return [f"##[group]Run {step.uses}", *(["with:", *inputs] if inputs else []), "##[endgroup]"]


def _output(step: Step, run: StepRun, job: JobRun) -> Iterator[_Block]:
    """The step's usual lines, spread over its full length, as far as it got."""
    for position, line in enumerate(step.output):
        offset = run.full_seconds * position // max(1, len(step.output) - 1)
        if offset <= run.worked_seconds and not (run.error and offset == run.full_seconds):
            yield run.started + offset, [line]
    if run.error:
        return
    if step.cache:
        yield run.ended, _cache_restore(step, step.cache, run, job)
    elif step.report == "nvidia-smi":
        yield run.ended, _gpu_table(job.job.pool.gpus)
    elif step.report == "ccache":
        yield run.ended, _compiler_counters(job)


def _digest(job: JobRun) -> str:
    return job.attempt.trigger.commit.sha[:16]


def _cache_restore(step: Step, cache: Cache, run: StepRun, job: JobRun) -> list[str]:
    key = f"{cache.prefix}-{_digest(job)}"
    if run.restore == "miss":
        if manager := step.inputs.get("cache"):
            return [f"{manager} cache is not found"]
        return [f"Cache not found for input keys: {key}, {cache.prefix}-"]
    if run.restore == "partial":
        key = f"{cache.prefix}-{_digest(job)[::-1]}"
    return [
        f"Cache hit for: {key}" if run.restore == "hit" else f"Cache hit for restore-key: {key}",
        f"Cache Size: ~{cache.megabytes} MB ({cache.megabytes * 2**20} B)",
        "Cache restored successfully",
        f"Cache restored from key: {key}",
    ]


def _cache_save(run: StepRun, job: JobRun) -> list[str]:
    if not (run.step and run.step.cache):
        return []
    key = f"{run.step.cache.prefix}-{_digest(job)}"
    if run.restore == "hit":
        return [f"Cache hit occurred on the primary key {key}, not saving cache."]
    return [f"Cache saved with the key: {key}" if "cache" in run.step.inputs else f"Cache saved with key: {key}"]


def _gpu_table(gpus: tuple[str, ...]) -> list[str]:
    rule = f"+{'-' * 89}+"
    return [
        rule,
        "| NVIDIA-SMI 570.86.15              Driver Version: 570.86.15      CUDA Version: 12.8     |",
        "| GPU  Name                 Persistence-M | Bus-Id          Disp.A | Volatile Uncorr. ECC |",
        *(
            f"| {index:3}  {name:<30} On  |   00000000:{16 + index:02X}:00.0 Off | {0:20} |"
            for index, name in enumerate(gpus)
        ),
        rule,
    ]


def _compiler_counters(job: JobRun) -> list[str]:
    # The commit decides how many files changed: mostly a few, now and then a header that many include.
    misses = 2 + int(200 * (int(_digest(job), 16) / 16**16) ** 4)
    total = _COMPILED_FILES
    return [
        f"Cacheable calls:   {total} / {total} (100.0%)",
        f"  Hits:            {total - misses:3} / {total} ({(total - misses) / total:.2%})",
        f"  Misses:          {misses:3} / {total} ({misses / total:.2%})",
    ]
