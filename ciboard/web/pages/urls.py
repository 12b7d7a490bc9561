"""The pages of one repository, under `repos/<owner>/<name>/`."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
