import pytest
from django.test import Client

from rubricator.accounts.services import create_token


class ApiClient:
    """Sends requests with a token of `user`. A `path` without a leading slash is relative to the collection."""

    def __init__(self, user, collection):
        self.secret = create_token(user, "tests")
        self.client = Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {self.secret}"})
        self._collection = collection

    def build_url(self, path):
        return "/api/v1" + (path if path.startswith("/") else f"/collections/{self._collection.pk}/{path}")

    def get(self, path, **query):
        return self.client.get(self.build_url(path), query)

    def post(self, path, **body):
        return self.client.post(self.build_url(path), body, content_type="application/json")

    def post_form(self, path, **form):
        return self.client.post(self.build_url(path), form)


@pytest.fixture
def api(empty):
    """`api(editor).get("formulas")`."""
    return lambda user: ApiClient(user, empty)
