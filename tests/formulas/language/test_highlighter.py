from random import Random

import pytest

from formulas.language.highlighter import Span, build_snippet, find_highlights, split_into_segments
from formulas.language.parser import parse_formula

FORMAT_BY_KIND = {"": "{}", "word": "[{}]", "concept": "<{}>", "excluded": "~{}~"}


def format_segments(segments):
    return "".join(FORMAT_BY_KIND[kind].format(segment) for segment, kind in segments)


def format_highlights(formula, title, text, thesaurus=None):
    spans = find_highlights(parse_formula(formula), title, text, thesaurus)
    return format_segments(split_into_segments(title, spans.title)), format_segments(
        split_into_segments(text, spans.text)
    )


def format_snippet(formula, text, length):
    return format_segments(build_snippet(text, find_highlights(parse_formula(formula), "", text).text, length))


def test_span_offsets_handle_inflections_emoji_crlf_and_html():
    assert format_highlights("пшеница or рожь", "🚜 Рожь", "👨‍👩‍👧 İ пшеницы\r\n<i>РЖИ</i> &amp; пшени\u0301цей") == (
        "🚜 [Рожь]",
        "👨‍👩‍👧 İ [пшеницы]\r\n<i>[РЖИ]</i> &amp; [пшени\u0301цей]",
    )


@pytest.mark.parametrize(
    ("formula", "title", "text"),
    [
        ("", "Oil", "oil prices, oil"),
        ("oil and gas", "[Oil]", "[oil] prices, [oil]"),
        ("title:oil", "[Oil]", "oil prices, oil"),
        ("oil*4", "Oil", "oil prices, oil"),
        ('"oil price"', "Oil", "[oil prices], oil"),
        ("gas and not price", "Oil", "oil ~prices~, oil"),
        ("not (gas and not price)", "Oil", "oil [prices], oil"),
        ("(gas and not price) or price", "Oil", "oil [prices], oil"),
        ('oil and not "oil price"', "[Oil]", "~oil prices~, [oil]"),
        ('"oil price" or "price oil"', "Oil", "[oil prices], [oil]"),
    ],
)
def test_only_qualifying_occurrences_are_highlighted(formula, title, text):
    assert format_highlights(formula, "Oil", "oil prices, oil") == (title, text)


def test_concepts_and_words_have_different_span_kinds(thesaurus):
    formula = 'bank or concept:"Central bank" or not concept:Grain or concept:Oats'
    assert format_highlights(formula, "Центрального банка", "Central banks, a bank and wheat", thesaurus) == (
        "<Центрального банка>",
        "<Central banks>, a [bank] and ~wheat~",
    )


def test_empty_document_has_no_spans_or_segments():
    assert find_highlights(parse_formula("oil@20"), "", "") == ([], [])
    assert split_into_segments("", []) == build_snippet("", []) == []


def test_short_text_is_not_truncated():
    assert format_snippet("oil", "Some oil here.", 14) == "Some [oil] here."


def test_snippet_without_highlights_is_text_prefix():
    assert format_snippet("oil", "one two three four", 11) == "one two …"


def test_snippet_maximizes_distinct_non_excluded_words():
    padding = " word" * 20
    text = f"oil oil oil{padding} coal tin oil{padding} oil and gas{padding}"
    assert format_snippet("oil gas not coal not tin", text, 32) == "… word [oil] and [gas] word word …"


def test_snippet_at_text_end_is_padded_on_the_left():
    assert format_snippet("oil", "one two three four five oil", 16) == "… four five [oil]"


def test_snippet_without_whitespace_respects_length():
    assert build_snippet("x" * 50, [], 10) == [("x" * 10, ""), (" …", "")]
    assert build_snippet("x" * 50, [Span(5, 40, "word")], 10) == [("… ", ""), ("x" * 10, "word"), (" …", "")]


def test_snippet_in_a_script_without_spaces_has_context_on_both_sides():
    assert (
        format_snippet("比赛", "今天天气很好，" * 9 + "足球比赛非常精彩，" + "观众很多。" * 9, 14)
        == "… 好，足球[比赛]非常精彩，观众很 …"
    )


@pytest.mark.parametrize("seed", range(20))
def test_snippet_has_whole_words_bounded_length_and_a_highlight(seed):
    rng = Random(seed)
    words = [f"w{number}" for number in range(100)]
    text, length = " ".join(words), rng.randint(5, 120)
    segments = build_snippet(
        text, find_highlights(parse_formula(" ".join(rng.sample(words, 3))), "", text).text, length
    )
    snippet_text = "".join(segment for segment, _ in segments).removeprefix("… ").removesuffix(" …")
    assert f" {snippet_text} " in f" {text} "
    assert length - 8 <= len(snippet_text) <= length
    assert any(kind for _, kind in segments)
