"""RuWordNet's XML: `synsets.*.xml` and `synset_relations.*.xml`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

from corpus.formats.sources import Source
from corpus.thesaurus.entry import ConceptEntry
from corpus.thesaurus.readers.safe_xml import make_malformed_xml_error


def read_ruwordnet(files: Sequence[Source]) -> Iterator[ConceptEntry]:
    """Synsets with one `ruthes_name`, such as those of a noun and its adjective, are merged into one concept."""
    concepts: dict[str, str] = {}  # by synset id
    senses: dict[str, list[str]] = defaultdict(list)
    links = set()
    for source in files:
        for element in _iter_elements(source):
            if element.tag == "synset":
                # Senses are uppercase, and would otherwise be treated as acronyms.
                words = [(sense.text or "").strip().lower() for sense in element.iter("sense")]
                concept = element.get("ruthes_name", "").strip() or next(iter(words), "")
                concepts[element.get("id", "")] = concept
                senses[concept] += words
            elif element.get("name") in ("hypernym", "instance hypernym"):
                links.add((element.get("parent_id", ""), element.get("child_id", "")))  # `child_id` is the broader
            elif element.get("name") in ("hyponym", "instance hyponym"):
                links.add((element.get("child_id", ""), element.get("parent_id", "")))
    broader = defaultdict(set)
    for narrower_id, broader_id in links:
        if narrower_id in concepts and broader_id in concepts:
            broader[concepts[narrower_id]].add(concepts[broader_id])
    for concept, words in senses.items():
        if concept:
            yield ConceptEntry(
                concept, concept, tuple(dict.fromkeys(words)), tuple(sorted(broader[concept] - {concept}))
            )


def _iter_elements(source: Source) -> Iterator[ElementTree.Element]:
    try:
        for _, element in ElementTree.iterparse(source.path):
            if element.tag in ("synset", "relation"):
                yield element
                element.clear()
    except ElementTree.ParseError as error:
        raise make_malformed_xml_error(source.name, error) from error
