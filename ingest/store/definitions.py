"""Which stored workflow files a run used, and what they say of its jobs."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from ingest.models import Repository, Run, WorkflowFile, WorkflowListing
from ingest.store import bulk
from ingest.store.names import texts_of
from ingest.workflows import JobIndex, RunContext, Workflow, WorkflowError, parse_workflow

FOLDER = ".github/workflows/"
# Joins a branch and a day into a ref that stands for the branch's tip on that day. No real ref can contain it.
ON_DAY = "@{"
_CALL = re.compile(r"([\w.-]+/[\w.-]+)/(\.github/workflows/[^@]+)@(.+)")
_MAY_CALL = re.compile(rb"[.$]/\.github/workflows/|\0")  # UTF-16 has zero bytes

# For each file: how it is called, with its path and content.
_Files = tuple[tuple[str, str, bytes], ...]


@dataclass(frozen=True)
class FileRef:
    """A workflow file at a commit. `source` is empty for the repository's own."""

    source: str
    ref: str
    path: str


class StoredFiles:
    """A repository's workflow files by their blob hashes, each loaded when first asked for."""

    def __init__(self, repository: Repository) -> None:
        self._rows = WorkflowFile.objects.filter(repository=repository)
        self._contents: dict[str, bytes | None] = {}

    def content(self, sha: str | None) -> bytes | None:
        if sha is None:
            return None
        if sha not in self._contents:
            self._contents[sha] = next(map(bytes, self._rows.filter(sha=sha).values_list("content", flat=True)), None)
        return self._contents[sha]

    def contents(self, listing: Mapping[str, str]) -> dict[str, bytes]:
        """Those files of a listing that are stored, by path."""
        for batch in bulk.batches(set(listing.values()) - self._contents.keys()):
            rows = self._rows.filter(sha__in=batch).values_list("sha", "content")
            self._contents |= dict.fromkeys(batch) | {sha: bytes(content) for sha, content in rows}
        return {path: content for path, sha in listing.items() if (content := self._contents[sha]) is not None}

    def workflow(self, sha: str | None, path: str) -> Workflow | None:
        content = self.content(sha)
        return None if content is None else _parse(content, path)

    def lacking(self, shas: Iterable[str]) -> set[str]:
        wanted = set(shas)
        held = (self._rows.filter(sha__in=batch).values_list("sha", flat=True) for batch in bulk.batches(wanted))
        return wanted.difference(*held)

    def called_from(self, paths: Iterable[str], listing: Mapping[str, str]) -> list[str]:
        """The files of a listing that these call, at any depth, as far as the callers are stored."""
        found: list[str] = []
        waiting = list(paths)
        while waiting:
            path = waiting.pop()
            # Most files call nothing, and parsing is slow.
            content = self.content(listing.get(path)) or b""
            workflow = _parse(content, path) if _MAY_CALL.search(content) else None
            for called in workflow.local_calls if workflow else ():
                if called in listing and called not in found:
                    found.append(called)
                    waiting.append(called)
        return found


class Definitions:
    """Loads the listings of some runs at once; reads each file when first asked."""

    def __init__(self, repository: Repository, runs: Iterable[Run]) -> None:
        self._repository, self._files = repository, StoredFiles(repository)
        runs = list(runs)
        self._calls = {id_: json.loads(text or "{}") for id_, text in texts_of(run.called_id for run in runs).items()}
        self._paths = texts_of(run.workflow_id for run in runs)
        files = {file for run in runs for file in self._named_by(run)}
        # The index leads to a ref only by way of its source.
        stored = WorkflowListing.objects.filter(repository=repository, source__in={file.source for file in files})
        rows = [
            row
            for batch in bulk.batches({file.ref for file in files}, 500)
            for row in stored.filter(ref__in=batch).values_list("source", "ref", "files_id")
        ]
        parsed = {id_: json.loads(text or "{}") for id_, text in texts_of(row[2] for row in rows).items()}
        self._listings: dict[tuple[str, str], dict[str, str]] = {
            (source, ref): parsed[id_] for source, ref, id_ in rows
        }
        self._indexes: dict[tuple[int, int], JobIndex | None] = {}

    def load_own_files(self, runs: Iterable[Run]) -> None:
        """At once, where each would else take a query."""
        self._files.contents({sha: sha for run in runs if (sha := self.version_of(run))})

    def files_of(self, run: Run) -> set[FileRef]:
        """The run's own workflow file, and those that any of its attempts called, as far as is known yet."""
        return self._named_by(run) | {file for _, file in self._called_locally(run)}

    def is_listed(self, file: FileRef) -> bool:
        return (file.source, file.ref) in self._listings

    def sha_of(self, file: FileRef) -> str | None:
        return self._listings.get((file.source, file.ref), {}).get(file.path)

    def version_of(self, run: Run) -> str | None:
        """The hash of the run's own workflow file."""
        own = self._own(run)
        return self.sha_of(own) if own else None

    def index(self, run: Run, attempt: int) -> JobIndex | None:
        """None where the run's workflow file is missing or invalid."""
        if (run.github_id, attempt) not in self._indexes:
            self._indexes[run.github_id, attempt] = self._build_index(run, attempt)
        return self._indexes[run.github_id, attempt]

    def _named_by(self, run: Run) -> set[FileRef]:
        called = {file for attempt in self._calls[run.called_id] for _, file in self._called(run, attempt)}
        own = self._own(run)
        return called | {own} if own else called

    def _called_locally(self, run: Run) -> list[tuple[str, FileRef]]:
        """As the files themselves say: not every run lists what it called."""
        if (own := self._own(run)) is None:
            return []
        paths = self._files.called_from([own.path], self._listings.get((own.source, own.ref), {}))
        return [(f"./{path}", FileRef("", own.ref, path)) for path in paths]

    def _own(self, run: Run) -> FileRef | None:
        path = self._paths[run.workflow_id]
        return FileRef("", run.workflow_ref, path) if run.workflow_ref and path.startswith(FOLDER) else None

    def _called(self, run: Run, attempt: str) -> Iterator[tuple[str, FileRef]]:
        """Each file with the text by which a workflow would call it."""
        for uses, sha in self._calls[run.called_id].get(attempt, {}).items():
            if match := _CALL.fullmatch(uses):
                source, path, ref = match.groups()
                # GitHub reports a `./` call as the repository's own name, at the hash that ran.
                if source.lower() == self._repository.full_name.lower() and ref == sha and run.workflow_ref:
                    yield f"./{path}", FileRef("", run.workflow_ref, path)
                else:
                    yield uses.lower(), FileRef(source, sha, path)

    def _build_index(self, run: Run, attempt: int) -> JobIndex | None:
        own, calls = self._own(run), self._calls[run.called_id]
        if own is None:
            return None
        # A poll sees only the newest attempt, so the nearest known one stands in for the others.
        nearest = min(calls, key=lambda known: abs(int(known) - attempt), default="")
        wanted = dict([(own.path, own), *self._called_locally(run), *self._called(run, nearest)])
        files = tuple(
            (uses, file.path, content)
            for uses, file in wanted.items()
            if (content := self._files.content(self.sha_of(file))) is not None
        )
        on_default = not run.fork and run.branch == self._repository.default_branch and "pull" not in run.event
        context = RunContext(run.event, self._repository.full_name, run.branch if on_default else None)
        return _index(own.path, files, context)


@lru_cache(maxsize=256)
def _parse(content: bytes, path: str) -> Workflow | None:
    try:
        return parse_workflow(content, path)
    except WorkflowError:
        return None


@lru_cache(maxsize=512)
def _index(path: str, files: _Files, context: RunContext) -> JobIndex | None:
    workflows = {uses: _parse(content, file_path) for uses, file_path, content in files}
    workflow = workflows.get(path)

    def load_called(uses: str) -> Workflow | None:
        if uses.startswith("./"):
            return workflows.get(uses)
        if found := workflows.get(uses.lower()):
            return found
        # A nested `./` call in another repository is reported at a hash, not at the ref that led to it.
        file = uses.lower().partition("@")[0]
        alike = [each for key, each in workflows.items() if key.partition("@")[0] == file]
        return alike[0] if len(alike) == 1 else None

    return JobIndex(workflow, load_called, context) if workflow else None
