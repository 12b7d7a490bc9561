"""HEAD on every route that takes GET, as monitors and link checkers expect. Ninja has no such thing."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

_Handler = Callable[[HttpRequest], HttpResponse]


def answer_as_get(get_response: _Handler) -> _Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path.startswith("/api/"):
            return get_response(request)
        if request.method == "HEAD":
            request.method = "GET"
        response = get_response(request)
        if "GET" in response.get("Allow", ""):
            response["Allow"] += ", HEAD"
        return response

    return middleware
