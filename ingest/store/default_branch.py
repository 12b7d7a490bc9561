"""The workflow files that the default branch has now, and which jobs they can still produce."""

import hashlib
import json
from collections.abc import Mapping

from django.db.models import Exists, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from ingest.models import Name, Repository, Run, WorkflowListing
from ingest.store.definitions import FOLDER, StoredFiles
from ingest.workflows import JobNames, MatrixValues, Produces, Workflow
from ingest.workflows.patches import Files

__all__ = ["TIP", "TIP_EVENTS", "CurrentWorkflows", "MatrixValues", "Produces", "current_workflows", "runs_on_tip"]

# In place of a ref, for the listing that follows the default branch. No real ref can be spelt so.
TIP = "@{tip}"
# A run of these on the default branch has that branch's newest commit.
TIP_EVENTS = ("push", "schedule", "workflow_dispatch")


class CurrentWorkflows:
    """Reads each file when first asked, so keep one for as long as its `version` holds."""

    def __init__(self, repository: Repository, listing: Mapping[str, str]) -> None:
        self.listing = listing
        """Each path's blob hash. Empty where the files are not known."""
        self._repository, self._files = repository, StoredFiles(repository)
        lacking = sorted(self._files.lacking(listing.values()))
        self.version = hashlib.sha256(json.dumps([listing, lacking], sort_keys=True).encode()).hexdigest()[:16]
        """Changes when a file is changed, added or removed, and when its content arrives."""
        self._names: dict[str, JobNames | Produces] = {}
        self.files = Files(
            lambda: self._files.contents(listing), repository.full_name, repository.default_branch, self._is_gone
        )
        """For making patches."""

    def produces(self, workflow_path: str, job_name: str) -> Produces:
        """The name is the one that GitHub shows, before any rule renames it."""
        names = self._names_of(workflow_path)
        return names if isinstance(names, Produces) else names.produces(job_name)

    def names(self, workflow_path: str) -> dict[str, MatrixValues]:
        """Those that the files spell out."""
        names = self._names_of(workflow_path)
        return {} if isinstance(names, Produces) else names.spelt_out()

    def workflow(self, path: str) -> Workflow | None:
        """None where it is gone, not fetched or invalid."""
        return self._files.workflow(self.listing.get(path), path)

    def _names_of(self, path: str) -> JobNames | Produces:
        if path not in self._names:
            self._names[path] = self._read(path)
        return self._names[path]

    def _read(self, path: str) -> JobNames | Produces:
        repository = self._repository
        if workflow := self.workflow(path):
            return JobNames(workflow, self.called, repository.full_name, repository.default_branch)
        return Produces.NO if self._is_gone(path) else Produces.UNKNOWN

    def _is_gone(self, path: str) -> bool:
        if not self.listing or path in self.listing or not path.startswith(FOLDER):
            return False
        # A workflow that an organisation requires has such a path too, but its file was never in this repository.
        listings = Name.objects.filter(id__in=_own_listings(self._repository).values("files_id"))
        return listings.filter(text__contains=json.dumps(path)).exists()

    def called(self, uses: str) -> Workflow | None:
        """Another repository's file may have changed since a run last called it, so it is not read."""
        path = self.files.called_path(uses)
        return self.workflow(path) if path else None


def current_workflows(repository: Repository) -> CurrentWorkflows:
    """As GitHub last listed them. Where it was never asked, those of the branch's newest commit that is stored."""
    listings = _own_listings(repository)
    of_run = listings.filter(ref=OuterRef("workflow_ref"), files_id__gt=0).values("files_id")
    newest = runs_on_tip(repository).filter(Exists(of_run)).annotate(files_id=Subquery(of_run)).values("files_id")
    files_id = Coalesce(Subquery(listings.filter(ref=TIP).values("files_id")), Subquery(newest[:1]))
    text = Name.objects.filter(id=files_id).values_list("text", flat=True).first()
    return CurrentWorkflows(repository, json.loads(text or "{}"))


def runs_on_tip(repository: Repository) -> QuerySet[Run]:
    """Those of the default branch's own commits, newest first."""
    runs = Run.objects.filter(repository=repository, branch=repository.default_branch, fork="", event__in=TIP_EVENTS)
    return runs.order_by("-created_at")


def _own_listings(repository: Repository) -> QuerySet[WorkflowListing]:
    return WorkflowListing.objects.filter(repository=repository, source="")
