"""What is remembered of findings. It is neither fact nor rollup: it is exported, and outlasts every rebuild."""

from django.conf import settings
from django.db import models
from django.utils import timezone

from ciboard.findings.ids import Topic
from ingest.base import clock
from ingest.models import Repository
from ingest.models.claimable import Retryable


class FindingState(models.Model):
    """One that Fix first has listed. What ciboard said of it is kept, since it is no longer listed once fixed."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    key = models.CharField(max_length=64)  # the finding's lasting id
    about = models.JSONField(default=dict)  # the fields of its Topic
    policy = models.JSONField(null=True)  # the fields of the Policy that it advises
    title = models.TextField(default="")
    action = models.TextField(default="")
    began_at = models.DateTimeField(null=True)  # where the finding knows
    first_seen_at = models.DateTimeField(default=timezone.now)
    last_listed_on = models.DateField(null=True)

    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    issue_url = models.TextField(default="")
    snoozed_until = models.DateField(null=True)  # the day on which it is back
    is_expected = models.BooleanField(default=False)
    # The `red_id` of each job that was red when it was set aside. A sibling that breaks later is still news.
    red_jobs = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="finding_state_identity")]

    @property
    def topic(self) -> Topic:
        return Topic(**self.about)

    @property
    def is_in_hand(self) -> bool:
        return bool(self.owner_id or self.issue_url) or self.is_expected or self.is_snoozed

    @property
    def is_snoozed(self) -> bool:
        return self.snoozed_until is not None and self.snoozed_until > clock.today()


class Note(models.Model):
    """What a member wrote, or did. Notes are only ever added, so two members cannot undo each other's."""

    finding = models.ForeignKey(FindingState, models.CASCADE, related_name="notes")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    made_at = models.DateTimeField(default=timezone.now)
    text = models.TextField()
    is_decision = models.BooleanField(default=False)  # ciboard's words for a change, such as "took it"

    class Meta:
        ordering = ["id"]


class Respite(models.Model):
    """One fix of a finding: the time from when it stopped until it was back, if it ever was.

    Hours and money are what each piece of `work` saved. Users see it as `ciboard.findings.fixed.returns.Fixed`.
    """

    finding = models.ForeignKey(FindingState, models.CASCADE, related_name="respites")
    stopped_at = models.DateTimeField()
    earliest_at = models.DateTimeField()
    latest_at = models.DateTimeField()
    commit = models.TextField(default="")
    back_at = models.DateTimeField(null=True)
    gpu_hours = models.FloatField()
    gpu_hours_margin = models.FloatField()
    forecast_gpu_hours = models.FloatField(null=True)
    cost = models.FloatField(null=True)
    work = models.JSONField(default=list)  # pairs of a day's number and its pieces of work, as far as they count

    class Meta:
        ordering = ["stopped_at"]


class Review(Retryable):
    """How far a repository's findings have been followed."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="findings_review")
    version = models.BigIntegerField(default=-1)  # the `built_version` of its series that was reviewed
    day = models.DateField(null=True)

    def __str__(self) -> str:
        return f"Following the findings of {self.repository}"


class Prepared(Retryable):
    """Findings that a task worked out ahead. Each basis is a hash of what they rest on, or empty if none are kept."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="prepared_findings")
    version = models.BigIntegerField(default=-1)  # the `version` of its series then
    made_at = models.BigIntegerField(default=0)
    news_basis = models.TextField(default="")
    ranking_basis = models.TextField(default="")
    news = models.TextField(default="")
    # See ciboard.findings.fix_first.packing.
    ranking = models.TextField(default="")
    rows = models.BinaryField(default=b"")
    hours = models.BinaryField(default=b"")

    def __str__(self) -> str:
        return f"Preparing the findings of {self.repository}"
