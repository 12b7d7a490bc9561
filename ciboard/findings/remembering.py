"""Storing a finding, so that it can be decided on, and followed once Fix first no longer lists it."""

from copy import copy
from dataclasses import asdict
from datetime import UTC, date, datetime, time
from typing import Any

from django.utils import timezone

from ciboard.findings.fix_first import ranked_as
from ciboard.findings.fix_first.advice import flaky_test_title, for_flaky_test
from ciboard.findings.fix_first.entries import Ranked
from ciboard.findings.flaky_tests import finding_of_test, topic_of
from ciboard.findings.models import FindingState
from ciboard.rollups.window import Filters, Naming, Window
from ciboard.text.untrusted import one_line
from ingest.base import clock
from ingest.models import Repository


def remember(window: Window, id_: str) -> FindingState | None:
    """For one that no review has met. None unless the window lists it."""
    listed = ranked_as(without_money(window.repository, window.filters), id_)
    return remember_listed(window.repository, listed, clock.today()) if listed else None


def remember_test(window: Window, test: str) -> FindingState | None:
    """Makes a test a finding of its own. None unless it has flaked in the window."""
    if not finding_of_test(window, test)[1]:
        return None
    topic = topic_of(test)
    said = {"about": asdict(topic), "title": flaky_test_title(one_line(test, 120)), "action": for_flaky_test(None)}
    state, _ = FindingState.objects.get_or_create(
        repository=window.repository, key=topic.id, defaults=said | {"last_listed_on": clock.today()}
    )
    return state


def without_money(repository: Repository, filters: Filters) -> Window:
    """What is remembered is shown to every reader, so its words must hold no price."""
    repository = copy(repository)
    repository.hides_money = True
    return Window(repository, filters, Naming.SERIES)


def fields_of(listed: Ranked, day: date) -> dict[str, Any]:
    """Of the FindingState of one that was first listed on that day."""
    return {
        "about": asdict(listed.topic),
        "policy": listed.policy and asdict(listed.policy),
        "title": listed.fix.title,
        "action": listed.fix.action,
        "began_at": listed.fix.since,
        "first_seen_at": min(datetime.combine(day, time.max, UTC), timezone.now()),
        "last_listed_on": day,
    }


def remember_listed(repository: Repository, listed: Ranked, day: date) -> FindingState:
    """It leaves alone what people decided, and what was said on a later day."""
    fields = fields_of(listed, day)
    state, is_new = FindingState.objects.get_or_create(repository=repository, key=listed.fix.id, defaults=fields)
    if not is_new:
        said = {name: fields[name] for name in ("title", "action", "policy")}
        if state.policy and state.respites.filter(back_at=None).exists():
            said = {}  # A policy that is in force is still measured, though another gate may now be advised.
        FindingState.objects.filter(pk=state.pk, last_listed_on__lte=day).update(**said, last_listed_on=day)
    return state
