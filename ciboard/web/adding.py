"""Adding repositories in the browser, and dismissing those that turned out not to exist."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from ciboard.access.guards import admin_required
from ingest import github, sync
from ingest.models import Owner, Repository, Task
from ingest.sync.adding import parse_name
from ingest.sync.status import is_listing_owner


class AddForm(forms.Form):
    name = forms.CharField(
        max_length=1000,
        error_messages={"required": "Give OWNER/REPO, its URL, or OWNER/*."},
        widget=forms.TextInput(
            {"placeholder": "OWNER/REPO, its URL, or OWNER/*", "aria-label": "Repository to add", "spellcheck": "false"}
        ),
    )

    def add(self) -> str | None:
        """The name that was added. If there is none, the form's errors say why."""
        if not self.is_valid():
            return None
        try:
            name = parse_name(self.cleaned_data["name"])
            if missing := missing_token():
                raise sync.SyncError(missing)
            sync.add(name)
        except sync.SyncError as error:
            self.add_error("name", str(error))
            return None
        return name


def missing_token() -> str | None:
    """With a broker the workers fetch, so the web server needs no token of its own."""
    return None if settings.REDIS_URL else github.missing_credentials()


def owner_notices() -> list[dict[str, Any]]:
    """Owners whose repositories are being listed for the first time, or cannot be."""
    return [
        {"name": owner.name, "error": owner.error, "id": owner.pk}
        for owner in Owner.objects.filter(host=github.host()).order_by("name")
        if owner.error or (not owner.seen and is_listing_owner(owner.name))
    ]


def unconfirmed() -> QuerySet[Repository]:
    """Names that GitHub has never answered for and that have no history, so that dismissing one loses nothing."""
    return Repository.objects.filter(github_id=None, run=None, job=None)


@admin_required
@require_POST
def dismiss_repository(request: HttpRequest, repository_id: int) -> HttpResponse:
    for repository in unconfirmed().filter(pk=repository_id):
        repository.delete()
        messages.success(request, f"{repository} is dismissed.")
    return redirect("home")


@admin_required
@require_POST
def dismiss_owner(request: HttpRequest, owner_id: int) -> HttpResponse:
    for owner in Owner.objects.filter(pk=owner_id):
        Task.objects.filter(repository=None, key=owner.name).delete()
        owner.delete()
        messages.success(request, f"{owner.name}/* is no longer followed. Repositories already added stay.")
    return redirect("home")
