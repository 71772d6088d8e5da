"""A data directory on a small file system that tests can fill."""

import errno
import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest


class Disk:
    def __init__(self, directory):
        self._filler_path = directory / "filler"

    def fill(self):
        with self._filler_path.open("ab", buffering=0) as file, pytest.raises(OSError, check=_is_full):
            while True:
                file.write(bytes(1 << 20))

    def free(self):
        self._filler_path.unlink()


@contextmanager
def mount_small_disk(directory):
    """Move the contents of `directory` to a tmpfs mounted at the same path."""
    original_directory = directory.rename(directory.with_name("original"))
    directory.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs", directory]
    if os.geteuid() != 0 or subprocess.run(mount, check=False).returncode:
        pytest.skip("Only root on Linux can mount a small disk to fill.")
    try:
        shutil.copytree(original_directory, directory, dirs_exist_ok=True)
        yield Disk(directory)
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def _is_full(error):
    return error.errno == errno.ENOSPC
