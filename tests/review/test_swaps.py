"""Which suggested changes are preselected."""

from collections import defaultdict

import pytest
from bs4 import BeautifulSoup
from django.urls import reverse

from corpus.services.label_modes import set_label_mode
from review.selectors.suspects import iter_suspects, list_open_changes
from review.swaps import Swap, find_swap_partners, select_default_topics
from tests.review.queue_client import SWAPPED_NEWS, QueueClient
from tests.support.factories import get_document, get_label_names, get_topic, import_rows, train_collection

OLD, NEW, OTHER, THIRD = 1, 2, 3, 4  # topic ids


@pytest.mark.parametrize(
    ("removal", "additions", "swap_probability", "is_only_label", "expected"),
    [
        pytest.param(0.29, {NEW: 0.28}, 0.28, True, set(), id="unlikely swap"),
        pytest.param(0.5, {NEW: 0.5}, 0.5, True, set(), id="even swap"),
        pytest.param(0.8, {NEW: 0.6, OTHER: 0.2}, 0.6, True, {OLD, NEW}, id="likely swap"),
        pytest.param(0.6, {NEW: 0.45, OTHER: 0.15}, 0.45, True, set(), id="likely half of an unlikely swap"),
        pytest.param(0.99, {NEW: 0.35, OTHER: 0.33, THIRD: 0.31}, 0.35, True, set(), id="several replacements"),
        pytest.param(0.45, {NEW: 0.6}, 0.45, False, set(), id="likely addition that is mostly a swap"),
        pytest.param(0.9, {NEW: 0.1}, 0.08, True, {OLD}, id="removal by itself"),
        pytest.param(0.1, {NEW: 0.9}, 0.08, True, {NEW}, id="addition by itself"),
        pytest.param(0.3, {NEW: 0.3, OTHER: 0.9}, 0.29, False, {OTHER}, id="addition beside a swap"),
        pytest.param(None, {NEW: 0.7, OTHER: 0.4}, 0, False, {NEW}, id="no label"),
        pytest.param(None, {NEW: 0.7}, 0.7, True, {NEW}, id="removal already made"),
        pytest.param(0.7, {}, 0.7, True, {OLD}, id="addition already made"),
    ],
)
def test_default_selection(removal, additions, swap_probability, is_only_label, expected):
    removals = {} if removal is None else {OLD: removal}
    swap = Swap(OLD, NEW, swap_probability, additions.get(NEW, swap_probability), is_only_label)
    partners = find_swap_partners(swap, additions, removals)
    assert set(select_default_topics(additions | removals, partners)) == expected


@pytest.fixture(params=["auto", "multi"])
def single_label_collection(empty, request):
    set_label_mode(empty, request.param)
    import_rows(empty, SWAPPED_NEWS)
    train_collection(empty)
    return empty


def test_defaults_leave_each_document_of_a_single_label_collection_one_label(single_label_collection):
    open_changes = list_open_changes(
        single_label_collection, [suspect.document_id for suspect in iter_suspects(single_label_collection)]
    )
    for changes in open_changes.values():
        defaults = [change for change in changes if change.is_default]
        assert sorted(change.is_addition for change in defaults) in ([], [False, True])
        assert all(change.probability > 0.5 for change in defaults)
    assert sum(change.is_default for change in open_changes[get_document(single_label_collection, "swapped").pk]) == 2


@pytest.mark.parametrize("name", ["Grain", "Ships"])
def test_a_topics_queue_applies_a_whole_swap(single_label_collection, assessor, signed_in, name):
    assert QueueClient(signed_in(assessor), single_label_collection, topic=name).submit_answer() == "swapped"
    assert get_label_names(single_label_collection, "swapped") == ["Grain"]


@pytest.mark.parametrize(
    ("name", "operation", "expected"),
    [("Grain", "apply", ["Grain"]), ("Ships", "apply", ["Grain"]), ("Ships", "keep", ["Ships"])],
)
def test_a_topics_bulk_page_applies_a_whole_swap(
    single_label_collection, assessor, signed_in, name, operation, expected
):
    client, ids = signed_in(assessor), [single_label_collection.pk, get_topic(single_label_collection, name).pk]
    page = client.get(reverse("review-list", args=ids))
    row = page.context["rows"][0]
    assert (row.highlighted.document.key, row.is_default) == ("swapped", True)
    fields = BeautifulSoup(page.text, "html.parser").select("form:has([name=ticked]) input[type=hidden]")
    form = defaultdict(list, ticked=[row.highlighted.document.pk])
    for field in fields:
        form[field["name"]].append(field["value"])
    assert "Saved 1 decision." in client.post(reverse("review-list-decide", args=ids), form | {"do": operation}).text
    assert get_label_names(single_label_collection, "swapped") == expected
