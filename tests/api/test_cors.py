import pytest
from django.test import Client

from rubricator import environment

ORIGIN = "https://catalogue.example.org"
ALLOW_ORIGIN = "Access-Control-Allow-Origin"


def send_preflight(path, origin=ORIGIN):
    headers = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    return Client().options(path, headers=headers | {"Origin": origin})


def test_no_origin_is_allowed_by_default(db):
    assert ALLOW_ORIGIN not in send_preflight("/api/v1/projects/1/suggest")


def test_a_listed_origin_is_allowed_only_under_the_api(settings, db):
    settings.CORS_ALLOWED_ORIGINS = [ORIGIN]
    response = send_preflight("/api/v1/projects/1/suggest")
    assert (response.status_code, response[ALLOW_ORIGIN]) == (200, ORIGIN)
    assert "authorization" in response["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in response
    assert ALLOW_ORIGIN not in send_preflight("/api/v1/projects", ORIGIN + ".example.com")
    assert [path for path in ("/", "/tokens/", "/api/docs/") if ALLOW_ORIGIN in send_preflight(path)] == []


def test_an_allowed_origin_reads_errors_but_gets_no_session(settings, root, signed_in):
    settings.CORS_ALLOWED_ORIGINS = [ORIGIN]
    response = signed_in(root).get("/api/v1/projects", headers={"Origin": ORIGIN})
    assert (response.status_code, response[ALLOW_ORIGIN]) == (401, ORIGIN)


@pytest.mark.parametrize(
    ("value", "expected"),
    [("", []), ("*", ["*"]), ("https://Catalogue.example.org:443/, http://[::1]:80", [ORIGIN, "http://[::1]"])],
)
def test_origins_are_normalized(value, expected, monkeypatch):
    monkeypatch.setenv("RUBRICATOR_CORS_ORIGINS", value)
    assert environment.read_cors_origins() == expected
