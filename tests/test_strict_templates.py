from types import SimpleNamespace

import pytest
from django.template import Context, Template


def render_template(source):
    context = Context({"topic": SimpleNamespace(name="Grain", parent=None), "counts": {"train": 1}})
    return Template("{% load i18n %}" + source).render(context)


@pytest.mark.parametrize(
    "source",
    [
        "{{ missing }}",
        "{{ topic.missing }}",
        "{{ counts.missing }}",
        "{% if topic.missing %}{% endif %}",
        "{% if topic.name and topic.missing == 1 %}{% endif %}",
        "{% for child in topic.missing %}{% endfor %}",
        "{% with name=missing %}{% endwith %}",
        "{% blocktranslate %}{{ missing }}{% endblocktranslate %}",
    ],
)
def test_an_undefined_variable_fails_the_test(source):
    with pytest.raises(pytest.fail.Exception, match="missing"):
        render_template(source)


@pytest.mark.parametrize(
    "source", ["{% if optional %}x{% endif %}", "{{ optional|default:'' }}", "{{ topic.parent.name }}"]
)
def test_an_optional_variable_renders_as_empty(source):
    assert render_template(source) == ""
