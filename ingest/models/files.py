"""Workflow files and CODEOWNERS as GitHub served them, and the user's rules file."""

from django.db import models

from ingest.models.repository import Repository


class WorkflowListing(models.Model):
    """The contents of `.github/workflows` at one ref."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    # The `owner/repo` that a reusable workflow lives in; empty for the repository itself.
    source = models.TextField()
    ref = models.TextField()
    # A `Name` holding {path: blob hash} as JSON, which most commits share. Empty where GitHub gave no listing.
    files_id = models.IntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "source", "ref"], name="listing_identity")]


class WorkflowFile(models.Model):
    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    sha = models.TextField()
    path = models.TextField()  # where it was first seen
    content = models.BinaryField()
    # Why it cannot be used, if it cannot.
    error = models.TextField(default="")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "sha"], name="workflow_file_identity")]


class CodeOwnersFile(models.Model):
    """The default branch's, as last read."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True)
    path = models.TextField()  # empty where the repository has none
    content = models.BinaryField()


class RuleFile(models.Model):
    """The rules in force, in one row, so that every machine follows the same ones."""

    content = models.BinaryField()
