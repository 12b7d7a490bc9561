"""The claim on the request budget, which makes one process the fetcher, and what it passes on to the next."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from django.db import transaction

from ingest import github
from ingest.github import Halted
from ingest.github.app import app_in_use
from ingest.github.installations import reading, relist_soon
from ingest.models import Budget, Installation, Task, TaskState
from ingest.sync import installations, queue, sweeps
from ingest.sync.channels import Channel, Channels
from ingest.work.claims import Claim, claim
from ingest.work.retries import retry_at

# A killed holder is replaced after this long.
SECONDS = 8.0
_RETRY_AFTER_OUTAGE = 15
_RETRY_AFTER_REJECTION = 300


class LeaseLost(Exception):
    """Another process has taken over, so this one must write nothing more."""


def budget() -> Budget:
    return Budget.objects.filter(pk=1).first() or Budget(pk=1)


def budget_of(name: str) -> Budget:
    """A copy, not to be saved, with the quota and error of the installation that reads OWNER or OWNER/REPO."""
    row = budget()
    if row.relist_at is None or not (own := reading(list(Installation.objects.filter(identity=row.identity)), name)):
        return row
    row.limit, row.remaining, row.resets_at = own.limit, own.remaining, own.resets_at
    row.paused_until, row.answered_at = own.paused_until, own.answered_at
    row.graphql_closed_until = own.graphql_closed_until
    # The listing that has been asked for may find that the App was installed anew.
    if own.error and not row.error and row.relist_at >= 0:
        row.error, row.error_is_lasting = own.error, True
    return row


def fresh_channels(row: Budget | None = None) -> Channels:
    """For a few requests outside the fetcher. Asks GitHub where the App is installed now.

    They have the quotas and pauses that the sync knows of, but new tokens, which put the App's key to the test.
    """
    row = row or budget()
    if row.identity != github.identity():
        row = Budget(paused_until=row.paused_until)
    if not (app := app_in_use()):
        return Channels(row)
    found = installations.list_installations(app)
    known = {each.github_id: each for each in Installation.objects.filter(identity=row.identity)} if row.pk else {}
    for each in found:
        if stored := known.get(each.github_id):
            each.pk, each.paused_until = stored.pk, stored.paused_until
            each.limit, each.remaining, each.resets_at = stored.limit, stored.remaining, stored.resets_at
    return Channels(row, found)


class Lease:
    def __init__(self, taken: Claim[Budget], row: Budget, listing: installations.Listing | None) -> None:
        self._claim, self._renewed_at = taken, time.monotonic()
        self.is_halted = False
        if listing and listing.identity == row.identity:
            halt = installations.save(listing, row)
            self.is_halted = halt is not None
            if halt or not listing.failure:
                self.note_health(halt)
        elif row.relist_at is not None and (not app_in_use() or github.missing_credentials()):
            taken.held.update(relist_at=None)
        self.channels = Channels(row)

    @classmethod
    def take(cls, listing: installations.Listing | None = None) -> "Lease | None":
        Budget.objects.get_or_create(pk=1)
        with transaction.atomic():
            if not (taken := claim(Budget.objects.all(), SECONDS)):
                return None
            row = taken.row if taken.row.identity == github.identity() else _start_afresh(taken.row)
            return cls(taken, row, listing)

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._renewed_at > SECONDS / 4

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction that happens only while the lease is ours, and during which nobody can take it."""
        with transaction.atomic():
            if not self._claim.renew():
                raise LeaseLost
            yield
            self._claim.renew(**self._pass_on())
        self._renewed_at = time.monotonic()

    def note_health(self, halt: Halted | None) -> None:
        if halt is None:
            self._claim.held.update(error="", retry_at=0)
        else:
            # The wait does not grow: one request now and then costs little, and new runs should show soon after.
            wait = _RETRY_AFTER_REJECTION if halt.lasting else _RETRY_AFTER_OUTAGE
            self._claim.held.update(error=str(halt), error_is_lasting=halt.lasting, retry_at=retry_at(1, wait))

    def set_aside(self, channel: Channel, halt: Halted) -> None:
        """One installation waits, while the others carry on."""
        channel.note_health(str(halt), retry_at(1, _RETRY_AFTER_REJECTION))
        relist_soon()

    def release(self) -> None:
        with transaction.atomic():
            if self._claim.renew():
                self._claim.release(**self._pass_on())

    def _pass_on(self) -> dict[str, object]:
        """Saves each installation's own, and returns the budget's."""
        allowance = self.channels.limiter.allowance()
        for channel in self.channels:
            channel.save()
            allowance.answered_at = max(allowance.answered_at, channel.limiter.allowance().answered_at)
        return asdict(allowance)


def _start_afresh(old: Budget) -> Budget:
    """New credentials have their own quota, and may be allowed what the last were not."""
    row = Budget(pk=1, holder=old.holder, held_until=old.held_until, identity=github.identity())
    row.next_request_at, row.slowed_until = old.next_request_at, old.slowed_until
    if not app_in_use():  # Two tokens of one user share their limits, so a pause still holds.
        row.paused_until = old.paused_until
    row.save()
    Installation.objects.all().delete()
    queue.revive(Task.objects.filter(state=TaskState.REFUSED))
    for state in queue.followed().exclude(error="").select_related("repository"):
        sweeps.begin(state, asked=True)
    return row
