"""Fail a test when one of the project's templates uses an undefined variable, which Django renders as "".

pytest-django's `FAIL_INVALID_TEMPLATE_VARS` misses `{% if %}` and `{% for %}`, where a renamed attribute is just false.
"""

from collections.abc import Mapping
from contextvars import ContextVar

import pytest
from django.http import QueryDict
from django.template.base import FilterExpression, TokenType, Variable, VariableDoesNotExist
from django.template.context import BaseContext
from django.templatetags.i18n import BlockTranslateNode

_IS_REQUIRED = ContextVar("is_required", default=False)


def install_strict_templates(monkeypatch):
    """Allowed: a lookup on None or a `QueryDict`, and a missing variable or key in a condition or with a `default`."""
    resolve_expression, resolve_lookup = FilterExpression.resolve, Variable._resolve_lookup
    render_translation = BlockTranslateNode.render

    def resolve_strictly(expression, context, ignore_failures=False):
        has_default = any(function.__name__ == "default" for function, _ in expression.filters)
        token = _IS_REQUIRED.set(not (ignore_failures or has_default))
        try:
            return resolve_expression(expression, context, ignore_failures)
        finally:
            _IS_REQUIRED.reset(token)

    def look_up_strictly(variable, context):
        try:
            return resolve_lookup(variable, context)
        except VariableDoesNotExist as error:
            key, parent = error.params
            is_optional = isinstance(parent, BaseContext | Mapping) or key.isdigit()
            is_allowed = parent is None or isinstance(parent, QueryDict) or (is_optional and not _IS_REQUIRED.get())
            if not is_allowed:
                _fail_undefined(variable.var, context)
            raise

    def render_translation_strictly(node, context, nested=False):
        names = {token.contents for token in (*node.singular, *node.plural) if token.token_type is TokenType.VAR}
        for name in names - {*node.extra_context, node.countervar}:
            if name not in context:
                _fail_undefined(name, context)
        return render_translation(node, context, nested)

    monkeypatch.setattr(FilterExpression, "resolve", resolve_strictly)
    monkeypatch.setattr(Variable, "_resolve_lookup", look_up_strictly)
    monkeypatch.setattr(BlockTranslateNode, "render", render_translation_strictly)


def _fail_undefined(name, context):
    origin = context.render_context.template.origin
    if "site-packages" not in origin.name:
        # Not an Exception, so no template tag or middleware catches it.
        pytest.fail(f"Undefined template variable {name!r} while rendering {origin.template_name}")
