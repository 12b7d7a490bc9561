"""Runs and jobs as GitHub reported them.

Times are whole seconds since 1970, or null where GitHub gave none that makes sense. Columns ending in `_id` with no
foreign key refer to `Name`: millions of rows are written, and names are never deleted before their repository.
"""

from django.db import models

from ingest.models.repository import Repository
from ingest.models.steps import real_start


class Name(models.Model):
    """A text stored once. A job's name has its workflow's as `parent`, and a step's its job's, to identify them."""

    id = models.AutoField(primary_key=True)
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    # Of parent and text, since a text can be too long for an index.
    digest = models.BigIntegerField()
    parent = models.IntegerField(default=0)
    text = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "digest"], name="name_identity")]
        # For the search, which finds the few jobs and steps among the names of a million short-lived runners.
        indexes = [models.Index(fields=["parent"], condition=models.Q(parent__gt=0), name="name_nested")]


class Run(models.Model):
    """A run in its newest known attempt."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    github_id = models.BigIntegerField()
    workflow_id = models.IntegerField()  # the file's path
    title = models.TextField()
    number = models.BigIntegerField(null=True)
    event = models.TextField()
    branch = models.TextField()
    # The fork that `branch` lives in; empty for the repository's own.
    fork = models.TextField()
    commit = models.TextField()
    # The first line of its message, and its time. Release 1 stored neither.
    commit_title = models.TextField(default="")
    committed_at = models.BigIntegerField(null=True)
    actor = models.TextField()
    attempt = models.IntegerField()
    status = models.TextField()
    conclusion = models.TextField()
    created_at = models.BigIntegerField()
    updated_at = models.BigIntegerField()
    # JSON by attempt: when it began, and the commit of each reusable workflow that it called.
    attempt_starts = models.JSONField(default=dict)
    called_id = models.IntegerField(default=0)
    # The ref at which its workflow files are read; empty until known.
    workflow_ref = models.TextField()
    # Of a pull request with its base, which is what ran; empty where GitHub does not tell.
    merge_commit = models.TextField(default="")
    pull_request = models.IntegerField(null=True)  # its number, where the run itself tells; see ingest.store.pulls
    suite_node_id = models.TextField(null=True)  # GraphQL's id of its check suite

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "github_id"], name="run_identity")]
        indexes = [
            models.Index(fields=["repository", "created_at"], name="run_by_age"),
            models.Index(fields=["repository", "commit"], name="run_by_commit"),
            models.Index(fields=["repository", "branch", "created_at"], name="run_by_branch"),
            models.Index(fields=["repository", "workflow_ref"], name="run_by_workflow_ref"),
            models.Index(fields=["repository"], condition=~models.Q(status="completed"), name="run_unfinished"),
            models.Index(
                fields=["repository", "pull_request"],
                condition=models.Q(pull_request__isnull=False),
                name="run_by_pull_request",
            ),
        ]


class LogState(models.TextChoices):
    UNREAD = ""
    READ = "read"
    MISSING = "missing"
    EXPIRED = "expired"


class Job(models.Model):
    """One job record of one attempt, whether or not it ran."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    github_id = models.BigIntegerField()
    # GitHub's id, with no foreign key: a webhook can bring a job before its run.
    run_id = models.BigIntegerField()
    attempt = models.IntegerField()
    name_id = models.IntegerField()
    status = models.TextField()
    conclusion = models.TextField()
    created_at = models.BigIntegerField(null=True)
    started_at = models.BigIntegerField(null=True)  # as GitHub gave it; figures use `start`
    completed_at = models.BigIntegerField(null=True)
    day = models.IntegerField()  # since 1970-01-01, in UTC
    labels_id = models.IntegerField()  # a JSON list
    group_id = models.IntegerField()
    runner_id = models.IntegerField()
    steps = models.BinaryField()  # see ingest.models.steps
    # "Re-run failed jobs" lists the jobs that it did not run again, under new ids.
    is_copy = models.BooleanField(default=False)
    annotations = models.JSONField(null=True)  # null until read
    log_state = models.TextField(choices=LogState.choices, default=LogState.UNREAD)
    log = models.JSONField(null=True)  # see ingest.logs.LogFindings
    log_rules = models.TextField(default="")  # the fingerprint of the user's rules that it was read with
    # GraphQL's id, kept only where annotations are wanted. Nullable, so that adding it rewrote no table.
    node_id = models.TextField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "github_id"], name="job_identity")]
        indexes = [
            models.Index(fields=["repository", "run_id"], name="job_by_run"),
            models.Index(fields=["repository", "day"], name="job_by_day"),
            models.Index(fields=["repository", "name_id"], name="job_by_name"),
            models.Index(fields=["repository"], condition=~models.Q(status="completed"), name="job_unfinished"),
            models.Index(fields=["repository", "log_state"], condition=models.Q(log_state__gt=""), name="job_by_log"),
        ]

    @property
    def start(self) -> int | None:
        return real_start(self.started_at, self.steps)

    @property
    def is_execution(self) -> bool:
        """Whether it has finished and really ran."""
        ran = bool(self.runner_id or self.steps) and self.conclusion != "skipped"
        return self.status == "completed" and ran and not self.is_copy
