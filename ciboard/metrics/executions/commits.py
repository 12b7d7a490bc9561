"""The titles and dates of commits, by which people know them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from django.utils.functional import cached_property

from ciboard.rollups.once import once_per_window
from ciboard.rollups.window import Window
from ciboard.text import formats
from ciboard.text.untrusted import one_line
from ingest.base.clock import to_datetime
from ingest.models import Repository, Run, WorkflowFile
from ingest.store.names import texts_of

_LONGEST_TITLE = 72


@dataclass(frozen=True)
class Commit:
    """`at` is the commit's own time or, where GitHub gave none, that of its first run."""

    sha: str
    title: str | None = None
    at: datetime | None = None

    @property
    def about(self) -> str:
        """Such as: 3 Dec, “Bump torch”."""
        title = one_line(self.title or "", None)
        if len(title) > _LONGEST_TITLE:
            title = f"{title[: _LONGEST_TITLE - 1]}…"
        return ", ".join(filter(None, [formats.day(self.at) if self.at else "", title and f"“{title}”"]))

    def __str__(self) -> str:
        return f"{self.sha[:7]} ({self.about})" if self.about else self.sha[:7]


class Commits:
    """Looks each one up once. Call `load` first where many will be asked for."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._known: dict[str, Commit] = {}
        self._paths: dict[int, str] = {}

    def __getitem__(self, sha: str) -> Commit:
        self.load([sha])
        return self._known[sha]

    def load(self, hashes: Iterable[str]) -> None:
        if not (wanted := set(hashes) - self._known.keys()):
            return
        runs = Run.objects.filter(repository=self._repository, commit__in=wanted - {""})
        by_commit = defaultdict(list)
        for run in runs.only("commit", "commit_title", "committed_at", "created_at", "event", "title", "workflow_id"):
            by_commit[run.commit].append(run)
        pushes = (run for runs in by_commit.values() for run in runs if run.event == "push" and not run.commit_title)
        self._paths |= texts_of(run.workflow_id for run in pushes)
        self._known |= {sha: self._commit(sha, by_commit[sha]) for sha in wanted}

    def _commit(self, sha: str, runs: list[Run]) -> Commit:
        if not runs:
            return Commit(sha)
        runs.sort(key=lambda run: (run.created_at, run.pk))
        at = next((run.committed_at for run in runs if run.committed_at), runs[0].created_at)
        title = next((run.commit_title for run in runs if run.commit_title), None) or self._push_title(runs)
        return Commit(sha, title, to_datetime(at))

    def _push_title(self, runs: list[Run]) -> str | None:
        """For runs stored without their commit's title. A push's run has that title, unless `run-name` sets another."""
        pushes = [run for run in runs if run.event == "push" and run.title]
        return next((run.title for run in pushes if self._paths[run.workflow_id] not in self._with_run_name), None)

    @cached_property
    def _with_run_name(self) -> set[str]:
        files = WorkflowFile.objects.filter(repository=self._repository).values_list("path", "content")
        return {path for path, content in files.iterator() if b"run-name" in bytes(content)}


@once_per_window
def commits_of(window: Window) -> Commits:
    return Commits(window.repository)
