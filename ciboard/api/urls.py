"""The API's addresses."""

from django.urls import path

from ciboard.api import prometheus
from ciboard.api.app import api

urlpatterns = [path("api/v1/", api.urls), path("metrics", prometheus.scrape)]
