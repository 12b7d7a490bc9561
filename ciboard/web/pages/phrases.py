"""Words for the codes that the metrics give."""

from typing import NamedTuple

from ciboard.metrics.coverage import Coverage
from ciboard.metrics.verdicts import JobVerdict, Verdict
from ciboard.untrusted import one_line

_CLASSES = {
    None: "log not read",
    "gpu_oom": "GPU out of memory",
    "nccl": "NCCL",
    "gpu_hardware": "GPU hardware",
    "host_oom": "host out of memory",
    "docker": "Docker",
}
_VERDICTS = {
    "new": ("new failure", "failure", "The failure is new, so this change probably caused it."),
    "broken_on_default_branch": ("already broken", "warning", "The default branch was already broken in this way."),
    "known_flaky": ("known flake", "flake", "The failure is a known flake."),
    "infrastructure": ("infrastructure", "info", "The infrastructure failed, not the code."),
    "timeout": ("timeout", "timeout", "It ran out of time."),
    "unknown": ("unknown", "cancelled", "There is too little evidence to say whose fault it is."),
}
_SYNC_STATES = {
    "starting": ("starting", "info"),
    "backfilling": ("reading history", "info"),
    "current": ("up to date", "wait"),
    "stalled": ("sync stalled", "warning"),
    "error": ("sync failing", "danger"),
    "gone": ("gone from GitHub", "warning"),
}
_CONCLUSION_TONES = {"startup_failure": "failure", "timed_out": "timeout", "action_required": "warning"}


class Badge(NamedTuple):
    text: str
    tone: str


def class_words(failure_class: str | None) -> str:
    return _CLASSES.get(failure_class) or str(failure_class).replace("_", " ")


def sync_badge(coverage: Coverage, *, is_demo: bool) -> Badge:
    return Badge("made-up data", "info") if is_demo else Badge(*_SYNC_STATES[coverage.state])


def status_badge(status: str, conclusion: str | None) -> Badge:
    """From GitHub's own words for a run or job."""
    if status != "completed":
        return Badge("running", "info") if status == "in_progress" else Badge(status.replace("_", " "), "wait")
    word = conclusion or status
    return Badge(word.replace("_", " "), "wait" if word == "skipped" else _CONCLUSION_TONES.get(word, word))


def verdict_badge(verdict: Verdict | JobVerdict) -> Badge | None:
    return Badge(*_VERDICTS[verdict.verdict][:2]) if verdict.verdict else None


def verdict_sentences(verdict: Verdict | JobVerdict) -> str:
    """Whose fault it is, and whether to re-run; nothing where nothing failed."""
    if verdict.verdict is None:
        return ""
    jobs = [job for job in verdict.jobs if not job.mirror] if isinstance(verdict, Verdict) else []
    is_one_of_several = len(jobs) > 1 and jobs[0].verdict == verdict.verdict != "unknown"
    which = f"The least excusable is “{one_line(jobs[0].job or '')}”." if is_one_of_several else ""
    return f"{which} {_VERDICTS[verdict.verdict][2]} {rerun_advice(verdict)}".strip()


def rerun_advice(verdict: Verdict | JobVerdict) -> str:
    if verdict.pending:
        return "This may change, as not all is finished or read."
    return "" if verdict.verdict == "unknown" else f"A re-run is {'' if verdict.rerun_advised else 'not '}advised."
