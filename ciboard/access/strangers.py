"""Keeping guests and anonymous visitors to a part of the server's threads, so that members and probes are served."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string

from ciboard.access import tokens

_PATIENCE = 10
_RETRY_AFTER = 5
_SIGNING_IN = ("/sign-in/", "/sign-out/", "/accounts/", "/settings/", "/unsubscribe/")


class _Limiter:
    def __init__(self, *, at_work: int, waiting: int) -> None:
        self._places, self._turns = threading.Semaphore(at_work + waiting), threading.Semaphore(at_work)

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Gives False if there is no place to wait in, or the wait was too long."""
        with ExitStack() as leaving:
            for gate, seconds in ((self._places, 0), (self._turns, _PATIENCE)):
                if not (admitted := gate.acquire(timeout=seconds)):
                    break
                leaving.callback(gate.release)
            yield admitted


def limit_strangers(get_response: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    # Together 20 of the server's 24 threads. Figures keep a core busy, so more at work would finish no sooner.
    figures = _Limiter(at_work=2, waiting=10)
    # Apart, so that members can sign in while a crowd reads, and can read while a crowd guesses passwords.
    signing_in = _Limiter(at_work=2, waiting=6)

    def middleware(request: HttpRequest) -> HttpResponse:
        if not _is_from_a_stranger(request):
            return get_response(request)
        with (signing_in if request.path_info.startswith(_SIGNING_IN) else figures).turn() as admitted:
            if admitted:
                return get_response(request)
        return HttpResponse(render_to_string("429.html"), status=429, headers={"Retry-After": str(_RETRY_AFTER)})

    return middleware


def _is_from_a_stranger(request: HttpRequest) -> bool:
    """A wrong token or signature is refused before any work is done, so it needs no turn."""
    if request.path_info == "/webhooks/github":
        return False
    if "Authorization" in request.headers and request.path_info.startswith(("/api/", "/metrics")):
        # Anyone on GitHub can be a guest, and make a token.
        return tokens.belongs_to_a_guest(tokens.secret_in(request.headers["Authorization"]))
    return not request.user.is_authenticated or request.user.is_guest
