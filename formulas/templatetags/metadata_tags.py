"""Template tags that link metadata to the searches that filter by it."""

from collections import defaultdict
from typing import NamedTuple

from django import template
from django.utils.text import Truncator

from corpus.models import Content
from formulas.language.conditions import build_value_condition
from formulas.language.metadata_index import MAX_COMMON_VALUE_LENGTH
from formulas.language.metadata_values import iter_field_values
from formulas.language.printer import to_text
from formulas.language.tree import EMPTY_FORMULA, And, Condition, Formula, build_conjunction
from formulas.selectors.metadata import summarize_fields

_SHORT_LENGTH = 60  # characters per field, unless the full values are requested

register = template.Library()
register.simple_tag(summarize_fields, name="metadata_fields")


class ValueLink(NamedTuple):
    text: str
    query: str  # empty if the value has no link


@register.simple_tag(name="metadata_links")
def list_metadata_links(content: Content, show_full_values: bool = False) -> list[tuple[str, list[ValueLink]]]:
    """Return each non-empty field with its values, except the content's link."""
    texts_by_name = defaultdict(list)
    for name, text in iter_field_values(content.metadata):
        if text != content.link:
            texts_by_name[name].append(text)
    return [(name, _build_links(name, texts, show_full_values)) for name, texts in texts_by_name.items()]


def _build_links(name: str, texts: list[str], show_full_values: bool) -> list[ValueLink]:
    links: list[ValueLink] = []
    remaining_length = _SHORT_LENGTH
    for text in texts:
        if remaining_length <= 0 and not show_full_values:
            return [*links, ValueLink("…", "")]
        has_link = name.strip() and len(text) <= MAX_COMMON_VALUE_LENGTH
        query = to_text(build_value_condition(name, text)) if has_link else ""
        is_truncated = len(text) > _SHORT_LENGTH and not show_full_values
        links.append(ValueLink(Truncator(text).chars(_SHORT_LENGTH) if is_truncated else text, query))
        remaining_length -= len(text) + len(", ")
    return links


@register.simple_tag(name="narrow_query")
def add_condition(formula: Formula | None, condition: Condition) -> str:
    """Return the query `formula and condition`, without the operands of `formula` that test the same field."""
    operands = (
        formula.operands if isinstance(formula, And) else [formula] if formula and formula != EMPTY_FORMULA else []
    )
    others = [item for item in operands if not (isinstance(item, Condition) and item.field == condition.field)]
    return to_text(build_conjunction([*others, condition]))
