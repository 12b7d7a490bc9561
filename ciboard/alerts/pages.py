"""A repository's alerts in the browser: where they go, and a button to try that."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, HttpResponseBadRequest
from django.shortcuts import redirect

from ciboard.access.models import User
from ciboard.alerts import chats, posting
from ciboard.alerts.models import Channel
from ciboard.web.pages.parts.frame import Chip, Page, repository_page
from ingest.github.encryption import encrypt

_WHAT = "A red default branch, a job that fails for everybody, a failing runner, a backed-up pool and a stalled sync"


class ChannelForm(forms.Form):
    address = forms.RegexField(
        # Django's validator of URLs refuses a host without a dot, as a chat in the same network may have.
        r"^https?://[^\s/?#]+[!-~]*\Z",
        label="The webhook's address",
        strip=True,
        max_length=2000,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="An incoming webhook of Slack, Google Chat or Discord, or a workflow's in Microsoft Teams. "
        "It is a secret, so it is stored encrypted and never shown again.",
        error_messages={"invalid": "Paste the whole address that the chat gave you, from https:// on."},
    )


def digest_and_alerts(page: Page) -> list[Chip]:
    return [
        Chip(title, page.link(name), name == page.name) for name, title in (("digest", "Digest"), ("alerts", "Alerts"))
    ]


@repository_page("alerts", "Alerts", filters=(), needs_executions=False)
def show(page: Page) -> HttpResponse:
    request, asked = page.request, page.request.POST.get("do", "save")
    is_admin = isinstance(request.user, User) and request.user.is_admin
    form = ChannelForm(request.POST if request.method == "POST" and asked == "save" else None)
    if request.method == "POST":
        if not is_admin:
            raise PermissionDenied
        if asked not in ("save", "try", "remove"):
            return HttpResponseBadRequest("Send `do` as one of save, try, remove.\n", content_type="text/plain")
        if asked != "save" or form.is_valid():
            _carry_out(page, asked, form)
            return redirect(request.get_full_path())
    channel = Channel.objects.filter(repository=page.repository).first()
    response = page.render(
        "alerts/channel.html",
        answer=_answer(page, channel) if is_admin else f"{_WHAT} can be posted to a chat. An admin chooses where.",
        chips=digest_and_alerts(page),
        form=form if is_admin else None,
        has_own=channel is not None,
        can_try=channel is not None or bool(settings.ALERT_WEBHOOK_URL),
        error=channel.error if channel else settings.ALERT_WEBHOOK_URL and posting.last_error(),
    )
    response.status_code = 400 if request.method == "POST" else 200
    return response


def _carry_out(page: Page, asked: str, form: ChannelForm) -> None:
    request, own = page.request, Channel.objects.filter(repository=page.repository)
    if asked == "save":
        fresh = {"encrypted_address": encrypt(form.cleaned_data["address"]), "tries": 0, "retry_at": 0, "error": ""}
        Channel.objects.update_or_create(fresh, repository=page.repository)
        messages.success(request, "The channel is saved. Send a test to see that it works.")
    elif asked == "remove":
        own.delete()
        messages.success(request, "The channel is removed.")
    elif not (own.exists() or settings.ALERT_WEBHOOK_URL):
        messages.error(request, "There is no channel to try yet.")
    elif error := posting.post_trial(page.repository):
        messages.error(request, f"The test did not get through. {error}")
    else:
        messages.success(request, "The webhook took the test. See that it shows in the chat.")


def _answer(page: Page, channel: Channel | None) -> str:
    address = posting.address_of(channel)
    if not address:
        unreadable = "Its channel's address was stored under another CIBOARD_SECRET_KEY. Give it again."
        return unreadable if channel else f"{_WHAT} can be posted to a chat. No channel is set."
    where = "this repository's own channel" if channel else "the default channel, CIBOARD_ALERT_WEBHOOK_URL"
    demo = " The demo posts only tests." * page.repository.is_demo
    return f"{_WHAT} are posted to {where}, in {chats.service_of(address)}.{demo}"
