"""The forms that introduce a topic and decide its candidates."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from corpus.forms import TopicForm
from formulas.language.parser import MAX_LENGTH
from review.forms.decisions import DecisionForm

_MAX_EXAMPLES_LENGTH = 100_000  # characters


class DocumentKeysField(forms.CharField):
    """External document ids, one on each line, since an id may contain spaces and commas."""

    def __init__(self, **kwargs: Any) -> None:
        widget = forms.Textarea(attrs={"rows": 3, "spellcheck": "false"})
        super().__init__(label=_("Examples"), max_length=_MAX_EXAMPLES_LENGTH, widget=widget, **kwargs)

    def clean(self, value: Any) -> list[str]:
        return [key for line in super().clean(value).splitlines() if (key := line.strip())]


class NewTopicForm(TopicForm):
    parent = None  # type: ignore[assignment]
    formula = forms.CharField(
        label=_("Formula"),
        help_text=_("Words that mark the topic, such as: coffee or arabica. It need not be exact."),
        required=False,
        max_length=MAX_LENGTH,
        widget=forms.Textarea(attrs={"rows": 2, "class": "formula", "spellcheck": "false", "autocapitalize": "off"}),
    )
    examples = DocumentKeysField(
        help_text=_("The ids of a few documents that have the topic, one on each line. They get its label."),
        required=False,
    )

    field_order = ["name", "formula", "examples", "guideline"]


class TopicExamplesForm(forms.Form):
    examples = DocumentKeysField()


class CompletenessForm(forms.Form):
    complete = forms.TypedChoiceField(choices=[("yes", ""), ("no", "")], coerce="yes".__eq__)


class CandidateAnswerForm(DecisionForm):
    answer = forms.ChoiceField(choices=[(name, name) for name in ("yes", "no", "skip")])
    replaces = forms.BooleanField(required=False)  # the page said that a yes replaces the document's other labels
