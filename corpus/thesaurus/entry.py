"""The record type that thesaurus readers return."""

from dataclasses import dataclass

# RDF syntax by file suffix. Not in `readers.skos`, because rdflib is slow to import.
SKOS_SYNTAXES = dict.fromkeys([".ttl", ".nt"], "turtle") | dict.fromkeys([".rdf", ".xml", ".owl", ".skos"], "xml")


@dataclass(frozen=True)
class ConceptEntry:
    """A concept as defined by a file or an editor."""

    key: str  # entries with equal keys are merged
    name: str
    synonyms: tuple[str, ...] = ()  # need not repeat `name`, which also matches
    broader: tuple[str, ...] = ()  # keys or names; unresolved references are ignored
