"""The web server behind `serve` and `up`."""

import ctypes
import errno
import gc
import os
import platform
import signal
import socket
import threading
import time
from argparse import ArgumentParser
from contextlib import nullcontext, suppress
from ipaddress import ip_address

import waitress
from django.conf import settings
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import CommandError
from django.http import HttpRequest, HttpResponseBase
from django.urls import get_resolver
from waitress import wasyncore

from ciboard.rollups.blocks.turns import taking_turns

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000
_LARGEST_BODY = 26 * 2**20  # GitHub sends webhooks of up to 25 MB.
_URL_FILE = "last-url"
_HEAVY_SECONDS = 0.5  # of CPU


class _Handler(WSGIHandler):
    def get_response(self, request: HttpRequest) -> HttpResponseBase:
        # A request that writes takes no turn: it could hold a database lock that those with a turn are waiting for.
        with taking_turns() if request.method in ("GET", "HEAD") else nullcontext():
            began = time.thread_time()
            response = super().get_response(request)
            # Django leaves a page's context in reference cycles, and with it columns that can take a gigabyte.
            if time.thread_time() - began > _HEAVY_SECONDS:
                gc.collect()
            return response


class Server:
    """Bound from the start, so that a taken port is reported before any other work begins."""

    def __init__(self, listener: socket.socket, url: str) -> None:
        self.url = url
        self._stopping = False
        self._channels: dict[int, object] = {}
        self._waitress = waitress.create_server(
            _Handler(),
            map=self._channels,
            sockets=[listener],
            ident="ciboard",
            threads=24,
            connection_limit=200,  # A browser keeps up to six open.
            max_request_body_size=_LARGEST_BODY,
            outbuf_overflow=2**30,  # Beyond it a reply goes through a temporary file, which a full disk refuses.
            clear_untrusted_proxy_headers=False,  # TrustedProxyMiddleware judges them.
        )

    def run(self) -> None:
        """Serves until `stop`, SIGTERM or Ctrl-C, then finishes the requests in hand (for 5 s at most)."""
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: self.stop())
        _warm_up()
        try:
            while not self._stopping:
                wasyncore.loop(timeout=1, use_poll=True, map=self._channels, count=1)
        finally:
            self._stopping = True
            self._waitress.task_dispatcher.shutdown()
            wasyncore.close_all(self._channels)

    def stop(self) -> None:
        if not self._stopping:
            self._stopping = True
            # The loop may have ended, and closed its trigger, since the line above.
            with suppress(OSError):
                self._waitress.pull_trigger()


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default=DEFAULT_HOST, help="address to listen on; 0.0.0.0 for all (%(default)s)")
    parser.add_argument("--port", default=DEFAULT_PORT, type=int, help="port; 0 picks a free one (%(default)s)")


def listen(host: str = DEFAULT_HOST, port: int = DEFAULT_PORT) -> Server:
    _reuse_freed_memory()
    host = host.removeprefix("[").removesuffix("]")
    listener = _bind(host, port)
    bound, port = listener.getsockname()[:2]
    address = ip_address(bound)
    if address.is_unspecified:
        host = DEFAULT_HOST if address.version == 4 else "::1"
    name = f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name, *([] if address.is_loopback else _own_names())]
    server = Server(listener, f"http://{name}:{port}")
    # Only a convenience for `login-link`; a production machine may have no folder to write to.
    with suppress(OSError):
        (settings.HOME / _URL_FILE).write_text(server.url)
    return server


def last_url() -> str:
    """Where the server last listened on this machine."""
    try:
        return (settings.HOME / _URL_FILE).read_text()
    except OSError:
        return f"http://{DEFAULT_HOST}:{DEFAULT_PORT}"


def site_url() -> str:
    """What links in mail and alerts begin with."""
    return settings.PUBLIC_URL or last_url()


def _reuse_freed_memory() -> None:
    """Makes all threads share one heap, and keep what they free for the next large array.

    By default glibc gives threads heaps of their own, and the server grows several times larger (docs/performance.md).
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8  # from malloc.h
        for option, value in ((trim_threshold, 256 * 2**20), (mmap_threshold, 32 * 2**20), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def _warm_up() -> None:
    """Imports every view now, and exempts all that from garbage collection, whose full passes would stall requests."""
    _ = get_resolver().url_patterns
    gc.freeze()


def _bind(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise CommandError(f"--port must be from 0 to 65535, not {port}.")
    try:
        # IPv4 first, so that "localhost" is also reached as 127.0.0.1.
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    except (OSError, ValueError):
        raise CommandError(f"--host {host!r} is not an address or a known name. Try 127.0.0.1 or 0.0.0.0.") from None
    try:
        return socket.create_server(address, family=family, dualstack_ipv6=host == "::" and socket.has_dualstack_ipv6())
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {port} is in use. Stop what is using it, or choose another with --port."
        elif error.errno == errno.EACCES:
            problem = f"This user may not listen on port {port}. Choose one above 1023 with --port."
        else:
            cause = os.strerror(error.errno or 0)
            problem = f"Cannot listen on {host}: {cause}. Give --host an address of this machine, or 0.0.0.0."
        raise CommandError(problem) from None


def _own_names() -> list[str]:
    name = socket.gethostname()
    short = name.partition(".")[0]
    # These suffixes admit every IPv4 address, such as that of a container's host, and no domain: none ends in a
    # number. So DNS rebinding from another site's domain is still refused.
    return [name, short, f"{short}.local", socket.getfqdn(), *(f".{last}" for last in range(256))]
