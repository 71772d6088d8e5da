"""The statistics of an import's files, stored in `Import.preview`. Previews, dry runs and imports all report them."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import ngettext, pgettext

from corpus.formats.label_paths import shorten_subtopic_name
from corpus.formats.options import FileDescription
from corpus.formats.validation import truncate_text
from corpus.schemas.import_options import ImportOptions
from rubricator.core.translation import format_thousands

MAX_EXAMPLE_IDS = 5


@dataclass
class ImportConflicts:
    """The records that conflict with the collection in one respect."""

    count: int = 0
    example_ids: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ImportConflicts:
        return cls(count=data.get("count", 0), example_ids=data.get("example_ids", []))

    def to_json(self) -> dict[str, Any]:
        return {"count": self.count, "example_ids": self.example_ids}

    def add(self, key: str) -> None:
        self.count += 1
        if len(self.example_ids) < MAX_EXAMPLE_IDS:
            self.example_ids.append(key)

    @property
    def examples(self) -> str:
        return ", ".join(map(truncate_text, self.example_ids)) + ("…" if self.count > len(self.example_ids) else "")


@dataclass
class ImportPreview:
    files: list[FileDescription] = field(default_factory=list)
    sample_documents: list[dict[str, Any]] = field(default_factory=list)  # the first records, truncated
    top_topics: list[tuple[str, int]] = field(default_factory=list)  # (name, document count), largest first
    document_count: int = 0
    topic_count: int = 0
    unlabelled_count: int = 0
    no_topic_count: int = 0
    known_count: int = 0  # records whose keys are already in the collection
    other_text: ImportConflicts = field(default_factory=ImportConflicts)
    other_labels: ImportConflicts = field(default_factory=ImportConflicts)
    other_metadata: ImportConflicts = field(default_factory=ImportConflicts)
    overruled: ImportConflicts = field(default_factory=ImportConflicts)
    multi_label: ImportConflicts = field(default_factory=ImportConflicts)  # documents with several topics
    detected_language: str = ""  # of the files; empty if an import had no need to detect it
    imports_version: str = ""  # of the collection that the files were compared with
    error: str = ""  # the validation error, at which counting stopped
    required_option: str = ""  # the read option that resolves `error`, if any

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> ImportPreview:
        return cls(
            files=[FileDescription.from_json(file) for file in data["files"]],
            sample_documents=data.get("first", []),
            top_topics=data.get("largest", []),
            document_count=data.get("documents", 0),
            topic_count=data.get("topics", 0),
            unlabelled_count=data.get("unlabelled", 0),
            no_topic_count=data.get("no_topic", 0),
            known_count=data.get("known", 0),
            other_text=ImportConflicts.from_json(data.get("other_text", {})),
            other_labels=ImportConflicts.from_json(data.get("other_labels", {})),
            other_metadata=ImportConflicts.from_json(data.get("other_metadata", {})),
            overruled=ImportConflicts.from_json(data.get("overruled", {})),
            multi_label=ImportConflicts.from_json(data.get("multi_label", {})),
            detected_language=data.get("detected_language", ""),
            imports_version=data.get("imports_version", ""),
            error=data.get("problem", ""),
            required_option=data.get("required_option", ""),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "files": [file.to_json() for file in self.files],
            "first": self.sample_documents,
            "largest": self.top_topics,
            "documents": self.document_count,
            "topics": self.topic_count,
            "unlabelled": self.unlabelled_count,
            "no_topic": self.no_topic_count,
            "known": self.known_count,
            "other_text": self.other_text.to_json(),
            "other_labels": self.other_labels.to_json(),
            "other_metadata": self.other_metadata.to_json(),
            "overruled": self.overruled.to_json(),
            "multi_label": self.multi_label.to_json(),
            "detected_language": self.detected_language,
            "imports_version": self.imports_version,
            "problem": self.error,
            "required_option": self.required_option,
        }

    def list_unresolved_options(self, options: ImportOptions) -> list[str]:
        """Return the names of the options that the conflicts require but `options` disables."""
        conflict_counts = {"replace_text": self.other_text.count, "update_labels": self.other_labels.count}
        return [name for name, count in conflict_counts.items() if count and not getattr(options, name)]

    def describe_conflicts(self) -> list[tuple[str, str, ImportConflicts]]:
        """Return (resolving option or "", message, conflicts) for each kind of conflict that occurs."""
        kinds = [
            (
                "replace_text",
                ngettext(
                    "%(count)s known id has another text.",
                    "%(count)s known ids have another text.",
                    self.other_text.count,
                ),
                self.other_text,
            ),
            (
                "update_labels",
                ngettext(
                    "%(count)s known id has other labels.",
                    "%(count)s known ids have other labels.",
                    self.other_labels.count,
                ),
                self.other_labels,
            ),
            (
                "replace_text",
                ngettext(
                    "%(count)s known id has other metadata.",
                    "%(count)s known ids have other metadata.",
                    self.other_metadata.count,
                ),
                self.other_metadata,
            ),
            (
                "",
                ngettext(
                    "%(count)s document keeps an assessor’s decision that differs from the file.",
                    "%(count)s documents keep an assessor’s decision that differs from the file.",
                    self.overruled.count,
                ),
                self.overruled,
            ),
        ]
        return [
            (option, message % {"count": format_thousands(conflicts.count)}, conflicts)
            for option, message, conflicts in kinds
            if conflicts.count
        ]

    @property
    def skipped_row_count(self) -> int:
        return sum(file.skipped_row_count for file in self.files)

    @cached_property
    def parent_names(self) -> dict[str, str]:
        """By the subtopic's name. An earlier file takes precedence."""
        return {name: parent for file in reversed(self.files) for name, parent in file.parent_names.items()}

    @property
    def top_topic_paths(self) -> list[tuple[list[str], int]]:
        """`top_topics` as (short names from the root, count). If any has a parent, they are sorted by path."""
        rows = [(self._list_path(name), count) for name, count in self.top_topics]
        return sorted(rows, key=lambda row: list(map(str.casefold, row[0]))) if self.parent_names else rows

    def _list_path(self, name: str) -> list[str]:
        path = [name]
        while (parent := self.parent_names.get(path[0])) and parent not in path:
            path.insert(0, parent)
        return [path[0], *(shorten_subtopic_name(child, parent) for parent, child in pairwise(path))]

    @property
    def omitted_topic_count(self) -> int:
        return self.topic_count - len(self.top_topics)

    def list_counts(self) -> list[tuple[str, int]]:
        optional_counts = [
            (_("Parent topics"), len(set(self.parent_names.values()))),
            (_("With no topic"), self.no_topic_count),
            (_("Already in the collection"), self.known_count),
            (_("Empty rows skipped"), self.skipped_row_count),
        ]
        main_counts = [
            (_("Documents"), self.document_count),
            (_("Topics"), self.topic_count),
            (_("Unlabelled"), self.unlabelled_count),
        ]
        return main_counts + [item for item in optional_counts if item[1]]

    def describe_read_options(self) -> list[tuple[str, list[tuple[str, str]]]]:
        """Return each file's name with (caption, value) for the options that it was read with."""
        return [(file.name, [choice for choice in _list_read_options(file) if choice[1]]) for file in self.files]


def format_separator(separator: str) -> str:
    """Return the translated name of a separator character, or the character itself."""
    names = {",": _("comma"), ";": _("semicolon"), "\t": _("tab"), "\n": _("line break"), "|": _("vertical bar")}
    return (names | {" ": _("space")}).get(separator, separator)


def _describe_probabilities(file: FileDescription) -> str:
    topics = truncate_text(", ".join(file.probability_topics), 200)
    return f"{file.probability_column} ({topics})" if topics else ""


def _list_read_options(file: FileDescription) -> list[tuple[str, str]]:
    return [
        (pgettext("how a file is read", "format"), file.format),
        (pgettext("how a file is read", "encoding"), file.encoding),
        (pgettext("how a file is read", "separator"), format_separator(file.separator)),
        (pgettext("how a file is read", "id"), file.id_column),
        (pgettext("how a file is read", "title"), file.title_column),
        (pgettext("how a file is read", "text"), file.text_column),
        (pgettext("how a file is read", "labels"), truncate_text(", ".join(file.label_column), 200)),
        (pgettext("how a file is read", "label separator"), format_separator(file.label_separator)),
        (pgettext("how a file is read", "path separator"), file.path_separator),
        (pgettext("how a file is read", "probabilities"), _describe_probabilities(file)),
        (pgettext("how a file is read", "split"), file.split_column),
        (pgettext("how a file is read", "header"), _("None") if file.header is False else ""),
    ]
