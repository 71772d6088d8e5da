import pytest
from django.urls import reverse

from formulas.language.highlighter import find_highlights, split_into_segments
from formulas.language.long_text import TEXT_PAGE_LENGTH
from formulas.language.parser import parse_formula
from formulas.selectors.highlights import HighlightedDocument
from review.services.audits import start_audit
from tests.support.factories import get_document, get_topic, import_rows

FILLER = "Nothing to see in U.S. line 40,500.\n" * (TEXT_PAGE_LENGTH // 30)
TEXT = f"{FILLER}One tanker. {FILLER}The tankers left the ports of Odesa. {FILLER}The end"


def import_and_highlight(collection, text, formula, page_number=None):
    import_rows(collection, [{"id": "long", "title": "A tanker", "text": text, "labels": ["Ships"]}])
    return HighlightedDocument.from_full_text(
        get_document(collection, "long"), parse_formula(formula), None, page_number
    )


def list_highlights(segments):
    return [text for text, kind in segments if kind]


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "tanker" + "!" * 3 * TEXT_PAGE_LENGTH + "port",
        "я" * 3 * TEXT_PAGE_LENGTH + " port",
        "!" * 2 * TEXT_PAGE_LENGTH,
    ],
    ids=range(4),
)
def test_pages_concatenate_to_full_text_with_all_highlights(empty, text):
    formula = 'tanker*2 or port or "U.S. line" or title:see or lead:nothing or not end'
    page_count = len(import_and_highlight(empty, text, formula).pagination.occurrence_counts)
    pages = [
        HighlightedDocument.from_full_text(get_document(empty, "long"), parse_formula(formula), None, page)
        for page in range(1, page_count + 1)
    ]
    segments = [segment for page in pages for segment in page.text]
    assert "".join(text for text, _ in segments) == text
    assert list_highlights(segments) == list_highlights(
        split_into_segments(text, find_highlights(parse_formula(formula), "A tanker", text).text)
    )
    assert pages[0].pagination.occurrence_counts == [len(list_highlights(page.text)) for page in pages]
    assert max(sum(len(text) for text, _ in page.text) for page in pages) < 1.1 * TEXT_PAGE_LENGTH


def test_default_page_has_most_distinct_terms(empty):
    highlighted = import_and_highlight(empty, TEXT, "tanker or port")
    assert (list_highlights(highlighted.title), list_highlights(highlighted.text)) == (["tanker"], ["tankers", "ports"])
    pagination = highlighted.pagination
    assert (pagination.page_number, pagination.occurrence_counts, pagination.next_page_with_terms) == (
        3,
        [0, 1, 2, 0],
        2,
    )
    snippet = HighlightedDocument.from_snippet(highlighted.document, parse_formula("tanker or port"), None)
    assert list_highlights(snippet.text) == ["tankers", "ports"]
    assert sum(len(text) for text, _ in snippet.text) < 400


def test_pagination_url_preserves_highlight_formula(trained, assessor, signed_in):
    ships = get_topic(trained, "Ships")
    document = import_and_highlight(trained, TEXT.replace("tanker", "vessel"), "").document
    client = signed_in(assessor)
    for url in (reverse("topic-text", args=[trained.pk, ships.pk, document.pk]), document.get_absolute_url()):
        page_url = client.get(url).context["highlighted"].pagination.url
        assert "vessel" in list_highlights(client.get(f"{page_url}&part=2").context["highlighted"].text)
    assert client.get(f"{page_url}&part=999").context["highlighted"].text[-1][0].endswith("The end")
    assert client.get(f"{page_url}&part=0").status_code == 400


def test_audit_serves_all_pages_only_to_assigned_assessor(empty, assessor, colleague, signed_in):
    document = import_and_highlight(empty, TEXT, "").document
    import_rows(empty, [{"id": "unassigned", "text": "Another text.", "labels": ["Grain"]}])
    start_audit(empty, assessor, 2).items.filter(document=document).update(assignee=assessor)
    page = signed_in(assessor).get(reverse("audit", args=[empty.pk]))
    page_url = page.context["highlighted"].pagination.url
    assert document.get_absolute_url() not in page.text
    assert "The end" in signed_in(assessor).get(page_url, {"part": 4}).text
    assert signed_in(colleague).get(page_url).status_code == 404
