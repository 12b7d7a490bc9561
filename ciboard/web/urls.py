"""The dashboard's routes."""

from django.urls import include, path

from ciboard.web import home

urlpatterns = [
    path("", home.home, name="home"),
    path("search/", home.home, name="search"),
    path("repos/<owner>/<name>/", include("ciboard.web.pages.urls")),
]
