"""Static files, served from where they are installed: no collectstatic, compressed once, and cached for good."""

import gzip
import hashlib
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from django.contrib.staticfiles import finders
from django.contrib.staticfiles.storage import StaticFilesStorage
from django.http import Http404, HttpRequest, HttpResponse
from django.utils.cache import get_conditional_response
from django.views.decorators.http import require_safe

# Not `mimetypes`, which on Windows may call a script text/plain.
_CONTENT_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".map": "application/json",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}


class _Asset(NamedTuple):
    content: bytes
    version: str


class VersionedStorage(StaticFilesStorage):
    """Makes `{% static %}` give an address that changes with the file's content."""

    def url(self, name: str | None) -> str:
        asset = _asset(name or "")
        return super().url(name) + (f"?v={asset.version}" if asset else "")


@require_safe
def serve(request: HttpRequest, name: str) -> HttpResponse:
    asset = _asset(name)
    if asset is None:
        raise Http404
    headers = {
        "Content-Type": _CONTENT_TYPES.get(Path(name).suffix, "application/octet-stream"),
        "Cache-Control": "public, max-age=31536000, immutable" if request.GET.get("v") == asset.version else "no-cache",
        "ETag": f'W/"{asset.version}"',
        "Vary": "Accept-Encoding",
    }
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        response = HttpResponse(_compressed(asset.content), headers=headers | {"Content-Encoding": "gzip"})
    else:
        response = HttpResponse(asset.content, headers=headers)
    return get_conditional_response(request, etag=headers["ETag"], response=response) or response


@cache
def _paths() -> dict[str, Path]:
    """Requests are looked up in this list, so that no request's text ever becomes a path."""
    found = {"plotly.min.js": Path(str(files("plotly") / "package_data" / "plotly.min.js"))}
    for finder in finders.get_finders():
        for name, storage in finder.list([".*"]):
            found.setdefault(Path(name).as_posix(), Path(storage.path(name)))
    return found


def _asset(name: str) -> _Asset | None:
    path = _paths().get(name)
    return _read(path, path.stat().st_mtime_ns) if path else None


@lru_cache(maxsize=64)
def _read(path: Path, _modified: int) -> _Asset:
    content = path.read_bytes()
    return _Asset(content, hashlib.sha256(content).hexdigest()[:12])


@lru_cache(maxsize=64)
def _compressed(content: bytes) -> bytes:
    return gzip.compress(content, compresslevel=6, mtime=0)
