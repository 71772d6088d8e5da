"""Reuses the column roles of the collection's earlier imports as defaults for a file with the same columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from corpus.formats.columns import POSITIONAL_NAME, find_label_columns
from corpus.formats.options import FileDescription, ReadOptions


def find_matching_file(known_files: Sequence[FileDescription], columns: Collection[str]) -> FileDescription | None:
    """Return the latest known file that has all of `columns`, its text column among them."""
    matches = [file for file in known_files if file.text_column in columns and set(file.columns) >= set(columns)]
    return matches[-1] if matches else None


def apply_known_roles(options: ReadOptions, file: FileDescription, columns: Collection[str]) -> ReadOptions:
    """Fill in the columns, other than the labels, that `options` leaves unset, as they were for `file`."""
    requested_labels = options.label_column if isinstance(options.label_column, list) else [options.label_column]
    assigned = {options.text_column, options.id_column, options.title_column, options.split_column, *requested_labels}

    def select_column(requested: str | None, known: str) -> str | None:
        is_usable = not known or (known in columns and known not in assigned)
        return known if requested is None and is_usable else requested

    return replace(
        options,
        text_column=select_column(options.text_column, file.text_column),
        id_column=select_column(options.id_column, file.id_column),
        title_column=select_column(options.title_column, file.title_column),
        split_column=select_column(options.split_column, file.split_column)
        if file.split_column
        else options.split_column,
        probability_column=file.probability_column
        if options.probability_column is None
        else options.probability_column,
    )


def find_known_labels(file: FileDescription | None, columns: Collection[str]) -> list[str] | None:
    """Return those label columns of `file` that are among `columns`, or None if `file` does not decide them."""
    if file is None or not set(file.columns) >= set(columns):
        return None
    # An unlabelled import does not stop a later file's `labels` from being read.
    if not file.label_column and find_label_columns(list(columns)):
        return None
    return [column for column in file.label_column if column in columns]


def list_known_metadata(known_files: Sequence[FileDescription]) -> set[str]:
    """Return the named columns that had no role in any of `known_files`."""
    roles = {
        column
        for file in known_files
        for column in (file.id_column, file.title_column, file.text_column, *file.label_column)
    }
    return {column for file in known_files for column in file.columns if not POSITIONAL_NAME.fullmatch(column)} - roles
