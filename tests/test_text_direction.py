import pytest
from django.template import Context, Template

from corpus.models import Collection


def render_template(source, text):
    return Template(source).render(Context({"collection": Collection(language="ar"), "text": text}))


@pytest.mark.parametrize(
    ("text", "expected_direction"),
    [
        ("NASA تطلق مركبة جديدة", "rtl"),
        ("שלום means peace", "ltr"),
        ([("FIFA ", ""), ("كأس", "term"), (" العالم", "")], "rtl"),
        ([], "ltr"),
    ],
)
def test_direction_is_that_of_most_letters(text, expected_direction):
    assert render_template("{% text_attributes text %}", text) == f'lang="ar" dir="{expected_direction}"'


def test_names_are_escaped_and_isolated_unless_ascii():
    assert render_template("{% isolate text %}", "R&D") == "R&amp;D"
    assert render_template("{% isolate text %}", "رياضة <2>") == '<bdi lang="ar" dir="rtl">رياضة &lt;2&gt;</bdi>'
