"""Asking for repositories to be synced. Nothing here makes a request."""

import re
from datetime import date

from django.db import transaction

from ingest import github
from ingest.base import clock
from ingest.base.clock import DAY
from ingest.models import CacheListing, Kind, ListPage, Owner, Repository, Run, SyncState, Task, TaskState
from ingest.models.work import PLAN_VERSION
from ingest.store import bulk
from ingest.store.active_rules import rules_for
from ingest.sync import queue, sweeps
from ingest.sync.installations import try_again_now

# The longest that GitHub can be set to keep runs. Asking for days that it no longer has costs nothing.
DEFAULT_DAYS = 400
# GitHub Actions did not exist before.
_EARLIEST = date(2018, 1, 1)
_NAME = re.compile(
    r"(?:(?:[a-z+]+://)?(?:[^/@]+@)?(?P<host>[\w-]+(?:\.[\w-]+)+|localhost)(?::\d+(?=/[^/]+/))?[:/]"
    r"|[a-z+]+://(?:[^/@]+@)?(?P<bare>[\w-]+)(?::\d+)?/)?"
    r"(?P<owner>\w[\w-]{0,99})/(?P<name>\*|[\w.-]{1,100}?)(?:\.git)?(?P<rest>[/?#].*)?",
    re.ASCII | re.IGNORECASE,
)


class SyncError(Exception):
    """One line for the user: the cause and the remedy."""


def require_credentials() -> None:
    if missing := github.missing_credentials():
        raise SyncError(missing)


def parse_name(text: str) -> str:
    """`owner/repo` or `owner/*`, from either of those or from an address that a browser or git would use."""
    match = _NAME.fullmatch(text.strip())
    site = match and (match["host"] or match["bare"])
    if not match or match["name"] in (".", "..") or (not site and (match["rest"] or "").strip("/")):
        # A clone address can hold a token.
        shown = re.sub(r"[^/]*@", "", text)[:100]
        raise SyncError(f"{shown!r} is not a repository. Give OWNER/REPO, such as pytorch/pytorch, or its URL.")
    if site and site.lower().removeprefix("www.").removeprefix("ssh.") not in (github.host(), "github.com"):
        raise SyncError(
            f"That address is on {site}, but ciboard is set to read {github.host()}. "
            f"For GitHub Enterprise Server set GITHUB_API_URL=https://{site}/api/v3"
        )
    return f"{match['owner']}/{match['name']}"


def add(text: str, since: date | None = None) -> list[Repository]:
    """Like `add_repository`, but `owner/*` follows all of an owner's. Those not known yet come later."""
    owner, _, name = parse_name(text).partition("/")
    if name != "*":
        return [add_repository(text, since)]
    start = _start(since)
    try_again_now(owner)
    with transaction.atomic():
        row, _ = Owner.objects.get_or_create(host=github.host(), name=owner.lower(), defaults={"since": start})
        row.since, row.error = min(row.since, start), ""
        list_owner(row)
    known = owned_by(owner)
    for repository in known:
        ask(repository, start)
    return known


def add_repository(text: str, since: date | None = None) -> Repository:
    """Adds it if it is new, and has everything that may have changed looked at again."""
    name, start = parse_name(text), _start(since)
    if name.endswith("/*"):
        raise SyncError(f"{name} names all of an owner's repositories. Give one, as OWNER/REPO.")
    try_again_now(name)
    with transaction.atomic():
        repository = Repository.objects.named(name) or Repository.objects.create(host=github.host(), full_name=name)
        if repository.is_demo:
            raise SyncError(f"{name} is the made-up demo. Give a real repository.")
        if repository.host != github.host():
            raise SyncError(f"{name} was read from {repository.host}. Point GITHUB_API_URL there to sync it.")
        ask(repository, start)
    return repository


def owned_by(owner: str) -> list[Repository]:
    return list(Repository.objects.filter(host=github.host(), is_demo=False, full_name__istartswith=f"{owner}/"))


def list_owner(owner: Owner) -> None:
    owner.asked_at = clock.now()
    owner.save()
    task, _ = Task.objects.get_or_create(repository=None, kind=Kind.OWNER, key=owner.name)
    queue.revive(Task.objects.filter(pk=task.pk))


def ask(repository: Repository, since: int) -> None:
    with transaction.atomic():
        bulk.lock(repository)
        state, is_new = SyncState.objects.get_or_create(repository=repository, defaults={"since": since})
        if is_new and not Run.objects.filter(repository=repository).exists():
            # All that it will hold follows today's rules, so there is nothing to catch up on.
            state.planned_rules = repository.rules_fingerprint = rules_for(repository).fingerprint
            state.plan_version = PLAN_VERSION
            repository.save(update_fields=["rules_fingerprint"])
        if since < state.since:
            state.since, state.is_backfilled = since, False
            # These pages were stored without their runs from before the old limit.
            ListPage.objects.filter(repository=repository).delete()
        set_aside = [TaskState.WATCHING, TaskState.FAILED, TaskState.REFUSED]
        queue.revive(Task.objects.filter(repository=repository, state__in=set_aside))
        CacheListing.objects.filter(repository=repository).update(due_at=0)
        sweeps.begin(state, asked=True)


def default_start() -> int:
    return (clock.now() // DAY - DEFAULT_DAYS) * DAY


def _start(since: date | None) -> int:
    if since and since > clock.today():
        raise SyncError(f"{since} is in the future (in UTC). Give the first day of the history that you want.")
    return clock.day_number(max(since, _EARLIEST)) * DAY if since else default_start()
