"""The data directory, which holds the SQLite database and the secret key and is accessible only to its owner."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_data_path

from rubricator.core.exceptions import UserError

BACKUP_SUBDIRECTORY = "backups"
COMPACTION_MARKER = "compaction-requested"  # a file; see corpus.services.compaction
_NON_OWNER_PERMISSIONS = stat.S_IRWXG | stat.S_IRWXO


def prepare_data_directory() -> Path:
    directory = Path(os.environ.get("RUBRICATOR_DATA") or user_data_path("rubricator")).expanduser().resolve()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if is_accessible_to_others(directory) and not _is_shared_directory(directory):
            _restrict_to_owner(directory)
        ensure_private_file(directory / "setup.lock")
    except OSError as error:
        reason = "It is a file" if isinstance(error, FileExistsError) else error.strerror
        hint = "Set RUBRICATOR_DATA to a folder that you may write to."
        raise UserError(f"{directory} cannot be the data folder: {reason}. {hint}") from None
    return directory


def is_accessible_to_others(path: Path) -> bool:
    """Return whether `path` has any group or other permission bit."""
    return os.name == "posix" and bool(path.stat().st_mode & _NON_OWNER_PERMISSIONS)


def ensure_private_file(path: Path) -> Path:
    """Create `path` if it is missing, restrict it to its owner, and return it."""
    if not path.exists():
        path.touch(mode=0o600)
    _restrict_to_owner(path)
    return path


def prepare_database_file(directory: Path) -> Path:
    path = ensure_private_file(directory / "rubricator.sqlite3")
    # SQLite creates sidecar files with the database's mode, but existing ones may have been copied in.
    for sidecar in list_sidecar_files(path):
        _restrict_to_owner(sidecar)
    return path


def list_sidecar_files(database: Path) -> list[Path]:
    """Return the paths of SQLite's WAL, shared-memory and journal files."""
    return [database.with_name(database.name + suffix) for suffix in ("-wal", "-shm", "-journal")]


def make_setup_lock(directory: Path) -> FileLock:
    """Return the lock that serializes setup, since several commands may start concurrently."""
    return FileLock(directory / "setup.lock", mode=0o600)


def load_secret_key(directory: Path) -> str:
    path = ensure_private_file(directory / "secret-key")
    if not path.stat().st_size:
        with make_setup_lock(directory):
            if not path.stat().st_size:
                path.write_text(secrets.token_urlsafe(50))
    return path.read_text().strip()


def _is_shared_directory(directory: Path) -> bool:
    """Restricting a directory such as /tmp or /srv would break other programs. The files in it are still private."""
    subdirectory_names = {path.name for path in directory.iterdir() if path.is_dir()}
    return bool(directory.stat().st_mode & stat.S_ISVTX or subdirectory_names - {BACKUP_SUBDIRECTORY, "lost+found"})


def _restrict_to_owner(path: Path) -> None:
    # A mounted volume may belong to another user; `rubricator check` reports that.
    with suppress(FileNotFoundError, PermissionError):
        if is_accessible_to_others(path):
            path.chmod(stat.S_IMODE(path.stat().st_mode) & ~_NON_OWNER_PERMISSIONS)
