"""Which tables an archive holds, and how their values are written as JSON."""

import base64
from collections import Counter
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

from django.apps import apps
from django.db import models

from ciboard.access.models import User
from ciboard.text.formats import plural

Model = type[models.Model]

# Each after those that it refers to.
ARCHIVED = (
    "ingest.Repository",
    "ingest.RuleFile",
    "ingest.Name",
    "ingest.Run",
    "ingest.Job",
    "ingest.PullRequest",
    "ingest.JobHints",
    "ingest.WorkflowListing",
    "ingest.WorkflowFile",
    "ingest.CodeOwnersFile",
    "ingest.DayMark",
    "metrics.SeriesList",
    "ingest.Owner",
    "ingest.SyncState",
    "ingest.Task",
    "ingest.ListPage",
    "ingest.LogSample",
    "ingest.GitHubApp",
    "access.User",
    "access.User_repositories",
    "access.ApiToken",
    "access.ApiToken_repositories",
    "access.Link",
    "access.PublishedMoney",
    "access.GitHubSignIn",
    "access.GitHubAccount",
    "digest.Subscription",
    "digest.Subscription_repositories",
    "digest.Mail",
    "alerts.Alert",
    "alerts.Channel",
    "findings.FindingState",
    "findings.Note",
    "findings.Respite",
    "findings.Review",  # Its day tells which fixes are credited already.
    "bot.Switches",
    "bot.Action",
)
DISPOSABLE = (
    "metrics.Rollup",
    "ingest.Budget",
    "ingest.Installation",
    "ingest.Replan",
    "ingest.CacheListing",  # The next sweep reads it again.
    "access.Attempt",
    "access.Submission",
    "access.RefusedReset",
    # A refresh token works once, so a copy would be spent by the time it was restored.
    "access.GitHubGrant",
    "access.GitHubGrant_repositories",
    "findings.Prepared",
    "alerts.Check",
    "alerts.Webhook",
    "bot.Watch",
    "bot.Sender",
    "sessions.Session",
    # Django's own, which `migrate` fills and ciboard does not use.
    "auth.Group",
    "auth.Group_permissions",
    "auth.Permission",
    "contenttypes.ContentType",
    # allauth's, which stay empty.
    "account.EmailAddress",
    "account.EmailConfirmation",
    "socialaccount.SocialAccount",
    "socialaccount.SocialApp",
    "socialaccount.SocialToken",
)


def archived() -> dict[str, Model]:
    """By the table's name."""
    return {model._meta.db_table: model for model in map(apps.get_model, ARCHIVED)}


def columns(model: Model) -> dict[str, "models.Field[Any, Any]"]:
    return {field.attname: field for field in model._meta.concrete_fields}


def guests() -> Counter[str]:
    """To be added to the numbers of rows, since guests share the members' table."""
    return +Counter(guests=User.objects.guests().count())


def summary(rows: Counter[str]) -> str:
    """What a person would count, from the number of rows in each table and `guests`."""
    counts = {
        "repository": rows["ingest_repository"],
        "run": rows["ingest_run"],
        "job": rows["ingest_job"],
        "member": rows["access_user"] - rows["guests"],
        "guest": rows["guests"],
        "token": rows["access_apitoken"],
    }
    return ", ".join(plural(count, noun) for noun, count in counts.items() if count or noun != "guest")


def encoder(field: "models.Field[Any, Any]") -> Callable[[Any], str] | None:
    """None where the value is JSON as it stands."""
    if isinstance(field, models.BinaryField):
        return lambda value: base64.b64encode(value).decode()
    if isinstance(field, models.DateField):
        return lambda value: value.isoformat()
    return None


def decoder(field: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    """Raises TypeError or ValueError for a value of the wrong kind, which SQLite would store without a word."""
    if isinstance(field, models.JSONField):
        return lambda value: value
    if isinstance(field, models.BinaryField):
        return lambda value: base64.b64decode(value, validate=True)
    if isinstance(field, models.DateTimeField):
        return datetime.fromisoformat
    if isinstance(field, models.DateField):
        return date.fromisoformat
    if isinstance(field, models.BooleanField):
        return _only(bool)
    if isinstance(field, models.FloatField):
        return _only(float, int)
    return _only(int) if isinstance(field, models.IntegerField | models.ForeignKey) else _only(str)


def _only(*kinds: type) -> Callable[[Any], Any]:
    def checked(value: Any) -> Any:
        if type(value) not in kinds:
            raise TypeError
        return value

    return checked
