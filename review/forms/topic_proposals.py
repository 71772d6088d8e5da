"""The forms of topic proposals."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from formulas.language.parser import MAX_LENGTH
from review.models.topic_proposals import MAX_NAME_LENGTH, MAX_PROPOSED_TOPICS, ProposedTopic
from rubricator.web.shortcuts import IdListField


class TextListField(forms.Field):
    """A list of strings, from inputs that share a name."""

    widget = forms.MultipleHiddenInput

    def __init__(self, max_length: int) -> None:
        super().__init__(required=False)
        self._item_field = forms.CharField(max_length=max_length, required=False)

    def to_python(self, value: list[str] | None) -> list[str]:
        return [self._item_field.clean(item) for item in value or []]


class ClusterCountForm(forms.Form):
    cluster_count = forms.IntegerField(required=False, min_value=2, max_value=MAX_PROPOSED_TOPICS)


class ProposalForm(forms.Form):
    """`cleaned_data` also has `entries`."""

    name = TextListField(MAX_NAME_LENGTH)
    formula = TextListField(MAX_LENGTH)
    ticked = IdListField()
    drop = forms.IntegerField(required=False, min_value=0)
    keeps_parent = forms.BooleanField(required=False)
    fills_remainder = forms.BooleanField(required=False)

    def clean(self) -> dict[str, Any]:
        names, formulas = self.cleaned_data.get("name", []), self.cleaned_data.get("formula", [])
        if not self.errors and not len(names) == len(formulas) <= MAX_PROPOSED_TOPICS:
            raise forms.ValidationError(_("This page is out of date, so nothing was saved. Reload it, then retry."))
        return self.cleaned_data | {"entries": list(map(ProposedTopic, names, formulas, strict=False))}
