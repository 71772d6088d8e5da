"""Error patterns: when they are reported, and the page for deciding their documents."""

import numpy as np
import pytest
from django.urls import reverse

from corpus.selectors.label_modes import is_single_label
from corpus.services.decisions import undo_action
from corpus.services.label_modes import set_label_mode
from corpus.text.index import TokenIndex
from review.patterns import CorrectionMasks, find_pattern_words
from review.reports.patterns import list_error_patterns
from tests.review.queue_client import HTMX_HEADERS
from tests.support.automatic_labels import label_automatically
from tests.support.factories import get_document, get_label_names, import_rows

SHIP_ROWS = [
    {"id": f"shares-{index}", "text": f"Shares of the {name}.", "labels": ["Ships"]}
    for index, name in enumerate(["yard", "dock", "fleet", "line", "quay", "pier", "berth", "ferry", "barge"])
]
CORRECTED_KEYS = " ".join(row["id"] for row in SHIP_ROWS[:7])


@pytest.fixture
def shares(collection):
    """Nine documents about shares are labelled Ships."""
    import_rows(collection, SHIP_ROWS)
    import_rows(collection, [{"text": f"A tanker left port {index}.", "labels": ["Ships"]} for index in range(30)])
    return collection


@pytest.fixture
def pattern(shares, record_decision):
    record_decision(CORRECTED_KEYS, Ships=False, Money=True)
    return list_error_patterns(shares)[0]


def post_selection(client, pattern, documents, do="apply"):
    url = reverse("pattern-decide", args=[pattern.collection.pk], query=pattern.query)
    ids, versions = [document.pk for document in documents], [document.version for document in documents]
    data = {"do": do, "documents": ids, "ticked": ids, "versions": versions}
    return client.post(url, data | {"partners": [pattern.added_topic.pk] * len(ids)}, headers=HTMX_HEADERS)


@pytest.mark.parametrize(
    ("decisions", "expected_phrase"),
    [
        ({"Ships": False, "Money": True}, "“Ships” is often really “Money”"),
        ({"Ships": False}, "“Ships” is often wrong"),
        ({"Money": True}, "“Money” is often missing"),
    ],
)
def test_a_repeated_correction_is_listed_until_undone(
    shares, record_decision, assessor, signed_in, decisions, expected_phrase
):
    set_label_mode(shares, "multi")
    action = record_decision(CORRECTED_KEYS, **decisions)
    record_decision("shares-7", Ships=True, Money=False)
    [pattern] = list_error_patterns(shares)
    assert pattern.words_text == "share"
    assert pattern.matches.unreviewed_ids.tolist() == [get_document(shares, "shares-8").pk]
    page = signed_in(assessor).get(reverse("patterns", args=[shares.pk])).text
    assert expected_phrase in page
    assert ">7 of 8<" in page
    undo_action(action, assessor)
    assert list_error_patterns(shares) == []


@pytest.mark.parametrize("decisions", [{"Ships": False}, {"Money": True}])
def test_a_single_label_collection_has_only_swap_patterns(shares, record_decision, decisions):
    import_rows(shares, [{"text": f"The bank lent {index}.", "labels": ["Money"]} for index in range(200)])
    record_decision(CORRECTED_KEYS, **decisions)
    assert is_single_label(shares)
    assert list_error_patterns(shares) == []
    record_decision(CORRECTED_KEYS, Ships=False, Money=True)
    assert [(found.removed_topic.name, found.added_topic.name) for found in list_error_patterns(shares)] == [
        ("Ships", "Money")
    ]


def test_four_corrections_are_no_pattern(shares, record_decision):
    record_decision("shares-0 shares-1 shares-2 shares-3", Ships=False, Money=True)
    assert list_error_patterns(shares) == []


def test_copies_of_one_text_are_no_pattern(shares, record_decision):
    import_rows(shares, [{"id": f"copy-{index}", "text": "Bonds fell.", "labels": ["Ships"]} for index in range(8)])
    record_decision(" ".join(f"copy-{index}" for index in range(8)), Ships=False, Money=True)
    assert list_error_patterns(shares) == []


def test_corrections_that_are_independent_of_the_text_are_no_pattern():
    rng, vocabulary = np.random.default_rng(0), [f"w{first}{second}" for first in "bcdfgh" for second in "klmnpqrt"]
    index = TokenIndex.from_documents(" ".join(rng.choice(vocabulary, 12)) for _ in range(400))
    corrected_masks = rng.random((30, 400)) < 0.15
    results = [find_pattern_words(index, CorrectionMasks(np.ones(400, bool), mask, mask)) for mask in corrected_masks]
    assert not any(results)


def test_a_word_whose_documents_are_often_confirmed_is_no_pattern():
    index, rows = TokenIndex.from_documents(["shares"] * 20 + ["tanker"] * 500), np.arange(520)
    assert find_pattern_words(index, CorrectionMasks(rows >= 0, rows < 11, rows < 8))
    assert not find_pattern_words(index, CorrectionMasks(rows >= 0, rows < 12, rows < 8))


@pytest.mark.parametrize(
    ("language", "texts", "other_text", "expected_word"),
    [("de", ["Aktie", "Aktien"], "Hafen", "aktie"), ("ru", ["акции", "акциями"], "порт", "акция")],
)
def test_a_pattern_has_real_words(language, texts, other_text, expected_word):
    index, rows = TokenIndex.from_documents(texts * 4 + [other_text] * 50, language), np.arange(58)
    [term] = find_pattern_words(index, CorrectionMasks(rows >= 0, rows < 8, rows < 8))
    assert term.lemmas[0].lower() == expected_word


def test_the_page_lists_corrected_and_unreviewed_documents(pattern, assessor, signed_in):
    def list_keys(suffix):
        results = signed_in(assessor).get(pattern.get_absolute_url() + suffix).context["results"]
        return [result.document.key for result in results]

    assert (list_keys(""), list_keys("&corrected=1")) == (["shares-7", "shares-8"], CORRECTED_KEYS.split())


def test_documents_are_decided_and_undone_on_the_page(shares, pattern, assessor, signed_in):
    client, (first, second) = signed_in(assessor), (get_document(shares, f"shares-{index}") for index in (7, 8))
    action = post_selection(client, pattern, [first]).context["action"]
    assert (get_label_names(shares, first.key), action.run_id) == (["Money"], None)
    conflict = post_selection(client, pattern, [first, second])
    assert (conflict.status_code, conflict.context["selected_ids"]) == (409, [second.pk])
    assert "Every document that fits has been reviewed" in post_selection(client, pattern, [second], "keep").text
    client.post(reverse("pattern-undo", args=[shares.pk], query=pattern.query), {"action": action.pk})
    assert [get_label_names(shares, document.key) for document in (first, second)] == [["Ships"], ["Ships"]]


@pytest.mark.parametrize(
    ("changes", "expected_status"),
    [({"q": ""}, 400), ({"q": "(share"}, 400), ({"added": "", "removed": ""}, 400), ({"added": 10**6}, 404)],
)
def test_an_invalid_address_is_refused(shares, pattern, assessor, signed_in, changes, expected_status):
    url = reverse("pattern", args=[shares.pk], query=pattern.query | changes)
    assert signed_in(assessor).get(url).status_code == expected_status


def test_an_automatic_label_is_no_correction_in_a_pattern(shares, pattern, editor):
    label_automatically(shares, editor, ["shares-7"], Ships=False, Money=True)
    [found] = list_error_patterns(shares)
    assert (len(found.matches.corrected_ids), found.matches.reviewed_count) == (7, 7)
    assert found.matches.unreviewed_ids.tolist() == [get_document(shares, "shares-8").pk]
