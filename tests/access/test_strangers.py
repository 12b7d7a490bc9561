import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from django.http import HttpResponse

from ciboard.access import strangers
from ciboard.access.models import GitHubAccount, GitHubGrant, User
from ciboard.access.tokens import create_token
from ciboard.web import home
from tests.support.services import wait_for


@pytest.mark.parametrize("disguise", [{}, {"Cookie": "ciboard_session=made-up", "Authorization": "Bearer made-up"}])
def test_a_crowd_waits_or_is_turned_away_while_members_and_probes_are_served(
    site, client, repository, monkeypatch, disguise
):
    repository.is_public = True
    repository.save()
    client.force_login(User.objects.create(email="member@example.com"))
    member = {"Cookie": f"ciboard_session={client.cookies['ciboard_session'].value}"}
    bot = {"Authorization": f"Bearer {create_token('bot')[1]}"}
    may_finish, usual = threading.Event(), home.visible_repositories

    def slow_for_strangers(viewer):
        assert viewer.is_authenticated or may_finish.wait(60)
        return usual(viewer)

    def get(path, headers=None, seconds=8):
        return requests.get(site + path, headers=headers, timeout=seconds)

    monkeypatch.setattr(home, "visible_repositories", slow_for_strangers)
    monkeypatch.setattr("ciboard.access.strangers._PATIENCE", 60)
    with ThreadPoolExecutor(30) as pool:
        crowd = [pool.submit(get, "/", disguise, 60) for _ in range(30)]
        try:
            wait_for(lambda: sum(each.done() for each in crowd) == 18, 20)
            served = [get("/", member), get("/api/v1/repos", bot), get("/healthz"), get("/sign-in/")]
            refused = get("/api/v1/repos")
        finally:
            may_finish.set()

    assert [each.status_code for each in served] == [200] * 4
    assert (refused.json()["status"], refused.headers["Retry-After"]) == (429, "5")
    assert sorted(each.result().status_code for each in crowd) == [200] * 12 + [429] * 18
    assert get("/").status_code == 200


@pytest.mark.parametrize("path", ["/", "/fleet/", "/report/", "/api/v1/repos", "/metrics"])
def test_a_guest_reads_figures_among_the_strangers_even_with_a_token(db, rf, monkeypatch, path):
    guest, member = User.objects.create(email=None, is_limited=True), User.objects.create(email="member@example.com")
    GitHubGrant.objects.create(account=GitHubAccount.objects.create(github_id=1, user=guest), checked_at=time.time())
    monkeypatch.setattr(strangers, "_PATIENCE", 0)
    under_way, answers = [], {}

    def ask(user, path):
        request = rf.get(path, headers={"Authorization": f"Bearer {create_token('bot', owner=user)[1]}"})
        request.user = user
        return limited(request).status_code

    def view(request):
        """Keeps its turn until the next request is answered."""
        under_way.append(request)
        if len(under_way) == 1:
            ask(guest, path)
        elif len(under_way) == 2:
            answers.update(guest=ask(guest, "/api/v1/repos"), member=ask(member, path), sign_in=ask(guest, "/sign-in/"))
        return HttpResponse()

    limited = strangers.limit_strangers(view)
    ask(guest, path)
    assert answers == {"guest": 429, "member": 200, "sign_in": 200}
