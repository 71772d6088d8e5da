"""Parsing a topic list from a table, an Annif vocabulary or a SKOS file."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from corpus.formats.archives import decompress_gzip
from corpus.formats.columns import (
    PLURAL_LABEL_NAMES,
    TEXT_NAMES,
    find_column,
    find_label_columns,
    list_language_columns,
    normalize_column_name,
)
from corpus.formats.label_paths import ANY_PATH_SEPARATOR, ARROW, PATH_SEPARATORS
from corpus.formats.label_syntax import URI_LIST
from corpus.formats.limits import MAX_KEY, MAX_LABEL, MAX_LOADED_BYTES, MAX_TOPICS
from corpus.formats.locations import make_line_formatter
from corpus.formats.readers.annif import is_annif
from corpus.formats.readers.detection import HEAD_LINES
from corpus.formats.readers.fasttext import is_fasttext
from corpus.formats.readers.json import JSON_START
from corpus.formats.readers.tables import Table, find_tables, open_grids
from corpus.formats.readers.xlsx import is_workbook
from corpus.formats.record import make_name_key, normalize_name
from corpus.formats.schema_inference.column_mapping import SAMPLE_ROWS
from corpus.formats.schema_inference.profiles import ColumnProfile, count_words
from corpus.formats.sources import Source
from corpus.formats.topic_paths import PathResolver
from corpus.formats.validation import RowError, make_error_at, sanitize_text, truncate_text
from corpus.models import Collection
from corpus.selectors.imports import list_known_files, load_known_topics
from corpus.thesaurus.entry import SKOS_SYNTAXES
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _
lazy from corpus.thesaurus.readers.safe_xml import validate_xml_prolog
lazy from corpus.thesaurus.readers.skos import read_skos_with_notes

MAX_GUIDELINE_LENGTH = 10_000
MIN_TEXT_WORDS = 4
MIN_HEADLINE_WORDS = 6

_NAME_COLUMNS = (
    "name,topic,topic name,label,preflabel,category,title,тема,рубрика,название,наименование,метка,категория,"
    "path,full path,путь"
)
_CODE_COLUMNS = "id,uri,code,key,ид,код,идентификатор"
_PARENT_COLUMNS = (
    "parent,parent id,parent topic,broader,родитель,родительская тема,родительская рубрика,вышестоящая рубрика"
)
_GUIDELINE_COLUMNS = "guideline,guidelines,scope note,definition,description,инструкция,описание,определение,пояснение"
_DOCUMENT_TEXT_COLUMNS = [name for name in TEXT_NAMES if name not in ("description", "описание", "summary", "data")]
_NUMBERED_PATH = re.compile(r"(\d+) - (.+)")
_HEADLINE_COLUMNS = ("title", "название", "наименование")  # topic column names that also occur in document files


@dataclass(frozen=True)
class TopicListEntry:
    location: str
    name: str
    code: str = ""  # its id or URI
    parent: str = ""  # a code or a name
    guideline: str = ""
    may_be_path: bool = False  # the list has no other way to give parents
    alias: str = ""  # its path, if it was listed as one


def read_topic_list(
    source: Source, language: str, collection: Collection | None = None, path_separator: str | None = None
) -> list[TopicListEntry]:
    """Return entries with unique names. `language` selects among the names in a multilingual list.

    Paths resolve to the topics of `collection`. `path_separator` is as in `ReadOptions`.
    """
    with TemporaryDirectory(prefix="rubricator-") as temp_directory:
        source = decompress_gzip(source, Path(temp_directory))
        source.check_size(MAX_LOADED_BYTES)
        entries = list(map(_normalize_entry, islice(_read_entries(source, language), MAX_TOPICS + 1)))
    if not 0 < len(entries) <= MAX_TOPICS:
        raise UserError(
            ngettext(
                "%(name)s must list from 1 to %(limit)s topic.",
                "%(name)s must list from 1 to %(limit)s topics.",
                MAX_TOPICS,
            )
            % {"name": source.name, "limit": format_thousands(MAX_TOPICS)}
        )
    try:
        entries = _expand_paths(entries, collection, path_separator)
    except RowError as error:
        raise error.to_user_error(source.name) from error
    for entry in entries:
        try:
            _check_lengths(entry)
        except RowError as error:
            raise error.to_user_error(entry.location) from error
    return list(_disambiguate_names(entries))


def _expand_paths(
    entries: list[TopicListEntry], collection: Collection | None, separator: str | None
) -> list[TopicListEntry]:
    """Give each entry that is a path its own name and its parent, and add the ancestors that have no entry."""
    locations = {entry.name: entry.location for entry in reversed(entries) if entry.may_be_path or separator}
    if separator == "" or not (separator or any(map(ANY_PATH_SEPARATOR.search, locations))):
        return entries
    known_files, known_topics = list_known_files(collection) if collection else [], load_known_topics(collection)
    paths = PathResolver(known_files, known_topics).resolve_labels(
        dict(reversed(locations.items())), (), separator, are_plain_labels_roots=True
    )
    if not paths.separator:
        return entries
    listed_keys = {make_name_key(paths.names_by_label.get(entry.name, entry.name)) for entry in entries}
    expanded = []
    for entry in entries:
        branch = [replace(entry, name=paths.names_by_label.get(entry.name, entry.name))]
        while (parent := paths.parent_names.get(branch[0].name)) and make_name_key(parent) not in listed_keys:
            listed_keys.add(make_name_key(parent))
            branch.insert(0, TopicListEntry(entry.location, parent))
        expanded += [
            replace(
                member,
                parent=member.parent or paths.parent_names.get(member.name, ""),
                alias=paths.aliases.get(member.name, ""),
            )
            for member in branch
        ]
    return expanded


def _read_entries(source: Source, language: str) -> Iterator[TopicListEntry]:
    if source.suffix in SKOS_SYNTAXES:
        return _read_skos(source, SKOS_SYNTAXES[source.suffix], language)
    head = [] if is_workbook(source) else source.read_head(HEAD_LINES)
    if head and URI_LIST.fullmatch(head[0].partition("\t")[0]):
        return _read_annif_vocabulary(source)
    if head and (reason := _find_documents_format(source, head)):
        raise _make_documents_file_error(source, reason)
    if source.suffix == ".txt" and _is_path_list(head, language):
        return _read_path_lines(source)
    return _read_tables(source, language)


def _is_path_list(head: list[str], language: str) -> bool:
    """Whether the file has no header and a path on most lines, as Google's product taxonomy has."""
    path_count = sum(bool(PATH_SEPARATORS[ARROW].search(line)) for line in head)
    return 2 * path_count >= len(head) > 0 and not _list_name_columns(re.split(r"[\t,;|]", head[0]), language)


def _read_path_lines(source: Source) -> Iterator[TopicListEntry]:
    format_location = make_line_formatter(source.name)
    for row_number, line in enumerate(source.iter_lines(), 1):
        if line.strip() and not line.startswith("# "):
            code, name = match.groups() if (match := _NUMBERED_PATH.fullmatch(line.strip())) else ("", line)
            yield TopicListEntry(format_location(row_number), name, code, may_be_path=True)


def _read_annif_vocabulary(source: Source) -> Iterator[TopicListEntry]:
    """Skip deprecated subjects, which Annif lists without a label."""
    format_location = make_line_formatter(source.name)
    for row_number, line in enumerate(source.iter_lines(), 1):
        uri, name, *_notation = (line + "\t").split("\t")
        if name.strip() or (uri.strip() and not URI_LIST.fullmatch(uri.strip())):
            yield TopicListEntry(format_location(row_number), name, uri)


def _read_tables(source: Source, language: str) -> Iterator[TopicListEntry]:
    for table in find_tables(open_grids(source), lambda cells: bool(_list_name_columns(cells, language))):
        header = [cell.strip() for cell in table.header]
        name_columns = _list_name_columns(header, language)
        if reason := _find_documents_columns(table, name_columns):
            raise _make_documents_file_error(source, reason)
        if not name_columns:
            raise UserError(_("%(name)s has no column of topics; head one “name”.") % {"name": source.name})
        columns = [
            find_column(candidate_names.split(","), header) or ""
            for candidate_names in (_CODE_COLUMNS, _PARENT_COLUMNS, _GUIDELINE_COLUMNS)
        ]
        for row_number, row in table.iter_rows():
            name = next((row[column] for column in name_columns if row[column].strip()), "")
            code, parent, guideline = (row.get(column, "") for column in columns)
            is_deprecated = not name and URI_LIST.fullmatch(code.strip())
            if not is_deprecated:
                yield TopicListEntry(
                    table.grid.format_location(row_number), name, code, parent, guideline, not columns[1]
                )


def _list_name_columns(header: list[str], language: str) -> list[str]:
    """Return the columns that may name a topic, most preferred first."""
    preferred = (find_column([f"label {language}"], header), find_column(_NAME_COLUMNS.split(","), header))
    return [*filter(None, preferred), *list_language_columns(header, language)]


def _make_documents_file_error(source: Source, reason: str) -> UserError:
    message = _("%(name)s holds documents, not a list of topics: %(cause)s. Import it as documents.")
    return UserError(message % {"name": source.name, "cause": reason})


def _find_documents_format(source: Source, head: list[str]) -> str | None:
    """Return why a file that is not a table must be a documents file, or None."""
    if JSON_START.match(head[0]):
        fields = (field for line in head for field in re.findall(r'"([\w ]{1,30})"\s*:', line[:10_000]))
        return _describe_text_column(fields)
    format = "fastText" if is_fasttext(source, head) else None
    if is_annif(head) and count_words(head[0]) > MIN_TEXT_WORDS:
        format = "Annif"
    return format and _("it is a corpus in the %(format)s format") % {"format": format}


def _describe_text_column(columns: Iterable[str]) -> str | None:
    column = find_column(_DOCUMENT_TEXT_COLUMNS, columns)
    return column and _("it has the text column “%(column)s”") % {"column": column}


def _find_documents_columns(table: Table, name_columns: list[str]) -> str | None:
    """Return why a table must be a documents file, or None."""
    header = [cell.strip() for cell in table.header]
    if reason := _describe_text_column(header):
        return reason
    if not name_columns:
        return None
    profiles: dict[str, ColumnProfile] = defaultdict(ColumnProfile)
    for _number, row in islice(table.iter_rows(), SAMPLE_ROWS):
        for column, cell in row.items():
            profiles[column].add_value(cell)
    name_column, name_profile = name_columns[0], profiles[name_columns[0]]
    if find_column(_HEADLINE_COLUMNS, [name_column]):
        label_columns = find_label_columns([column for column in profiles if column != name_column])
        if any(
            profiles[column].is_categorical or normalize_column_name(column) in PLURAL_LABEL_NAMES
            for column in label_columns
        ):
            return _("its rows have the labels “%(column)s”") % {"column": label_columns[0]}
        if name_profile.mean_word_count >= MIN_HEADLINE_WORDS:
            return _("“%(column)s” holds headlines") % {"column": name_column}
    has_prose = any(profile.is_free_text and profile.mean_word_count >= MIN_TEXT_WORDS for profile in profiles.values())
    has_repeated_names = 3 * len(name_profile.values) <= 2 * name_profile.values.total()
    if (
        name_profile.values
        and has_repeated_names
        and not find_column(_PARENT_COLUMNS.split(","), header)
        and (has_prose or find_column(["title", "headline", "заголовок"], header))
    ):
        return _("its rows have the labels “%(column)s”") % {"column": name_column}
    return None


def _read_skos(source: Source, syntax: str, language: str) -> Iterator[TopicListEntry]:
    if syntax == "xml":
        validate_xml_prolog(source)
    concepts = {concept.key: (concept, notes) for concept, notes in read_skos_with_notes(source, syntax, language)}
    for uri, (concept, notes) in concepts.items():
        parent = next((broader for broader in concept.broader if broader in concepts and broader != uri), "")
        yield TopicListEntry(f"{source.name}, {truncate_text(uri, 100)}", concept.name, uri, parent, notes)


def _normalize_entry(entry: TopicListEntry) -> TopicListEntry:
    try:
        name, code, parent, guideline = map(sanitize_text, (entry.name, entry.code, entry.parent, entry.guideline))
        normalized = TopicListEntry(
            entry.location,
            normalize_name(name),
            _strip_uri_brackets(code),
            _strip_uri_brackets(parent),
            guideline.strip(),
            entry.may_be_path,
        )
        if not normalized.name:
            raise RowError(_("the topic has no name"))
    except RowError as error:
        raise error.to_user_error(entry.location) from error
    return normalized


def _check_lengths(entry: TopicListEntry) -> None:
    if len(entry.name) > MAX_LABEL:
        raise RowError(
            ngettext(
                "the topic’s name is longer than %(limit)s character",
                "the topic’s name is longer than %(limit)s characters",
                MAX_LABEL,
            )
            % {"limit": format_thousands(MAX_LABEL)}
        )
    if len(entry.code) > MAX_KEY:
        raise RowError(
            ngettext(
                "the topic’s id is longer than %(limit)s character",
                "the topic’s id is longer than %(limit)s characters",
                MAX_KEY,
            )
            % {"limit": format_thousands(MAX_KEY)}
        )
    if len(entry.guideline) > MAX_GUIDELINE_LENGTH:
        raise RowError(
            ngettext(
                "the topic’s guideline is longer than %(limit)s character",
                "the topic’s guideline is longer than %(limit)s characters",
                MAX_GUIDELINE_LENGTH,
            )
            % {"limit": format_thousands(MAX_GUIDELINE_LENGTH)}
        )


def _strip_uri_brackets(code: str) -> str:
    return code.strip().strip("<>") if URI_LIST.fullmatch(code.strip()) else code.strip()


def _disambiguate_names(entries: list[TopicListEntry]) -> Iterator[TopicListEntry]:
    """Append the code to a duplicate name, such as "Other" under two parents. Reject duplicates with no other code."""
    entries_by_key: dict[str, TopicListEntry] = {}
    for entry in entries:
        first = entries_by_key.get(make_name_key(entry.name))
        if first and entry.code and entry.code != first.code:
            suffix = f" ({entry.code[-MAX_LABEL // 2 :]})"
            entry = replace(entry, name=entry.name[: MAX_LABEL - len(suffix)] + suffix)
        if (first := entries_by_key.setdefault(make_name_key(entry.name), entry)) is not entry:
            reason = _("the topic “%(name)s” is listed twice (first at %(where)s)")
            raise make_error_at(entry.location, reason % {"name": entry.name, "where": first.location})
        yield entry
