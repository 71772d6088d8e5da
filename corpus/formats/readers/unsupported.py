"""Recognizes common formats that are not supported, to reject them with advice."""

import re

from corpus.formats.sources import get_suffix
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _
from rubricator.core.translation import gettext_noop

# Searched for in the first lines. Otherwise a line of these formats could be misread as a table header.
UNSUPPORTED_SIGNATURES = {
    name: re.compile(pattern, re.MULTILINE)
    for name, pattern in {
        "RIS": r"^TY {1,2}- \w+\n[A-Z][A-Z\d] {1,2}-",
        "MEDLINE": r"\APMID- \d+$",
        "Web of Science": r"\AFN .*\nVR \d",
        "EndNote": r"\A%0 .*\n%\S ",
        "BibTeX": r"\A(?:%.*\n)*@[A-Za-z]+\s*\{",
        "MARC": r"\A(?:=LDR |\d{5}[a-z]{3}.{12}4500)",
        "ARFF": r"(?i)\A(?:%.*\n)*@relation\s",
        "CoNLL": r"\A(?:-DOCSTART-|# (?:sent_id|newdoc|global\.columns)\b)",
        "XML": r"\A<\?xml\s",
        "SQL": r"\A(?:(?:--|/\*).*\n)*(?:-- .*\bdump\b|CREATE TABLE\s|INSERT INTO\s)",
    }.items()
}
UNSUPPORTED_SUFFIXES = {
    (".ods", ".xlsb", ".numbers"): gettext_noop("%(name)s is a workbook that is not read; save it as XLSX or CSV."),
    (".doc", ".docx", ".odt", ".rtf", ".epub"): gettext_noop(
        "%(name)s is a document that is not read; save it as text, HTML or PDF."
    ),
    (".rar", ".7z", ".tar", ".tgz", ".bz2", ".xz", ".zst"): gettext_noop(
        "%(name)s is an archive that is not read; pack it as a ZIP."
    ),
    (".arrow", ".pkl", ".sqlite", ".xml"): gettext_noop(
        "%(name)s is a data file that is not read; save it as CSV or JSON Lines."
    ),
}


def check_file_type(name: str) -> None:
    for suffixes, advice in UNSUPPORTED_SUFFIXES.items():
        if get_suffix(name) in suffixes:
            raise UserError(_(advice) % {"name": name})


def check_file_signature(name: str, head: list[str]) -> None:
    """Raise `UserError` if the first lines, `head`, are in an unsupported format."""
    for format, signature in UNSUPPORTED_SIGNATURES.items():
        if signature.search("\n".join(line[:200] for line in head)):
            message = _("%(name)s is in the %(format)s format, which is not read; export it as CSV or JSON Lines.")
            raise UserError(message % {"name": name, "format": format})
