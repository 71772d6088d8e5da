import re
import sqlite3
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import copy

import psycopg
from django.db.migrations.loader import MigrationLoader

from rubricator.db.schema import list_available_migrations
from tests.operation.helpers import FIRST_BACKUP, run_expecting_error, run_python, sqlite_only


def test_migration_listing_matches_the_migration_loader():
    assert list_available_migrations() == MigrationLoader(None).graph.nodes.keys()


@sqlite_only
def test_sqlite_upgrade_backs_up_rotates_backups_and_compacts(site, tmp_path):
    site.run_command("restore", FIRST_BACKUP, "--no-upgrade")
    with closing(sqlite3.connect(database := tmp_path / "data" / "rubricator.sqlite3")) as connection:
        connection.executescript("PRAGMA secure_delete=OFF; CREATE TABLE old (text)")
        connection.execute("INSERT INTO old VALUES (?)", ["deleted earlier " * 200_000])
        connection.executescript("DROP TABLE old")
    (directory := tmp_path / "data" / "backups").mkdir()
    for name in ("before-upgrade-0001.backup", "before-upgrade-0002.backup", "before-upgrade-0003.backup", "mine"):
        (directory / name).touch()
    stderr = site.run_command("user", "list").stderr
    *older_backups, new_backup, user_file = sorted(directory.iterdir())
    assert str(new_backup) in stderr
    assert [path.stem for path in (*older_backups, user_file)] == ["before-upgrade-0002", "before-upgrade-0003", "mine"]
    with zipfile.ZipFile(new_backup) as new, zipfile.ZipFile(FIRST_BACKUP) as old:
        assert new.read("manifest.json").split(b"migrations")[1] == old.read("manifest.json").split(b"migrations")[1]
    assert site.run_command("user", "list").stderr == ""
    assert b"deleted earlier" in database.read_bytes()
    run_python(site, "from rubricator.maintenance import run_maintenance; run_maintenance()")
    assert b"deleted earlier" not in database.read_bytes()


@sqlite_only
def test_nothing_is_upgraded_if_the_backup_fails(site, tmp_path):
    site.run_command("restore", FIRST_BACKUP, "--no-upgrade")
    migration_count = int(run_python(site, "from rubricator.db.schema import *; print(len(list_applied_migrations()))"))
    (tmp_path / "data" / "backups" / f"before-upgrade-{migration_count:04}.backup").mkdir(parents=True)
    assert "was not upgraded" in run_expecting_error(site, "user", "list")
    assert "to be upgraded" in site.run_command("check").stdout


def test_concurrent_starts_serialize_migrations(site, tmp_path):
    def add_account(number):
        machine = copy(site)
        if site.environment.get("RUBRICATOR_DATABASE_URL"):
            machine.environment = site.environment | {"RUBRICATOR_DATA": str(tmp_path / f"machine-{number}")}
        return machine.run_command("user", "add", f"user-{number}").stderr

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(add_account, range(4))) == [""] * 4
    assert len(site.read_jsonl("user", "list")) == 4


def test_newer_database_is_rejected_but_can_be_replaced_by_an_older_backup(site, tmp_path):
    site.run_command("user", "add", "grace")
    run_python(
        site,
        "cursor = connection.cursor()\n"
        "cursor.execute(\"INSERT INTO django_migrations (app, name, applied) VALUES ('new', '0001', '2030-01-01')\")\n"
        "cursor.execute('CREATE TABLE new_thing (user_id integer REFERENCES auth_user (id))')",
    )
    assert "newer release" in run_expecting_error(site, "user", "list")
    assert "newer release" in run_expecting_error(site, "backup", tmp_path / "file")
    location = re.search("is kept in (the schema )?(.*)", site.run_command("restore", FIRST_BACKUP, "--replace").stdout)
    assert [row["name"] for row in site.read_jsonl("user", "list")] == ["ada"]
    if location[1]:
        connection, table = psycopg.connect(site.environment["RUBRICATOR_DATABASE_URL"]), f"{location[2]}.auth_user"
    else:
        connection, table = sqlite3.connect(location[2]), "auth_user"
    with closing(connection):
        assert connection.execute(f"SELECT username FROM {table}").fetchall() == [("grace",)]
