"""Who is asking, and whether they may see the repository in the address."""

from dataclasses import dataclass

from django.http import HttpRequest
from ninja.security import HttpBearer

from ciboard.access import tokens
from ciboard.access.models import ApiToken, User
from ciboard.access.visibility import is_member_of, visible_repositories, visible_repository
from ciboard.api import rate_limit
from ciboard.api.problems import Refusal
from ingest.models import Repository

Caller = ApiToken | User | None


def unauthorized(detail: str) -> Refusal:
    remedy = "Send `Authorization: Bearer TOKEN`; `ciboard token create NAME` makes a token."
    return Refusal(401, f"{detail} {remedy}", headers={"WWW-Authenticate": "Bearer"})


def identify(request: HttpRequest) -> Caller:
    """Also counts the request. A wrong token is refused even where none is needed, so that its owner finds out."""
    header = request.headers.get("Authorization")
    caller: Caller = None
    if header is None:
        caller = request.user if isinstance(request.user, User) else None
    elif secret := tokens.secret_in(header):
        caller = tokens.authenticate(secret)
    # Anyone on GitHub can be a guest, so more tokens give a guest no more requests.
    payer = caller.owner if isinstance(caller, ApiToken) and caller.owner and caller.owner.is_guest else caller
    rate_limit.charge(f"{type(payer).__name__} {payer.pk}" if payer else request.META.get("REMOTE_ADDR", ""))
    if header is not None and caller is None:
        raise unauthorized("The token is wrong, expired or revoked, or its owner must sign in with GitHub again.")
    return caller


@dataclass(frozen=True)
class Access:
    caller: Caller
    repository: Repository | None


class Token(HttpBearer):
    """Runs before the parameters are read, so that their errors tell an unauthorized caller nothing."""

    def __call__(self, request: HttpRequest) -> Access:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> Access:
        caller = identify(request)
        if request.method != "GET":
            _require_writer(caller)
        path = request.resolver_match.kwargs if request.resolver_match else {}
        if "owner" not in path:
            return Access(caller, None)
        if repository := visible_repository(caller, f"{path['owner']}/{path['repo']}"):
            return Access(caller, repository)
        if caller is None:
            raise unauthorized("This needs a token.")
        raise Refusal(404, "There is no such repository among those that you may see. /api/v1/repos lists them.")


def _require_writer(caller: Caller) -> None:
    # A session never writes, which is why the API needs no CSRF check.
    if not isinstance(caller, ApiToken):
        raise unauthorized("This needs a token with the write scope.")
    if not caller.can_write:
        raise Refusal(
            403, "This token may only read. Make one that may write with `ciboard token create NAME --write`."
        )


def access_of(request: HttpRequest) -> Access:
    access: Access = request.auth  # type: ignore[attr-defined]
    return access


def repository_of(request: HttpRequest) -> Repository:
    """For a route under /repos/{owner}/{repo}/."""
    repository = access_of(request).repository
    assert repository is not None
    return repository


def visible_to_caller(request: HttpRequest) -> list[Repository]:
    """For a route across repositories."""
    caller = access_of(request).caller
    visible = list(visible_repositories(caller))
    if caller is None and not visible:
        raise unauthorized("This needs a token.")
    return visible


def require_member(request: HttpRequest) -> None:
    """Of the repository in the address, even if that is public."""
    if (caller := access_of(request).caller) is None:
        raise unauthorized("This is for the repository's members.")
    if not is_member_of(caller, repository_of(request)):
        raise Refusal(403, "This is for the repository's members. An admin can give you the repository.")
