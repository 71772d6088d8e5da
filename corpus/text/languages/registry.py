"""The registry of languages, by ISO 639 code. Names, scripts and aliases are the Unicode CLDR's, from Babel."""

from collections.abc import Callable
from functools import cache, partial

lazy import babel.core

from corpus.text.languages.base import Language
from corpus.text.languages.en import English
from corpus.text.languages.ko import Korean
from corpus.text.languages.library import LibraryLanguage
from corpus.text.languages.ru import Russian
from corpus.text.languages.sr import Serbian

DEFAULT_LANGUAGE = "en"

_LANGUAGE_CLASSES: dict[str, Callable[[], Language]] = {
    "bs": partial(Serbian, "bs"),
    "en": English,
    "ko": Korean,
    "ru": Russian,
    "sr": partial(Serbian, "sr"),
}
_EXTRA_SCRIPTS = {"uz": ["Cyrl"]}  # of languages that are written in two
_RIGHT_TO_LEFT_SCRIPTS = frozenset(["Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Samr", "Syrc", "Thaa"])
_NON_LANGUAGES = frozenset(["mul", "und", "zxx"])


@cache
def get_language(code: str) -> Language:
    if code in _LANGUAGE_CLASSES:
        return _LANGUAGE_CLASSES[code]()
    return LibraryLanguage(code, frozenset([_get_script(code), *_EXTRA_SCRIPTS.get(code, [])]))


@cache
def list_languages() -> list[str]:
    """Return the codes of all languages that have a name."""
    aliases = babel.core.get_global("language_aliases")
    names = map(str, babel.core.Locale("en").languages)
    return sorted(code for code in names if code.isalpha() and code not in aliases and code not in _NON_LANGUAGES)


def normalize_language_code(text: str) -> str | None:
    """Return the registry's code for a language tag such as "de-AT" or "deu", or None if it has none."""
    code = text.strip().lower().replace("_", "-").partition("-")[0]
    if code in _LANGUAGE_CLASSES:
        return code
    code = babel.core.get_global("language_aliases").get(code, code).partition("_")[0]
    return code if code in list_languages() else None


def get_language_name(code: str, interface_language: str = "en") -> str:
    for locale in (normalize_language_code(interface_language) or "en", "en"):
        if name := babel.core.Locale(locale).languages.get(code):
            return name[0].upper() + name[1:]
    return code


def is_right_to_left(code: str) -> bool:
    return code not in _LANGUAGE_CLASSES and _get_script(code) in _RIGHT_TO_LEFT_SCRIPTS


@cache
def _get_script(code: str) -> str:
    """Return the ISO 15924 code of the script that the language is most often written in."""
    return babel.core.get_global("likely_subtags").get(code, "und_Latn").split("_")[1]
