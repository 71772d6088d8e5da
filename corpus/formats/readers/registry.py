"""The input formats. To add one, define its `InputFormat` in a new module and list it in `_FORMATS`."""

from corpus.formats.readers import (
    annif,
    argilla,
    doccano,
    fasttext,
    json,
    label_sleuth,
    label_studio,
    parquet,
    prodigy,
    text_lines,
)
from corpus.formats.readers.base import InputFormat
from rubricator.core.translation import gettext_noop

# In the order that the import form, the command line and the API show.
_FORMATS = (
    InputFormat("table", gettext_noop("CSV, TSV or XLSX")),  # the fallback of `detection`
    json.FORMAT,
    parquet.FORMAT,
    doccano.FORMAT,
    label_studio.FORMAT,
    label_sleuth.FORMAT,
    argilla.FORMAT,
    prodigy.FORMAT,
    fasttext.FORMAT,
    annif.FORMAT,
    text_lines.FORMAT,
    InputFormat("document", gettext_noop("Text, one document per file")),  # read by `directory`
)

FORMATS_BY_NAME = {format.name: format for format in _FORMATS}
FORMATS_BY_SUFFIX = {suffix: format for format in _FORMATS for suffix in format.suffixes}
FORMATS_BY_PRIORITY = sorted(_FORMATS, key=lambda format: -format.priority)
# The valid values of `ReadOptions.format`, with titles to pass through gettext.
INPUT_FORMAT_TITLES = {format.name: format.title for format in _FORMATS}
