"""What members decide about a finding. Each change leaves a line among its notes."""

from datetime import date
from typing import Any

from django.db import transaction

from ciboard.access.models import User
from ciboard.findings.models import FindingState, Note
from ciboard.findings.standing import red_now


def assign(finding: FindingState, by: User, owner: User | None) -> None:
    decision = "took it" if owner == by else f"gave it to {owner}" if owner else "left it without an owner"
    _change(finding, by, decision, owner=owner)


def link_issue(finding: FindingState, by: User, url: str) -> None:
    _change(finding, by, f"linked it to {url}" if url else "removed its link", issue_url=url)


def snooze(finding: FindingState, by: User, until: date) -> None:
    _change(finding, by, f"snoozed it until {until}", snoozed_until=until, is_expected=False, red_jobs=red_now(finding))


def expect(finding: FindingState, by: User) -> None:
    _change(finding, by, "marked it as expected", snoozed_until=None, is_expected=True, red_jobs=red_now(finding))


def bring_back(finding: FindingState, by: User) -> None:
    _change(finding, by, "brought it back", snoozed_until=None, is_expected=False)


def add_note(finding: FindingState, by: User, text: str) -> None:
    Note.objects.create(finding=finding, author=by, text=text)


@transaction.atomic
def _change(finding: FindingState, by: User, decision: str, **values: Any) -> None:
    """Only those columns are written, so that it cannot undo what someone else has just changed."""
    if FindingState.objects.filter(pk=finding.pk).exclude(**values).update(**values):
        Note.objects.create(finding=finding, author=by, text=decision, is_decision=True)
