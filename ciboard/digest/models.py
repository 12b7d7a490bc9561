"""Who gets the digest or the monthly report, and each mail to them."""

import secrets
from datetime import datetime

from django.db import models
from django.db.models import QuerySet
from django.utils import timezone

from ciboard.access.models import User
from ciboard.access.visibility import visible_repositories
from ingest.base.clock import to_datetime
from ingest.models import Repository
from ingest.models.claimable import Retryable

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _new_secret() -> str:
    return secrets.token_hex(20)


class Subscription(models.Model):
    """A member's, or that of an address which the operator gave. An ended one stays, as do its mails."""

    member = models.OneToOneField(User, models.CASCADE, null=True, related_name="+")
    address = models.EmailField(default="")  # in lower case; empty for a member
    is_active = models.BooleanField(default=False)
    gets_weekly = models.BooleanField(default=True)
    gets_monthly = models.BooleanField(default=False)
    # A flag of its own, so that deleting the last chosen repository does not bring in the rest.
    follows_all = models.BooleanField(default=False)
    repositories = models.ManyToManyField(Repository, blank=True, related_name="+")
    weekday = models.SmallIntegerField(default=0)  # from Monday
    hour = models.SmallIntegerField(default=8)
    time_zone = models.CharField(max_length=64, default="UTC")
    # When it began or was last moved. No earlier hour counts as missed.
    scheduled_at = models.DateTimeField(default=timezone.now)
    # In every mail's link to unsubscribe, and good for nothing else.
    secret = models.CharField(max_length=40, unique=True, default=_new_secret)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["address"], condition=~models.Q(address=""), name="subscription_address")
        ]

    @property
    def recipient(self) -> str:
        return self.member.address if self.member else self.address

    @property
    def schedule(self) -> str:
        monthly = f"the 2nd of each month at {self.hour:02}:00 {self.time_zone} (the monthly report)"
        return " and ".join([self.weekly_schedule] * self.gets_weekly + [monthly] * self.gets_monthly)

    @property
    def weekly_schedule(self) -> str:
        return f"{WEEKDAYS[self.weekday]}s at {self.hour:02}:00 {self.time_zone}"

    @property
    def reach(self) -> str:
        monthly = not self.gets_weekly
        if self._takes_all(monthly) and not (self.member and self.member.is_limited):
            return "all repositories"
        return ", ".join(repository.full_name for repository in self.covered(monthly=monthly)) or "no repository"

    def covered(self, *, monthly: bool = False) -> QuerySet[Repository]:
        """Those that a mail sent now would cover."""
        allowed = visible_repositories(self.member) if self.member else Repository.objects.all()
        return allowed if self._takes_all(monthly) else allowed.filter(pk__in=self.repositories.values("pk"))

    def _takes_all(self, monthly: bool) -> bool:
        """A member's monthly report is the same as their page of it."""
        return self.follows_all or (monthly and self.member is not None)


class Mail(Retryable):
    class State(models.TextChoices):
        WAITING = "waiting"
        REFUSED = "refused"  # and to be tried again
        SENT = "sent"
        FILED = "filed", "written to a file"
        DROPPED = "dropped", "not sent"

    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="mails")
    is_monthly = models.BooleanField(default=False)
    week = models.DateField()  # its Monday, in the subscriber's time zone; for a report, the first day of its month
    due_at = models.DateTimeField()
    message_id = models.TextField()
    state = models.CharField(max_length=16, choices=State, default=State.WAITING, db_index=True)
    sent_at = models.DateTimeField(null=True)
    # As last handed to the mail server. The two bodies are emptied after some months.
    subject = models.TextField(default="")
    html = models.TextField(default="")
    text = models.TextField(default="")
    repository_ids = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subscription", "is_monthly", "week"], name="one_mail_a_period")]

    def __str__(self) -> str:
        return f"Sending {'report' if self.is_monthly else 'digest'} {self.pk}"

    @property
    def next_try_at(self) -> datetime:
        return to_datetime(int(self.retry_at))
