"""Checks the limits that need no full read, so that an oversized upload is rejected before it is stored."""

import os
from typing import IO

from corpus.formats.archives import GZIP_SIGNATURE, ZIP_SIGNATURE, open_validated_zip
from corpus.formats.limits import MAX_FILE_BYTES, MAX_LOADED_BYTES
from corpus.formats.readers.parquet import estimate_decoded_size, is_parquet, open_validated_parquet
from corpus.formats.readers.pdf import PDF_SIGNATURE
from corpus.formats.readers.unsupported import check_file_type
from corpus.formats.readers.xlsx import WORKBOOK_MEMBER
from corpus.formats.sources import BOM, check_file_size, get_suffix
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _


def validate_upload_size(name: str, file: IO[bytes]) -> int:
    """Check the type and size of an upload, and return its approximate uncompressed size. Rewinds `file`."""
    check_file_type(name)
    size = file.seek(0, os.SEEK_END)
    if not size:
        raise UserError(_("%(name)s is empty.") % {"name": name})
    file.seek(0)
    head = file.read(100).removeprefix(BOM.encode())
    is_array = get_suffix(name) == ".json" and head.lstrip().startswith(b"[")
    check_file_size(name, size, MAX_LOADED_BYTES if is_array or head.startswith(PDF_SIGNATURE) else MAX_FILE_BYTES)
    if head.startswith(ZIP_SIGNATURE):
        with open_validated_zip(name, file) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if WORKBOOK_MEMBER in archive.namelist():
                check_file_size(_("%(name)s, unpacked,") % {"name": name}, size, MAX_LOADED_BYTES)
    elif head.startswith(GZIP_SIGNATURE):
        # The gzip trailer has the size. It is garbage in a truncated file, so no limit is checked against it.
        file.seek(max(size - 4, 0))
        size = max(size, int.from_bytes(file.read(), "little"))
    elif is_parquet(name, head):
        with open_validated_parquet(name, file, size) as parquet_file:
            size = estimate_decoded_size(parquet_file)
    file.seek(0)
    return size
