from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.test import override_settings
from django.urls import reverse
from django.utils import timezone

from corpus.models import Role
from rubricator.accounts.models import Link
from rubricator.accounts.selectors import get_account_versions
from rubricator.accounts.services import create_account, create_link, create_token, reset_account, update_account
from rubricator.core.exceptions import UserError

pytestmark = pytest.mark.django_db
PASSWORD = "a long enough phrase"
CREDENTIALS = {"username": "ada", "password": PASSWORD, "again": PASSWORD}


def get_version_field(user):
    return {"version": get_account_versions([user])[user.pk]}


def test_the_first_link_creates_the_administrator_once(client):
    link = create_link(None)
    assert client.post(link, CREDENTIALS, follow=True).context["user"].is_superuser
    assert client.get(link).status_code == 404


def test_the_first_link_is_invalid_once_an_administrator_exists(client):
    link = create_link(None)
    User.objects.create_superuser("root", password=PASSWORD)
    assert client.post(link, CREDENTIALS).status_code == 404


def test_link_is_stored_hashed_and_expires(client):
    link = create_link(None)
    assert Link.objects.get().digest not in link
    Link.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert client.get(link).status_code == 404


def test_weak_password_is_rejected_and_the_link_stays_valid(client):
    link = create_link(None)
    assert "too common" in client.post(link, CREDENTIALS | {"password": "password", "again": "password"}).text
    assert client.post(link, CREDENTIALS).status_code == 302


def test_invitee_sets_a_password_but_not_a_username(root, signed_in, client):
    link = signed_in(root).post(reverse("accounts"), {"name": "grace"}, follow=True).context["link"]
    user = client.post(link, CREDENTIALS, follow=True).context["user"]
    assert (user.username, user.is_superuser) == ("grace", False)


def test_first_account_is_an_administrator_and_the_last_cannot_be_disabled():
    first = create_account("ada")
    assert first.is_superuser
    with pytest.raises(UserError, match="only site administrator"):
        update_account(first, active=False)
    with pytest.raises(UserError, match="already exists"):
        create_account("ada")


def test_disabling_an_account_invalidates_its_session_and_link(root, assessor, signed_in):
    assessor_client, link = signed_in(assessor), create_link(assessor)
    signed_in(root).post(
        reverse("account-change", args=[assessor.pk]), {"active": "false"} | get_version_field(assessor)
    )
    assert assessor_client.get("/").status_code == 302
    assert assessor_client.get(link).status_code == 404


def test_password_reset_clears_a_lockout(client):
    user = User.objects.create_user("ada", password=PASSWORD)
    for _ in range(10):
        client.post(reverse("sign-in"), {"username": "ada", "password": "guess"})
    assert client.post(reverse("sign-in"), CREDENTIALS).status_code == 429
    client.post(create_link(user), CREDENTIALS)
    assert client.post(reverse("sign-in"), CREDENTIALS).status_code == 302


def test_unauthenticated_htmx_request_gets_401_instead_of_a_redirect(client):
    assert client.post("/", headers={"HX-Request": "true"}).status_code == 401


def record_login_failures(client, name, address, failure_count):
    """Make one real failed attempt, and set its Axes counter to `failure_count`."""
    client.post(reverse("sign-in"), {"username": name, "password": "guess"}, REMOTE_ADDR=address)
    AccessAttempt.objects.filter(username=name, ip_address=address).update(failures_since_start=failure_count)


def post_login(client, address):
    return client.post(reverse("sign-in"), CREDENTIALS, REMOTE_ADDR=address).status_code


def test_lockout_applies_to_one_ip_address_and_expires(client):
    User.objects.create_user("ada", password=PASSWORD)
    for _ in range(12):
        client.post(reverse("sign-in"), {"username": "ada", "password": "guess"}, REMOTE_ADDR="192.0.2.1")
    assert AccessAttempt.objects.get().failures_since_start == 10
    assert (post_login(client, "192.0.2.1"), post_login(client, "192.0.2.2")) == (429, 302)
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert post_login(client, "192.0.2.1") == 302


def test_failures_from_many_addresses_lock_the_account(client):
    User.objects.create_user("ada", password=PASSWORD)
    for number in range(20):
        record_login_failures(client, "ada", f"2001:db8::{number + 1}", 5)
    assert post_login(client, "192.0.2.1") == 429


def test_failures_for_many_accounts_lock_the_address_unless_it_is_the_proxy(client, settings):
    User.objects.create_user("ada", password=PASSWORD)
    for number in range(20):
        record_login_failures(client, f"user-{number}", "192.0.2.1", 5)
    assert (post_login(client, "192.0.2.1"), post_login(client, "192.0.2.2")) == (429, 302)
    settings.PUBLIC_URL = "https://labels.example.org"
    assert post_login(client, "192.0.2.1") == 302


@pytest.mark.parametrize("operation", ["reset", "disable and enable"])
def test_credentials_are_revoked_permanently_regardless_of_secret_key(
    operation, assessor, colleague, signed_in, client
):
    def create_credentials(user):
        session_client, link = signed_in(user), create_link(user)
        token = {"Authorization": f"Bearer {create_token(user, 'a')}"}
        requests = (session_client.get, "/", {}), (client.get, "/api/v1/collections", token), (client.get, link, {})
        return lambda: [send_request(path, headers=headers).status_code for send_request, path, headers in requests]

    assessor_access, colleague_access = create_credentials(assessor), create_credentials(colleague)
    with override_settings(SECRET_KEY="of another machine"):
        if operation == "reset":
            reset_account(assessor)
        else:
            update_account(assessor, active=False)
            update_account(assessor, active=True)
    assert (assessor_access(), colleague_access()) == ([302, 401, 404], [200, 200, 200])


def test_after_a_reset_only_the_new_link_grants_access(root, signed_in, client):
    ada = User.objects.create_user("ada", password="the stolen phrase")
    link = (
        signed_in(root)
        .post(reverse("account-reset", args=[ada.pk]), get_version_field(ada), follow=True)
        .context["link"]
    )
    assert client.post(reverse("sign-in"), {"username": "ada", "password": "the stolen phrase"}).status_code == 200
    assert client.get(link)["Referrer-Policy"] == "strict-origin"
    assert client.post(link, CREDENTIALS, follow=True).context["user"] == ada


def test_administrators_cannot_reset_themselves_on_the_site(root, signed_in):
    session_client = signed_in(root)
    assert "lock you out" in session_client.post(reverse("account-reset", args=[root.pk])).text
    assert session_client.get("/").status_code == 200


def test_resetting_the_only_administrator_leaves_the_first_link_invalid(client):
    first = create_link(None)
    reset_account(User.objects.create_superuser("root", password=PASSWORD))
    assert client.get(first).status_code == 404


def test_collection_admin_can_invite_a_new_user(empty, admin, signed_in, client):
    form_data = {"name": "grace", "role": Role.EDITOR, "site_admin": True}
    link = signed_in(admin).post(reverse("people-invite", args=[empty.pk]), form_data, follow=True).context["link"]
    grace = client.post(link, CREDENTIALS, follow=True).context["user"]
    assert (grace.is_superuser, empty.memberships.get(user=grace).role) == (False, Role.EDITOR)


def test_collection_admin_gets_no_link_to_an_existing_account(empty, admin, outsider, signed_in):
    page = signed_in(admin).post(reverse("people-invite", args=[empty.pk]), {"name": " outsider", "role": Role.EDITOR})
    assert "already exists" in page.text
    assert not Link.objects.exists()
    assert not empty.memberships.filter(user=outsider).exists()


def test_an_existing_account_is_added_with_no_link_and_a_misspelt_one_is_not_created(empty, admin, outsider, signed_in):
    def add_member(name, role=Role.EDITOR):
        form_data = {"name": name, "role": role, "existing": ""}
        return signed_in(admin).post(reverse("people-invite", args=[empty.pk]), form_data, follow=True).text

    add_member("outsider")
    assert empty.memberships.get(user=outsider).role == Role.EDITOR
    assert "no account named" in add_member("outsidr")
    assert "already a member" in add_member("outsider", Role.ASSESSOR)
    assert empty.memberships.get(user=outsider).role == Role.EDITOR
    assert (Link.objects.count(), User.objects.count()) == (0, 2)
