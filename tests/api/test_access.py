"""Token authentication. tests/test_access.py checks every route with every role."""

import re

from django.test import Client
from django.urls import reverse

from rubricator.accounts.models import Token
from rubricator.accounts.services import update_account


def test_every_operation_requires_a_token_even_with_a_session(root, signed_in):
    paths = Client().get("/api/v1/openapi.json").json()["paths"]
    operations = [(method, re.sub(r"\{\w+\}", "1", path)) for path, methods in paths.items() for method in methods]
    assert len(operations) > 15
    assert {signed_in(root).generic(method.upper(), path).status_code for method, path in operations} == {401}


def test_a_token_is_shown_to_one_session_and_stored_as_a_hash(assessor, signed_in):
    client = signed_in(assessor)
    secret = client.post(reverse("tokens"), {"name": "<i>Script"}, follow=True).context["secret"]
    assert Client().get("/api/v1/collections", headers={"Authorization": f"Bearer {secret}"}).status_code == 200
    page = signed_in(assessor).get(reverse("tokens")).text
    assert "&lt;i&gt;Script" in page
    assert secret not in page + str(Token.objects.values().get())
    assert Token.objects.get().used_at


def test_only_its_owner_can_revoke_a_token(assessor, colleague, api, signed_in):
    api_client = api(assessor)
    for user, status in ((colleague, 200), (assessor, 401)):
        signed_in(user).post(reverse("token-revoke", args=[Token.objects.get().pk]))
        assert api_client.get("/collections").status_code == status


def test_tokens_of_a_disabled_account_are_rejected(assessor, api):
    api_client = api(assessor)
    update_account(assessor, active=False)
    assert api_client.get("/collections").status_code == 401


def test_a_token_does_not_authenticate_page_requests(root, api):
    assert api(root).client.get("/").status_code == 302


def test_the_reference_page_uses_only_local_assets(db):
    client = Client()
    page = client.get(reverse("api-docs"))
    assert "default-src 'self'" in page["Content-Security-Policy"]
    files = re.findall(r'(?:src|rel="stylesheet" href)="([^"]+)"', page.text)
    assert any("swagger" in file for file in files)
    assert all(file.startswith("/static/") and client.get(file).status_code == 200 for file in files)
