"""Who may see which repository. Pages, search, the API and the digest all ask here."""

from django.contrib.auth.models import AnonymousUser
from django.db.models import Q, QuerySet

from ciboard.access.models import ApiToken, User
from ingest.models import Repository

Viewer = User | ApiToken | AnonymousUser | None


def visible_repositories(viewer: Viewer) -> QuerySet[Repository]:
    everything = Repository.objects.all()
    if isinstance(viewer, ApiToken):
        if viewer.state != "active":
            return everything.none()
        within = visible_repositories(viewer.owner) if viewer.owner else everything
        return within.filter(pk__in=viewer.repositories.values("pk")) if viewer.is_limited else within
    if not isinstance(viewer, User):
        return everything.filter(is_public=True)
    if viewer.is_admin or not viewer.is_limited:
        return everything
    return everything.filter(Q(is_public=True) | Q(pk__in=viewer.repositories.values("pk")))


def visible_repository(viewer: Viewer, full_name: str) -> Repository | None:
    """None alike for a repository that is hidden and for one that does not exist."""
    repository = Repository.objects.named(full_name)
    return repository if repository and visible_repositories(viewer).filter(pk=repository.pk).exists() else None
