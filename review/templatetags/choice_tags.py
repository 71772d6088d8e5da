"""Template filters for swaps of one topic for another, and for the reasons of suggested changes."""

from collections.abc import Iterable, Mapping

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString

from corpus.models import Decision, Document, Topic
lazy from corpus.selectors.label_modes import is_single_label
lazy from review.formula_reasons import FormulaReason
lazy from review.schemas import TopicChoice
lazy from review.selectors.choices import list_keyed_topics

register = template.Library()


@register.filter("reason_sentences")
def render_reason_sentences(reason: FormulaReason, language: str) -> list[SafeString]:
    """Each term is escaped and isolated, so that a right-to-left one does not reorder its sentence."""
    sentences = reason.format_sentences(
        lambda name: format_html('<bdi class="named" lang="{}">{}</bdi>', language, name)
    )
    return [SafeString(sentence) for sentence in sentences]


@register.filter("swapped_topics")
def find_swapped_topics(decisions: Iterable[Decision]) -> list[Topic | None]:
    """Return [old topic, new topic] if one document's `decisions` replaced its only topic, and otherwise []."""
    changes = sorted((decision for decision in decisions if decision.is_change), key=lambda decision: decision.present)
    is_swap = len(changes) == 2 and not changes[0].present and changes[1].present and changes[1].exclusive
    return [decision.topic for decision in changes] if is_swap and not changes[1].main else []


@register.filter("choice_of")
def get_document_choice(choices: Mapping[int, TopicChoice], document: Document) -> TopicChoice | None:
    return choices.get(document.pk)


@register.simple_tag(takes_context=True, name="keyed_topics")
def get_keyed_topics(context: template.Context) -> list[Topic] | None:
    """Return the topics that have digit keys, if the collection is single-label."""
    collection = context["collection"]
    return list_keyed_topics(collection) if is_single_label(collection) else None
