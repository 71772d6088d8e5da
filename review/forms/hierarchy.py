"""Forms for the topic tree."""

from django import forms

from corpus.models.collections import ParentMode
from rubricator.web.shortcuts import MAX_ID


class SubtreeForm(forms.Form):
    under = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)


class ParentModeForm(forms.Form):
    parent_mode = forms.ChoiceField(choices=ParentMode.choices)


class MissingParentsForm(forms.Form):
    topic = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)  # None: every missing parent


class AddedParentsForm(forms.Form):
    added = forms.IntegerField(required=False, min_value=1, max_value=MAX_ID)  # an action id
