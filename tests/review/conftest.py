import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from corpus.services.decisions import LabelUpdate, record_decisions
from review.models import ReviewSettings
from tests.review.queue_client import QueueClient
from tests.support.factories import get_document, get_topic


@pytest.fixture
def open_queue(trained, signed_in):
    return lambda user, **query: QueueClient(signed_in(user), trained, **query)


@pytest.fixture
def full_double_checking(trained):
    """Every first decision in a queue is double-checked."""
    ReviewSettings.objects.create(collection=trained, double_check=100)


@pytest.fixture
def record_decision(collection, assessor):
    """`record_decision("grain-0 missing", Grain=True)` records one action, by default the assessor's."""

    def record_as_user(keys, user=assessor, options=None, **topics):
        presence_by_topic = {get_topic(collection, name).pk: is_present for name, is_present in topics.items()}
        updates = [LabelUpdate(get_document(collection, key).pk, presence_by_topic) for key in keys.split()]
        return record_decisions(collection, user, updates, **options or {})

    return record_as_user


@pytest.fixture
def count_queries(db):
    """`count_queries(client, url)` counts the queries of a page once its caches are warm."""

    def count_page_queries(client, url):
        client.get(url)
        with CaptureQueriesContext(connection) as captured:
            assert client.get(url).status_code == 200
        return len(captured)

    return count_page_queries
