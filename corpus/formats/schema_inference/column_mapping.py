"""The first pass over a file: infers the role of each column and the label dialect, and counts repeated documents."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from corpus.formats import columns as names
from corpus.formats.cells import convert_to_text
from corpus.formats.labels import LabelDialect
from corpus.formats.options import FileDescription, ReadOptions
from corpus.formats.parent_column import ParentLinkReader
from corpus.formats.probabilities import ProbabilityColumns
from corpus.formats.readers.base import RowSource
from corpus.formats.record import make_name_key
from corpus.formats.schema_inference.headerless import (
    MIN_SENTENCE_WORDS,
    find_text_candidates,
    infer_positional_labels,
    infer_roles,
)
from corpus.formats.schema_inference.known_columns import (
    apply_known_roles,
    find_known_labels,
    find_matching_file,
    list_known_metadata,
)
from corpus.formats.schema_inference.label_columns import (
    infer_label_columns,
    make_ambiguous_labels_error,
    map_topic_columns,
)
from corpus.formats.schema_inference.label_statistics import LabelStatistics, add_label_names
from corpus.formats.schema_inference.probability_columns import ProbabilityScanner, TopicMatcher, list_class_orders
from corpus.formats.schema_inference.profiles import ColumnProfile, count_words
from corpus.formats.topic_paths import PathNames, PathResolver
from corpus.formats.validation import RowError, check_column_count, check_row_count, format_columns
from rubricator.core.translation import gettext as _

SAMPLE_ROWS = 200
MAX_ROWS_BEFORE_TEXT = 100_000  # the file is rejected if no text column appears within these rows
MAX_SPLIT_VALUES = 50
MAX_ROW_SCHEMAS = 1000


class ColumnMapping:
    """Filled in by `scan_rows`. If that raises `RowError`, the roles inferred so far remain for the preview."""

    def __init__(
        self,
        row_source: RowSource,
        options: ReadOptions,
        known_files: Sequence[FileDescription],
        path_resolver: PathResolver,
    ) -> None:
        self.row_source, self.options = row_source, options
        self.columns: dict[str, None] = {}  # an ordered set
        self.id_column: str | None = None
        self.title_column: str | None = None
        self.text_column: str | None = None
        self.split_column: str | None = None
        self.label_columns: list[str] = []
        self.indicator_topics: dict[str, str] = {}  # the topic of each indicator (0/1) column
        self.probability_columns: ProbabilityColumns | None = None
        self.probability_candidates: list[str] = []
        self.dialect = LabelDialect()
        self.path_names = PathNames()
        self.row_count = 0
        self.skipped_row_count = 0
        self.repeat_counts: Counter[int] = Counter()  # rows after the first, by identity
        self.continued_identities: set[int] = set()  # identities with a repeated row that has no text
        self._known_files = known_files
        self._path_resolver, self._parent_links = path_resolver, ParentLinkReader()
        self._matching_file: FileDescription | None = None
        self._is_positional = False
        self._excluded_label_columns: set[str] = set()
        self._split_values: set[str] = set()
        self._profiles: dict[str, ColumnProfile] = defaultdict(ColumnProfile)
        self._needs_profiles = True
        self._statistics = LabelStatistics([])
        self._probability_scanner = ProbabilityScanner()

    def scan_rows(self) -> None:
        requested_options = self.options
        self._apply_defaults()
        seen_identities: set[int] = set()
        schemas: set[tuple[str, ...]] = set()
        for location, row in self.row_source.iter_rows():
            self.row_count += 1
            check_row_count(self.row_count, location)
            # In JSON, any row may introduce new fields.
            if (schema := tuple(row)) not in schemas and (
                len(schemas) < MAX_ROW_SCHEMAS or row.keys() - self.columns.keys()
            ):
                schemas.add(schema)
                self._add_columns(location, row)
            if self.text_column is None and self.row_count > MAX_ROWS_BEFORE_TEXT:
                break
            identity = self.compute_identity(row)
            if identity is not None and identity in seen_identities:
                self.repeat_counts[identity] += 1
                if self.is_skipped(row):
                    self.continued_identities.add(identity)
            elif self.is_skipped(row):
                self.skipped_row_count += 1
                continue
            elif identity is not None:
                seen_identities.add(identity)
            self._add_values(location, row)
        if not self.row_count:
            raise RowError(_("there are no documents in it"))
        self._check_columns(requested_options)
        split_values = self._split_values - {""}
        if split_values and split_values.isdisjoint(names.SPLIT_BY_VALUE) and not requested_options.split_column:
            self.split_column = None  # such as a column of cross-validation folds
        if self.options.labels:
            self._select_label_columns()
            self._infer_dialect()
            self._resolve_paths()
            self._select_probability_columns(is_requested=bool(requested_options.probability_column))

    def get_key(self, row: dict[str, Any]) -> str:
        return convert_to_text(row.get(self.id_column)).strip() if self.id_column else ""

    def compute_identity(self, row: dict[str, Any]) -> int | None:
        """Return a hash that is equal for the rows of one document, or None if the row is never merged.

        Rows without an id are not merged by default, because duplicates may have different labels.
        """
        if key := self.get_key(row):
            return hash(key)
        if self.row_source.is_keyed_by_text:
            return hash(
                (convert_to_text(row.get(self.title_column or "")), convert_to_text(row.get(self.text_column or "")))
            )
        return None

    def is_skipped(self, row: dict[str, Any]) -> bool:
        """Whether the row has neither a text nor a title. Rows to classify are kept, so that each gets a result."""
        if not self.options.labels or not _is_blank(row.get(self.text_column or "")):
            return False
        return _is_blank(row.get(self.title_column or "")) and not self.lacks_text_column(row)

    def lacks_text_column(self, row: dict[str, Any]) -> bool:
        """Whether the row has another schema, as opposed to a null text that its JSON writer omitted."""
        if self.text_column in row:
            return False
        other_values = (
            value for column, value in row.items() if column != self.title_column and isinstance(value, str)
        )
        has_prose = any(count_words(value[:200]) >= MIN_SENTENCE_WORDS for value in other_values)
        return self.row_source.is_tabular or has_prose or bool(row and names.find_column(names.TEXT_NAMES, row))

    def list_unassigned_columns(self) -> list[str]:
        assigned = {
            self.id_column,
            self.title_column,
            self.text_column,
            self.split_column,
            *self.label_columns,
            *self.indicator_topics,
            *(self.probability_columns.list_columns() if self.probability_columns else ()),
            names.TOPIC_PARENTS_COLUMN,
        }
        return [column for column in self.columns if column not in assigned]

    def _apply_defaults(self) -> None:
        """Fill in unset options from a known file with the same columns, or from the values of unnamed columns."""
        profiles: dict[str, ColumnProfile] = defaultdict(ColumnProfile)
        for location, row in islice(self.row_source.iter_rows(), SAMPLE_ROWS):
            check_column_count(len(row.keys() | profiles.keys()), location)
            for column, value in row.items():
                profiles[column].add_value(value if self.row_source.is_tabular else None)
        unnamed = [column for column in profiles if column != "split"]
        self._is_positional = (
            self.row_source.is_tabular and bool(unnamed) and all(map(names.POSITIONAL_NAME.fullmatch, unnamed))
        )
        file = find_matching_file(self._known_files, profiles)
        if file and self._is_positional:
            is_same = file.columns == list(profiles) and file.text_column in find_text_candidates(profiles)
            file = file if is_same else None
        if file:
            self.options = apply_known_roles(self.options, file, profiles)
        elif self._is_positional:
            self.columns = dict.fromkeys(profiles)
            self.options = infer_roles(profiles, self.options)
        self._matching_file = file

    def _add_columns(self, location: str, row: dict[str, Any]) -> None:
        self.columns.update(dict.fromkeys(row))
        check_column_count(len(self.columns), location)
        options = self.options
        if options.label_column:
            self.label_columns = [
                column for name in self._list_requested_labels() if (column := self._resolve_column(name))
            ]
        self.text_column = self.text_column or self._select_column(options.text_column, names.TEXT_NAMES)
        if options.text_column is None:
            self.text_column = self.text_column or self.row_source.default_text_column
        self.id_column = self.id_column or self._select_column(options.id_column, names.ID_NAMES)
        self.title_column = self.title_column or self._select_column(options.title_column, names.TITLE_NAMES)
        self.split_column = self.split_column or self._select_column(options.split_column, names.SPLIT_NAMES)
        if options.label_column is None:
            self._add_labels(list(self.row_source.questions or row))
        if self.row_count == 1:
            self._statistics = LabelStatistics(self.label_columns if options.labels else [])
        is_decided = options.label_column is not None or self._has_explicit_labels()
        known_label_count = len(self._matching_file.label_column) if self._matching_file else 0
        self._needs_profiles = options.labels and (
            max(len(self.label_columns), known_label_count) > 1 or not is_decided
        )

    def _add_labels(self, columns: list[str]) -> None:
        """Label fields may differ by row, but `tags` is metadata in all rows if any row has it next to `labels`."""
        columns = [
            column
            for column in columns
            if column not in (self.id_column, self.title_column, self.text_column, self.split_column)
        ]
        preferred = columns if len(self.row_source.questions) == 1 else names.find_label_columns(columns)
        self._excluded_label_columns.update(column for column in columns if column not in preferred)
        self.label_columns = [
            column
            for column in dict.fromkeys(self.label_columns + preferred)
            if column not in self._excluded_label_columns
        ]

    def _has_explicit_labels(self) -> bool:
        return any(
            self.row_source.questions or names.get_column_base_name(column) in names.EXPLICIT_LABEL_NAMES
            for column in self.label_columns
        )

    def _select_column(self, requested: str | None, default_names: Sequence[str]) -> str | None:
        if requested is not None:
            return self._resolve_column(requested)
        reserved = set(map(self._resolve_column, _list_requested_columns(self.options)))
        return names.find_column(
            default_names, (column for column in self.list_unassigned_columns() if column not in reserved)
        )

    def _resolve_column(self, name: str | None) -> str | None:
        if not name or name in self.columns:
            return name or None
        return next((column for column in self.columns if make_name_key(column) == make_name_key(name)), None)

    def _list_requested_labels(self) -> list[str]:
        requested = self.options.label_column if self.options.labels else None
        if isinstance(requested, list):
            return requested
        return [] if not requested else [requested] if self._resolve_column(requested) else requested.split(",")

    def _add_values(self, location: str, row: dict[str, Any]) -> None:
        split = row.get(self.split_column or "")
        self._statistics.add_row(location, row, split)
        if self.options.labels and names.TOPIC_PARENTS_COLUMN in row:
            self._parent_links.add_value(row[names.TOPIC_PARENTS_COLUMN], location)
        if self.options.labels:
            self._probability_scanner.add_row(row)
        if self._needs_profiles:
            for column, value in row.items():
                self._profiles[column].add_value(value)
        if self.split_column and len(self._split_values) < MAX_SPLIT_VALUES:
            self._split_values.add(convert_to_text(split).strip().casefold())

    def _check_columns(self, requested_options: ReadOptions) -> None:
        columns = format_columns(self.columns)
        for name in (*_list_requested_columns(requested_options), *self._list_requested_labels()):
            if name and not self._resolve_column(name):
                raise RowError(
                    _("there is no column “%(name)s” among %(columns)s") % {"name": name, "columns": columns}
                )
        if self.text_column is None:
            cause = _("no column of text is found among %(columns)s; name one “text” or choose it")
            raise RowError(
                cause % {"columns": columns}, option="text_column", candidates=self.list_unassigned_columns()
            )
        for column in (self.text_column, self.id_column):
            if f"{column} (2)" in self.columns and self.row_source.is_tabular:
                raise RowError(_("two columns are named “%(column)s”; rename one of them") % {"column": column})
        if self.skipped_row_count == self.row_count:
            raise RowError(_("no row has a text in “%(column)s”") % {"column": self.text_column})

    def _select_label_columns(self) -> None:
        if self.options.label_column is None:
            self.label_columns = self._exclude_probability_columns(self.label_columns)
            known_labels = find_known_labels(self._matching_file, self.columns)
            if known_labels or (known_labels is not None and "labels" not in self.label_columns):
                self.label_columns = known_labels
            elif not self._has_explicit_labels():
                self.label_columns = []  # so that `list_unassigned_columns` includes the provisional ones
                self.label_columns = self._infer_label_columns()
        if len(self.label_columns) > 1 and all(self._profiles[column].is_boolean for column in self.label_columns):
            self.indicator_topics, self.label_columns = map_topic_columns(self.label_columns), []

    def _infer_label_columns(self) -> list[str]:
        known_labels = {column for file in self._known_files for column in file.label_column}
        known_metadata = list_known_metadata(self._known_files)
        columns = self._exclude_probability_columns(self.list_unassigned_columns())
        profiles = {column: self._profiles[column] for column in columns}
        if self._is_positional:
            return infer_positional_labels(profiles)
        if self.row_source.has_other_annotations and not names.find_label_columns(list(profiles)):
            cause = _(
                "the annotations are spans, ratings or free text, not topics of whole documents; "
                "to import only the texts, choose no label column"
            )
            raise RowError(cause, option="label_column")
        try:
            if self.row_source.questions:
                raise make_ambiguous_labels_error(self.row_source.questions)
            labels = infer_label_columns(profiles, self.text_column or "", known_metadata)
        except RowError as error:
            labels = [column for column in error.candidates if column in known_labels]
            if len(labels) != 1:
                raise
        return labels

    def _exclude_probability_columns(self, columns: Sequence[str]) -> list[str]:
        scanner, pattern = self._probability_scanner, self.options.probability_column
        return [column for column in columns if not scanner.is_named_as_probabilities(column, pattern)]

    def _select_probability_columns(self, is_requested: bool) -> None:
        """A pattern that comes from an earlier file, and so is not `is_requested`, need not match any column."""
        scanner, columns = self._probability_scanner, self.list_unassigned_columns()
        if not (is_requested or scanner.has_numbers(columns)):
            return
        labels = [*self._statistics.list_names(self.dialect), *self.indicator_topics.values()]
        if self.dialect.has_integer_labels:
            labels = [name for label in labels for name in self.dialect.read_labels(label) or ()]
        topics_by_label = {label: self.dialect.format_label(label) for label in labels}
        path_topics = {name: name for name in self.dialect.path_names.values()}
        class_names = next(filter(None, map(self.row_source.class_names.get, self.label_columns)), [])
        matcher = TopicMatcher(self._path_resolver.get_known_names() | topics_by_label | path_topics, class_names)
        pattern, self.probability_candidates = scanner.rank_patterns(columns, matcher)
        if self.options.probability_column is not None:
            pattern = self.options.probability_column
        known_order = self._matching_file.probability_topics if self._matching_file else []
        declared_order = class_names or list(self.indicator_topics.values())
        orders = (
            [declared_order] if declared_order else [known_order, *list_class_orders(topics_by_label or path_topics)]
        )
        resolved = scanner.resolve_pattern(pattern, columns, matcher, orders) if pattern else None
        if is_requested and not resolved:
            cause = _("no column of probabilities matches “%(name)s” among %(columns)s")
            raise RowError(cause % {"name": pattern, "columns": format_columns(columns)}, option="probability_column")
        if resolved and (self.options.probability_column or not scanner.has_unnamed_lists(resolved)):
            self.probability_columns = resolved

    def _infer_dialect(self) -> None:
        if self._statistics.columns != self.label_columns:
            self._statistics = LabelStatistics(self.label_columns)
            for location, row in self.row_source.iter_rows() if self.label_columns else ():
                self._statistics.add_row(location, row, row.get(self.split_column or ""))
        is_plural = (
            len(self.label_columns) == 1
            and names.get_column_base_name(self.label_columns[0]) in names.PLURAL_LABEL_NAMES
        )
        self.dialect = self._statistics.infer_dialect(self.options.label_separator, is_plural)

    def _resolve_paths(self) -> None:
        """A file with the parent column is one of our exports, whose labels are names and never paths."""
        locations, separator = {}, self.options.path_separator
        if separator or (separator is None and not self._parent_links.has_values):
            locations = self._statistics.list_names(self.dialect)
            locations |= {topic.strip(): "" for topic in self.indicator_topics.values()}
            for location, row in self.row_source.iter_rows() if self._statistics.is_truncated else ():
                for column in self.label_columns:
                    add_label_names(locations, row.get(column), location, self.dialect)
        self.path_names = self._path_resolver.resolve_labels(locations, self._statistics.paths.values(), separator)
        if separator != "":
            self.path_names.parent_names |= self._parent_links.get_parent_names()
            self._path_resolver.add_links(self.path_names.parent_names)
        self.dialect = replace(
            self.dialect, path_names=self.path_names.names_by_key, text_path_names=self.path_names.names_by_label
        )


def _list_requested_columns(options: ReadOptions) -> list[str | None]:
    return [options.id_column, options.title_column, options.text_column, options.split_column]


def _is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace() or value == r"\N"
    return value is None or value == [] or value != value
