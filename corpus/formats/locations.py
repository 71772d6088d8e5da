"""Formats a row's location for error messages. Every row has one, so the template is translated once per file."""

from collections.abc import Callable

from rubricator.core.translation import gettext as _

LocationFormatter = Callable[[int], str]  # from the row's number: "news.csv, line 12"


def make_line_formatter(name: str) -> LocationFormatter:
    return _make_formatter(_("%(name)s, line %(number)d"), name)


def make_item_formatter(name: str) -> LocationFormatter:
    return _make_formatter(_("%(name)s, item %(number)d"), name)


def make_row_formatter(name: str, sheet: str = "") -> LocationFormatter:
    template = _("%(name)s, sheet “%(sheet)s”, row %(number)d") if sheet else _("%(name)s, row %(number)d")
    return _make_formatter(template, name, sheet)


def _make_formatter(template: str, name: str, sheet: str = "") -> LocationFormatter:
    return lambda number: template % {"name": name, "sheet": sheet, "number": number}
