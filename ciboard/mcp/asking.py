"""Asking a ciboard's JSON API, which decides what the token may see and checks every parameter."""

import re
from dataclasses import dataclass
from typing import Any

import requests
from mcp.server.mcpserver.exceptions import ToolError

from ciboard.api.problems import MEDIA_TYPE
from ingest.base.https import with_public_roots

Json = dict[str, Any]

_TIMEOUT = 120
# Dots alone would climb out of the route.
_REPOSITORY = re.compile(r"(?!\.+/)[\w.-]+/(?!\.+$)[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Site:
    url: str
    token: str

    def get(self, route: str, **parameters: Any) -> Json:
        """Parameters that are None are left out."""
        headers = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        try:
            with with_public_roots(requests.Session()) as session:
                reply = session.get(
                    f"{self.url}/api/v1/{route}",
                    params=parameters,
                    headers=headers,
                    timeout=_TIMEOUT,
                    allow_redirects=False,
                )
        except requests.RequestException as error:  # Its own text can quote the token.
            raise ToolError(f"ciboard cannot be reached at {self.url} ({type(error).__name__}).") from None
        kind = reply.headers.get("Content-Type")
        if kind == MEDIA_TYPE:
            remedy = " This server takes it from CIBOARD_TOKEN." * (reply.status_code == 401)
            raise ToolError(reply.json()["detail"] + remedy)
        if (reply.status_code, kind) != (200, "application/json"):
            raise ToolError(f"{self.url} answered {reply.status_code}, and not as ciboard does. Check CIBOARD_URL.")
        answer: Json = reply.json()
        return answer

    def of(self, repository: str, route: str, **parameters: Any) -> Json:
        if not _REPOSITORY.fullmatch(repository):
            raise ToolError("Give the repository as OWNER/REPO. `repositories` lists them.")
        return self.get(f"repos/{repository}/{route}", **parameters)
