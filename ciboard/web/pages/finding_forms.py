"""The forms on a finding's page. Each is sent with its name in `do`."""

from datetime import date, timedelta
from typing import Any

from django import forms
from django.core.validators import URLValidator

from ciboard.access.models import User
from ciboard.access.visibility import triagers_of
from ciboard.findings import deciding
from ciboard.findings.models import FindingState
from ingest.base import clock
from ingest.models import Repository

_LONGEST_NOTE = 10_000


class Decision(forms.Form):
    def __init__(self, data: Any, repository: Repository, finding: FindingState) -> None:
        super().__init__(data, initial={"owner": finding.owner_id, "issue": finding.issue_url})

    def carry_out(self, finding: FindingState, by: User) -> None:
        raise NotImplementedError


class Take(Decision):
    def carry_out(self, finding: FindingState, by: User) -> None:
        deciding.assign(finding, by, by)


class Assign(Decision):
    def __init__(self, data: Any, repository: Repository, finding: FindingState) -> None:
        super().__init__(data, repository, finding)
        people = {str(each.pk): each for each in triagers_of(repository)}
        self.fields["owner"] = forms.TypedChoiceField(
            choices=[("", "Nobody"), *((key, str(each)) for key, each in people.items())],
            coerce=people.get,
            empty_value=None,
            required=False,
        )

    def carry_out(self, finding: FindingState, by: User) -> None:
        deciding.assign(finding, by, self.cleaned_data["owner"])


class LinkIssue(Decision):
    issue = forms.CharField(
        label="Link to an issue",
        required=False,
        max_length=2000,
        validators=[URLValidator(["https", "http"], message="Give the issue's whole address, with https://.")],
    )

    def carry_out(self, finding: FindingState, by: User) -> None:
        deciding.link_issue(finding, by, self.cleaned_data["issue"])


class Snooze(Decision):
    until = forms.DateField(
        label="Snooze until",
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"),
        initial=lambda: clock.today() + timedelta(14),
    )

    def clean_until(self) -> date:
        until: date = self.cleaned_data["until"]
        if until <= clock.today():
            raise forms.ValidationError("Choose a day after today, in UTC.")
        return until

    def carry_out(self, finding: FindingState, by: User) -> None:
        deciding.snooze(finding, by, self.cleaned_data["until"])


class Expect(Decision):
    def carry_out(self, finding: FindingState, by: User) -> None:
        deciding.expect(finding, by)


class BringBack(Decision):
    def carry_out(self, finding: FindingState, by: User) -> None:
        deciding.bring_back(finding, by)


class AddNote(Decision):
    note = forms.CharField(label="Add a note", max_length=_LONGEST_NOTE, widget=forms.Textarea({"rows": 3}))

    def carry_out(self, finding: FindingState, by: User) -> None:
        deciding.add_note(finding, by, self.cleaned_data["note"])


DECISIONS: dict[str, type[Decision]] = {
    "take": Take,
    "assign": Assign,
    "link": LinkIssue,
    "snooze": Snooze,
    "expect": Expect,
    "bring_back": BringBack,
    "note": AddNote,
}
