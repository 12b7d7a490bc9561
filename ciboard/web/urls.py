"""The dashboard's routes."""

from django.urls import path

from ciboard.web import home

urlpatterns = [
    path("", home.home, name="home"),
    path("search/", home.home, name="search"),
]
