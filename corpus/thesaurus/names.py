"""Normalization of concept names, and the phrases that match a concept in text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count

from scipy import sparse

from corpus.text.analyzer import Analyzer
from corpus.text.tokenizer import split_words
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.hierarchy import get_row_indices

MAX_PHRASE_WORDS = 12  # a longer label is a definition

_QUOTE_REPLACEMENTS = str.maketrans({**dict.fromkeys('"“”„', "'"), "\\": "/"})
_NON_JOINER = "\u200c"  # invisible, but part of Persian spelling
_QUALIFIER = re.compile(r"(?<=\S) \([^()]*\)")


def normalize_concept_label(label: str) -> str:
    """Return `label` as one printable NFC line that needs no escaping inside double quotes."""
    label = " ".join(label.translate(_QUOTE_REPLACEMENTS).split())
    if not label.isprintable():
        characters = (character for character in label if character.isprintable() or character == _NON_JOINER)
        label = " ".join("".join(characters).split())
    return unicodedata.normalize("NFC", label)


def fold_concept_name(name: str) -> str:
    """Return the comparison key of a normalized name."""
    return name.casefold().replace("ё", "е").replace(_NON_JOINER, "")


def deduplicate_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """Normalize `labels` and drop empty ones and duplicates, preserving order."""
    return tuple(filter(None, dict.fromkeys(map(normalize_concept_label, labels))))


def build_phrases(labels: Iterable[str], analyzer: Analyzer) -> list[str]:
    """Return the phrases to match for `labels`, each as keys joined by spaces."""
    return [" ".join(map(analyzer.get_key, forms)) for forms in split_label_words(labels, analyzer)]


def split_label_words(labels: Iterable[str], analyzer: Analyzer) -> list[list[str]]:
    """Return the word forms of each phrase to match for `labels`."""
    phrases = []
    for label in labels:
        label = _QUALIFIER.sub("", label)  # "Mercury (planet)" matches "Mercury"
        # Uppercase may mark acronyms ("US GDP") or be the thesaurus's convention ("BILL OF LADING").
        for variant in [label, analyzer.lowercase(label)] if label.isupper() and " " in label else [label]:
            forms = split_words(variant)
            if len(forms) <= MAX_PHRASE_WORDS and not analyzer.stop_words.issuperset(
                map(analyzer.lemmatize_word, forms)
            ):
                phrases.append(forms)
    return phrases


def disambiguate_names(entries: Sequence[ConceptEntry], broader: sparse.csr_array) -> list[str]:
    """Qualify duplicate names by a parent, else a synonym, else a number. Independent of the order of `entries`."""
    names = [entry.name for entry in entries]
    name_counts = Counter(map(fold_concept_name, names))
    used_names = {name for name, name_count in name_counts.items() if name_count == 1}
    counters = {name: count(2) for name, name_count in name_counts.items() if name_count > 1}
    duplicates = [concept for concept, name in enumerate(names) if fold_concept_name(name) in counters]
    for concept in sorted(duplicates, key=lambda concept: entries[concept].key):
        name = names[concept]
        qualifiers = [
            *sorted(entries[parent].name for parent in get_row_indices(broader, concept)),
            *entries[concept].synonyms,
        ]
        candidates = chain(
            (
                f"{name} ({qualifier})"
                for qualifier in qualifiers
                if fold_concept_name(qualifier) != fold_concept_name(name)
            ),
            [name],
            (f"{name} ({number})" for number in counters[fold_concept_name(name)]),
        )
        names[concept] = next(candidate for candidate in candidates if fold_concept_name(candidate) not in used_names)
        used_names.add(fold_concept_name(names[concept]))
    return names
