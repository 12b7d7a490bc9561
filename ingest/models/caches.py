"""What GitHub's cache storage held when it was last read. Times are seconds since 1970."""

from django.db import models

from ingest.models.repository import Repository


class CacheListing(models.Model):
    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    due_at = models.BigIntegerField(default=0)
    read_at = models.BigIntegerField(null=True)  # none if GitHub refused
    etag = models.TextField(default="")
    count = models.BigIntegerField(default=0)
    used_bytes = models.BigIntegerField(default=0)
    limit_gb = models.FloatField(null=True)
    # The last used first, and perhaps fewer than `count`. Each is [key, ref, bytes, when it was created].
    entries = models.JSONField(default=list)
