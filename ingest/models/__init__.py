"""The stored facts, and the work still to do."""

from ingest.models.apps import GitHubApp, Installation
from ingest.models.caches import CacheListing
from ingest.models.facts import Job, LogState, Name, Run
from ingest.models.files import CodeOwnersFile, RuleFile, WorkflowFile, WorkflowListing
from ingest.models.pulls import PullRequest
from ingest.models.repository import DayMark, JobHints, Repository
from ingest.models.work import Budget, Kind, ListPage, LogSample, Owner, Replan, Stage, SyncState, Task, TaskState

__all__ = [
    "Budget",
    "CacheListing",
    "CodeOwnersFile",
    "DayMark",
    "GitHubApp",
    "Installation",
    "Job",
    "JobHints",
    "Kind",
    "ListPage",
    "LogSample",
    "LogState",
    "Name",
    "Owner",
    "PullRequest",
    "Replan",
    "Repository",
    "RuleFile",
    "Run",
    "Stage",
    "SyncState",
    "Task",
    "TaskState",
    "WorkflowFile",
    "WorkflowListing",
]
