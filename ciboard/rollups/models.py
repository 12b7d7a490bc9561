"""The rollups' tables."""

from django.db import models

from ingest.models import Repository
from ingest.models.claimable import Retryable


class _Heads(models.Manager["Rollup"]):
    def get_queryset(self) -> models.QuerySet["Rollup"]:
        return super().get_queryset().filter(part=0)


class Rollup(models.Model):
    """All that the metrics need of one repository's day, as packed columns. It can always be built again.

    Part 0 is the day's head. It holds a small day's whole block, or lists the other parts: see `blocks.storing`.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    day = models.IntegerField()  # since 1970-01-01, in UTC
    layout = models.IntegerField(default=0)  # the LAYOUT that it was built with
    # New with each build, so that a process can keep a block in memory until it changes.
    stamp = models.BigIntegerField(default=0)
    # SQLite reads the columns above without walking through this one.
    block = models.BinaryField(default=b"")
    columns = models.TextField(default="")  # see ciboard.rollups.blocks.packing
    part = models.BigIntegerField(default=0)
    pieces = models.IntegerField(default=0)  # that the day was cut into; 0 if its head holds it all
    replaced_at = models.FloatField(null=True)  # when a build left this part unused

    objects = models.Manager()
    heads = _Heads()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "part", "day"], name="rollup_identity")]
        indexes = [
            models.Index(fields=["replaced_at"], condition=models.Q(replaced_at__isnull=False), name="rollup_replaced")
        ]


class SeriesList(Retryable):
    """A repository's series. It is worked out from the blocks, but exported, since it remembers their lasting keys."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    # It is stale while `version`, which counts rebuilt days, is ahead of `built_version`.
    version = models.BigIntegerField(default=0)
    built_version = models.BigIntegerField(default=0)
    stamp = models.BigIntegerField(default=0)  # new whenever the two below change
    series = models.JSONField(default=list)  # see ciboard.rollups.series.catalog
    steps = models.JSONField(default=list)  # pairs of a step's id and the one that stands for it

    def __str__(self) -> str:
        return f"Working out the series of {self.repository}"
