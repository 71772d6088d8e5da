"""Sites with one published run and later imports. Faults are injected into the next run."""

import os
import pickle
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest
from filelock import FileLock

from tests.faults.servers import Postgres, Redis
from tests.faults.sites import COLLECTION_NAME, Site
from tests.support.factories import DEMO_DIRECTORY


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.faults)
    # Start the longest tests first and in parallel: xdist initially gives each process two tests.
    for index, item in enumerate([item for item in items if item.path == Path(__file__).parent / "test_decisions.py"]):
        items.remove(item)
        items.insert(2 * index, item)


@pytest.fixture(scope="session")
def cluster():
    with Postgres.run_temporary() as server:
        yield server


@pytest.fixture
def postgres(cluster):
    cluster.start()  # a failed test may have left it down
    return cluster


@pytest.fixture
def redis():
    with Redis.run_temporary() as server:
        yield server


@dataclass
class Reference:
    """The initial state and the expected results. One pytest process builds it for all."""

    data_directory: Path
    backup: Path  # of the same data, before it had accounts
    users: list
    initial_results: dict
    expected_results: dict  # of the next run, without faults


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    directory = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "reference"
    with FileLock(directory.with_suffix(".lock")):
        if not (path := directory / "fields.pickle").exists():
            shutil.rmtree(directory, ignore_errors=True)
            fields = vars(_build_reference(directory))
            path.write_bytes(pickle.dumps(fields))
    return Reference(**pickle.loads(path.read_bytes()))


def _build_reference(directory):
    with ExitStack() as stack:
        site, data_directory, backup = Site(directory, stack), directory / "original", directory / "original.backup"
        lines = (DEMO_DIRECTORY / "english.jsonl").read_text().splitlines(keepends=True)
        (directory / "first.jsonl").write_text("".join(lines[::2]))
        site.run_command("import", COLLECTION_NAME, "first.jsonl")
        site.run_command("train", COLLECTION_NAME)
        site.run_command("import", COLLECTION_NAME, DEMO_DIRECTORY / "english.jsonl")
        site.run_script("disable_automatic_runs")
        site.run_command("backup", backup)
        users, initial_results = site.run_script("create_users", 0), site.collect_results()
        shutil.copytree(directory / "data", data_directory)
        site.run_command("train", COLLECTION_NAME)
        expected_results = site.collect_results()
    assert expected_results["suspects"] != initial_results["suspects"]
    return Reference(data_directory, backup, users, initial_results, expected_results)


@pytest.fixture
def initial_results(reference):
    return reference.initial_results


@pytest.fixture
def expected_results(reference):
    return reference.expected_results


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def sqlite_site(reference, tmp_path, stack):
    site = Site(tmp_path, stack)
    shutil.copytree(reference.data_directory, tmp_path / "data")
    site.users = reference.users
    return site


@pytest.fixture(scope="session")
def template(cluster, reference, tmp_path_factory):
    """The name of a PostgreSQL template database with the reference data, and its users."""
    cluster.start()
    name = cluster.create_database()
    with ExitStack() as stack:
        site = Site(tmp_path_factory.mktemp("template"), stack, cluster.get_url(name))
        site.run_command("restore", reference.backup)
        return name, site.run_script("create_users", 0)


@pytest.fixture
def postgres_site(template, postgres, redis, tmp_path):
    """A site on PostgreSQL and Redis."""
    name, users = template
    with ExitStack() as stack:
        site = Site(tmp_path, stack, postgres.get_url(postgres.create_database(name)), redis.get_url())
        site.users = users
        yield site
