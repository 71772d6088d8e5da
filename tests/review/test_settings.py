"""The settings page and its service."""

import pytest
from django.urls import reverse

from corpus.models import Collection
from corpus.services.collections import create_collection
from review.selectors.settings import load_settings
from review.services.settings import save_settings, set_double_check_rate
from rubricator.core.exceptions import ConflictError
from rubricator.submissions.services import compute_version

FORM_NAMES = ("general_form", "language_form", "formula_form", "retraining_form", "encoder_form")


@pytest.fixture
def open_settings(empty, admin, signed_in):
    """Loads the page, and returns a function that posts its form with some fields replaced."""
    client, url = signed_in(admin), reverse("settings", args=[empty.pk])

    def load_form():
        context = client.get(url).context
        data = {field.html_name: field.value() for name in FORM_NAMES for field in context[name] if field.value()}
        return lambda overrides: client.post(url, data | {"version": context["version"]} | overrides)

    return load_form


def test_every_form_is_saved(empty, open_settings):
    for number in (2, 3):  # the first save inserts the rows, and the second updates them
        numeric_fields = dict.fromkeys(["max_terms", "retrain_after", "encoder-epochs"], number)
        response = open_settings()({"name": f"Name {number}", "train_on_everything": "on", **numeric_fields})
        assert response.status_code == 302
        empty.refresh_from_db()
        stored = load_settings(empty)
        assert (empty.name, empty.train_on_everything) == (f"Name {number}", True)
        assert {stored.formula.max_terms, stored.review.retrain_after, stored.encoder.epochs} == {number}


def test_the_version_covers_exactly_the_fields_of_the_forms(empty, admin, signed_in):
    context = signed_in(admin).get(reverse("settings", args=[empty.pk])).context
    assert context["version"] == compute_version([context[name].initial for name in FORM_NAMES])


def test_a_concurrent_double_check_rate_is_neither_a_conflict_nor_overwritten(empty, open_settings):
    post_form = open_settings()
    set_double_check_rate(empty, 20, "0")
    assert post_form({"retrain_after": 5}).status_code == 302
    review_settings = load_settings(empty).review
    assert (review_settings.double_check, review_settings.retrain_after) == (20, 5)


@pytest.mark.parametrize("max_terms", [2, 99], ids=["valid", "invalid"])
def test_a_stale_form_is_a_conflict(empty, open_settings, max_terms):
    post_stale_form = open_settings()
    open_settings()({"max_terms": 1})
    assert post_stale_form({"max_terms": max_terms}).status_code == 409
    assert load_settings(empty).formula.max_terms == 1


@pytest.mark.parametrize("invalid_field", [{"name": "Other"}, {"encoder-epochs": 99}])
def test_a_rejected_form_saves_nothing(empty, open_settings, invalid_field):
    create_collection("Other")
    version = load_settings(empty).version
    assert open_settings()({"max_terms": 1, **invalid_field}).status_code in (200, 400)
    empty.refresh_from_db()
    assert load_settings(empty).version == version


def test_the_service_checks_the_version_against_the_stored_collection(empty):
    version = load_settings(empty).version
    Collection.objects.filter(pk=empty.pk).update(train_on_everything=True)
    values = {"train_on_everything": False, "retrain_after": None, "formula_fields": {}, "encoder_fields": {}}
    with pytest.raises(ConflictError):
        save_settings(empty, version, name=empty.name, **values)
