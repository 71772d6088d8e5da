"""An installation that tests inspect over HTTP and through its database."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import requests

from tests.faults.breakpoints import Breakpoints
from tests.faults.servers import find_free_port
from tests.support.installation import Installation, wait_until

COLLECTION_NAME = "news"
DEMO_FILE = Path(__file__).parents[2] / "rubricator" / "demo" / "english.jsonl"


class Site(Installation):
    def __init__(self, directory, stack, database_url="", broker_url=""):
        directory.mkdir(exist_ok=True)
        super().__init__(directory, stack)
        self.breakpoints, self.users, self.port = Breakpoints(directory / "breakpoints"), [], find_free_port()
        self.environment |= self.breakpoints.environment | {
            "RUBRICATOR_DATABASE_URL": database_url,
            "RUBRICATOR_BROKER_URL": broker_url,
            "RUBRICATOR_SECRET_KEY": "shared by all copies of a site, so that their sessions stay valid",
            "RUBRICATOR_LEASE": "3600",  # so that recovery cannot be due to lease expiry, unless a test overrides it
        }
        self._connection = None
        self._log = stack.enter_context((directory / "log").open("a"))
        stack.callback(self.breakpoints.assert_forks_were_safe)
        stack.callback(lambda: print(self.read_log(), end=""))  # pytest shows it if the test fails

    def start_command(self, *arguments, **options):
        process = super().start_command(*arguments, **{"stderr": self._log} | options)
        self._stack.callback(self.breakpoints.clear)  # runs before the process is stopped
        return process

    def read_log(self):
        """Return the standard error of all started processes."""
        return (self.directory / "log").read_text()

    def start_server(self, worker_count):
        server = self.start_command("serve", "--port", self.port, "--workers", worker_count)

        def is_ready():
            assert server.poll() is None
            with suppress(requests.ConnectionError):
                return self.create_session().get(self.get_url("/health/")).ok

        wait_until(is_ready)
        return server

    def start_worker(self, process_count, machine=None):
        """Start a worker. With `machine`, it gets a separate data directory, as on another host."""
        local_directory, existing_workers = self.environment["RUBRICATOR_DATA"], self.list_workers()
        self.environment["RUBRICATOR_DATA"] = str(self.directory / machine) if machine else local_directory
        worker = self.start_command("worker", "--processes", process_count)
        self.environment["RUBRICATOR_DATA"] = local_directory
        worker.names = wait_until(
            lambda: len(names := self.list_workers() - existing_workers) == process_count and names
        )
        return worker

    def run_script(self, function, *arguments):
        command = [sys.executable, "-m", "tests.faults.site_scripts", function, *map(str, arguments)]
        return json.loads(subprocess.check_output(command, cwd=self.directory, env=self.environment, timeout=300))

    def get_url(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def create_session(self, user=None):
        """Return an HTTP session, authenticated as `user` for both pages and the API."""
        session = requests.Session()
        session.trust_env = False  # no proxy
        if user:
            session.cookies.update(user["cookies"])
            session.headers.update({"Authorization": f"Bearer {user['token']}", "X-CSRFToken": "c" * 32})
        return session

    def get(self, path):
        return self.create_session(self.users[0]).get(self.get_url(path), timeout=120)

    def post(self, path, **options):
        return self.create_session(self.users[0]).post(self.get_url(path), timeout=120, **options)

    def retrain(self):
        response = self.post("/api/v1/collections/1/train")
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def query(self, sql):
        if url := self.environment["RUBRICATOR_DATABASE_URL"]:
            # Tests poll, and each new connection costs PostgreSQL a process.
            with suppress(psycopg.OperationalError):  # it has been restarted
                if self._connection:
                    return self._connection.execute(sql).fetchall()
            self._connection = self._stack.enter_context(closing(psycopg.connect(url, autocommit=True)))
            return self._connection.execute(sql).fetchall()
        file = f"{self.environment['RUBRICATOR_DATA']}/rubricator.sqlite3"
        with closing(sqlite3.connect(file, timeout=60, isolation_level=None)) as connection:
            return connection.execute(sql).fetchall()

    def query_column(self, sql):
        return [row[0] for row in self.query(sql)]

    def list_workers(self):
        return set(self.query_column("SELECT name FROM jobs_worker"))

    def is_closed(self, job_id):
        return self.query_column(f"SELECT closed FROM jobs_job WHERE id = {job_id}")[0]

    def wait_for_job(self, job_id):
        """Wait until the job is closed, including its cleanup. Return its state and error."""
        wait_until(lambda: self.is_closed(job_id))
        return self.query(f"SELECT state, error FROM jobs_job WHERE id = {job_id}")[0]

    def list_step_values(self, job_id, field):
        return self.query_column(f"SELECT {field} FROM jobs_step WHERE job_id = {job_id} ORDER BY id")

    def get_current_run_number(self):
        return self.query_column(
            "SELECT number FROM corpus_run JOIN corpus_collection ON corpus_run.id = current_run_id"
        )[0]

    def collect_results(self):
        """Return the current run's outputs, blob names and row counts, so that leaked data is detected too.

        The blobs of completed ranking updates are omitted: whether a run has any depends on when a worker was alive.
        """
        update_ids = (
            "SELECT id FROM corpus_blob WHERE SUBSTR(name, 1, 5) = 'feed/' OR SUBSTR(name, 1, 15) = 'ranking update/'"
        )
        blobs = self.query(
            "SELECT COALESCE(number, 0), name FROM corpus_blob LEFT JOIN corpus_run ON corpus_run.id = run_id "
            f"WHERE corpus_blob.id NOT IN ({update_ids})"
        )
        blobs = [(run, re.sub(r"[\da-f-]{32,}", "ID", name)) for run, name in blobs]
        counts = {
            table: self.query_column(f"SELECT COUNT(*) FROM {table}")[0]
            for table in ("corpus_document", "corpus_content", "corpus_label", "corpus_quality")
        }
        [counts["corpus_chunk"]] = self.query_column(
            f"SELECT COUNT(*) FROM corpus_chunk WHERE blob_id NOT IN ({update_ids})"
        )
        return self.run_script("collect_command_outputs", COLLECTION_NAME, DEMO_FILE) | {
            "blobs": sorted(blobs),
            "rows": counts,
        }
