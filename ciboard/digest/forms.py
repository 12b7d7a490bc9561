"""The form of a member's own subscription."""

from typing import Any

from django import forms

from ciboard.access.forms import repositories_field
from ciboard.access.models import User
from ciboard.access.visibility import visible_repositories
from ciboard.digest import subscriptions
from ciboard.digest.models import WEEKDAYS, Subscription

_MAILS = {"weekly": "The weekly digest", "monthly": "The monthly report", "both": "Both"}


class SubscriptionForm(forms.Form):
    mails = forms.ChoiceField(
        choices=list(_MAILS.items()),
        required=False,
        help_text="The report comes on the 2nd, and covers all the repositories that you may see.",
    )
    follows_all = forms.BooleanField(label="All repositories that I may see, now and later", required=False)
    weekday = forms.TypedChoiceField(choices=list(enumerate(WEEKDAYS)), coerce=int)
    hour = forms.TypedChoiceField(choices=[(hour, f"{hour:02}:00") for hour in range(24)], coerce=int)
    time_zone = forms.ChoiceField(choices=lambda: [(name, name) for name in subscriptions.time_zones()])

    def __init__(self, data: Any, member: User, subscription: Subscription) -> None:
        initial = {name: getattr(subscription, name) for name in self.base_fields if name != "mails"}
        initial["mails"] = (
            "monthly" if not subscription.gets_weekly else "both" if subscription.gets_monthly else "weekly"
        )
        chosen = [each.pk for each in subscription.repositories.all()] if subscription.pk else []
        super().__init__(data, initial=initial | {"repositories": chosen})
        self._member = member
        self.fields["repositories"] = repositories_field(visible_repositories(member), "One digest covers them all.")
        self.order_fields(["mails", "follows_all", "repositories"])

    def clean(self) -> None:
        if not self._member.email:
            raise forms.ValidationError("Your account has no email address yet. Give it one under Account.")
        chosen = self.cleaned_data
        if chosen.get("mails") != "monthly" and not chosen.get("follows_all") and chosen.get("repositories") == []:
            self.add_error("repositories", "Choose at least one, or all.")
