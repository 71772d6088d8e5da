"""Request keys, and the forms of the account, people and settings pages."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from corpus.models import Collection, Role
from corpus.services.collections import create_collection
from corpus.services.members import set_role
from rubricator.accounts.models import Link, Token
from rubricator.accounts.selectors import get_account_versions
from rubricator.accounts.services import authenticate_token, create_account, create_token, update_account
from rubricator.core.exceptions import ConflictError, UserError
from rubricator.maintenance import run_maintenance
from rubricator.submissions.models import Submission
from rubricator.submissions.services import RETENTION, run_once
from tests.support.client import read_form

PASSWORD = {"password": "a long enough phrase", "again": "a long enough phrase"}


def test_a_key_covers_its_payload_and_belongs_to_its_user(assessor, colleague):
    assert run_once(assessor, "key", {"a": 1, "b": 2}, lambda: 1) == 1
    assert run_once(assessor, "key", {"b": 2, "a": 1}, lambda: 2) == 1
    with pytest.raises(ConflictError):
        run_once(assessor, "key", {"a": 1, "b": 3}, lambda: 3)
    assert run_once(colleague, "key", {"a": 1, "b": 3}, lambda: 4) == 4


def test_a_failed_write_is_rolled_back_and_leaves_its_key_unused(assessor):
    def fail_after_writing():
        create_collection("Partial")
        raise UserError("No.")

    with pytest.raises(UserError):
        run_once(assessor, "key", 1, fail_after_writing)
    assert not Collection.objects.filter(name="Partial").exists()
    assert run_once(assessor, "key", 2, lambda: "saved") == "saved"


@pytest.mark.django_db(transaction=True)
def test_concurrent_duplicates_write_once_and_get_one_result():
    user, barrier = User.objects.create_user("ada"), Barrier(4)

    def send_request(index):
        barrier.wait()
        try:
            return run_once(user, "key", "payload", lambda: create_collection(f"Collection {index}").pk)
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        results = set(pool.map(send_request, range(4)))
    assert results == {Collection.objects.get().pk}


def test_only_expired_keys_are_deleted(assessor):
    run_once(assessor, "old", 1, lambda: "old")
    Submission.objects.update(created_at=timezone.now() - RETENTION - timedelta(minutes=1))
    run_once(assessor, "new", 1, lambda: "new")
    run_maintenance()
    assert Submission.objects.get().result == "new"


def test_a_repeated_form_gets_the_first_redirect_and_a_changed_one_conflicts(root, signed_in):
    client = signed_in(root)
    page = client.get("/")
    assert "no-store" in page["Cache-Control"]
    url, fields = read_form(page, "[name=name]")
    first, second = (client.post(url, fields | {"name": "Sport"}) for _ in range(2))
    assert first.url == second.url
    assert client.post(url, fields | {"name": "Culture"}).status_code == 409
    assert client.post(url, {"request_key": "", "name": "Culture"}).status_code == 400
    assert set(Collection.objects.values_list("name", flat=True)) == {"News", "Sport"}


def test_a_repeated_request_shows_the_same_token_until_it_is_revoked(assessor, signed_in):
    client = signed_in(assessor)
    url, fields = read_form(client.get(reverse("tokens")), "[name=name]")
    client.post(url, fields | {"name": "Script"})
    del client.cookies["rubricator-secret"]  # the first response was lost
    token = client.post(url, fields | {"name": "Script"}, follow=True).context["secret"]
    assert authenticate_token(token) == Token.objects.get().user == assessor
    assert client.get(url).context["secret"] == token
    assert token[4:] not in str(list(Submission.objects.values()))

    other_session = signed_in(assessor)
    other_session.cookies["rubricator-secret"] = client.cookies["rubricator-secret"].value
    assert other_session.get(url).context["secret"] is None
    client.post(*read_form(client.get(url), "form[action$='revoke/']"))
    assert client.get(url).context["secret"] is None


@pytest.mark.parametrize(("is_active", "name", "cause"), [(False, "a", "disabled"), (True, "a" * 101, "at most 100")])
def test_an_unusable_token_is_rejected(assessor, is_active, name, cause):
    assessor.is_active = is_active
    with pytest.raises(UserError, match=cause):
        create_token(assessor, name)


def test_a_repeated_or_stale_reset_keeps_the_link_that_was_copied(root, assessor, signed_in, client):
    user_client = signed_in(root)
    form, stale_form = (read_form(user_client.get(reverse("accounts")), "[formaction$='reset/']") for _ in range(2))
    link = user_client.post(*form, follow=True).context["link"]
    assert user_client.post(*form, follow=True).context["link"] == link
    assert user_client.post(*stale_form).status_code == 409

    page = user_client.post(reverse("accounts"), {"name": "assessor"})
    assert "already exists" in page.context["form"].errors["name"][0]
    assert client.post(link, PASSWORD, follow=True).context["user"] == assessor


def test_a_stale_page_changes_no_account(root, assessor, signed_in):
    user_client = signed_in(root)
    url, fields = read_form(user_client.get(reverse("accounts")), f"form[action$='/{assessor.pk}/change/']")
    update_account(assessor, active=False)
    assert user_client.post(url, fields | {"site_admin": "true"}).status_code == 409
    assert not User.objects.get(pk=assessor.pk).is_superuser


@pytest.mark.parametrize("change", [{"active": False}, {"site_admin": False}])
def test_the_last_usable_administrator_cannot_be_demoted_or_disabled(db, change):
    ada, grace = User.objects.create_superuser("ada", password="a phrase"), create_account("grace", site_admin=True)
    with pytest.raises(UserError, match="only site administrator who can sign in"):
        update_account(ada, **change)
    grace.set_password("another phrase")
    grace.save()
    update_account(ada, **change)
    assert list(User.objects.filter(is_superuser=True, is_active=True)) == [grace]


def test_a_stale_page_does_not_restore_a_removed_member(empty, admin, assessor, signed_in):
    user_client = signed_in(admin)
    page = user_client.get(reverse("people", args=[empty.pk]))
    url, fields = read_form(page, "td [name=account][value=assessor]")
    set_role(empty, assessor, None)
    assert user_client.post(url, fields | {"role": Role.EDITOR}).status_code == 409
    assert not empty.memberships.filter(user=assessor).exists()
    url, fields = read_form(page, "td [name=account][value=admin]")
    assert "Ask another admin" in user_client.post(url, fields | {"role": Role.EDITOR}).text


def test_a_collections_admin_replaces_a_lost_invitation(empty, admin, signed_in, client):
    user_client = signed_in(admin)
    page = user_client.post(
        reverse("people-invite", args=[empty.pk]), {"name": "grace", "role": Role.EDITOR}, follow=True
    )
    url, fields = read_form(page, "[name=renew]")
    new_link = user_client.post(url, fields | {"renew": ""}, follow=True).context["link"]
    assert client.get(page.context["link"]).status_code == 404
    assert client.post(new_link, PASSWORD, follow=True).context["user"].username == "grace"
    assert "New invitation link" not in user_client.get(reverse("people", args=[empty.pk])).text


@pytest.mark.parametrize("obstacle", ["other collection", "site admin", "password", "signed in", "not a member"])
def test_a_new_invitation_gives_no_access_that_its_issuer_lacks(empty, admin, signed_in, obstacle):
    grace = User.objects.create_user(
        "grace",
        password="a phrase" if obstacle == "password" else None,
        is_superuser=obstacle == "site admin",
        last_login=timezone.now() if obstacle == "signed in" else None,
    )
    set_role(empty, grace, None if obstacle == "not a member" else Role.ASSESSOR)
    set_role(create_collection("Other"), grace, Role.ASSESSOR if obstacle == "other collection" else None)
    fields = {"renew": "", "account": "grace", "version": get_account_versions([grace])[grace.pk]}
    response = signed_in(admin).post(reverse("people-invite", args=[empty.pk]), fields)
    assert "Only a site administrator" in response.text
    assert not Link.objects.exists()
