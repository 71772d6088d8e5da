"""SKOS and SKOS-XL, in Turtle or RDF/XML."""

import codecs
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, Self
from xml.sax import SAXParseException

from rdflib import OWL, RDF, RDFS, SKOS, Graph, Literal, Namespace
from rdflib.plugins.parsers.notation3 import BadSyntax
from rdflib.term import Node

from corpus.formats.sources import Source
from corpus.text.languages.registry import normalize_language_code
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.readers.safe_xml import make_malformed_xml_error
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

_XL = Namespace("http://www.w3.org/2008/05/skos-xl#")
_PREFERRED_LABELS = [SKOS.prefLabel, _XL.prefLabel]
_OTHER_LABELS = [SKOS.altLabel, _XL.altLabel, SKOS.hiddenLabel, _XL.hiddenLabel]
_LINKS = [SKOS.broader, SKOS.narrower, SKOS.inScheme]
_USED_PREDICATES = [*_PREFERRED_LABELS, *_OTHER_LABELS, *_LINKS, _XL.literalForm, RDFS.label, OWL.deprecated, RDF.type]
_ANY_LANGUAGE = "*"
_NOTES = [SKOS.definition, SKOS.scopeNote]
_NON_CONCEPT_TYPES = {SKOS.ConceptScheme, SKOS.Collection, SKOS.OrderedCollection, OWL.Ontology}
_BASE_URI = "https://thesaurus.invalid/"  # resolves relative URIs, so that keys do not depend on the file's path


class _FilteredGraph(Graph):
    """Stores only the triples with given predicates, by predicate and subject. A full graph takes far more memory."""

    def __init__(self, predicates: Sequence[Node]) -> None:
        super().__init__()
        self.by_predicate: dict[Node, dict[Node, list[Node]]] = {
            predicate: defaultdict(list) for predicate in predicates
        }

    def add(self, triple: Any) -> Self:
        subject, predicate, value = triple
        if predicate in self.by_predicate:
            self.by_predicate[predicate][subject].append(value)
        return self

    def list_labels(self, concept: Node, predicates: Sequence[Node], languages: Sequence[str]) -> list[str]:
        """Return the labels in `languages`, most preferred first."""
        ranked_labels = [
            (rank, str(label))
            for predicate in predicates
            for value in self.by_predicate[predicate].get(concept, [])
            for label in self.by_predicate[_XL.literalForm].get(value, [value])
            if isinstance(label, Literal) and label.strip() and (rank := _rank_tag(label.language or "", languages))
        ]
        return [label for _rank, label in sorted(ranked_labels)]


def _rank_tag(tag: str, languages: Sequence[str]) -> tuple[bool, int, str] | None:
    """Return a sort key in which "ru" precedes "ru-RU" and a transliteration such as "ru-Latn" is last."""
    language, *subtags = tag.lower().split("-")
    language = _normalize_code(language)
    accepted = language if language in languages else _ANY_LANGUAGE
    if accepted not in languages:
        return None
    return "latn" in subtags and language != "en", languages.index(accepted), tag.lower()


@cache
def _normalize_code(code: str) -> str:
    """Map a three-letter or deprecated code to the registry's, and Norwegian Bokmål to Norwegian."""
    code = normalize_language_code(code) or code
    return "no" if code == "nb" else code


def read_skos(files: Sequence[tuple[Source, str]], language: str) -> Iterator[ConceptEntry]:
    """`files` are (source, syntax) pairs, where syntax is "turtle" or "xml". Names in `language` are preferred.

    Labels in other languages are read only for a concept that has no name in `language`, English or Russian.
    """
    graph = _FilteredGraph(_USED_PREDICATES)
    for source, syntax in files:
        _parse_into(graph, source, syntax)
    return (entry for _concept, entry in _iter_concepts(graph, _list_preferred_languages(language)))


def read_skos_with_notes(source: Source, syntax: str, language: str) -> Iterator[tuple[ConceptEntry, str]]:
    """Yield each concept with its definition and scope note. Labels fall back to any language."""
    graph = _FilteredGraph(_USED_PREDICATES + _NOTES)
    languages = [*_list_preferred_languages(language), _ANY_LANGUAGE]
    _parse_into(graph, source, syntax)
    for concept, entry in _iter_concepts(graph, languages):
        yield (
            entry,
            "\n".join(note for predicate in _NOTES for note in graph.list_labels(concept, [predicate], languages)[:1]),
        )


def _list_preferred_languages(language: str) -> list[str]:
    return [_normalize_code(language), "", "en", "ru"]


def _iter_concepts(graph: _FilteredGraph, languages: Sequence[str]) -> Iterator[tuple[Node, ConceptEntry]]:
    triples = graph.by_predicate
    for parent, children in triples[SKOS.narrower].items():
        for child in children:
            triples[SKOS.broader][child].append(parent)
    linked = {*triples[SKOS.broader], *triples[SKOS.inScheme], *chain.from_iterable(triples[SKOS.broader].values())}
    # Properties and classes have an rdfs:label too.
    rdfs_concepts = {node for node in triples[RDFS.label] if node in linked or SKOS.Concept in triples[RDF.type][node]}
    for concept in sorted(rdfs_concepts.union(*(triples[predicate] for predicate in _PREFERRED_LABELS)), key=str):
        is_deprecated = any(str(value).lower() in ("true", "1") for value in triples[OWL.deprecated][concept])
        labels = _list_concept_labels(graph, concept, languages) or _list_concept_labels(
            graph, concept, [_ANY_LANGUAGE]
        )
        if labels and not is_deprecated and _NON_CONCEPT_TYPES.isdisjoint(triples[RDF.type][concept]):
            broader = sorted(set(map(str, triples[SKOS.broader][concept])))
            yield concept, ConceptEntry(str(concept), labels[0], tuple(labels[1:]), tuple(broader))


def _list_concept_labels(graph: _FilteredGraph, concept: Node, languages: Sequence[str]) -> list[str]:
    names = graph.list_labels(concept, _PREFERRED_LABELS, languages) or graph.list_labels(
        concept, [RDFS.label], languages
    )
    return names + graph.list_labels(concept, _OTHER_LABELS, languages)


def _parse_into(graph: _FilteredGraph, source: Source, syntax: str) -> None:
    name = source.name
    # With an open stream in either syntax, rdflib makes no network request.
    with source.open() as stream:
        if stream.read(3) != codecs.BOM_UTF8:
            stream.seek(0)
        try:
            graph.parse(file=stream, format=syntax, publicID=_BASE_URI)
        except BadSyntax as error:
            raise UserError(
                _("%(name)s is not valid Turtle: there is a syntax error near line %(line)s.")
                % {"name": name, "line": error.lines + 1}
            ) from error
        except SAXParseException as error:
            raise make_malformed_xml_error(
                name, _("%(cause)s: line %(line)s") % {"cause": error.getMessage(), "line": error.getLineNumber()}
            ) from error
        except UnicodeDecodeError as error:
            raise UserError(_("%(name)s is not in UTF-8, as Turtle must be.") % {"name": name}) from error
        except Exception as error:  # on corrupt input rdflib raises anything from IndexError to a bare Exception
            syntax_name = "Turtle" if syntax == "turtle" else "RDF/XML"
            raise UserError(
                _("%(name)s is not valid %(kind)s: it is damaged or cut short.") % {"name": name, "kind": syntax_name}
            ) from error
