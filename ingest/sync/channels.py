"""The tokens that a fetcher has, each with its quota: GITHUB_TOKEN, or one for each of the App's installations."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields

from django.conf import settings

from ingest import github
from ingest.github import Allowance, Credentials, Need, RateLimiter
from ingest.github.app import app_in_use
from ingest.github.credentials import InstallationCredentials
from ingest.github.installations import reading
from ingest.github.rate_limiter import PACE_FIELDS
from ingest.models import Budget, Installation
from ingest.models.work import Metered
from ingest.sync import ranks

# How many other installations are asked for a repository that its own cannot find.
_MOST_OTHERS = 10


def allowance_of(row: Metered) -> Allowance:
    """Only the budget has the pace."""
    return Allowance(**{each.name: getattr(row, each.name, 0) for each in fields(Allowance)})


@dataclass(eq=False)
class Channel:
    limiter: RateLimiter
    credentials: Credentials
    installation: Installation | None = None

    def rank_limit(self) -> int:
        """Its quota allows the tasks below this rank."""
        if self.installation and self.installation.retry_at > time.time():
            return 0
        return 2**62 if self.limiter.is_open(Need.HISTORY) else ranks.HISTORY if self.limiter.is_open(Need.LIVE) else 0

    def has_graphql(self) -> bool:
        return self.limiter.allowance().graphql_closed_until <= time.time()

    def save(self) -> None:
        """Stores what has changed of an installation's quota and token."""
        if self.installation and isinstance(self.credentials, InstallationCredentials):
            self.credentials.save()
            if (allowance := self.limiter.allowance()) != allowance_of(self.installation):
                self._update(**{name: value for name, value in asdict(allowance).items() if name not in PACE_FIELDS})

    def note_health(self, error: str, retry_at: float) -> None:
        if self.installation and (error or self.installation.error):
            self._update(error=error, retry_at=retry_at)

    def _update(self, **values: object) -> None:
        assert self.installation
        Installation.objects.filter(pk=self.installation.pk).update(**values)
        vars(self.installation).update(values)


class Channels:
    """All keep one pace, that of `limiter`. Closing it closes them all."""

    def __init__(self, row: Budget, installations: list[Installation] | None = None) -> None:
        self.limiter = RateLimiter(
            allowance_of(row), settings.GITHUB_REQUESTS_PER_MINUTE, settings.GITHUB_QUOTA_RESERVE_PERCENT
        )
        self._installations: list[Installation] = []
        self._by_id: dict[int | None, Channel] = {}
        app = app_in_use()
        if app is None or github.missing_credentials():
            self._by_id[None] = Channel(self.limiter, Credentials())
            return
        if installations is None:
            installations = list(Installation.objects.filter(identity=row.identity))
        self._installations = installations
        for each in installations:
            limiter = self.limiter.beside(allowance_of(each))
            self._by_id[each.github_id] = Channel(limiter, InstallationCredentials(app, each), each)

    def __iter__(self) -> Iterator[Channel]:
        return iter(self._by_id.values())

    def of(self, name: str) -> Channel:
        """For OWNER or OWNER/REPO. There must be a channel."""
        installation = reading(self._installations, name)
        return self._by_id[installation.github_id if installation else None]

    def by_id(self, installation_id: int) -> Channel | None:
        return self._by_id.get(installation_id)

    def others(self, own: Channel) -> list[Channel]:
        return [each for each in self if each is not own and each.rank_limit()][:_MOST_OTHERS]
