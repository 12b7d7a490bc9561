"""The work still to do, and what is remembered to keep it cheap. Times are seconds since 1970."""

from django.db import models

from ingest.base import clock
from ingest.models.claimable import Claimable, Retryable
from ingest.models.repository import Repository


class Kind(models.TextChoices):
    OWNER = "owner"
    REPOSITORY = "repository"
    POLL = "poll"
    WALK = "walk"
    WINDOW = "window"
    AUDIT = "audit"
    PULLS = "pulls"
    JOBS = "jobs"
    PIN = "pin"
    LISTING = "listing"
    BLOB = "blob"
    ANNOTATIONS = "annotations"
    LOG = "log"
    CODE_OWNERS = "code_owners"
    COUNT = "count"
    CACHES = "caches"


class TaskState(models.TextChoices):
    PENDING = "pending"
    # A later look at something that is not finished on GitHub. Nobody waits for it.
    WATCHING = "watching"
    # The rest are gaps: given up on for now, not allowed to this token, or no longer on GitHub.
    FAILED = "failed"
    REFUSED = "refused"
    GONE = "gone"


class Task(models.Model):
    """One thing to ask GitHub. The row goes when the answer is stored."""

    repository = models.ForeignKey(Repository, models.CASCADE, null=True, db_index=False)  # none for an owner's list
    kind = models.TextField(choices=Kind.choices)
    key = models.TextField(default="")
    data = models.JSONField(default=dict)
    rank = models.BigIntegerField(default=0)  # the lowest goes first; see ingest.sync.ranks
    state = models.TextField(choices=TaskState.choices, default=TaskState.PENDING)
    # Reset to 0 once it has passed, so that the ready tasks lie in rank order in one stretch of an index.
    not_before = models.FloatField(default=0)
    tries = models.IntegerField(default=0)
    error = models.TextField(default="")
    # Changes when it is asked for anew, so that an answer already under way does not settle it.
    stamp = models.BigIntegerField(default=0)
    created_at = models.BigIntegerField(default=clock.now)
    # It needs a request of its own: a GraphQL query or a zip did not answer it, or cannot.
    goes_alone = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["repository", "kind", "key"], name="task_identity"),
            models.UniqueConstraint(fields=["key"], condition=models.Q(repository=None), name="owner_task_identity"),
        ]
        indexes = [
            models.Index(fields=["repository", "not_before", "rank"], name="task_by_rank"),
            models.Index(fields=["repository", "state", "kind"], name="task_by_state"),
            models.Index(fields=["not_before"], condition=models.Q(not_before__gt=0), name="task_waiting"),
        ]


class Stage(models.IntegerChoices):
    """How far a sweep of the run lists has come."""

    IDLE = 0
    IDENTIFYING = 1
    POLLING = 2
    FIRST_LOOK = 3
    LAST_LOOK = 4
    AUDITING = 5


# Raised when stored runs come to call for requests that earlier versions did not make.
PLAN_VERSION = 1


class SyncState(models.Model):
    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="sync_state")
    since = models.BigIntegerField()  # runs are wanted from here on
    listed_since = models.BigIntegerField(null=True)  # and have been listed from here on
    # Whether everything since `since` has been read at some time.
    is_backfilled = models.BooleanField(default=False)
    # The same of the newest week's runs and jobs.
    has_read_recent_runs = models.BooleanField(default=False)
    polled_at = models.BigIntegerField(null=True)  # deliveries can stand in for a poll
    listed_at = models.BigIntegerField(default=0)  # the last poll that was really made
    stage = models.IntegerField(choices=Stage.choices, default=Stage.IDLE)
    sweep_began_at = models.BigIntegerField(default=0)
    swept_at = models.BigIntegerField(default=0)  # when the last whole sweep began
    # Why the repository cannot be read. While it is set, nothing else is asked about it.
    error = models.TextField(default="")
    is_gone = models.BooleanField(default=False)
    # Of the rules under which its work was planned; none until anything was.
    planned_rules = models.TextField(null=True)
    plan_version = models.IntegerField(default=0)
    tally = models.JSONField(null=True)  # see ingest.sync.tally
    delivered_at = models.BigIntegerField(default=0)  # a job's last delivery, to the minute
    # By path, for ingest.sync.priority.
    gpu_workflows = models.JSONField(default=list)
    surveyed = models.JSONField(default=dict)
    forgotten_gaps = models.JSONField(default=dict)  # by Kind; see ingest.sync.gaps

    @property
    def is_listed(self) -> bool:
        """Whether all the runs that are wanted have been listed at some time."""
        return self.listed_since is not None and self.listed_since <= self.since


class Replan(Retryable):
    """How far the planning of a repository's stored runs under new rules has come."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    rules = models.TextField(default="")  # their fingerprint
    last_run_id = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Planning the requests for {self.repository}"


class Owner(models.Model):
    """A user or organisation whose repositories are all followed."""

    host = models.CharField(max_length=255)
    name = models.CharField(max_length=255)  # in lower case
    since = models.BigIntegerField()
    # GitHub's ids of those added so far, so that one which the user removes stays removed.
    seen = models.JSONField(default=list)
    asked_at = models.BigIntegerField(default=0)
    error = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["host", "name"], name="owner_identity")]


class ListPage(models.Model):
    """Enough of a page of runs to carry on when GitHub answers that it has not changed."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    key = models.TextField()
    etag = models.TextField()
    total = models.IntegerField()
    created = models.JSONField(default=list)  # each run's time of creation
    # The end of the span that it lists, after which it can be forgotten; none for the unfiltered list.
    ends_at = models.BigIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="list_page_identity")]


class LogSample(models.Model):
    """The passing executions whose logs were chosen to show what a job does in one version of its workflow."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    key = models.TextField()
    job_ids = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="log_sample_identity")]


class Metered(models.Model):
    """What the next fetcher must know about one token's quota."""

    limit = models.IntegerField(null=True)
    remaining = models.IntegerField(null=True)
    resets_at = models.FloatField(default=0)
    paused_until = models.FloatField(default=0)
    throttles = models.IntegerField(default=0)  # in a row
    answered_at = models.FloatField(default=0)
    graphql_closed_until = models.FloatField(default=0)  # its own budget is spent, or the server has none
    # What stops all fetching with it: bad credentials, or no way through to GitHub.
    error = models.TextField(default="")
    retry_at = models.FloatField(default=0)

    class Meta:
        abstract = True


class Budget(Claimable, Metered):
    """One row: who is fetching, and what holds for all requests. An App's quotas are in its Installations."""

    identity = models.TextField(default="")  # a fingerprint of the credentials that the rest is about
    next_request_at = models.FloatField(default=0)
    answer_seconds = models.FloatField(default=0)
    usual_answer_seconds = models.FloatField(default=0)
    timed_answers = models.IntegerField(default=0)
    slowed_until = models.FloatField(default=0)
    error_is_lasting = models.BooleanField(default=False)
    # When to ask again where the App is installed; below 0 if that is urgent, and none without an App.
    relist_at = models.FloatField(null=True)
