"""Fixtures of the classify tests."""

import pytest
from django.urls import reverse


@pytest.fixture
def url(empty):
    """Reverses a URL of the test's collection: `url("compression-core", topic.pk)`."""
    return lambda name, *ids: reverse(name, args=[empty.pk, *ids])
