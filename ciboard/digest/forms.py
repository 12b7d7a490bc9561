"""The form of a member's own subscription."""

from typing import Any

from django import forms

from ciboard.access.forms import repositories_field
from ciboard.access.models import User
from ciboard.access.visibility import visible_repositories
from ciboard.digest import subscriptions
from ciboard.digest.models import WEEKDAYS, Subscription


class SubscriptionForm(forms.Form):
    follows_all = forms.BooleanField(label="All repositories that I may see, now and later", required=False)
    weekday = forms.TypedChoiceField(choices=list(enumerate(WEEKDAYS)), coerce=int)
    hour = forms.TypedChoiceField(choices=[(hour, f"{hour:02}:00") for hour in range(24)], coerce=int)
    time_zone = forms.ChoiceField(choices=lambda: [(name, name) for name in subscriptions.time_zones()])

    def __init__(self, data: Any, member: User, subscription: Subscription) -> None:
        initial = {name: getattr(subscription, name) for name in self.base_fields}
        chosen = [each.pk for each in subscription.repositories.all()] if subscription.pk else []
        super().__init__(data, initial=initial | {"repositories": chosen})
        self._member = member
        self.fields["repositories"] = repositories_field(visible_repositories(member), "One mail covers them all.")
        self.order_fields(["follows_all", "repositories"])

    def clean(self) -> None:
        if not self._member.email:
            raise forms.ValidationError("Your account has no email address yet. Give it one under Account.")
        if not self.cleaned_data.get("follows_all") and self.cleaned_data.get("repositories") == []:
            self.add_error("repositories", "Choose at least one, or all.")
