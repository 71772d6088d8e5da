"""gettext for modules that must not import Django. Messages are English until `set_translation_backend` is called.

Translate at the time of use, never at import or inside a cache: the active language depends on the request or job.
"""

from gettext import NullTranslations
from typing import Any

_backend: Any = NullTranslations()


def set_translation_backend(backend: Any) -> None:
    global _backend
    _backend = backend


def gettext(message: str) -> str:
    return _backend.gettext(message)


def ngettext(singular: str, plural: str, number: int) -> str:
    return _backend.ngettext(singular, plural, number)


def pgettext(context: str, message: str) -> str:
    return _backend.pgettext(context, message)


def gettext_noop(message: str) -> str:
    """Mark a constant for extraction. The code that displays it calls `gettext`."""
    return message


def format_thousands(number: int) -> str:
    """Format `number` with the active language's thousands separator: 20,000."""
    # Translators: the sign between groups of digits, such as a no-break space.
    return f"{number:,}".replace(",", pgettext("between thousands", ","))


def quote_text(text: str) -> str:
    """Enclose `text` in the active language's quotation marks."""
    return gettext("“%(text)s”") % {"text": text}
