"""What the chat has been told, and when each repository was last looked at. Times are seconds since 1970."""

from django.db import models

from ingest.models import Repository
from ingest.models.claimable import Retryable


class Alert(models.Model):
    """One condition, from when it is first seen until a day after its recovery."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    key = models.CharField(max_length=64)  # a hash of the condition's, since names can be too long for an index
    kind = models.TextField()
    name = models.TextField()
    sentence = models.TextField()
    page = models.TextField()
    began_at = models.BigIntegerField()
    # Of the newest evidence for it. Only later evidence shows a recovery.
    last_at = models.BigIntegerField()
    announced_at = models.BigIntegerField(null=True)
    well_since = models.BigIntegerField(null=True)
    recovered_at = models.BigIntegerField(null=True)
    # It came back within a day of recovering.
    is_relapse = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="alert_identity")]


class Check(Retryable):
    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="alert_check")
    checked_at = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return f"Looking for alerts in {self.repository}"


class Channel(Retryable):
    """Where one repository's alerts go, in place of the default."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="alert_channel")
    encrypted_address = models.TextField()

    def __str__(self) -> str:
        return f"Posting the alerts of {self.repository}"


class Webhook(Retryable):
    """One row, for the default channel. Its address is a secret, and is not stored."""

    def __str__(self) -> str:
        return "Posting alerts"
