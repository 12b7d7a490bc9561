import re
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from ciboard.access.models import ApiToken, User
from ciboard.access.tokens import authenticate, create_token, revoke

pytestmark = pytest.mark.django_db


def test_only_a_hash_is_stored():
    token, secret = create_token("bot")
    assert secret[4:-4] not in str(ApiToken.objects.values().get())
    assert authenticate(secret) == token
    assert [authenticate(wrong) for wrong in ("", secret[:-1], token.digest, "\0\ud800")] == [None] * 4


def test_a_token_in_use_costs_one_read(django_assert_num_queries):
    _, secret = create_token("bot")
    authenticate(secret)
    with django_assert_num_queries(1):
        assert authenticate(secret).last_used_at


def test_an_expired_token_is_refused():
    assert authenticate(create_token("bot", expires_at=timezone.now())[1]) is None


def test_a_guests_dead_tokens_do_not_pile_up_but_a_members_are_kept(admin):
    guest = User.objects.create(email=None, is_limited=True)
    for owner in (admin, guest):
        create_token("live", owner=owner)
        revoke(create_token("revoked", owner=owner)[0])
        create_token("expired", owner=owner, expires_at=timezone.now())
        create_token("new", owner=owner)
    assert ([each.name for each in guest.tokens.all()], admin.tokens.count()) == (["live", "new"], 4)


def test_writing_ends_with_the_owners_role_and_the_token_with_its_owner(admin):
    _, secret = create_token("bot", owner=admin, can_write=True)
    assert authenticate(secret).can_write
    admin.is_admin = False
    admin.save()
    assert not authenticate(secret).can_write
    admin.delete()
    assert authenticate(secret) is None


def test_the_command_creates_lists_and_revokes(repository, capsys):
    call_command("token", "create", "merge bot", "--repo", "acme/trainer", "--expires-days", "7")
    [secret] = capsys.readouterr().out.splitlines()
    token = authenticate(secret)
    assert round((token.expires_at - timezone.now()) / timedelta(days=1)) == 7
    listing = call_command("token", "list")
    assert re.search(r"merge bot .* active +read .* acme/trainer", listing)
    assert secret not in listing
    call_command("token", "revoke", "merge bot")
    assert authenticate(secret) is None


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["create", " "], "Give the token a name"),
        (["create", "a\nb"], "Give the token a name"),
        (["create", "bot", "--expires-days", "0"], "from 1 to 3650"),
        (["create", "bot", "--repo", "acme/typo"], "has not been added"),
        (["create", "bot", "--repo", "acme/trainer", "--write"], "cannot be limited"),
        (["revoke", "9" * 30], "No unrevoked token"),
        (["revoke", "twin"], "Give the id of one"),
    ],
)
def test_mistakes_change_nothing(repository, words, message):
    create_token("twin")
    create_token("twin")
    with pytest.raises(CommandError, match=message):
        call_command("token", *words)
    assert [token.state for token in ApiToken.objects.all()] == ["active"] * 2


def test_the_page_shows_a_secret_once_and_keeps_a_viewer_within_their_rights(client, viewer, hidden):
    client.force_login(viewer)
    refused = client.post("/settings/tokens/", {"name": "bot", "repositories": [hidden.pk]})
    assert "acme/hidden" not in refused.text
    for odd in ("9" * 30, "\0", "x"):
        assert client.post("/settings/tokens/", {"name": "bot", "repositories": [odd]}).context["form"].errors
    assert not ApiToken.objects.exists()
    created = client.post("/settings/tokens/", {"name": "bot", "can_write": "on"}, follow=True)
    secret = re.search(r"cib_\w+", created.text)[0]
    assert "no-store" in created["Cache-Control"]
    assert (authenticate(secret).owner, authenticate(secret).has_write_scope) == (viewer, False)
    assert secret not in client.get("/settings/tokens/").text


def test_only_its_owner_or_an_admin_revokes_a_token(client, admin, viewer):
    token, secret = create_token("release bot")
    client.force_login(viewer)
    assert "release bot" not in client.get("/settings/tokens/").text
    assert client.post(f"/settings/tokens/{token.pk}/revoke/").status_code == 404
    assert authenticate(secret)
    client.force_login(admin)
    client.post(f"/settings/tokens/{token.pk}/revoke/")
    assert authenticate(secret) is None
