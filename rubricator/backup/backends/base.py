"""The interface that backup and restore need from a database."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from django.db import connection
from django.db.models import Field, Model

from rubricator.backup.archive import Row

quote_name = connection.ops.quote_name


class BackupBackend(ABC):
    """Operates on Django's default connection. Rows use the value encoding of `rubricator.backup.archive`."""

    @abstractmethod
    def open_snapshot(self) -> AbstractContextManager[None]:
        """A read-only transaction with snapshot isolation, which does not block writers."""

    @abstractmethod
    def read_rows(self, model: type[Model], fields: list[Field]) -> Generator[Row]: ...

    @abstractmethod
    def get_last_id(self, model: type[Model]) -> int | None:
        """The last value of the table's primary key sequence, if it has one."""

    @abstractmethod
    def is_in_use(self) -> bool:
        """Whether another process is connected."""

    @abstractmethod
    def save_raw_copy(self, path: Path) -> str:
        """Copy a database that cannot be backed up, naming the copy after `path.stem`. Returns its location."""

    @abstractmethod
    def replace_database(self) -> AbstractContextManager[None]:
        """The block starts with no tables. The tables that it creates replace the existing ones atomically."""

    @abstractmethod
    def defer_indexes(self, tables: list[str]) -> AbstractContextManager[None]:
        """Drop the indexes of `tables` and rebuild them after the block, which is faster than updating them per row."""

    @abstractmethod
    def load_rows(self, model: type[Model], fields: list[Field], rows: Iterable[Row], last_id: int | None) -> None:
        """Insert `rows`, and set the primary key sequence to `last_id`."""
