"""The only code that speaks HTTP to GitHub. Nothing here touches the database."""

from ingest.github.client import Client, Reply
from ingest.github.credentials import Credentials, host, identity, missing_credentials
from ingest.github.errors import GitHubError, Halted, Postponed, Refused, Unavailable
from ingest.github.gate import Allowance, Gate, Need

__all__ = [
    "Allowance",
    "Client",
    "Credentials",
    "Gate",
    "GitHubError",
    "Halted",
    "Need",
    "Postponed",
    "Refused",
    "Reply",
    "Unavailable",
    "host",
    "identity",
    "missing_credentials",
]
