"""Every route."""

from django.urls import URLPattern, URLResolver, include, path

from ciboard.web import assets, errors

handler400 = errors.bad_request
urlpatterns: list[URLPattern | URLResolver] = [
    path("static/<path:name>", assets.serve),
    path("", include("ciboard.api.urls")),
    path("", include("ciboard.access.urls")),
    path("", include("ciboard.web.urls")),
]
