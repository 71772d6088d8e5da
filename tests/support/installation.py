"""An installation with its own data directory, for tests that run the real command in subprocesses."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg


class Installation:
    def __init__(self, directory, stack):
        self.directory, self._stack = directory, stack
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("RUBRICATOR_")}
        self.environment |= {"RUBRICATOR_DATA": str(directory / "data"), "RUBRICATOR_EMBEDDINGS": "off"}

    def run_command(self, *arguments, check=True):
        result = subprocess.run(**self._build_popen_arguments(arguments), capture_output=True, timeout=600, check=False)
        assert not check or result.returncode == 0, result.stderr
        return result

    def read_jsonl(self, *arguments):
        output = self.run_command(*arguments, "--format", "jsonl").stdout
        return [json.loads(line) for line in output.split("\n") if line]

    def start_command(self, *arguments, **options):
        """Start a background process, which is stopped with its children when the test ends."""
        process = subprocess.Popen(
            **self._build_popen_arguments(arguments), stdout=subprocess.PIPE, start_new_session=True, **options
        )
        self._stack.callback(_stop_process, process)
        return process

    def start_server(self, *arguments):
        """Serve a site with no accounts. Returns the process and the link that creates the administrator."""
        server = self.start_command("serve", "--port", "0", *arguments)
        for line in server.stdout:
            if link := re.search(r"http\S+/welcome/\S+", line):
                return server, link[0]
        raise AssertionError("the server exited without printing a /welcome/ link")

    def _build_popen_arguments(self, arguments):
        command = [sys.executable, "-m", "rubricator", *map(str, arguments)]
        return {"args": command, "cwd": self.directory, "env": self.environment, "encoding": "utf-8"}


class SiteSnapshots(ExitStack):
    """Caches a site's state after setup commands, so that a pytest process runs each command sequence once."""

    def __init__(self):
        super().__init__()
        self._directory, self._names_by_key = Path(self.enter_context(TemporaryDirectory())), {}

    def prepare_site(self, site, *commands):
        """Put the unused `site` into its state after `commands`, from the cache if possible."""
        database_url = site.environment.get("RUBRICATOR_DATABASE_URL")
        database, data_directory = database_url and urlsplit(database_url).path.lstrip("/"), site.directory / "data"
        paths = [site.directory / str(argument) for command in commands for argument in command]
        key = commands, bool(database), tuple(hash(path.read_bytes()) for path in paths if path.is_file())
        if name := self._names_by_key.get(key):
            shutil.rmtree(data_directory, ignore_errors=True)
            shutil.copytree(self._directory / name, data_directory)
            if database:
                _execute_sql(f"DROP DATABASE {database} WITH (FORCE)", f"CREATE DATABASE {database} TEMPLATE {name}")
            return
        for command in commands:
            site.run_command(*command)
        name = f"rubricator_{uuid4().hex}"
        shutil.copytree(data_directory, self._directory / name)
        if database:
            _execute_sql(f"CREATE DATABASE {name} TEMPLATE {database}")
            self.callback(_execute_sql, f"DROP DATABASE {name}")
        self._names_by_key[key] = name


@contextmanager
def create_installation(directory):
    """Uses a new PostgreSQL database and Redis if TEST_DATABASE_URL and TEST_BROKER_URL are set."""
    with ExitStack() as stack:
        site = Installation(directory, stack)
        name = f"rubricator_{uuid4().hex}"
        if url := os.environ.get("TEST_DATABASE_URL"):
            _execute_sql(f"CREATE DATABASE {name}")
            stack.callback(_execute_sql, f"DROP DATABASE {name} WITH (FORCE)")
            site.environment["RUBRICATOR_DATABASE_URL"] = urlsplit(url)._replace(path=name).geturl()
        site.environment["RUBRICATOR_BROKER_URL"] = os.environ.get("TEST_BROKER_URL", "")
        yield site


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"condition {condition!r} was still false after timeout={timeout} s"
        time.sleep(0.05)
    return result


def _execute_sql(*statements):
    with psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement)


def _stop_process(process):
    process.terminate()
    try:
        process.communicate(timeout=30)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
