"""Findings that a task works out ahead are what a request would have found, and are dropped once they might not be."""

from datetime import timedelta

import numpy as np
import pytest
import time_machine
from django.utils import timezone

from ciboard.access.models import User
from ciboard.findings import deciding, news, prepared, preparing
from ciboard.findings.fix_first import charged_to, fix_first, packing, ranking
from ciboard.findings.models import Prepared
from ciboard.findings.remembering import remember, without_money
from ciboard.findings.weekly import weekly_digest
from ciboard.metrics.executions.listing import CHARGED
from ciboard.rollups.rebuilding import refresh
from ciboard.rollups.window import Filters, Naming, Window
from ingest.models import CacheListing, Repository, RuleFile, SyncState, Task, TaskState
from ingest.store.default_branch import TIP
from ingest.store.files import store_code_owners, store_listings
from tests.findings.test_fix_first import flake
from tests.support.attempts import series
from tests.support.history import mark_synced
from tests.support.payloads import DAY, WORKFLOW
from tests.support.tasks import sweep
from tests.web.pages.test_holes import unread


@pytest.fixture(autouse=True)
def every_repository_is_large(monkeypatch):
    monkeypatch.setattr(preparing, "LEAST_JOBS", 0)
    with time_machine.travel(timezone.now().replace(hour=12), tick=False):
        yield


@pytest.fixture
def ranked_ahead(repository):
    for day in (5, 8):
        flake(repository, day * DAY)
    mark_synced(repository)
    refresh(repository)
    sweep("findings.sweep_prepared")
    assert prepared.ranking_of(month(repository))
    return repository


def month(repository, **filters):
    return Window(Repository.objects.get(pk=repository.pk), Filters.last(**filters), Naming.SERIES)


def test_the_demo_gets_the_same_fixes_charges_and_digest_with_no_work(demo, monkeypatch):
    repository = Repository.objects.get()

    def answers():
        fixes = fix_first(month(repository))
        return fixes, [charged_to(month(repository), fix.id)[1].executions for fix in fixes[:4]]

    (fixes, charged), digest = answers(), weekly_digest(repository)
    sweep("findings.sweep_prepared")
    monkeypatch.delattr(ranking, "work_out")
    monkeypatch.delattr(news, "work_out")
    again, charged_again = answers()

    assert (again, weekly_digest(repository)) == (fixes, digest)
    assert digest.findings
    assert any(fix.patch for fix in fixes)
    for one, other in zip(charged, charged_again, strict=True):
        assert all(np.array_equal(one[column], other[column]) for column in ("id", CHARGED))


def new_flake(repository):
    flake(repository, 9 * DAY)
    refresh(repository)


def take_the_step(repository):
    finding = remember(month(repository), fix_first(month(repository))[0].id)
    deciding.expect(finding, User.objects.create(email="lead@example.com"))


def state_a_capacity(repository):
    """It is no part of the rules' fingerprint, since it rebuilds no day."""
    RuleFile.objects.update_or_create(id=1, defaults={"content": b'[[capacity]]\npool = "gpu"\nrunners = 4\n'})


@pytest.mark.parametrize(
    "change",
    [
        new_flake,
        take_the_step,
        lambda repository: store_code_owners(repository, "CODEOWNERS", b"* @acme/all"),
        lambda repository: CacheListing.objects.create(repository=repository, read_at=1),
        lambda repository: Repository.objects.update(full_name="acme/renamed"),
        lambda repository: Repository.objects.update(rules_fingerprint="other"),
        state_a_capacity,
        lambda repository: SyncState.objects.update(is_backfilled=False),
        lambda repository: store_listings(repository, {("", TIP): {WORKFLOW: "0" * 40}}),
    ],
)
def test_it_is_not_used_once_something_that_it_rests_on_has_changed(ranked_ahead, change):
    change(ranked_ahead)
    assert prepared.ranking_of(month(ranked_ahead)) is None


def test_it_is_only_for_the_whole_default_period_and_for_those_who_may_see_money(ranked_ahead):
    whole = month(ranked_ahead)
    others = [month(ranked_ahead, days=29), month(ranked_ahead, gpu=True), whole.narrowed(whole.executions["flake"])]
    assert [prepared.ranking_of(each) for each in [*others, without_money(ranked_ahead, whole.filters)]] == [None] * 4


def test_a_worker_makes_it_again_after_a_change_and_as_it_ages(ranked_ahead):
    assert preparing.due_repository_ids() == []
    new_flake(ranked_ahead)
    Prepared.objects.update(retry_at=0)
    sweep("findings.sweep_prepared")
    assert [each.fix.executions for each in packing.unpack(*prepared.ranking_of(month(ranked_ahead)))] == [3]

    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        assert prepared.ranking_of(month(ranked_ahead)) is None
        sweep("findings.sweep_prepared")
        assert prepared.ranking_of(month(ranked_ahead))


def test_the_news_follows_a_decision_at_once(demo):
    repository = Repository.objects.get()
    sweep("findings.sweep_prepared")
    runner = next(fix for fix in fix_first(month(repository)) if fix.kind == "sick_runner")
    assert "sick_runner" in {each.kind for each in weekly_digest(repository).findings}

    deciding.expect(remember(month(repository), runner.id), User.objects.create(email="lead@example.com"))

    assert "sick_runner" not in {each.kind for each in weekly_digest(repository).findings}


def test_a_red_streak_is_told_anew_when_an_unread_run_in_it_is_given_up(repository):
    series(repository, 5 * DAY, "..FFF")
    unread(repository, 5 * DAY + 150)
    mark_synced(repository)
    refresh(repository)
    preparing.prepare_now(repository)
    assert "in 2 runs in a row" in fix_first(month(repository))[0].evidence[0]

    Task.objects.update(state=TaskState.GONE)

    assert "in 3 runs in a row" in fix_first(month(repository))[0].evidence[0]


def test_a_small_repository_keeps_none(ranked_ahead, monkeypatch):
    monkeypatch.setattr(preparing, "LEAST_JOBS", 4)
    preparing.prepare_now(ranked_ahead)
    assert (Prepared.objects.get().ranking, len(fix_first(month(ranked_ahead)))) == ("", 1)
