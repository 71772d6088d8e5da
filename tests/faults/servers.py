"""Temporary PostgreSQL and Redis servers on free loopback ports, which tests can stop and restart."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
import redis

from tests.support.installation import wait_until


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Server:
    crash_signal = signal.SIGKILL

    def __init__(self, directory):
        self.directory, self.port, self.user_options, self._process = directory, find_free_port(), {}, None

    def start(self):
        """Start the server unless it is running."""
        if self._process is None:
            discard_output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            self._process = subprocess.Popen(
                self.get_command(), cwd=self.directory, **discard_output, **self.user_options
            )
            wait_until(lambda: self._process.poll() is not None or self.is_ready())
            assert self._process.poll() is None, f"{self.get_command()} did not start."

    def crash(self):
        if self._process:
            self._process.send_signal(self.crash_signal)
            self._process.wait()
            self._process = None

    @classmethod
    @contextmanager
    def run_temporary(cls):
        # Not under pytest's directory, which other users cannot enter.
        with tempfile.TemporaryDirectory(prefix="rubricator-server-") as directory:
            server = cls(directory)
            try:
                server.start()
                yield server
            finally:
                server.crash()


class Postgres(Server):
    crash_signal = signal.SIGQUIT  # no checkpoint: the next start recovers from the write-ahead log

    def __init__(self, directory):
        super().__init__(directory)
        # Debian and Red Hat keep the server's programs off the PATH.
        candidate_directories = [*Path("/usr/lib/postgresql").glob("*/bin"), *Path("/usr").glob("pgsql-*/bin")]
        initdb = shutil.which("initdb") or shutil.which(
            "initdb", path=os.pathsep.join(map(str, sorted(candidate_directories)[::-1]))
        )
        if not initdb:
            pytest.skip("PostgreSQL's server programs (initdb, postgres) are not installed.")
        self._bin_directory = Path(initdb).resolve().parent
        if os.geteuid() == 0:  # which PostgreSQL refuses to run as
            shutil.chown(directory, "nobody")
            self.user_options = {"user": "nobody", "extra_groups": []}
        options = ["--username=tester", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [initdb, *options, directory], cwd=directory, check=True, stdout=subprocess.DEVNULL, **self.user_options
        )

    def get_command(self):
        # -F leaves out fsync, which matters only when the machine itself crashes, and makes recovery slow.
        return [
            self._bin_directory / "postgres",
            "-FD",
            self.directory,
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
        ]

    def get_url(self, database="postgres"):
        return f"postgres://tester@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.get_url()):
            return True

    def create_database(self, template="template1"):
        name = f"site_{uuid4().hex}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
            connection.execute("CHECKPOINT")  # or crash recovery would reset the copied sequences
        return name


class Redis(Server):
    """Persistence is disabled, so it always starts empty."""

    def get_command(self):
        program = shutil.which("redis-server") or pytest.skip("redis-server is not installed.")
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--appendonly", "no"]

    def get_url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def create_client(self):
        return redis.Redis.from_url(self.get_url(), retry=None)

    def is_ready(self):
        with suppress(redis.ConnectionError), self.create_client() as client:
            return client.ping()
