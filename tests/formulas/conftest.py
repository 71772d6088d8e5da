import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from tests.support.factories import get_topic


@pytest.fixture
def grain(collection):
    return get_topic(collection, "Grain")


@pytest.fixture
def editor_request(signed_in, editor, grain):
    """`editor_request("preview", formula="wheat")` sends an htmx POST; without form data it sends a GET."""
    editor_client = signed_in(editor)

    def send_request(action="", *arguments, client=editor_client, **data):
        url = reverse(f"topic-formula-{action}".rstrip("-"), args=[grain.collection_id, grain.pk, *arguments])
        return client.post(url, data, headers={"HX-Request": "true"}) if data else client.get(url)

    return send_request


@pytest.fixture
def query_counter():
    """Counts the database queries of a request, with warm caches."""

    def count_queries(request):
        request()
        with CaptureQueriesContext(connection) as captured:
            assert request().status_code == 200
        return len(captured)

    return count_queries
