"""Making, checking and revoking API tokens."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import DatabaseError, transaction
from django.db.models import Q
from django.utils import timezone

from ciboard.access.digests import digest
from ciboard.access.models import ApiToken, GitHubGrant, User
from ingest.models import Repository
from ingest.work.storage import impatient_transaction

LONGEST_NAME = 100
LONGEST_LIFE_DAYS = 3650
_MOST_OF_A_GUEST = 5


def create_token(
    name: str,
    *,
    owner: User | None = None,
    repositories: Iterable[Repository] = (),
    expires_at: datetime | None = None,
    can_write: bool = False,
) -> tuple[ApiToken, str]:
    """The token and its secret, which is not stored. Raises ValueError with a message for the person who asked."""
    chosen = list(repositories)
    name = name.strip()
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise ValueError(f"Give the token a name of 1 to {LONGEST_NAME} printable characters.")
    if can_write and chosen:
        raise ValueError("A write token adds repositories, so it cannot be limited to some. Make two tokens.")
    if owner and owner.is_guest:
        # Anyone on GitHub can be a guest, and could otherwise fill the table with revoked ones.
        owner.tokens.filter(Q(revoked_at__isnull=False) | Q(expires_at__lte=timezone.now())).delete()
        if owner.tokens.count() >= _MOST_OF_A_GUEST:
            raise ValueError(f"A guest may have {_MOST_OF_A_GUEST} tokens at a time. Revoke one first.")
    secret = f"cib_{secrets.token_hex(32)}"
    with transaction.atomic():
        token = ApiToken.objects.create(
            name=name,
            digest=digest(secret),
            last_characters=secret[-4:],
            owner=owner,
            is_limited=bool(chosen),
            has_write_scope=can_write,
            expires_at=expires_at,
        )
        token.repositories.set(chosen)
    return token, secret


def secret_in(authorization: str) -> str:
    """Empty unless the header holds a bearer token."""
    scheme, _, secret = authorization.partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def belongs_to_a_guest(secret: str) -> bool:
    return User.objects.guests().filter(tokens__digest=digest(secret)).exists()


def authenticate(secret: str) -> ApiToken | None:
    """The live token with this secret. Its use is noted once an hour at most, so that readers do not queue to write."""
    token = ApiToken.objects.select_related("owner").filter(digest=digest(secret)).first()
    if token is None or token.state != "active":
        return None
    if token.owner and token.owner.is_guest and not GitHubGrant.objects.current().filter(account__user=token.owner):
        return None
    now = timezone.now()
    if token.last_used_at is None or now - token.last_used_at > timedelta(hours=1):
        # A read must not fail, or wait, because the database is full or locked. The next request tries again.
        with suppress(DatabaseError), impatient_transaction(0.05):
            ApiToken.objects.filter(pk=token.pk).update(last_used_at=now)
    return token


def revoke(token: ApiToken) -> None:
    ApiToken.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())
