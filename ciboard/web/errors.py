"""The one error page that needs more than its template."""

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        # Plain text, as the stylesheet would be refused too.
        return HttpResponse(
            f"ciboard does not answer to the name {request.headers.get('Host', '')[:255]!r}.\n"
            "Set CIBOARD_URL to the address that people use, or add the name to CIBOARD_ALLOWED_HOSTS; then restart.\n",
            content_type="text/plain; charset=utf-8",
            status=400,
        )
    # Without the request: reading it is what failed.
    return HttpResponse(render_to_string("400.html"), status=400)
