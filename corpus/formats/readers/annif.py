"""Annif corpora: a TSV of texts and subject URIs, or a subject file next to each text file."""

from collections.abc import Iterator

from corpus.formats.label_syntax import URI_LIST
from corpus.formats.locations import make_line_formatter
from corpus.formats.options import ReadOptions
from corpus.formats.readers.base import InputFormat, Row, RowSource, may_be_line_format
from corpus.formats.sources import Source

SUBJECT_SUFFIXES = (".tsv", ".key")


def is_annif(head: list[str]) -> bool:
    """Whether the first line with a second column has URIs there, where a table would have a header."""
    second_column = next((line.partition("\t")[2] for line in head if "\t" in line), "")
    return bool(URI_LIST.fullmatch(second_column))


def open_annif_rows(source: Source) -> RowSource:
    def iter_rows() -> Iterator[Row]:
        format_location = make_line_formatter(source.name)
        for line_number, line in enumerate(source.iter_lines(), 1):
            if line.strip():
                text, subjects = line.rsplit("\t", 1) if "\t" in line else (line.strip(), "")
                yield format_location(line_number), {"text": text, "labels": subjects}

    return RowSource("Annif", iter_rows, source.encoding)


def read_subjects(source: Source) -> list[str]:
    """Read a subject file. Each line has a URI, a name or both; the name is preferred."""
    lines = (line.strip().split("\t") for line in source.iter_lines() if line.strip())
    return [cells[1] if len(cells) > 1 and cells[1].strip() else cells[0].strip("<>") for cells in lines]


def _matches_file(source: Source, head: list[str], options: ReadOptions) -> bool:
    return may_be_line_format(source, options) and is_annif(head)


FORMAT = InputFormat("annif", "Annif", open_annif_rows, matches_file=_matches_file)
