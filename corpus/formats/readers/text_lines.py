"""Plain text with one unlabelled document per line."""

from collections.abc import Iterator

from corpus.formats.locations import make_line_formatter
from corpus.formats.readers.base import InputFormat, Row, RowSource
from corpus.formats.sources import Source
from rubricator.core.translation import gettext as _
from rubricator.core.translation import gettext_noop


def open_line_rows(source: Source) -> RowSource:
    def iter_rows() -> Iterator[Row]:
        format_location = make_line_formatter(source.name)
        for line_number, line in enumerate(source.iter_lines(), 1):
            if text := line.strip():
                yield format_location(line_number), {"text": text}

    return RowSource(_(FORMAT.title), iter_rows, source.encoding)


FORMAT = InputFormat("lines", gettext_noop("Text, one document per line"), open_line_rows)
