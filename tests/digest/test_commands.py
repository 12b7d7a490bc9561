import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from ciboard.digest.models import Subscription


def run(*words):
    call_command(*words, stdout=(output := StringIO()))
    return output.getvalue()


def test_digest_prints_each_format_of_figures_that_are_up_to_date(synced):
    assert json.loads(run("digest", "acme/trainer", "--format", "json"))["summary"]["executions"] == 10
    assert run("digest", "acme/trainer").startswith("acme/trainer: A quiet week\n===")
    assert run("digest", "acme/trainer", "--format", "markdown").startswith("## acme/trainer: A quiet week")
    assert run("digest", "acme/trainer", "--format", "html").startswith("<!doctype html>")


def test_digest_mails_once_or_says_why_not(synced, mailbox):
    assert run("digest", "acme/trainer", "--to", "list@example.com") == "Sent to list@example.com.\n"
    [message] = mailbox.messages
    assert (message["Subject"], message["List-Unsubscribe"]) == ("trainer: a quiet week", None)
    mailbox.refusal = "550 Not from you"
    with pytest.raises(CommandError, match=r"550 Not from you.*CIBOARD_EMAIL_FROM"):
        run("digest", "acme/trainer", "--to", "list@example.com")


def test_subscribe_adds_and_changes_only_what_is_given(repository, other):
    assert "Nobody" in run("subscribe")
    run("subscribe", "List@Example.com", "acme/trainer", "--weekday", "Friday", "--time-zone", "asia/tokyo")
    assert "gets acme/trainer on Fridays at 00:00 Asia/Tokyo" in run("subscribe", "list@example.com", "--hour", "0")
    run("subscribe", "list@example.com", "acme/hidden")
    assert run("subscribe").startswith("list@example.com gets acme/hidden, acme/trainer on Fridays at 00:00")
    assert run("unsubscribe", "list@example.com", "acme/trainer") == "list@example.com now gets acme/hidden.\n"
    assert run("unsubscribe", "list@example.com") == "list@example.com is unsubscribed.\n"
    assert "Nobody" in run("subscribe")


@pytest.mark.parametrize(
    ("words", "problem"),
    [
        (["subscribe", "a@example.com"], "--all"),
        (["subscribe", "--hour", "3"], "Give the address"),
        (["subscribe", "acme/trainer"], "not an email address"),
        (["subscribe", "a@example.com\nBcc: b@example.com", "--all"], "not an email address"),
        (["subscribe", "a@example.com", "acme/none"], "has not been added"),
        (["subscribe", "a@example.com", "--all", "--hour", "24"], "from 0 to 23"),
        (["subscribe", "a@example.com", "--all", "--time-zone", "Berlin"], "Europe/Berlin"),
        (["subscribe", "viewer@example.com", "acme/hidden"], "may not see"),
        (["unsubscribe", "a@example.com"], "not subscribed"),
        (["digest", "acme/trainer", "--to", ""], "not an email address"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(member, other, words, problem):
    with pytest.raises(CommandError, match=problem):
        run(*words)
    assert not Subscription.objects.exists()
