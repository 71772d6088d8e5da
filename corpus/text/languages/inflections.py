"""simplemma's dictionaries, inverted: from a lemma to its forms."""

from collections import defaultdict

lazy from simplemma.strategies import DefaultDictionaryFactory

from rubricator.core.cache import memoize


def list_dictionary_forms(code: str, lemma: str) -> list[str]:
    """Return the lowercase forms of the lowercase `lemma`. `code` is simplemma's code of the language."""
    return _invert_dictionary(code).get(lemma, "").split()


@memoize(2)
def _invert_dictionary(code: str) -> dict[str, str]:
    """Return the forms of each lemma as one space-separated string, which is far smaller than a list."""
    forms: dict[str, str] = defaultdict(str)
    for form, lemma in DefaultDictionaryFactory(cache_max_size=0).get_dictionary(code).items():
        forms[lemma.lower()] += f" {form.lower()}"
    return forms
