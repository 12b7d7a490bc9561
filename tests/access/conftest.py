import pytest
from django.contrib.auth.hashers import make_password
from django.utils import timezone

from ciboard.access.models import User
from ingest.models import Repository


def _member(email, **fields):
    return User.objects.create(
        email=email, password=make_password("a long phrase"), last_login=timezone.now(), **fields
    )


@pytest.fixture
def admin(db):
    return _member("admin@example.com", is_admin=True)


@pytest.fixture
def viewer(repository):
    """Sees `repository`, and not `hidden`."""
    user = _member("viewer@example.com", is_limited=True)
    user.repositories.add(repository)
    return user


@pytest.fixture
def hidden(db):
    return Repository.objects.create(host="github.com", github_id=2, full_name="acme/hidden", former_names=["acme/old"])


@pytest.fixture
def public(db):
    return Repository.objects.create(host="github.com", github_id=3, full_name="acme/public", is_public=True)
