"""The ways in which a request fails. No message holds a credential or a signed link."""


class GitHubError(Exception):
    pass


class Postponed(GitHubError):
    """The rate limiter allows no request now. The request itself is fine, and can be tried later."""


class Unavailable(GitHubError):
    """It failed in a way that may pass: a server error, a broken connection, a garbled body."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_too_big(self) -> bool:
        """GitHub gives up on an answer that takes it ten seconds to make."""
        return self.status in (502, 504)


class DownloadBlocked(Unavailable):
    """The host to which GitHub sends downloads cannot be reached, so a new link would be paid for in vain."""

    def __init__(self, host: str, cause: str, *, timed_out: bool = False) -> None:
        super().__init__(f"the download failed at {host}: {cause}; allow that host in any firewall or proxy")
        self.timed_out = timed_out


class Refused(GitHubError):
    """A 4xx answer, which asking again will not change."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status} {message}".strip())
        self.status = status

    @property
    def is_absent(self) -> bool:
        return self.status in (404, 410)

    @property
    def lacks_permission(self) -> bool:
        return self.status == 403 and any(words in str(self).lower() for words in ("not accessible", "admin rights"))


class Halted(GitHubError):
    """No request can succeed. `lasting` means that only the user can fix it."""

    def __init__(self, message: str, *, lasting: bool = True) -> None:
        super().__init__(message)
        self.lasting = lasting


class InstallationHalted(Halted):
    """No request with this installation's token can succeed. The App's other installations are not affected."""
