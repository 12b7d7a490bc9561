"""The stored facts, and the work still to do."""

from ingest.models.facts import Job, LogState, Name, Run
from ingest.models.files import RuleFile, WorkflowFile, WorkflowListing
from ingest.models.repository import DayMark, JobHints, Repository

__all__ = [
    "DayMark",
    "Job",
    "JobHints",
    "LogState",
    "Name",
    "Repository",
    "RuleFile",
    "Run",
    "WorkflowFile",
    "WorkflowListing",
]
