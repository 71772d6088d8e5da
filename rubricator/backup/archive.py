"""The backup format: a ZIP with a manifest and one entry per table, holding Zstandard-compressed MessagePack rows.

Values are encoded as Django stores them in SQLite: datetimes as UTC text, JSON as text, UUIDs as 32 hex digits.
Every later release must be able to read every format version.
"""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkstemp
from typing import IO, Any

import msgpack

from rubricator.core.exceptions import UserError

FORMAT_VERSION = 1
_HEADER_ENTRY = "rubricator-backup.json"  # the first entry, so that even a truncated backup is recognized
_MANIFEST_ENTRY = "manifest.json"
_FSYNC_INTERVAL_BYTES = 16 << 20

Row = Sequence[Any]


@dataclass
class TableInfo:
    columns: list[str]
    last_id: int | None  # the sequence's last value, so that the ids of deleted rows are not reused
    row_count: int


@dataclass
class Manifest:
    created_at: str
    migrations: list[tuple[str, str]]
    tables: dict[str, TableInfo]

    def to_json(self) -> dict[str, Any]:
        tables = {
            name: {"columns": table.columns, "last_id": table.last_id, "rows": table.row_count}
            for name, table in self.tables.items()
        }
        return {"made_at": self.created_at, "migrations": self.migrations, "tables": tables}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Manifest:
        migrations = [(app_label, name) for app_label, name in stored["migrations"]]
        tables = {
            name: TableInfo(table["columns"], table["last_id"], table["rows"])
            for name, table in stored["tables"].items()
        }
        return cls(stored["made_at"], migrations, tables)


class ArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile, file: IO[bytes]) -> None:
        self._archive, self._file = archive, file

    def write_rows(self, table: str, rows: Iterable[Row]) -> int:
        """Returns the number of rows written."""
        pack, row_count, unsynced_bytes = msgpack.Packer().pack, 0, 0
        with (
            self._archive.open(_get_entry_name(table), "w", force_zip64=True) as entry,
            zstd.open(entry, "w", level=1) as stream,
        ):
            stream.write(b"")  # starts a frame: a table with no rows would otherwise be invalid Zstandard
            for row in rows:
                row_count += 1
                unsynced_bytes += stream.write(pack(row))
                # One large fsync at the end would delay the fsyncs of concurrent database commits.
                if unsynced_bytes > _FSYNC_INTERVAL_BYTES:
                    os.fsync(self._file.fileno())
                    unsynced_bytes = 0
        return row_count

    def write_manifest(self, manifest: Manifest) -> None:
        self._archive.writestr(_MANIFEST_ENTRY, json.dumps(manifest.to_json(), indent=1))


class ArchiveReader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.manifest = Manifest.from_json(json.loads(archive.read(_MANIFEST_ENTRY)))
        for table in self.manifest.tables:
            archive.getinfo(_get_entry_name(table))  # raises KeyError if the entry is missing

    def read_rows(self, table: str) -> Iterator[Row]:
        row_count = 0
        corruption_error = UserError(f"The backup’s table {table} is cut short or damaged. Nothing was changed.")
        try:
            with self._archive.open(_get_entry_name(table)) as entry, zstd.open(entry) as stream:
                for row in msgpack.Unpacker(stream, use_list=False, read_size=1 << 20, max_buffer_size=0):
                    row_count += 1
                    yield row
        except EOFError, ValueError, zstd.ZstdError:
            raise corruption_error from None
        if row_count != self.manifest.tables[table].row_count:
            raise corruption_error


@contextmanager
def create_archive(path: Path, release: str) -> Iterator[ArchiveWriter]:
    with write_atomically(path) as temp_path, temp_path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_HEADER_ENTRY, json.dumps({"format": FORMAT_VERSION, "release": release}))
        yield ArchiveWriter(archive, file)


@contextmanager
def open_archive(path: Path) -> Iterator[ArchiveReader]:
    """Verify the checksums of the whole file first, so that a corrupt backup is rejected before any change."""
    if not is_backup(path):
        raise UserError(f"{path} is not a backup made by `rubricator backup`. Nothing was changed.")
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            header = json.loads(archive.read(_HEADER_ENTRY))
            if header["format"] > FORMAT_VERSION:
                raise UserError(
                    f"{path} comes from a newer release of Rubricator ({header['release']}), whose format this one "
                    "cannot read. Upgrade Rubricator here. Nothing was changed."
                )
            if archive.testzip():
                raise zipfile.BadZipFile
            reader = ArchiveReader(archive)
        except zipfile.BadZipFile, EOFError, KeyError, RuntimeError, TypeError, ValueError:
            raise UserError(f"{path} is cut short or damaged. Nothing was changed.") from None
        yield reader


def is_backup(path: Path) -> bool:
    """Whether the file starts with the header entry of a backup."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        prefix = file.read(100)
    return prefix.startswith(b"PK") and _HEADER_ENTRY.encode() in prefix


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary file with mode 0600, which replaces `path` after an fsync if the block succeeds."""
    descriptor, name = mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".part")
    temp_path = Path(name)
    try:
        yield temp_path
        os.fsync(descriptor)
        temp_path.replace(path)
    finally:
        os.close(descriptor)
        temp_path.unlink(missing_ok=True)
    with suppress(OSError):  # not every OS can fsync a directory
        directory_descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory_descriptor)
        finally:
            os.close(directory_descriptor)


def _get_entry_name(table: str) -> str:
    return f"{table}.msgpack.zst"
