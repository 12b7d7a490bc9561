"""Every route."""

from django.urls import URLPattern, URLResolver, include, path

from ciboard.web import assets, errors
from ingest import webhooks

handler400 = errors.bad_request
urlpatterns: list[URLPattern | URLResolver] = [
    path("static/<path:name>", assets.serve),
    path("webhooks/github", webhooks.receive),
    path("", include("ciboard.api.urls")),
    path("", include("ciboard.access.urls")),
    path("", include("ciboard.digest.urls")),
    path("", include("ciboard.web.urls")),
]
