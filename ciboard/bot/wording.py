"""The comment, in GitHub's Markdown. It has no clock in it, so that it changes only when there is news."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import PurePosixPath

from django.conf import settings

from ciboard.metrics.failures.widespread import OtherFailure
from ciboard.metrics.pulls.standing import FailedRun, Failure, Standing
from ciboard.text.formats import first_of, plural
from ciboard.text.names import with_short_commits
from ciboard.text.paths import page_path
from ciboard.text.untrusted import NO_WIDTH_SPACE, inert, one_line
from ingest.models import Repository

MARKER = "<!-- ciboard: whose fault -->"
# GitHub takes 65,536 characters.
MOST_BYTES = 60_000
_MOST_CAUSES, _MOST_LINKS = 6, 3
_HEADINGS = {True: "Caused by this change", False: "Not caused by this change", None: "Not known"}
_PASSED, _IGNORED = ALL_CLEAR = (
    "Every workflow that ran has passed.",
    "Only jobs that ciboard is set to ignore did not pass.",
)
_NEITHER = "No job is failing now, but some were cancelled or have not finished."


def summary(standing: Standing) -> str:
    """In a line, with no text from GitHub."""
    if not standing.failed:
        return (_IGNORED if standing.has_ignored else _PASSED) if standing.passed else _NEITHER
    counts = Counter(each.verdict.own_fault for each in standing.failures)
    if not counts:
        return f"{plural(len(standing.failed), 'run')} failed, and ciboard cannot tell why."
    words = {
        True: "probably caused by this change",
        False: "probably not caused by this change",
        None: "of unknown cause",
    }
    if len(counts) == 1:
        return f"{plural(counts.total(), 'failed job')}, {words[next(iter(counts))]}."
    parts = (f"{counts[fault]:,} {text}" for fault, text in words.items() if counts[fault])
    return f"{plural(counts.total(), 'failed job')}: {', '.join(parts)}."


def rerun_summary(run: FailedRun) -> str:
    words = {"infrastructure": "infrastructure", "known_flaky": "a known flake", "timeout": "a timeout"}
    causes = sorted({words.get(each.verdict.verdict or "", "a widespread failure") for each in run.failures})
    return f"{plural(len(run.failures), 'failed job')} of {one_line(_file(run.workflow))}: {', '.join(causes)}."


def comment(repository: Repository, standing: Standing, being_rerun: Collection[int]) -> str:
    texts = (_Comment(repository, standing, being_rerun, most).text() for most in range(_MOST_CAUSES, 0, -1))
    return next(text for text in texts if len(text.encode()) <= MOST_BYTES)


@dataclass(frozen=True)
class _Comment:
    repository: Repository
    standing: Standing
    being_rerun: Collection[int]
    most_causes: int  # under each heading

    def text(self) -> str:
        standing = self.standing
        parts = [f"**{summary(standing)}**"]
        for fault, heading in _HEADINGS.items():
            if items := self._items(fault):
                parts += [f"#### {heading}", "\n".join(items)]
        if standing.not_run and not standing.is_running:
            names = first_of([code(_file(path)) for path in standing.not_run[:_MOST_LINKS]], len(standing.not_run))
            parts.append(f"Failed on an earlier commit, and did not run on this one: {names}.")
        running = " Other jobs are still running." if standing.is_running and not self.being_rerun else ""
        parts.append(f"For commit {code(standing.commit[:7])}.{running} {self._signature()}")
        return "\n\n".join([MARKER, *parts])

    def _items(self, fault: bool | None) -> list[str]:
        """Jobs that failed alike, as those of a matrix do, share an item."""
        causes: dict[tuple[object, ...], list[tuple[FailedRun, Failure]]] = defaultdict(list)
        for run in self.standing.failed:
            for each in run.failures:
                if each.verdict.own_fault is fault:
                    alike = each.verdict.verdict, each.verdict.widespread, each.step, each.error
                    causes[run.id, *alike, self._advice(run, each)].append((run, each))
        groups = list(causes.values())
        items = [self._item(group[0][0], [each for _, each in group]) for group in groups[: self.most_causes]]
        if rest := sum(map(len, groups[self.most_causes :])):
            items.append(f"- And {plural(rest, 'more job')}.")
        if fault is None and (runs := [run for run in self.standing.failed if not run.failures]):
            links = [f"[{code(_file(run.workflow))}]({self._run_url(run.id)})" for run in runs[:_MOST_LINKS]]
            items.append(f"- {first_of(links, len(runs))} failed, but no job is known that says why.")
        return items

    def _item(self, run: FailedRun, failures: list[Failure]) -> str:
        first, verdict = failures[0], failures[0].verdict
        jobs = [
            f"[{code(with_short_commits(each.verdict.job or ''))}]({self._job_url(run.id, each.verdict.id)})"
            for each in failures[:_MOST_LINKS]
        ]
        step = f", at the step {code(first.step)}" if first.step else ""
        lines = [f"{first_of(jobs, len(failures))} in {code(_file(run.workflow))}{step}"]
        if first.error:
            lines.append(code(first.error, 200))
        why = prose(verdict.evidence[0]) + self._elsewhere(verdict.failed_elsewhere)
        lines.append(why if len(failures) == 1 else f"Of the first: {why}")
        if advice := self._advice(run, first):
            lines.append(advice)
        return "- " + "\n  - ".join(lines)

    def _advice(self, run: FailedRun, failure: Failure) -> str:
        verdict = failure.verdict
        if run.id in self.being_rerun:
            return "It is being re-run."
        if verdict.rerun_advised:
            return "A re-run may pass."
        if verdict.widespread and not all(each.same_error for each in verdict.failed_elsewhere):
            # As a check of titles does, a job can fail on several changes in a row for a reason of each one's own.
            return "The logs do not show that these errors are the same, so check that this one is not the change's."
        if verdict.widespread:
            return "Try again once the job passes on other changes, and update the branch first."
        if verdict.verdict == "infrastructure" and not run.is_first:
            # A mistyped host or image reads as a fault of the infrastructure too.
            return "This was already a re-run, so check that the change does not cause it."
        return "Update the branch once that is fixed." if verdict.verdict == "broken_on_default_branch" else ""

    def _elsewhere(self, others: list[OtherFailure]) -> str:
        """Links lead to the jobs: one to a pull request would leave a mention on it."""
        links = [
            f"[{f'PR {each.pull_request}' if each.pull_request else code(each.branch or '', 60)}]"
            f"({self._job_url(each.run_id, each.id)})"
            for each in others[:_MOST_LINKS]
        ]
        return f" It also failed on {first_of(links, len(others))}." if others else ""

    def _signature(self) -> str:
        number = self.standing.change.number
        name = "ciboard"
        if settings.PUBLIC_URL and number:
            name = f"[ciboard]({settings.PUBLIC_URL}{page_path(self.repository.full_name, 'pull', number)})"
        return f"{name} judges by each job's history, can be wrong, and keeps this comment up to date."

    def _run_url(self, run_id: int) -> str:
        """The demo's repository is not on GitHub."""
        site = self.repository.html_url
        return f"{site}/actions/runs/{run_id}" if site else page_path(self.repository.full_name, "run", run_id)

    def _job_url(self, run_id: int, job_id: int) -> str:
        if self.repository.html_url:
            return f"{self._run_url(run_id)}/job/{job_id}"
        return page_path(self.repository.full_name, "execution", job_id)


def code(text: str, most: int = 100) -> str:
    """GitHub finds no markup, link or mention in a code span.

    Other bots read the raw text, so what they would take for their name or their hidden marker is broken up too.
    """
    line = re.sub(r"(?<=@)(?=\w)|(?<=<)(?=!--)", NO_WIDTH_SPACE, one_line(text, most).replace("`", "ˋ"))
    return f"`{line or '(unnamed)'}`"


def prose(sentence: str) -> str:
    """For a sentence that may quote text from GitHub. `GH-1` and `$x$` are markup only there."""
    return re.sub(r"(?i)(?<=\bgh)(?=-\d)", NO_WIDTH_SPACE, inert(one_line(sentence, 300))).replace("$", "＄")


def _file(workflow: str) -> str:
    return PurePosixPath(workflow).name
