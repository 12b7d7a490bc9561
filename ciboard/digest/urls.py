"""The digest's routes."""

from django.urls import path
from django.views.generic import RedirectView

from ciboard.digest import pages

urlpatterns = [
    path("repos/<owner>/<name>/digest", pages.preview, name="digest"),
    path("repos/<owner>/<name>/digest/subscribe", pages.follow, name="follow-digest"),
    path("settings/digest", pages.own_subscription, name="digest-settings"),
    path("settings/digest/", RedirectView.as_view(pattern_name="digest-settings")),
    path("settings/digest/<int:subscription_id>/end", pages.end_subscription, name="end-subscription"),
    path("settings/digest/mails/<int:mail_id>", pages.kept_mail, name="kept-mail"),
    path("unsubscribe/<slug:secret>", pages.unsubscribe, name="unsubscribe"),
]
