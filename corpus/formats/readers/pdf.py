"""Extracts the text layer of a PDF."""

import re
import threading
from contextlib import closing

lazy import pypdfium2

from corpus.formats.limits import MAX_LOADED_BYTES, MAX_TEXT
from corpus.formats.sources import Source
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

PDF_SIGNATURE = b"%PDF-"

# PDFium is not thread-safe, even across documents. Its objects are also closed explicitly under the lock,
# because the garbage collector could finalize them on any thread.
_PDFIUM_LOCK = threading.Lock()


def is_pdf(source: Source) -> bool:
    return source.suffix == ".pdf" or source.starts_with(PDF_SIGNATURE)


def read_pdf(source: Source) -> str:
    with source.open() as stream, _PDFIUM_LOCK:
        source.check_size(MAX_LOADED_BYTES)
        pages, length = [], 0
        try:
            with closing(pypdfium2.PdfDocument(stream)) as document:
                for index in range(len(document)):
                    with closing(document[index]) as page, closing(page.get_textpage()) as text_page:
                        pages.append(text_page.get_text_range())
                    length += len(pages[-1])
                    if length > MAX_TEXT:
                        raise _make_length_error(source.name)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise UserError(
                    _("%(name)s is locked with a password; save a copy without one.") % {"name": source.name}
                ) from error
            raise UserError(
                _("%(name)s cannot be opened as a PDF: it is damaged or cut short.") % {"name": source.name}
            ) from error
    # PDFium inserts these markers where it has joined a word hyphenated across lines.
    text = re.sub("[\x02\ufffe]", "", "\n\n".join(pages)).replace("\r\n", "\n").strip()
    if not text:
        raise UserError(
            _("%(name)s has no text layer, so it is probably a scan; run it through OCR first.") % {"name": source.name}
        )
    return text


def _make_length_error(name: str) -> UserError:
    return UserError(
        ngettext(
            "%(name)s has more than %(limit)s character, the limit for a document.",
            "%(name)s has more than %(limit)s characters, the limit for a document.",
            MAX_TEXT,
        )
        % {"name": name, "limit": format_thousands(MAX_TEXT)}
    )
