"""Detects the format of thesaurus files, also in directories and ZIP archives, and dispatches to their readers."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus.formats.archives import ZIP_SIGNATURE, decompress_gzip, extract_zip_members, list_directory_members
from corpus.formats.limits import MAX_LOADED_BYTES
from corpus.formats.sources import Source
from corpus.thesaurus.entry import SKOS_SYNTAXES, ConceptEntry
from corpus.thesaurus.readers.ruwordnet import read_ruwordnet
from corpus.thesaurus.readers.safe_xml import validate_xml_prolog
from corpus.thesaurus.readers.skos import read_skos
from corpus.thesaurus.readers.table import read_table
from corpus.thesaurus.thesaurus import Thesaurus
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

MAX_CONCEPTS = 500_000

_FORMAT_BY_SUFFIX = SKOS_SYNTAXES | dict.fromkeys([".csv", ".tsv", ".xlsx", ".txt"], "table")
# RuWordNet's senses files duplicate its synsets. Users select all files, so these are accepted and ignored.
_FORMAT_BY_ROOT = {"RDF": "xml", "synsets": "ruwordnet", "relations": "ruwordnet", "senses": "ignored"}


def read_thesaurus(paths: Iterable[Path | str | Source], language: str = "en") -> Thesaurus:
    return Thesaurus.from_entries(read_entries(paths, language), language)


def read_entries(paths: Iterable[Path | str | Source], language: str = "en") -> list[ConceptEntry]:
    """Return the entries of all files. A concept with labels in several languages is named in `language`."""
    sources = [path if isinstance(path, Source) else Source(Path(path), Path(path).name or str(path)) for path in paths]
    if not sources:
        raise _make_format_error(_("No file was given."))
    with TemporaryDirectory() as temp_directory:
        files = defaultdict(list)
        for source in sources:
            for format, file in _list_files(source, Path(temp_directory)):
                files[format].append(file)
        entries = list(read_skos([(file, format) for format in ("turtle", "xml") for file in files[format]], language))
        entries += read_ruwordnet(files["ruwordnet"])
        for number, file in enumerate(files["table"], 1):
            entries += read_table(file, f"{number}:" if len(files["table"]) > 1 else "", language)
    names = ", ".join(source.name for source in sources)
    if not entries:
        if files["turtle"] or files["xml"]:
            message = _("No concepts were found in %(names)s: no SKOS concept has a label.")
        else:
            message = _("No concepts were found in %(names)s: RuWordNet needs its synsets files.")
        raise UserError(message % {"names": names})
    if len({entry.key for entry in entries}) > MAX_CONCEPTS:
        raise UserError(
            ngettext(
                "There is more than %(limit)s concept in %(names)s, which is the limit.",
                "There are more than %(limit)s concepts in %(names)s, which is the limit.",
                MAX_CONCEPTS,
            )
            % {"names": names, "limit": format_thousands(MAX_CONCEPTS)}
        )
    return entries


def _list_files(source: Source, temp_directory: Path) -> list[tuple[str, Source]]:
    """Return (format, source) for each thesaurus file in a file, a directory or a ZIP archive."""
    if source.path.is_dir():
        members = list(list_directory_members(source).values())
    elif source.starts_with(ZIP_SIGNATURE) and source.suffix != ".xlsx":
        members = list(extract_zip_members(source, temp_directory).values())
    elif detected := _detect_format(source, temp_directory):
        return [detected]
    else:
        raise _make_format_error(_("%(name)s is not a thesaurus.") % {"name": source.name})
    # Excel saves "Unicode text" as .txt, but among other files a .txt is more likely a README.
    files = [
        detected
        for member in members
        if member.suffix != ".txt" and (detected := _detect_format(member, temp_directory))
    ]
    if not files:
        raise _make_format_error(_("%(name)s holds no thesaurus.") % {"name": source.name})
    return files


def _detect_format(source: Source, temp_directory: Path) -> tuple[str, Source] | None:
    format = _FORMAT_BY_SUFFIX.get(source.suffix)
    if not format:
        return None
    source = decompress_gzip(source, temp_directory)
    source.check_size(MAX_LOADED_BYTES)
    if not source.path.stat().st_size:
        raise UserError(_("%(name)s is empty.") % {"name": source.name})
    if format == "xml":
        format = _FORMAT_BY_ROOT.get(validate_xml_prolog(source))
    return (format, source) if format else None


def _make_format_error(message: str) -> UserError:
    expected = _("A thesaurus is SKOS (.ttl, .rdf), RuWordNet (.xml) or a table (.csv, .tsv, .xlsx).")
    return UserError(_("%(problem)s %(expected)s") % {"problem": message, "expected": expected})
