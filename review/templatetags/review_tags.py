from django import template
from django.template.defaultfilters import floatformat

from review.selectors.audits import get_resumable_audit

register = template.Library()
register.simple_tag(get_resumable_audit)


@register.filter(name="points")
def format_percentage_points(fraction: float) -> str:
    return floatformat(100 * fraction, 1)
