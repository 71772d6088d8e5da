"""The time and memory of `backup` and `restore`, and how long a decision takes during a backup.

python -m tests.benchmarks.backup_speed DATA_DIRECTORY_OR_BACKUP

The directory is only backed up; the rest is done to the restored copy, which with TEST_DATABASE_URL is in PostgreSQL.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from uuid import uuid4

from rubricator.startup import exit_on_sigterm
from tests.operation.helpers import create_http_session, run_python, start_server
from tests.support.installation import create_installation

CREATE_TOKEN_SCRIPT = """
from rubricator.accounts import services
print(services.create_token(services.create_account("benchmark", site_admin=True), "benchmark"))
"""


def measure_command(title, environment, *arguments, while_waiting=lambda: time.sleep(0.01)):
    start_time = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "rubricator", *arguments], env=environment, stdout=subprocess.PIPE
    )
    while not (wait_result := os.wait4(process.pid, os.WNOHANG))[0]:
        while_waiting()
    assert wait_result[1] == 0
    print(f"{title:36} {time.perf_counter() - start_time:6.1f} s {wait_result[2].ru_maxrss / 1024:6.0f} MB", flush=True)


def make_decision_timer(site):
    """A function that makes one decision through the API and returns its milliseconds."""
    session = create_http_session()
    session.headers["Authorization"] = f"Bearer {run_python(site, CREATE_TOKEN_SCRIPT).strip()}"
    collections = f"{start_server(site)[1]}/api/v1/collections"
    base = f"{collections}/{session.get(collections).json()['items'][0]['id']}"
    topic = session.get(f"{base}/topics").json()["items"][0]["name"]
    documents = session.get(f"{base}/documents").json()["items"]

    def decide():
        time.sleep(0.02)
        document, start_time = documents.pop(0), time.perf_counter()
        body = {"document": document["id"], "version": document["version"], "request_key": uuid4().hex}
        response = session.post(f"{base}/decisions", json=body | {"topics": {topic: topic not in document["labels"]}})
        documents.append(response.json()["document"])
        return 1000 * (time.perf_counter() - start_time)

    return decide


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    source = parser.parse_args().source
    exit_on_sigterm(1)
    with TemporaryDirectory() as directory, create_installation(Path(directory)) as site:
        file = site.directory / "file.backup"
        if source.is_dir():
            original = site.environment | {"RUBRICATOR_DATA": str(source.resolve()), "RUBRICATOR_DATABASE_URL": ""}
            measure_command("backup of SQLite", original, "backup", file)
            sizes = [path.stat().st_size / 1e6 for path in (source / "rubricator.sqlite3", file)]
            print("the database is {:,.0f} MB, and its backup {:,.0f} MB".format(*sizes))
        measure_command("restore", site.environment, "restore", file if source.is_dir() else source)

        decide, during = make_decision_timer(site), []
        before = [decide() for _ in range(60)][10:]
        measure_command(
            "backup while serving", site.environment, "backup", file, while_waiting=lambda: during.append(decide())
        )
        for title, times in (("before", before), ("during", during)):
            summary = f"median {median(times):.0f}, 95% {quantiles(times, n=20)[-1]:.0f}, slowest {max(times):.0f}"
            print(f"ms for each of {len(times)} decisions {title} it: {summary}")


if __name__ == "__main__":
    main()
