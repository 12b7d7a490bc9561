"""The routes of the digest, the monthly report and the alerts."""

from django.urls import path
from django.views.generic import RedirectView

from ciboard.alerts import pages as alerts
from ciboard.digest import pages
from ciboard.digest.monthly import pages as monthly

urlpatterns = [
    path("repos/<owner>/<name>/digest", pages.preview, name="digest"),
    path("repos/<owner>/<name>/digest/subscribe", pages.follow, name="follow-digest"),
    path("repos/<owner>/<name>/alerts", alerts.show, name="alerts"),
    path("report/", monthly.show, name="report"),
    path("report/subscribe", monthly.follow, name="follow-report"),
    path("settings/digest", pages.own_subscription, name="digest-settings"),
    path("settings/digest/", RedirectView.as_view(pattern_name="digest-settings")),
    path("settings/digest/<int:subscription_id>/end", pages.end_subscription, name="end-subscription"),
    path("settings/digest/mails/<int:mail_id>", pages.kept_mail, name="kept-mail"),
    path("unsubscribe/<slug:secret>", pages.unsubscribe, name="unsubscribe"),
]
